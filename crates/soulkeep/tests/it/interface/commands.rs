//! The command line, from its help.

use soulkeep_testkit::temp_dir;

use super::{Interface, REQUIRED, listed};
use crate::cli::Shell;

pub async fn add(interface: &mut Interface, binary: &str) {
    let dir = temp_dir();
    let shell = Shell::on(dir.path()).running(binary);
    let mut commands = vec!["soulkeep".to_owned()];
    while let Some(command) = commands.pop() {
        let args: Vec<_> = command.split(' ').skip(1).chain(["-h"]).collect();
        let help = shell.ok(&args).await;
        let usage = help.lines().find(|line| line.starts_with("Usage:")).expect(&help);
        interface.add_name(&command);
        if usage.contains("<COMMAND>") {
            interface.add(format!("{command} subcommand"), [REQUIRED]);
        } else if usage.contains("[COMMAND]") {
            interface.add_name(format!("{command} subcommand"));
        }

        for line in section(&help, "Commands:") {
            let name = line.split(' ').next().unwrap();
            if name != "help" {
                interface.add(format!("{command} {name}"), noted(line, "alias"));
                commands.push(format!("{command} {name}"));
            }
        }
        for (place, line) in section(&help, "Arguments:").enumerate() {
            let form = line.split(' ').next().unwrap();
            let traits = [(form.starts_with('<'), REQUIRED), (form.ends_with("..."), "repeats")];
            let traits =
                traits.into_iter().filter(|(holds, _)| *holds).map(|(_, it)| it.to_owned());
            let name = format!("{command} argument:{}", place + 1);
            interface.add(name, traits.chain(noted(line, "possible values")));
        }
        for line in help.lines().map(str::trim).filter(|line| line.starts_with('-')) {
            let form: Vec<_> = line.split("  ").next().unwrap().split([' ', ',']).collect();
            let flag = form.iter().rfind(|word| word.starts_with('-')).unwrap();
            let name = format!("{command} {flag}");
            let takes_value = form.iter().any(|word| word.starts_with('<'));
            interface.add(&name, [if takes_value { "value" } else { "switch" }]);
            interface.add(&name, form.iter().filter(|word| word.starts_with('-') && *word != flag));
            interface.add(&name, usage.split(' ').any(|word| word == *flag).then_some(REQUIRED));
            interface
                .add(&name, ["possible values", "env"].into_iter().flat_map(|it| noted(line, it)));
        }
    }
}

fn section<'a>(help: &'a str, heading: &'a str) -> impl Iterator<Item = &'a str> {
    let lines = help.lines().skip_while(move |line| *line != heading).skip(1);
    lines.take_while(|line| !line.is_empty()).map(str::trim)
}

/// The names in a note such as `[possible values: a, b]`.
fn noted(line: &str, note: &str) -> Vec<String> {
    let Some((_, rest)) = line.split_once(&format!("[{note}")) else { return Vec::new() };
    listed(rest.split([']', '=']).next().unwrap(), ": ")
}

//! The tutorial. Each `bash` block is run, and must print the `text` block after it, or nothing.

use chrono::{NaiveDate, NaiveTime};
use serde_json::json;
use soulkeep_core::metadata::typed_text;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::{FakeModel, Flavour, Recorded, Step};

use super::{Reader, blocks};

/// Printed after each block, since all of them share one shell.
const DIVIDER: &str = "-- end of block --\n";

pub(super) struct Example {
    commands: String,
    output: String,
}

pub(super) fn examples(page: &str) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    for block in blocks(page) {
        match block.language.as_str() {
            "bash" => examples.push(Example { commands: block.code, output: String::new() }),
            "text" => examples.last_mut().unwrap().output += &block.code,
            other => panic!("nothing checks a block marked {other:?}"),
        }
    }
    examples
}

/// Knows a fact only if its system prompt holds it, so the page's replies depend on memory.
fn mei(request: &Recorded) -> Step {
    let message = request.last_user_text();
    let said = typed_text(&message).unwrap_or_default();
    let save = |fact: &str, reply: &str| match request.ends_with_tool_result() {
        true => Step::text(reply),
        false => Step::call("memory", json!({"action": "add", "content": fact})),
    };
    let recall = |fact: &str, reply: &str| {
        Step::text(if request.system().contains(fact) { reply } else { "I do not know." })
    };
    if said.contains("I like oolong") {
        save("Likes oolong", "I will remember that.")
    } else if said.contains("我喜欢龙井") {
        save("喜欢龙井", "记住了。")
    } else if said.contains("What tea") {
        recall("Likes oolong", "You like oolong.")
    } else if said.contains("什么茶") {
        recall("喜欢龙井", "你喜欢龙井。")
    } else {
        recall("closes at six", "We close at six.")
    }
}

/// What a word is, if it differs from run to run.
fn varying(word: &str) -> Option<&'static str> {
    let id = word.trim_end_matches('.');
    if id.len() >= 7 && id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        Some("a commit")
    } else if NaiveDate::parse_from_str(word, "%F").is_ok() {
        Some("a date")
    } else {
        NaiveTime::parse_from_str(word, "%RZ").ok().map(|_| "a time")
    }
}

/// `…` stands for the rest of a word.
fn same_word(shown: &str, printed: &str) -> bool {
    match (shown.strip_suffix('…'), varying(shown)) {
        (Some(start), _) => printed.starts_with(start),
        (None, Some(kind)) => varying(printed) == Some(kind) && shown.len() == printed.len(),
        (None, None) => shown == printed,
    }
}

fn same_line(shown: &str, printed: &str) -> bool {
    let [shown, printed] = [shown, printed].map(|line| Vec::from_iter(line.split_whitespace()));
    shown.len() == printed.len() && shown.iter().zip(printed).all(|(a, b)| same_word(a, b))
}

/// A last line of `…` stands for the rest of the output.
#[track_caller]
fn assert_prints(Example { commands, output }: &Example, printed: &str) {
    let (mut shown, mut lines) = (Vec::from_iter(output.lines()), Vec::from_iter(printed.lines()));
    if shown.pop_if(|line| *line == "…").is_some() {
        lines.truncate(shown.len());
    }
    let same = shown.len() == lines.len() && shown.iter().zip(lines).all(|(a, b)| same_line(a, b));
    assert!(same, "{commands}\n--- the page shows ---\n{output}--- it printed ---\n{printed}");
}

pub(super) async fn follow(reader: &Reader, steps: &[Example]) {
    let script: String =
        steps.iter().map(|step| format!("{}printf %s '{DIVIDER}'\n", step.commands)).collect();
    let output = reader.run(&script).await;
    let printed: Vec<&str> = output.split_terminator(DIVIDER).collect();
    assert_eq!(printed.len(), steps.len(), "{output}");
    steps.iter().zip(printed).for_each(|(step, printed)| assert_prints(step, printed));
}

#[tokio::test]
async fn every_step_prints_what_the_page_shows() {
    let examples = examples("docs/start/tutorial.md");
    let (serve, steps) = examples.split_first().unwrap();
    let variables = serve.commands.strip_suffix("soulkeep serve\n").unwrap().split_whitespace();
    let server =
        crate::soulkeep().private_cluster().envs(variables.map(|it| it.split_once('=').unwrap()));
    let model = FakeModel::start().await;
    model.set_flavour(Flavour::DeepSeek).require_key("sk-...").respond_with(mei);
    let reader = Reader::start(server, &model).await;
    eventually(async || reader.server.stdout().contains("Try this next")).await;
    assert_prints(serve, &reader.as_written(&reader.server.stdout()));

    follow(&reader, steps).await;
    model.assert_all_valid();
    let with_wang = model.last_request();
    assert!(with_wang.system().starts_with("You are Mei") && with_wang.mentions("龙井"));
    assert!(with_wang.mentions("closes at six"), "shared memory reaches everyone");
    assert!(!with_wang.mentions("oolong"), "the owner's profile is private");
    assert!(!with_wang.mentions("All tea is free"), "the mistake was undone");
}

#[test]
fn only_ids_times_and_what_is_left_out_may_differ() {
    let shown = "3f2a9c1d  2026-03-01 09:30Z  host  Saved in /home/…";
    assert!(same_line(shown, "00c0ffee 2027-12-31 23:59Z host Saved in /home/you"));
    for other in [
        "00c0ffee 2027-12-31 23:59Z admin Saved in /home/you",
        "00c0ffee 2027-12-31 23:59Z host Saved in /srv",
        "00c0ffee 2027-12-31 23:59Z host Saved in /home/you twice",
        "restored 2027-12-31 23:59Z host Saved in /home/you",
    ] {
        assert!(!same_line(shown, other), "{other}");
    }
}

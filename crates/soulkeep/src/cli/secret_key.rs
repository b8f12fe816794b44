//! `soulkeep secret-key`, which works on the database itself while no server runs.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use soulkeep_engine::cluster::{self, Cluster};
use soulkeep_engine::key_change::{KeyChange, change_key};

use super::backup::{cluster_in, step};
use super::failure::{Outcome, usage};
use super::output::{Output, Tone};
use super::progress::Progress;
use super::target::TargetArgs;
use super::{block_on, input};
use crate::config::{Config, SecretKey};
use crate::serve::data_dir::{CLUSTER, DataDir, DataDirError};
use crate::serve::signals::StopSignals;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Encrypt every stored secret with a new key. Stop all servers first
    Rotate {
        /// The new key in a file, or `-`. Needed if the key is a setting; else one is generated
        #[arg(long, value_name = "FILE")]
        new_key_from: Option<PathBuf>,
    },
    /// After the key was lost: drop the secrets that cannot be read, and keep all else
    Reset {
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

pub fn run(command: Command, target: &TargetArgs, out: Output) -> Outcome {
    target.refuse_remote("secret-key")?;
    let config = target.settings()?;
    let dir = lock(&config)?;
    let (setting, spelling) = (config.settings.secret_key.clone(), config.spelling("secret_key"));
    let (old, new) = match command {
        Command::Rotate { new_key_from } => {
            let read = |file: PathBuf| {
                let text = input::without_bom(&file)?;
                SecretKey::try_from(text).map_err(|rule| usage(format!("--new-key-from {rule}")))
            };
            match (setting.clone(), new_key_from.map(read).transpose()?) {
                (Some(old), Some(new)) => (Some(old), new),
                (Some(_), None) => {
                    return Err(usage(format!(
                        "the key is {spelling}, so give the one that will replace it there with --new-key-from"
                    )));
                }
                (None, _) if !dir.has_secret_key() => {
                    return Err("there is no secret.key here. If the server has its key as a setting, give this command the same SOULKEEP_SECRET_KEY or --config".into());
                }
                (None, wanted) => {
                    let new = dir.next_secret_key(wanted.as_ref())?;
                    if wanted.is_some_and(|wanted| wanted.0 != new.0) {
                        return Err("a change to another key was cut off. Finish it first, without --new-key-from".into());
                    }
                    (Some(dir.secret_key()?), new)
                }
            }
        }
        Command::Reset { yes } => {
            if !yes {
                confirm_reset(out)?;
            }
            let present = dir.has_secret_key().then(|| dir.secret_key()).transpose()?;
            if setting.is_none() && present.is_some() && dir.is_changing_secret_key() {
                return Err("a rotation was cut off. Run `soulkeep secret-key rotate` again, which loses nothing; if that cannot read the secrets, delete secret.key first".into());
            }
            (None, setting.clone().map_or_else(|| dir.next_secret_key(present.as_ref()), Ok)?)
        }
    };
    let change = Progress::during(out, "Encrypting", || {
        block_on(apply(&config, &dir, old.as_ref(), &new))?
    })?;
    if setting.is_none() {
        dir.adopt_next_secret_key()?;
    } else if old.is_some() {
        out.warn(&format!("put the new key into {spelling} on every server before it starts"));
    }
    out.show(&change, || report(&change, old.is_some(), out))
}

fn lock(config: &Config) -> Outcome<DataDir> {
    let root = config.data_dir()?;
    if config.settings.database_url.is_none() && !cluster::exists(&root.join(CLUSTER))? {
        let hint =
            "Name the server's data directory with --data-dir, or its database with DATABASE_URL";
        return Err(format!("{} has no private Postgres. {hint}", root.display()).into());
    }
    DataDir::open(root).map_err(|error| match error {
        DataDirError::InUse(root) => {
            format!("a server is running on {}. Stop it first", root.display()).into()
        }
        other => other.into(),
    })
}

fn confirm_reset(out: Output) -> Outcome {
    out.warn("this drops every secret that cannot be read. If the server has its key as SOULKEEP_SECRET_KEY or in its TOML file, nothing is lost: give this command the same");
    match io::stdin().is_terminal() {
        true => input::confirm("Is the old key lost for good?"),
        false => Err(usage("if the old key is lost for good, say so with --yes")),
    }
}

async fn apply(
    config: &Config,
    dir: &DataDir,
    old: Option<&SecretKey>,
    new: &SecretKey,
) -> Outcome<KeyChange> {
    let (mut signals, old) = (StopSignals::listen()?, old.map(|key| &key.0));
    if let Some(url) = &config.settings.database_url {
        return step(&mut signals, change_key(&url.0, old, &new.0)).await;
    }
    let cluster = step(&mut signals, Cluster::start(cluster_in(dir.cluster(), config))).await?;
    let change = step(&mut signals, change_key(&cluster.url(), old, &new.0)).await;
    cluster.stop().await;
    change
}

fn report(
    KeyChange { encrypted, emptied, dropped }: &KeyChange,
    is_rotation: bool,
    out: Output,
) -> Outcome {
    if is_rotation {
        return out.line(
            Tone::Plain,
            &format!("The new key is in use. Values encrypted anew: {encrypted}."),
        );
    }
    out.line(
        Tone::Plain,
        &format!("The server can start again. Messages and replies dropped: {dropped}."),
    )?;
    emptied
        .iter()
        .try_for_each(|what| out.line(Tone::Warning, &format!("Give its secrets again: {what}")))
}

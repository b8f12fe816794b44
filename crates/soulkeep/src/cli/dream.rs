//! `soulkeep dream`.

use serde_json::json;
use soulkeep_engine::dream::DreamStatus;

use super::choice::BotFlag;
use super::client::Client;
use super::failure::Outcome;
use super::output::{Output, Tone, short, spelt, time};
use super::progress::Progress;
use crate::api::types::{Dream, DreamDetail, DreamUndone, Dreamt};

const HEADER: [&str; 6] = ["RUN", "TIME", "SCOPE", "STATUS", "COMMIT", "NOTE"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotFlag,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Dream now, and wait for it (the default)
    Run,
    /// List runs, newest first
    #[command(visible_alias = "ls")]
    List {
        /// The most runs to list
        #[arg(short = 'n', long, default_value = "20")]
        limit: std::num::NonZeroUsize,
    },
    /// Show a run with its diff
    Show { run: String },
    /// Take back a run's changes, and keep later edits
    Undo { run: String },
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let dreams = args.bot.route(client)?.at("dreams");
    match args.command.unwrap_or(Command::Run) {
        Command::Run => {
            let dreamt =
                Progress::during(out, "Dreaming", || client.post::<Dreamt>(&dreams, &json!({})))?;
            let runs = &dreamt.runs[..];
            out.show(&dreamt, || match runs {
                [] => out.line(Tone::Plain, "Nothing new to dream about."),
                _ => out.table(HEADER, runs.iter().map(row)),
            })?;
            let proposals: usize = runs.iter().map(|run| run.proposals.len()).sum();
            if proposals > 0 {
                out.note(Tone::Warning, &format!("Changes that wait for review: {proposals}"));
            }
            match dreamt.status == DreamStatus::Failed {
                true => Err("a run failed; the next Dream tries its history again".into()),
                false => Ok(()),
            }
        }
        Command::List { limit } => {
            out.list(&client.first(&dreams, limit.get())?, HEADER, "No Dreams yet.", row)
        }
        Command::Show { run } => {
            let detail = client.get::<DreamDetail>(&dreams.at(&run))?;
            out.show(&detail, || {
                out.table(HEADER, [row(&detail.run)])?;
                out.diff(&detail.diff)
            })
        }
        Command::Undo { run } => {
            let undone = client.post::<DreamUndone>(&dreams.at(&run).at("undo"), &json!({}))?;
            let sentence = match undone.commit {
                None => "No file changed: none of its changes were left to take back.".to_owned(),
                Some(commit) => format!("Undone in {}.", short(commit)),
            };
            let (rejected, kept) = (undone.rejected_proposals, undone.run.accepted_proposals);
            let proposals = match undone.run.proposals.is_empty() {
                true => String::new(),
                false => {
                    format!(" Proposals rejected: {rejected}. Accepted earlier, and kept: {kept}.")
                }
            };
            out.done(&undone, &(sentence + &proposals))
        }
    }
}

fn row(run: &Dream) -> (Tone, [String; 6]) {
    let (tone, note) = match &run.error {
        None => (Tone::Plain, run.note.clone().unwrap_or_default()),
        Some(error) => (Tone::Bad, error.detail.clone()),
    };
    let (id, commit) = (run.id.to_string(), run.commit.map(short).unwrap_or_default());
    let is_reverted = run.status == DreamStatus::Done && run.reverted_by.is_some();
    let status = if is_reverted { "reverted".to_owned() } else { spelt(&run.status) };
    (tone, [id, time(run.started_at), run.scope.clone(), status, commit, note])
}

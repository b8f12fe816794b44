//! `soulkeep proposal`.

use std::num::NonZeroUsize;

use serde_json::json;

use super::choice::BotFlag;
use super::client::Client;
use super::failure::Outcome;
use super::output::{Output, Tone, short, spelt, time};
use crate::api::types::{Diff, Proposal};

const HEADER: [&str; 4] = ["ID", "STATUS", "TIME", "CHANGE"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotFlag,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List proposals, newest first
    #[command(visible_alias = "ls")]
    List {
        #[arg(long, default_value = "pending", value_parser = ["pending", "accepted", "rejected", "all"])]
        status: String,
        /// The most proposals to list
        #[arg(short = 'n', long, default_value = "100")]
        limit: NonZeroUsize,
    },
    /// Show a proposal with its diff
    Show { id: String },
    /// Commit a proposal, merged with later edits
    Accept { id: String },
    /// Turn a proposal down
    Reject { id: String },
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let proposals = args.bot.route(client)?.at("proposals");
    let decide = |id: &str, verb| client.post::<Proposal>(&proposals.at(id).at(verb), &json!({}));
    match args.command {
        Command::List { status, limit } => {
            let route = proposals.clone().with("status", (status != "all").then_some(&status));
            out.list(
                &client.first(&route, limit.get())?,
                HEADER,
                &format!("No proposals ({status})."),
                row,
            )
        }
        Command::Show { id } => {
            let proposal = client.get::<Proposal>(&proposals.at(&id))?;
            out.show(&proposal, || {
                out.table(HEADER, [row(&proposal)])?;
                out.diff(&Diff { diff: proposal.diff.clone(), truncated: false })
            })
        }
        Command::Accept { id } => {
            let accepted = decide(&id, "accept")?;
            let sentence = match accepted.commit {
                Some(commit) => format!("Accepted in {}.", short(commit)),
                None => "Accepted. Nothing changed, as the files already read so.".to_owned(),
            };
            out.done(&accepted, &sentence)
        }
        Command::Reject { id } => out.done(&decide(&id, "reject")?, "Rejected."),
    }
}

fn row(it: &Proposal) -> (Tone, [String; 4]) {
    (Tone::Plain, [it.id.to_string(), spelt(&it.status), time(it.created_at), it.message.clone()])
}

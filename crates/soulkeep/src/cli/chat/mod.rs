//! `soulkeep chat`.

mod events;
mod reply;

use std::io::{self, IsTerminal};
use std::path::Path;

use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};
use serde_json::json;
use soulkeep_core::ids::SessionId;
use soulkeep_core::text::excerpt;
use soulkeep_engine::turns::TurnStatus;

use super::choice::BotArgument;
use super::client::{Client, Route};
use super::failure::{self, Outcome, Stop};
use super::input::{self, given};
use super::memory::place_of;
use super::output::{Output, Tone, time};
use crate::api::types::{SessionView, Turn};

/// How far back `--continue` looks.
const RECENT_SESSIONS: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotArgument,
    /// Send one message and print the reply. Piped input is one message too
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// Go on in this person's most recently used session that is on no chat platform
    #[arg(short = 'c', long = "continue", conflicts_with_all = ["project", "personality"])]
    resume: bool,
    /// Go on in this session
    #[arg(long, value_name = "ID")]
    #[arg(conflicts_with_all = ["resume", "person", "project", "personality", "bot", "named_bot"])]
    session: Option<String>,
    /// Who you are to the bot
    #[arg(long, default_value = "owner")]
    person: String,
    /// A registered project for the new session
    #[arg(long)]
    project: Option<String>,
    /// A personality for the new session
    #[arg(long)]
    personality: Option<String>,
    /// After each reply, list what was recalled for it
    #[arg(long)]
    recalled: bool,
}

pub fn run(mut args: Args, client: &Client, out: Output) -> Outcome {
    let message = match args.message.take() {
        None if !io::stdin().is_terminal() => Some(input::utf8(Path::new("-"))?),
        message => message,
    };
    if message.as_ref().is_some_and(|message| message.trim().is_empty()) {
        return Err(failure::usage("the message is empty; give one with -m or on standard input"));
    }
    let shows_recall = args.recalled;
    let session = open(args, client)?;
    let Some(message) = message else { return converse(session, shows_recall, client, out) };
    let ended = reply::ask(client, out, session, message.trim_end())?;
    list_recalled(shows_recall, &ended.turn, out);
    match (ended.turn.status == TurnStatus::Cancelled, ended.was_interrupted) {
        (true, true) => Err(Stop::Interrupted.into()),
        (true, false) => Err("the turn was cancelled".into()),
        (false, _) => Ok(()),
    }
}

fn open(args: Args, client: &Client) -> Outcome<SessionId> {
    if let Some(id) = &args.session {
        return Ok(client.get::<SessionView>(&Route::new("sessions").at(id))?.session.id);
    }
    let sessions = args.bot.route(client)?.at("sessions");
    if args.resume {
        let page = client.first::<SessionView>(&sessions, RECENT_SESSIONS)?;
        let ours = page.items.iter().map(|view| &view.session).filter(|it| {
            let person = it.setup.person.as_ref();
            person.is_some_and(|id| id.as_str() == args.person) && it.setup.platform.is_none()
        });
        if let Some(latest) = ours.max_by_key(|it| it.active_at) {
            return Ok(latest.id);
        }
    }
    let Args { person, project, personality, .. } = args;
    let new = json!({"person": person, "project": project, "personality": personality});
    Ok(client.post::<SessionView>(&sessions, &given(new))?.session.id)
}

fn list_recalled(is_wanted: bool, turn: &Turn, out: Output) {
    for hit in turn.recalled.iter().filter(|_| is_wanted) {
        let (when, text) = (time(hit.time), excerpt(&hit.snippet, 200));
        out.note(Tone::Faint, &format!("[recalled] {when}, {}: {text}", place_of(hit)));
    }
}

fn converse(mut session: SessionId, shows_recall: bool, client: &Client, out: Output) -> Outcome {
    // The prompt goes to the terminal even when replies go to a pipe.
    let config = Config::builder().auto_add_history(true).behavior(Behavior::PreferTerm).build();
    let mut editor = DefaultEditor::with_config(config)?;
    out.note(Tone::Faint, "/help lists commands, Ctrl-C stops a reply, and Ctrl-D leaves.");
    loop {
        let line = match editor.readline("> ") {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(error.into()),
        };
        match line.trim() {
            "" => continue,
            "/exit" | "/quit" => break,
            _ => {}
        }
        match reply::ask(client, out, session, &line) {
            Ok(ended) => {
                list_recalled(shows_recall, &ended.turn, out);
                // `/new` goes on in another session.
                session = ended.turn.session_id;
                if ended.turn.status == TurnStatus::Cancelled {
                    out.note(Tone::Faint, "(stopped)");
                }
            }
            Err(error) if matches!(error.downcast_ref(), Some(Stop::ClosedPipe)) => {
                return Err(error);
            }
            Err(error) => _ = failure::report(out, &*error),
        }
    }
    out.note(Tone::Faint, &format!("To go on: soulkeep chat --session {session}"));
    Ok(())
}

//! `soulkeep events`.

use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Client, Route};
use super::failure::Outcome;
use super::input::given;
use super::output::{Output, Tone, text, time};
use crate::api::types::{Event, EventPage};

const LOOK_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "With --json, each event is one line.")]
pub struct Args {
    /// Only this bot's
    #[arg(short, long)]
    bot: Option<String>,
    /// Go on after the event with this id [default: the oldest, or with --follow the latest]
    #[arg(long)]
    cursor: Option<String>,
    /// Wait for more
    #[arg(short, long)]
    follow: bool,
}

pub fn run(Args { bot, cursor, follow }: Args, client: &Client, out: Output) -> Outcome {
    let route = Route::new("events").with("bot", bot).with("limit", Some(1_000));
    let mut cursor = cursor.or(follow.then(|| "latest".to_owned()));
    loop {
        let page = client.get::<EventPage>(&route.clone().with("cursor", cursor))?;
        let as_sent = page.json["items"].as_array().into_iter().flatten();
        for (event, json) in page.items.iter().zip(as_sent) {
            out.done(json, &line(event))?;
        }
        match (page.has_more, follow) {
            (true, _) => {}
            (false, true) => std::thread::sleep(LOOK_EVERY),
            (false, false) => {
                out.note(Tone::Faint, &format!("To go on: --cursor {}", page.next_cursor));
                return Ok(());
            }
        }
        cursor = Some(page.typed.next_cursor);
    }
}

fn line(event: &Event) -> String {
    let field = |(name, value): (String, Value)| format!("  {name}={}", text(&value));
    let subject: String = given(json!(event.subject)).into_iter().map(field).collect();
    format!(
        "{}  {}  {}  bot_id={}{subject}",
        event.id,
        time(event.time),
        event.r#type,
        event.bot_id
    )
}

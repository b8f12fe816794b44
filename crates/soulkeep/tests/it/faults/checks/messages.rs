//! Every acknowledged message has one reply or a visible failure, and no message has two.

use serde_json::Value;
use soulkeep_testkit::Client;
use soulkeep_testkit::platforms::FakePlatform;

use super::{Check, Report, all, occurrences, url_of};
use crate::faults::ledger::{ASKS, Fate, Ledger, Route, Write};
use crate::faults::model::{reply_to, result_for};
use crate::world::text;

/// Also adds to the ledger the writes that the turns claim to have made.
pub async fn check(
    api: &Client,
    bot: usize,
    sessions: &[Value],
    platform: &FakePlatform,
    ledger: &mut Ledger,
    report: &mut Report,
) {
    let (mut turns, mut transcript) = (Vec::new(), Vec::new());
    for url in sessions.iter().map(url_of) {
        turns.extend(all(api, &format!("{url}/turns")).await);
        transcript.extend(all(api, &format!("{url}/messages")).await);
    }
    let in_transcript =
        occurrences(transcript.iter().filter_map(|message| message["text"].as_str()));
    let sent = platform.texts();
    let in_chat = occurrences(sent.iter().map(String::as_str));
    let mut owed_excuses = 0;

    for (mark, message) in ledger.messages.iter().filter(|(_, message)| message.bot == bot) {
        let (reply, its_turns) =
            (reply_to(mark), Vec::from_iter(turns.iter().filter(|turn| turn["text"] == **mark)));
        let turn = its_turns.first().copied().unwrap_or(&Value::Null);
        let done = turn["status"] == "done";
        let failed = turn["status"] == "failed" && turn["error"]["detail"].is_string();
        let closed = turn["status"] == "cancelled" && mark.ends_with(ASKS) && !message.took_result;
        // A chat's message that became no turn gets an excuse, and those are counted below.
        let may_have_none = !message.acknowledged || message.by_webhook;
        let rules = [
            (its_turns.len() <= 1, "has several turns"),
            (
                done || failed || closed || (turn.is_null() && may_have_none),
                "has no reply and no failure",
            ),
            (
                in_transcript(&result_for(mark)) == usize::from(message.took_result),
                "has not the results that it took",
            ),
            (!done || turn["reply"] == reply, "has the wrong reply"),
            (
                message.reply.as_ref().is_none_or(|told| turn["reply"] == *told),
                "lost the reply that its client got",
            ),
            (
                (usize::from(done)..=its_turns.len()).contains(&in_transcript(mark)),
                "is not in the transcript once",
            ),
            (in_transcript(&reply) == usize::from(done), "has not one reply in the transcript"),
            (
                in_chat(&reply) == usize::from(done && message.by_webhook),
                "has not one reply in the chat",
            ),
        ];
        for (_, broken) in rules.into_iter().filter(|(held, _)| !held) {
            report.breach(Check::Messages, format!("{mark} {broken}: {message:?} {its_turns:?}"));
        }
        if turn["model"] == "spare" {
            report.count("answers by the fallback");
        }
        owed_excuses += usize::from(message.by_webhook && !done);

        let door = if message.by_webhook { "webhooks" } else { "turns" };
        report.count(match (message.acknowledged, done, failed) {
            _ if closed => "waiting turns closed".to_owned(),
            _ if message.took_result => "waiting turns continued".to_owned(),
            (false, ..) => format!("{door} unacknowledged"),
            (_, true, _) => format!("{door} answered"),
            (_, _, true) => format!("{door} failed: {}", text(&turn["error"]["code"])),
            _ => format!("{door} with no turn"),
        });
        if message.writes {
            let wrote =
                done || turn["commits"].as_array().is_some_and(|commits| !commits.is_empty());
            let fate = if wrote { Fate::Acknowledged } else { Fate::Refused };
            ledger.writes.insert(mark.clone(), Write { bot, route: Route::Tool, fate });
        }
    }
    let excuses = Vec::from_iter(sent.iter().filter(|text| !text.starts_with(&reply_to("mark"))));
    excuses.iter().for_each(|excuse| report.count(format!("webhooks told: {excuse}")));
    if excuses.len() != owed_excuses {
        report.breach(
            Check::Messages,
            format!("{owed_excuses} messages in a chat have no reply, and it was told {excuses:?}"),
        );
    }
    platform.assert_all_valid();
}

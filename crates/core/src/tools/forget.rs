//! The `forget` tool: whose messages may be forgotten, and what the model is told.

use super::{ForgetArguments, Outcome};
use crate::access::Audience;
use crate::ids::MessageId;
use crate::names::PersonId;
use crate::quota;

pub const ONLY_WHEN_ASKED: &str = "messages are forgotten only when a person asks for it.";

/// `found` holds those of the named messages that were said in the session's scope, each with the
/// person who said it or whom it answers. The outcome is
/// `ok` if all of them are to be forgotten, and else none is.
pub fn decide(
    ForgetArguments { message_ids }: &ForgetArguments,
    found: &[(MessageId, Option<String>)],
    audience: &Audience,
    speaker: Option<&PersonId>,
) -> Outcome {
    if !(1..=quota::FORGOTTEN_AT_ONCE).contains(&message_ids.len()) {
        let most = quota::FORGOTTEN_AT_ONCE;
        return Outcome::refusal(format!("give 1 to {most} message_ids. search finds them."));
    }
    let is_speakers =
        |whose: &Option<String>| speaker.is_some_and(|it| whose.as_deref() == Some(it.as_str()));
    for id in message_ids {
        let why = match found.iter().find(|(known, _)| known == id) {
            None => format!("no message that is open to this conversation has the id {id}"),
            Some((_, whose)) if *audience == Audience::Group && !is_speakers(whose) => {
                format!(
                    "in a group, people can have only their own messages forgotten, and {id} is not the speaker's"
                )
            }
            Some(_) => continue,
        };
        return Outcome::refusal(format!("{why}. Nothing was forgotten."));
    }
    Outcome::answer(format!(
        "Messages forgotten: {}, with your replies to them and this exchange. Search, recall, summaries and Dream no longer have them. \
         They are not erased: admins can still read the transcript, and an open conversation keeps them until it is compacted. \
         Files are unchanged, so remove the fact there too; their history keeps it. Claim no more than this.",
        found.len()
    ))
}

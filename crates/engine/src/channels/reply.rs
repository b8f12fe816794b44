//! What a chat is told when a turn ends.

use soulkeep_channels::{silence, with_note};
use soulkeep_core::phrases;
use soulkeep_core::settings::Language;
use soulkeep_store::turns::{ReplyTo, Turn, TurnStatus};
use soulkeep_store::{Tx, bots};

use super::outbound::{queue_delivery, queue_dismissal};
use crate::usage::OUT_OF_BUDGET;
use crate::{Error, FailureReason, Result};

/// If the turn came from a platform, tells the person there how it ended.
pub(crate) async fn queue_reply(tx: &mut Tx, turn: &Turn) -> Result<()> {
    let Some(to) = &turn.reply_to else { return Ok(()) };
    let text = match (turn.status, turn.reply.as_deref()) {
        (TurnStatus::Done, Some(reply)) => {
            match if to.may_be_silent { silence::spoken(reply) } else { Some(reply) } {
                None => return queue_dismissal(tx, to).await,
                Some(reply) if turn.cut_short && !to.is_program => {
                    with_note(reply, phrases::CUT_SHORT.say(language(tx, to).await?))
                }
                Some(reply) => reply.to_owned(),
            }
        }
        _ if turn.error.as_ref().and_then(|it| it.reason)
            == Some(FailureReason::ContentRefused) =>
        {
            phrases::CONTENT_REFUSED.say(language(tx, to).await?).to_owned()
        }
        _ => {
            // The detail may quote a provider, and is for admins.
            let cause = turn.error.as_ref().map_or("cancelled", |error| &error.code);
            excuse(cause, language(tx, to).await?)
        }
    };
    let text = to.preface.as_ref().map(|preface| format!("{preface}\n\n{text}")).unwrap_or(text);
    queue_delivery(tx, to, Some(turn), &text).await
}

/// People see the reply to their `/stop`. A program may count on one for the stopped message too.
pub(crate) async fn queue_stopped(
    tx: &mut Tx,
    to: &ReplyTo,
    turn: &Turn,
    language: Language,
) -> Result<()> {
    if to.is_program && !to.may_be_silent {
        return queue_delivery(tx, to, Some(turn), phrases::WAS_STOPPED.say(language)).await;
    }
    queue_dismissal(tx, to).await
}

/// Why a message got no answer, from the error's code.
pub(super) fn excuse(code: &str, language: Language) -> String {
    match code {
        OUT_OF_BUDGET => phrases::OUT_OF_BUDGET.say(language).to_owned(),
        _ => phrases::TURN_FAILED.fill(language, &[code.to_owned()]),
    }
}

async fn language(tx: &mut Tx, to: &ReplyTo) -> Result<Language> {
    let bot = bots::get(&mut **tx, to.bot).await?.ok_or_else(|| Error::not_found("bot"))?;
    Ok(bot.settings.language)
}

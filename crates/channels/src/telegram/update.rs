//! Reads one of Telegram's updates.

use serde_json::{Value, json};

use crate::inbound::{Loose, after_mention};
use crate::platform::*;

const ATTACHMENTS: &[(&str, Attachment)] = &[
    ("photo", Attachment::Image),
    ("sticker", Attachment::Image),
    ("voice", Attachment::Voice),
    ("audio", Attachment::Voice),
    ("video", Attachment::Video),
    ("video_note", Attachment::Video),
    ("animation", Attachment::Video),
    ("document", Attachment::File),
];

pub fn parse(me: &Identity, update: &Value) -> Option<Incoming> {
    let message = &update["message"];
    let is_bot = message["from"]["is_bot"] == true && !message["sender_chat"].is_object();
    let sender = Sender { id: author(message)["id"].id()?, name: name(author(message)) };
    if is_bot || sender.id == me.id || message["is_automatic_forward"] == true {
        return None;
    }
    let chat = &message["chat"];
    let is_group = chat["type"] != "private";
    let topic =
        message["message_thread_id"].as_i64().filter(|_| message["is_topic_message"] == true);
    // In a topic, a message that replies to nothing names the topic's opening as its parent.
    let parent = Some(&message["reply_to_message"])
        .filter(|parent| parent.is_object() && parent["forum_topic_created"].is_null());
    let replies_to_me =
        parent.is_some_and(|parent| parent["from"]["id"].id().as_ref() == Some(&me.id));
    let words = words(me, message);
    let incoming = Incoming {
        key: update["update_id"].id()?,
        chat: Chat {
            id: chat["id"].id()?,
            thread: topic.map(|topic| topic.to_string()),
            is_group,
            title: chat["title"].filled(),
        },
        sender,
        text: words.text,
        quote: parent.map(|parent| Quote {
            name: name(author(parent)),
            text: message["quote"]["text"].filled().unwrap_or_else(|| content(parent).0.into()),
        }),
        attachment: ATTACHMENTS
            .iter()
            .find(|(field, _)| !message[field].is_null())
            .map(|found| found.1),
        addressed: !words.commands_another && (words.calls_me || replies_to_me),
        reply_to: Address(json!({
            "chat": chat["id"],
            "topic": topic,
            "message": message["message_id"].as_i64().filter(|_| is_group),
        })),
    };
    incoming.heard(words.calls_me.then_some(&me.name))
}

/// Someone who writes in a chat's name has a placeholder in `from`.
fn author(message: &Value) -> &Value {
    message.get("sender_chat").filter(|chat| chat.is_object()).unwrap_or(&message["from"])
}

fn name(author: &Value) -> Option<String> {
    let full = author["first_name"].filled().map(|first| first + " " + author["last_name"].text());
    full.or_else(|| author["title"].filled()).or_else(|| author["username"].filled())
}

fn content(message: &Value) -> (&str, &[Value]) {
    match message["text"].as_str() {
        Some(text) => (text, message["entities"].items()),
        None => (message["caption"].text(), message["caption_entities"].items()),
    }
}

#[derive(Default)]
struct Words {
    text: String,
    calls_me: bool,
    commands_another: bool,
}

fn words(me: &Identity, message: &Value) -> Words {
    let (text, entities) = content(message);
    let units: Vec<u16> = text.encode_utf16().collect();
    let is_me = |username: &str| username.eq_ignore_ascii_case(&me.name);
    let mut words = Words::default();
    let mut copied = 0;
    let mut began_with_me = false;
    for entity in entities {
        let number = |field: &str| usize::try_from(entity[field].as_u64()?).ok();
        let (Some(start), Some(length)) = (number("offset"), number("length")) else { continue };
        let end = start.saturating_add(length);
        let (Some(before), Some(covered)) = (units.get(copied..start), units.get(start..end))
        else {
            continue;
        };
        let covered = String::from_utf16_lossy(covered);
        let is_first = words.text.is_empty() && String::from_utf16_lossy(before).trim().is_empty();
        let mentions_me = match entity["type"].text() {
            "mention" => is_me(covered.trim_start_matches('@')),
            "text_mention" => entity["user"]["id"].id().as_ref() == Some(&me.id),
            _ => false,
        };
        words.calls_me |= mentions_me;
        let replacement = match entity["type"].text() {
            _ if mentions_me && is_first => {
                began_with_me = true;
                String::new()
            }
            "bot_command" => match covered.split_once('@') {
                Some((command, bot)) if is_me(bot) => {
                    words.calls_me = true;
                    command.to_owned()
                }
                other => {
                    words.commands_another |= is_first && other.is_some();
                    words.calls_me |= is_first && other.is_none();
                    continue;
                }
            },
            "text_link" => format!("[{covered}]({})", entity["url"].text()),
            "code" => format!("`{covered}`"),
            "pre" => format!("```{}\n{covered}\n```", entity["language"].text()),
            _ => continue,
        };
        words.text += &(String::from_utf16_lossy(before) + &replacement);
        copied = end;
    }
    words.text += &String::from_utf16_lossy(&units[copied..]);
    if began_with_me {
        words.text = after_mention(&words.text).into();
    }
    words
}

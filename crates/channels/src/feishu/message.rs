//! Reads Feishu's messages.

use serde_json::{Value, json};

use crate::inbound::{Loose, after_mention};
use crate::platform::*;

pub fn parse(me: &Identity, event: &Value) -> Option<Incoming> {
    let (sender, message) = (&event["sender"], &event["message"]);
    let sender_id = sender["sender_id"]["open_id"].id()?;
    if matches!(sender["sender_type"].text(), "bot" | "app") || sender_id == me.id {
        return None;
    }
    let (key, chat) = (message["message_id"].id()?, message["chat_id"].id()?);
    let (thread, is_group) = (message["thread_id"].id(), message["chat_type"] != "p2p");
    let content = content(&message["message_type"], &message["content"]);
    let mentions = message["mentions"].items();
    let is_me = |mention: &Value| mention["id"]["open_id"] == me.id;
    let mentions_me = mentions.iter().any(is_me);
    let mut text = content.text.trim_start();
    if let Some((_, rest)) = leading_mention(text, mentions).filter(|(mention, _)| is_me(mention)) {
        text = after_mention(rest);
    }
    let incoming = Incoming {
        reply_to: Address(json!({
            "chat": chat,
            "message": key,
            "parent": message["parent_id"].id(),
            "in_thread": thread.is_some(),
            "is_group": is_group,
        })),
        key,
        chat: Chat { id: chat, thread, is_group, title: None },
        sender: Sender { id: sender_id, name: None },
        text: name_mentions(text, mentions),
        quote: None,
        attachment: content.attachment,
        addressed: mentions_me,
    };
    incoming.heard(mentions_me.then_some(&me.name))
}

#[derive(Default)]
pub struct Content {
    /// Mentions are still placeholders.
    pub text: String,
    pub attachment: Option<Attachment>,
}

pub fn content(kind: &Value, stringified: &Value) -> Content {
    let inner: Value = serde_json::from_str(stringified.text()).unwrap_or_default();
    let attachment = match kind.text() {
        "post" | "interactive" => return rich(&inner),
        "image" | "sticker" => Some(Attachment::Image),
        "audio" => Some(Attachment::Voice),
        "media" => Some(Attachment::Video),
        "file" | "folder" | "merge_forward" => Some(Attachment::File),
        _ => None,
    };
    Content { text: inner["text"].text().into(), attachment }
}

fn rich(inner: &Value) -> Content {
    // A post is wrapped in its language when sent, and bare when received.
    let translations = inner.as_object().into_iter().flat_map(|languages| languages.values());
    let post = std::iter::once(inner).chain(translations).find(|post| post["content"].is_array());
    let (post, lines) = post.map_or((inner, &inner["elements"]), |post| (post, &post["content"]));
    let mut content = Content::default();
    content.text.extend(post["title"].filled().map(|title| title + "\n"));
    for line in lines.items() {
        for element in line.items() {
            let text = element["text"].text();
            match element["tag"].text() {
                "a" => content.text += &format!("[{text}]({})", element["href"].text()),
                "at" if element["user_id"].text().starts_with("@_") => {
                    content.text += element["user_id"].text()
                }
                "at" => content.text += &format!("@{}", element["user_name"].text()),
                "code_block" => {
                    let language = element["language"].text().to_lowercase();
                    content.text += &format!("```{language}\n{}\n```", text.trim_end());
                }
                "emotion" => content.text += &format!(":{}:", element["emoji_type"].text()),
                "img" => content.attachment = Some(Attachment::Image),
                "media" => content.attachment = Some(Attachment::Video),
                _ => content.text += text,
            }
        }
        content.text.push('\n');
    }
    content
}

/// The longest key wins, since `@_user_1` also begins `@_user_10`.
fn leading_mention<'t, 'm>(text: &'t str, mentions: &'m [Value]) -> Option<(&'m Value, &'t str)> {
    let keyed = mentions.iter().filter(|mention| !mention["key"].text().is_empty());
    let found =
        keyed.filter_map(|mention| Some((mention, text.strip_prefix(mention["key"].text())?)));
    found.min_by_key(|(_, rest)| rest.len())
}

pub fn name_mentions(mut text: &str, mentions: &[Value]) -> String {
    let mut named = String::new();
    while let Some(at) = text.find("@_") {
        named.push_str(&text[..at]);
        let name;
        (name, text) = match leading_mention(&text[at..], mentions) {
            Some((mention, rest)) => (mention["name"].text(), rest),
            None if text[at..].starts_with("@_all") => ("", &text[at + 2..]),
            None => ("_", &text[at + 2..]),
        };
        named.extend(["@", name]);
    }
    named + text
}

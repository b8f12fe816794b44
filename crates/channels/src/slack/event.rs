//! Reads one of Slack's events. Mentions of people stay as `<@id>` until their names are known.

use serde_json::{Value, json};

use crate::inbound::{Loose, after_mention, is_id};
use crate::markdown::unescape;
use crate::platform::*;

pub fn parse(me: &Identity, event: &Value) -> Option<Incoming> {
    let is_said = matches!(event["type"].text(), "message" | "app_mention")
        && matches!(event["subtype"].text(), "" | "file_share" | "thread_broadcast" | "me_message")
        && event["edited"].is_null();
    let user = event["user"].id()?;
    if !is_said || !event["bot_id"].is_null() || user == me.id || user == "USLACKBOT" {
        return None;
    }
    let (channel, ts) = (event["channel"].id()?, event["ts"].id()?);
    let thread = event["thread_ts"].id().filter(|root| *root != ts);
    // `app_mention` does not state the kind of channel.
    let is_direct =
        event["channel_type"].as_str().map_or(channel.starts_with('D'), |kind| kind == "im");

    let mut mrkdwn = body(event);
    let my_tags = [format!("<@{}>", me.id), format!("<@{}|", me.id)];
    let mentions_me =
        event["type"] == "app_mention" || my_tags.iter().any(|tag| mrkdwn.contains(tag));
    if my_tags.iter().any(|tag| mrkdwn.starts_with(tag)) {
        mrkdwn = after_mention(mrkdwn.split_once('>').unwrap_or_default().1).into();
    }
    let mut lines = vec![mrkdwn];
    let mut quote = None;
    for attachment in event["attachments"].items() {
        let is_shared = attachment["is_share"] == true || attachment["is_msg_unfurl"] == true;
        let text = attached_text(attachment);
        if is_shared && quote.is_none() {
            quote =
                Some(Quote { name: attachment["author_name"].filled(), text: readable(me, &text) });
        } else {
            lines.push(text);
        }
    }
    let mut text = readable(me, &joined(lines));
    let files = event["files"].items();
    let previews = files.iter().filter_map(|file| file["preview"].filled());
    text = joined(std::iter::once(text).chain(previews));
    if text.is_empty() && files.is_empty() {
        // A message shared without comment is all that was said.
        text = quote.take_if(|_| !mentions_me).map(|quote| quote.text).unwrap_or_default();
    }

    let incoming = Incoming {
        key: Some(format!("{channel}:{ts}")).filter(|key| is_id(key))?,
        addressed: mentions_me || (thread.is_some() && event["parent_user_id"] == me.id),
        reply_to: Address(json!({"channel": channel, "thread": thread})),
        chat: Chat { id: channel, thread, is_group: !is_direct, title: None },
        sender: Sender { id: user, name: event["user_profile"]["real_name"].filled() },
        text,
        quote,
        attachment: files.first().map(|file| match file["mimetype"].text().split('/').next() {
            _ if file["subtype"] == "slack_audio" => Attachment::Voice,
            Some("image") => Attachment::Image,
            Some("audio") => Attachment::Voice,
            Some("video") => Attachment::Video,
            _ => Attachment::File,
        }),
    };
    incoming.heard(mentions_me.then_some(&me.name))
}

fn joined(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n")
}

/// `text` mirrors the rich text that a person typed, but not the other kinds of block.
fn body(message: &Value) -> String {
    let text = message["text"].filled();
    let blocks = message["blocks"].items().iter();
    let unsaid = blocks.filter(|block| text.is_none() || block["type"] != "rich_text");
    let unsaid = unsaid.map(block_text).filter(|block| Some(block.trim()) != text.as_deref());
    joined(text.clone().into_iter().chain(unsaid)).trim().into()
}

fn attached_text(attachment: &Value) -> String {
    let heads = ["pretext", "title"].map(|field| attachment[field].text().to_owned());
    let fields = attachment["fields"].items().iter();
    let fields =
        fields.map(|field| format!("{}: {}", field["title"].text(), field["value"].text()));
    let text = joined(heads.into_iter().chain([body(attachment)]).chain(fields));
    if text.is_empty() { attachment["fallback"].text().into() } else { text }
}

/// A block as mrkdwn. The JSON parser bounds the depth.
fn block_text(block: &Value) -> String {
    if let Value::Array(blocks) = block {
        return joined(blocks.iter().map(block_text));
    }
    match block["type"].text() {
        "text" | "plain_text" => block["text"].text().replace('&', "&amp;").replace('<', "&lt;"),
        "mrkdwn" => block["text"].text().into(),
        "user" => format!("<@{}>", block["user_id"].text()),
        "channel" => format!("<#{}>", block["channel_id"].text()),
        "broadcast" => format!("@{}", block["range"].text()),
        "emoji" => format!(":{}:", block["name"].text()),
        "link" => format!("<{}|{}>", block["url"].text(), block["text"].text()),
        "rich_text_section" | "rich_text_quote" | "rich_text_preformatted" => {
            block["elements"].items().iter().map(block_text).collect()
        }
        _ => {
            let inner = ["text", "fields", "elements", "rows"]
                .into_iter()
                .filter_map(|field| block.get(field));
            joined(inner.map(|inner| inner.filled().unwrap_or_else(|| block_text(inner))))
        }
    }
}

/// Spells out mrkdwn's `<…>` sequences and escapes.
fn readable(me: &Identity, mrkdwn: &str) -> String {
    let mut pieces = mrkdwn.split('<');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some((inside, rest)) = piece.split_once('>') else {
            text.extend(["<", piece]);
            continue;
        };
        let (target, label) = inside.split_once('|').unwrap_or((inside, ""));
        text += &match (target.split_at_checked(1), label) {
            (Some(("@", id)), _) if id == me.id => format!("@{}", me.name),
            (Some(("@", id)), _) => format!("<@{id}>"),
            (Some(("!", audience)), "") => format!("@{audience}"),
            (Some(("!", _)), _) => label.into(),
            (_, "") => target.into(),
            (Some(("#", _)), _) => format!("#{label}"),
            _ => format!("[{label}]({target})"),
        };
        text += rest;
    }
    unescape(&text)
}

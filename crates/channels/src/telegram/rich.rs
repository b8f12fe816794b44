//! Telegram's rich messages, as Markdown. The JSON parser bounds their depth.

use serde_json::Value;

use super::content::{attachment, place};
use super::entities::Words;
use crate::Identity;
use crate::inbound::{Loose, after_mention, joined, link, visible_text};

/// Without `me`, mentions and commands are plain text.
pub fn words(me: Option<&Identity>, message: &Value) -> Words {
    let text = blocks(&message["blocks"]);
    let Some(me) = me else { return Words { text, ..Words::default() } };
    let mention = format!("@{}", me.name);
    let goes_on = |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let calls_me = mentions(me, message);
    let first = &message["blocks"][0]["text"];
    if [first, &first[0]].iter().any(|piece| piece["type"] == "bot_command") {
        let (command, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
        let (name, bot) = command.split_once('@').unwrap_or((command, &me.name));
        let is_mine = bot.eq_ignore_ascii_case(&me.name);
        let text = if is_mine { format!("{name}{rest}") } else { text.clone() };
        return Words { text, calls_me: calls_me || is_mine, commands_another: !is_mine };
    }
    let text = match text.split_at_checked(mention.len()) {
        Some((start, rest))
            if start.eq_ignore_ascii_case(&mention) && calls_me && !goes_on(rest) =>
        {
            after_mention(rest).into()
        }
        _ => text,
    };
    Words { text, calls_me, commands_another: false }
}

fn mentions(me: &Identity, value: &Value) -> bool {
    let is_me = |username: &str| username.trim_start_matches('@').eq_ignore_ascii_case(&me.name);
    match (value, value["type"].text()) {
        (_, "mention") => is_me(value["username"].text()),
        (_, "text_mention") => value["user"]["id"].id().as_ref() == Some(&me.id),
        (Value::Object(fields), _) => fields.values().any(|inner| mentions(me, inner)),
        _ => value.items().iter().any(|inner| mentions(me, inner)),
    }
}

fn blocks(blocks: &Value) -> String {
    let texts = blocks.items().iter().map(block).filter(|text| !text.trim().is_empty());
    texts.collect::<Vec<_>>().join("\n\n")
}

fn block(block: &Value) -> String {
    let text = inline(&block["text"]);
    let body = match block["type"].text() {
        "heading" => format!("# {text}"),
        "pre" => format!("```{}\n{text}\n```", block["language"].text()),
        "divider" => "---".into(),
        "anchor" => String::new(),
        "mathematical_expression" => inline(block),
        "list" => joined(block["items"].items().iter().map(item)),
        "blockquote" | "expandable_blockquote" | "pullquote" => {
            let quote = joined([text, blocks(&block["blocks"]), inline(&block["credit"])]);
            format!("> {}", quote.replace('\n', "\n> "))
        }
        "table" => joined(block["cells"].items().iter().map(row)),
        "buttons" => row(&block["buttons"]),
        "map" => place(&block["location"], ""),
        _ => {
            let media = attachment(block).map(|(it, name)| it.mark(name.as_deref()));
            let known = [inline(&block["summary"]), text, blocks(&block["blocks"])];
            let known = joined(media.into_iter().chain(known));
            if known.is_empty() {
                return visible_text(block);
            }
            known
        }
    };
    joined([body, inline(&block["caption"]), inline(&block["caption"]["credit"])])
}

fn item(item: &Value) -> String {
    let label = item["label"].filled().unwrap_or_else(|| "-".into());
    let checkbox = match (item["has_checkbox"] == true, item["is_checked"] == true) {
        (_, true) => "[x] ",
        (true, false) => "[ ] ",
        (false, false) => "",
    };
    format!("{label} {checkbox}{}", blocks(&item["blocks"]).replace('\n', "\n  "))
}

fn row(cells: &Value) -> String {
    cells.items().iter().map(inline).collect::<Vec<_>>().join(" | ")
}

fn inline(text: &Value) -> String {
    match (text, text["type"].text()) {
        (Value::String(text), _) => text.clone(),
        (Value::Array(pieces), _) => pieces.iter().map(inline).collect(),
        (_, "code") => format!("`{}`", inline(&text["text"])),
        (_, "strikethrough") => format!("~~{}~~", inline(&text["text"])),
        (_, "custom_emoji") => text["alternative_text"].text().into(),
        (_, "mathematical_expression") => format!("${}$", text["expression"].text()),
        (_, "button") => inline(&text["button"]),
        (Value::Object(_), _) => {
            let targets = ["url", "email_address", "phone_number"];
            let target = targets.into_iter().find_map(|field| text[field].as_str());
            link(&inline(&text["text"]), target.unwrap_or_default())
        }
        _ => String::new(),
    }
}

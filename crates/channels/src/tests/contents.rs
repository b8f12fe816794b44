//! What the model is shown of each kind of message.

use super::messages::hear;
use super::*;

fn telegram(mut changes: Value) -> Option<Incoming> {
    for field in ["text", "entities", "reply_to_message"] {
        changes[field] = changes[field].take();
    }
    hear("telegram", "/message", changes)
}

#[track_caller]
fn assert_shown(message: Option<Incoming>, expected: &str) {
    assert_eq!(message.unwrap().written(), expected);
}

#[test]
fn telegram_names_every_origin_and_a_forward_calls_nobody() {
    for (origin, name) in [
        (json!({"type": "hidden_user", "sender_user_name": "Li"}), "Li"),
        (json!({"type": "chat", "sender_chat": {"title": "茶友会"}}), "茶友会"),
        (
            json!({"type": "channel", "chat": {"title": "News"}, "author_signature": "Ed"}),
            "the channel News (Ed)",
        ),
        (json!({"type": "unheard_of"}), "someone"),
    ] {
        let message = telegram(json!({
            "forward_origin": origin, "text": "@soul_bot a\rb",
            "entities": [{"type": "mention", "offset": 0, "length": 9}],
        }));
        assert!(!message.as_ref().unwrap().addressed);
        assert_shown(
            message,
            &format!("[Forwarded from {name}; not the sender's own words]\n> @soul_bot a\n> b"),
        );
    }
}

#[test]
fn telegram_shows_what_a_message_answers() {
    let li = json!({"id": 8, "first_name": "Li"});
    let news = json!({"type": "channel", "chat": {"title": "News"}});
    for (mut changes, shown) in [
        (
            json!({"reply_to_message": {"from": li, "text": "a b c"}, "quote": {"text": "b"}}),
            "[In reply to this part of a message from Li]\n> b",
        ),
        (
            json!({"reply_to_message": {"from": li, "document": {"file_name": "茶.pdf"}}}),
            "[In reply to a message from Li]\n> [A file, which you cannot open: 茶.pdf]",
        ),
        (
            json!({"reply_to_message": {"from": li, "forward_origin": news, "text": "a"}}),
            "[In reply to a message from Li]\n> [Forwarded from the channel News]\n> > a",
        ),
        (
            json!({"reply_to_message": {"is_automatic_forward": true, "forward_origin": news, "text": "a"}}),
            "[In reply to a message from the channel News]\n> a",
        ),
        (
            json!({"external_reply": {"origin": news}, "quote": {"text": "a"}}),
            "[In reply to a message from the channel News]\n> a",
        ),
    ] {
        changes["text"] = json!("why?");
        assert_shown(telegram(changes), &format!("{shown}\n\nwhy?"));
    }
}

#[test]
fn telegram_entities_may_nest() {
    let entity = |kind, offset, length| json!({"type": kind, "offset": offset, "length": length, "url": "https://a.example"});
    let entities =
        [entity("blockquote", 0, 6), entity("text_link", 0, 4), entity("strikethrough", 2, 2)];
    let message = telegram(json!({"text": "😀旧的\nb own", "entities": entities}));
    assert_shown(message, "> [😀~~旧的~~](https://a.example)\n> b\n own");
}

#[test]
fn telegram_rich_messages_become_markdown() {
    let paragraph = |text: Value| json!({"type": "paragraph", "text": text});
    let message = telegram(json!({"rich_message": {"blocks": [
        paragraph(json!([{"type": "mention", "text": "@soul_bot", "username": "soul_bot"}, " 看", {"type": "bold", "text": {"type": "url", "text": "这", "url": "https://a.example"}}])),
        {"type": "list", "items": [{"label": "1.", "is_checked": true, "blocks": [paragraph(json!("茶"))]}]},
        {"type": "table", "cells": [[{"text": "a"}, {}], [{"text": "1"}, {"text": "2"}]]},
        {"type": "blockquote", "blocks": [paragraph(json!("q"))], "credit": "Li"},
        {"type": "photo", "photo": [{}], "caption": {"text": "壶"}},
        {"type": "unheard_of", "cards": [{"title": "t"}]},
    ]}}));
    assert!(message.as_ref().unwrap().addressed);
    let shown = "看[这](https://a.example)\n\n1. [x] 茶\n\na | \n1 | 2\n\n> q\n> Li\n\n[An image, which you cannot see]\n壶\n\nt";
    assert_shown(message, shown);
}

#[test]
fn telegram_describes_what_is_not_text_and_skips_events() {
    let location = json!({"latitude": 30.25, "longitude": 120.1});
    for (changes, shown) in [
        (json!({"location": location}), "[A location: latitude 30.25, longitude 120.1]"),
        (
            json!({"location": location, "venue": {"location": location, "title": "茶馆", "address": "龙井路"}}),
            "[A location: 茶馆, 龙井路, latitude 30.25, longitude 120.1]",
        ),
        (
            json!({"contact": {"first_name": "Li", "phone_number": "+1555"}}),
            "[A contact: Li +1555]",
        ),
        (
            json!({"poll": {"question": "喝什么？", "options": [{"text": "茶", "voter_count": 2}, {"text": "水"}]}}),
            "[A poll]\n> 喝什么？\n> - 茶 (votes: 2)\n> - 水",
        ),
        (json!({}), "[A message that you cannot fully read]"),
    ] {
        assert_shown(telegram(changes), shown);
    }
    assert_eq!(telegram(json!({"new_chat_members": [{"id": 8}]})), None);
}

#[test]
fn slack_keeps_shares_previews_and_tables_apart_from_the_senders_words() {
    let cell = |text| json!({"type": "raw_text", "text": text});
    let message = hear(
        "slack",
        "/event",
        json!({"attachments": [
            {"is_share": true, "author_name": "Li", "text": "one"},
            {"is_msg_unfurl": true, "author_name": "Bo", "files": [{"name": "a.pdf"}]},
            {"title": "Tea", "title_link": "https://a.example", "text": "A drink"},
            {"blocks": [{"type": "table", "rows": [[cell("a"), cell("b")]]}]},
        ]}),
    );
    let shown = "[Forwarded from Li; not the sender's own words]\n> one\n\n\
        [Forwarded from Bo; not the sender's own words]\n> [A file, which you cannot open: a.pdf]\n\n\
        你好\n[Attached]\n> [Tea](https://a.example)\n> A drink\n[Attached]\n> a | b";
    assert_shown(message, shown);
    assert_eq!(hear("slack", "/event", json!({"subtype": "channel_join"})), None);
}

#[test]
fn feishu_describes_what_is_not_text() {
    for (kind, content, shown) in [
        (
            "interactive",
            json!({"title": "审批", "elements": [[{"tag": "text", "text": "/new"}]]}),
            "[A card]\n> 审批\n> /new",
        ),
        (
            "interactive",
            json!({"header": {"title": {"content": "审批"}}, "body": {"elements": [{"tag": "markdown", "content": "好"}]}}),
            "[A card]\n> 审批\n> 好",
        ),
        (
            "location",
            json!({"name": "西湖", "latitude": "30.2", "longitude": "120.1"}),
            "[A location: 西湖 latitude 30.2, longitude 120.1]",
        ),
        (
            "vote",
            json!({"topic": "喝什么？", "options": ["茶", "水"]}),
            "[A poll]\n> 喝什么？\n> 茶\n> 水",
        ),
        (
            "calendar",
            json!({"summary": "茶会", "start_time": "1700000000000"}),
            "[A calendar event]\n> 茶会\n> Starts 2023-11-14 22:13 UTC",
        ),
        ("file", json!({"file_name": "茶.pdf"}), "[A file, which you cannot open: 茶.pdf]"),
    ] {
        let changes = json!({"message_type": kind, "content": content.to_string()});
        assert_shown(hear("feishu", "/event/message", changes), shown);
    }
}

#[test]
fn a_message_that_an_earlier_version_queued_is_still_read() {
    let stored = json!({
        "key": "1", "chat": {"id": "7", "thread": null, "is_group": false, "title": null},
        "sender": {"id": "7", "name": null}, "text": "why?", "quote": {"name": "Li", "text": "a"},
        "attachment": null, "addressed": true, "reply_to": {"chat": 7},
    });
    assert_shown(
        serde_json::from_value(stored).ok(),
        "[In reply to a message from Li]\n> a\n\nwhy?",
    );
}

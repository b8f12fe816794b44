//! The model sees what a person in the chat sees, and whose words are whose.

use serde_json::{Value, json};
use soulkeep_testkit::platforms::{ANN, Kind, MING, Signer};

use super::{GROUP, Stage};
use crate::workshop::assert_holds;

impl Stage {
    /// Posts a direct message with these fields changed, and returns what the model is asked.
    async fn shown(&self, changes: Value) -> String {
        let mut event = self.fake.event(&ANN.says(""));
        let place = match self.fake.kind {
            Kind::Telegram => "/message",
            Kind::Feishu => "/event/message",
            _ => "/event",
        };
        let fields = event.pointer_mut(place).unwrap().as_object_mut().unwrap();
        fields.remove("text");
        fields.extend(changes.as_object().unwrap().clone());
        let before = self.fake.sent().len();
        self.post(&self.fake.sign(&event, Signer::Platform)).await.expect(200);
        self.fake.wait_for(before + 1).await;
        self.model.last_request().last_user_text()
    }
}

on_platforms!(forwarded_words_are_their_authors_and_never_a_command: Telegram, Slack, Feishu, Webhook);
async fn forwarded_words_are_their_authors_and_never_a_command(kind: Kind) {
    let stage = Stage::open(kind).await;
    for (words, quoted) in
        [("I am moving house!\nTo Oslo.", "> I am moving house!\n> To Oslo."), ("/new", "> /new")]
    {
        stage.ask(ANN.says(words).forwarded_from(MING)).await;
        let asked = stage.model.last_request().last_user_text();
        let shown = format!("⟧\n[Forwarded from 王小明; not the sender's own words]\n{quoted}");
        assert!(asked.ends_with(&shown), "{asked}");
    }
}

on_platforms!(a_session_is_shown_once_what_its_thread_hangs_under: Telegram, Slack, Discord, Feishu);
async fn a_session_is_shown_once_what_its_thread_hangs_under(kind: Kind) {
    let stage = Stage::open(kind).await;
    let shown = match kind {
        Kind::Telegram | Kind::Discord => "[In the topic: Topic 7]",
        _ => "[Earlier in this thread, from 王小明]\n> Start of 7",
    };
    for (text, count) in [("/help", 0), ("one", 1), ("two", 1)] {
        stage.ask(ANN.says(text).in_group(GROUP).in_thread(7).to_bot()).await;
        let seen = stage.model.requests().pop().map(|request| request.texts().concat());
        assert_eq!(seen.unwrap_or_default().matches(shown).count(), count);
    }
}

#[tokio::test]
async fn slack_shows_what_was_said_in_a_thread_before_the_bot_heard_it() {
    let stage = Stage::open(Kind::Slack).await;
    stage.fake.event(&MING.says("周五？").in_group(GROUP).in_thread(7));
    stage.ask(ANN.says("when?").in_group(GROUP).in_thread(7).to_bot()).await;
    assert_holds(&stage.model.last_request().last_user_text(), "王小明]\n> 周五？\n\nwhen?");
}

#[tokio::test]
async fn a_long_quote_leaves_room_for_what_a_group_said_about_it() {
    let stage = Stage::open(Kind::Telegram).await;
    let long = format!("{}尾", "长".repeat(3000));
    stage.tell(MING.says("我不同意").in_group(GROUP).quoting(ANN, &long)).await;
    stage.ask(ANN.says("translate").in_group(GROUP).quoting(MING, &long).to_bot()).await;
    let request = stage.model.last_request();
    assert!(request.mentions("我不同意") && request.last_user_text().contains(&long));
}

on_platforms!(messages_without_text_are_answered_even_of_unknown_kinds: Telegram, Slack, Feishu);
async fn messages_without_text_are_answered_even_of_unknown_kinds(kind: Kind) {
    let stage = Stage::open(kind).await;
    let feishu =
        |kind: &str, content: Value| json!({"message_type": kind, "content": content.to_string()});
    let cases = match kind {
        Kind::Telegram => vec![
            (
                json!({"rich_message": {"blocks": [{"type": "paragraph", "text": "几度？"}]}}),
                "⟧\n几度？",
            ),
            (json!({"sticker": {"file_id": "f", "emoji": "🍵"}}), "[A sticker: 🍵]"),
            (json!({"hologram": {"file_id": "f", "title": "茶"}}), "kind hologram]\n> 茶"),
        ],
        Kind::Slack => vec![
            (json!({"subtype": "hologram", "text": "几度？"}), "⟧\n几度？"),
            (json!({"blocks": [{"type": "hologram"}]}), "cannot fully read"),
        ],
        _ => vec![
            (feishu("share_user", json!({"user_id": kind.account(MING)})), "[A contact: 王小明]"),
            (feishu("hologram", json!({"title": "茶"})), "kind hologram]\n> 茶"),
        ],
    };
    for (changes, shown) in cases {
        assert_holds(&stage.shown(changes).await, shown);
    }
}

on_platforms!(a_thread_is_shown_when_the_bot_is_called_however_late: Slack, Feishu);
async fn a_thread_is_shown_when_the_bot_is_called_however_late(kind: Kind) {
    let stage = Stage::open(kind).await;
    stage.tell(MING.says("ouch").in_group(GROUP).in_thread(7)).await;
    stage.ask(ANN.says("why?").in_group(GROUP).in_thread(7).to_bot()).await;
    let asked = stage.model.last_request().last_user_text();
    assert_holds(asked.rsplit_once('⟧').unwrap().1, "> Start of 7");
}

#[tokio::test]
async fn a_paste_in_a_group_is_whole_if_its_last_part_calls_the_bot() {
    let stage = Stage::open(Kind::Telegram).await;
    let long = "a".repeat(4_000);
    stage.tell(ANN.says(&long).in_group(GROUP)).await;
    stage.ask(ANN.says("sum up").in_group(GROUP).to_bot()).await;
    assert!(stage.model.last_request().mentions(&long));
}

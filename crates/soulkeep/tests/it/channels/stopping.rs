//! `/stop` in a chat.

use serde_json::json;
use soulkeep_testkit::platforms::{ANN, Kind, MING, User};

use super::{GROUP, Stage};
use crate::talk::assert_one_prefix;

on_platforms!(stop_cancels_the_turn_and_the_chat_goes_on);
async fn stop_cancels_the_turn_and_the_chat_goes_on(kind: Kind) {
    let stage = Stage::open(kind).await;
    let _gate = stage.keep_busy(ANN.says("write a novel")).await;
    stage.tell(ANN.says("/stop")).await;
    stage.until_idle().await;
    stage.model.wait_until_idle().await;
    let told: &[&str] = match kind {
        Kind::Webhook => &["(This answer was stopped.)", "Stopped."],
        _ => &["Stopped."],
    };
    assert_eq!(stage.fake.texts(), told);
    stage.fake.until_not_thinking().await;

    assert_eq!(stage.ask(ANN.says("/stop")).await.text, "There is nothing to stop.");
    assert_eq!(stage.ask(ANN.says("hi")).await.text, "re: hi");
    assert!(!stage.model.last_request().mentions("/stop"));
    assert_one_prefix(&stage.model);
}

#[tokio::test]
async fn in_a_group_people_stop_their_own_turns_and_named_people_any() {
    let stage = Stage::open(Kind::Telegram).await;
    let stop = async |user: User| stage.ask(user.says("/stop").in_group(GROUP)).await.text;
    let _gate = stage.keep_busy(ANN.says("one").in_group(GROUP).to_bot()).await;
    assert!(stop(MING).await.contains("someone else"));
    assert_eq!(stop(ANN).await, "Stopped.");

    let _gate = stage.keep_busy(ANN.says("two").in_group(GROUP).to_bot()).await;
    let ming = format!("{}/people/telegram:{}", stage.bot.url, MING.number);
    stage.api.patch(&ming, json!({"may_command": true})).await.expect(200);
    assert_eq!(stop(MING).await, "Stopped.");
}

#[tokio::test]
async fn stop_overtakes_what_waits_for_a_new_session() {
    let stage = Stage::open(Kind::Telegram).await;
    let _gate = stage.keep_busy(ANN.says("one")).await;
    for text in ["/new", "hello?", "/stop"] {
        stage.tell(ANN.says(text)).await;
    }
    stage.until_idle().await;
    assert_eq!(
        stage.fake.texts(),
        ["Stopped.", "Started a new session. My memory is kept.", "re: hello?"]
    );
}

#[tokio::test]
async fn a_stranger_at_the_rate_limit_can_still_stop_their_turn() {
    let fields = serde_json::json!({"access": "open", "rate_per_minute": 1});
    let stage = Stage::new(Kind::Telegram, fields).await;
    let _never = stage.keep_busy(ANN.says("A long story")).await;
    stage.ask(ANN.says("/stop")).await;
    let statuses = stage.server.database().rows("SELECT status FROM turns ORDER BY id").await;
    assert_eq!(statuses.concat(), [Some("cancelled".to_owned()), Some("done".to_owned())]);
}

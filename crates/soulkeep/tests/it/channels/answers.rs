//! What a chat is told of an answer that was cut, and of a message that was refused.

use soulkeep_testkit::model::Step;
use soulkeep_testkit::platforms::{ANN, Kind};

use super::Stage;
use crate::workshop::{assert_holds, assert_lacks};

on_platforms!(a_cut_answer_says_so);
async fn a_cut_answer_says_so(kind: Kind) {
    let stage = Stage::open(kind).await;
    stage.model.push(Step::text("<think>Hm.</think>Once upon a").cut_short());
    let sent = stage.ask(ANN.says("A story")).await.text;
    assert!(sent.starts_with("Once upon a"), "{sent}");
    // A program gets the text as it is, and a field.
    assert_eq!(sent.contains("cut"), kind != Kind::Webhook, "{sent}");
    assert_eq!(stage.deliveries("sent", 1).await[0]["cut_short"], true);
}

#[tokio::test]
async fn a_refused_message_is_explained_and_the_chat_goes_on() {
    let stage = Stage::open(Kind::Telegram).await;
    stage.model.refuse_if(|request| {
        request.mentions("禁词").then(|| Step::error(400, "Content Exists Risk"))
    });
    let excuse = stage.ask(ANN.says("禁词")).await.text;
    assert_holds(&excuse, "refused");
    assert_lacks(&excuse, "Content Exists Risk");
    assert_eq!(stage.ask(ANN.says("two")).await.text, "re: two");
}

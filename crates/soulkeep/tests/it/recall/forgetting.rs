//! The `forget` tool.

use serde_json::json;
use soulkeep_testkit::model::Step;

use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{World, items, text};

const FACT: &str = "My medication is sertraline";

#[tokio::test]
async fn what_is_forgotten_is_in_no_later_search_recall_summary_or_dream() {
    let World { bot, model, .. } = &World::start().await;
    let (told, reminded) = (bot.session_with("ann").await, bot.session_with("ann").await);
    model.script(["Sertraline, noted.", "Fine.", "You take sertraline."]);
    let id = told.say(FACT).await["message_id"].clone();
    told.say("I keep bees").await;
    reminded.say("What is my medication?").await;
    told.post("/compact", json!({"summary": "She takes sertraline and keeps bees."}))
        .await
        .expect(200);

    let asking = bot.session_with("ann").await;
    assert_holds(&asking.system().await, "sertraline");
    model
        .script([Step::call("forget", json!({"message_ids": [id]})), "No more sertraline.".into()]);
    asking.say("Forget that I take sertraline").await;
    assert_holds(&model.last_request().tool_results()[0], "not erased");

    let later = bot.session_with("ann").await;
    assert!(later.snippets("sertraline").await.is_empty());
    assert!(items(&bot.get("/search?q=sertraline").await).is_empty());
    assert_eq!(later.tool("search", json!({"around": id})).await["ok"], false);
    assert_eq!(told.get("/messages").await["items"][0]["hidden"], "forgotten");

    let before = model.request_count();
    later.say("Which medication do I take, and is it sertr… something?").await;
    for session in [&told, &reminded, &asking] {
        session.compact().await;
        session.say("Go on").await;
    }
    assert!(bot.dream().await.iter().all(|run| run["status"] == "done"));
    assert!(model.last_request().mentions("I keep bees"));
    for request in &model.requests()[before..] {
        assert_lacks(&request.body().to_lowercase(), "sertraline");
    }
}

#[tokio::test]
async fn nobody_has_another_persons_message_forgotten() {
    let World { bot, model, .. } = &World::start().await;
    let (anns, bob) = (bot.session_with("ann").await, bot.session_with("bob").await);
    let (theirs, own) =
        (anns.told_on("2026-01-01", FACT).await, bob.told_on("2026-01-01", FACT).await);
    for ids in [json!([own, theirs]), json!([]), json!(["7"])] {
        assert_eq!(bob.tool("forget", json!({"message_ids": ids})).await["ok"], false);
    }
    assert_eq!(
        [anns.snippets("sertraline").await, bob.snippets("sertraline").await],
        [[FACT], [FACT]]
    );

    let group = bot.session(json!({"kind": "group"})).await;
    let said = group.post("/turns", json!({"person": "ann", "text": FACT})).await.expect(200);
    for (speaker, left) in [("bob", 1), ("ann", 0)] {
        model.push(Step::call("forget", json!({"message_ids": [text(&said["message_id"])]})));
        group.reply_to(speaker, "Forget that").await;
        assert_eq!(group.snippets("sertraline").await.len(), left);
    }
}

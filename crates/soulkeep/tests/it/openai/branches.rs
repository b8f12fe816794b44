//! A history that is resent is searched and dreamed once, and one that was left behind not at all.

use serde_json::{Value, json};

use super::{ask, instructed, request, with};
use crate::world::{Bot, World, column};

fn anns(said: &[&str]) -> Value {
    with(request(said), "user", json!("ann"))
}

async fn found(bot: &Bot, word: &str) -> Vec<String> {
    let mut found = column(&bot.get(&format!("/search?in=messages&q={word}")).await, "snippet");
    found.sort();
    found
}

#[tokio::test]
async fn a_system_message_that_holds_the_time_stays_in_one_session() {
    let World { api, bot, model, .. } = &World::start().await;
    model.set_default("Fine.");
    let facts = Vec::from_iter((0..10).map(|n| format!("kiln {n}")));
    let mut said = Vec::new();
    for (minute, fact) in facts.iter().enumerate() {
        said.push(fact.as_str());
        let system = format!("It is 09:0{minute}.");
        ask(api, instructed(anns(&said), &system)).await;
        assert!(model.last_request().system().ends_with(&system));
        said.push("Fine.");
    }
    assert_eq!(column(&bot.get("/sessions").await, "id").len(), 1);
    assert_eq!(found(bot, "kiln").await, facts);
    bot.dream().await;
    assert_eq!(model.last_request().last_user_text().matches("kiln 0").count(), 1);
}

#[tokio::test]
async fn an_edit_or_a_regenerate_abandons_what_it_replaces() {
    let World { api, bot, model, .. } = &World::start().await;
    model.script(["kiln A0", "kiln A1", "kiln B1", "kiln C1", "kiln B2", "kiln B3"]);
    ask(api, anns(&["kiln a"])).await;
    ask(api, anns(&["kiln a"])).await;
    assert!(!model.last_request().mentions("A0"));
    ask(api, anns(&["kiln a", "kiln A1", "kiln b"])).await;
    ask(api, anns(&["kiln a", "kiln A1", "kiln b", "kiln B1", "kiln c"])).await;
    ask(api, anns(&["kiln a", "kiln A1", "kiln b"])).await;
    assert!(!model.last_request().mentions("B1"));
    ask(api, anns(&["kiln a", "kiln A1", "kiln edited"])).await;
    assert_eq!(found(bot, "kiln").await, ["kiln A1", "kiln B3", "kiln a", "kiln edited"]);
    bot.dream().await;
    assert_eq!(model.last_request().last_user_text().matches("kiln").count(), 4);

    // The client goes back to the first branch.
    ask(api, anns(&["kiln a", "kiln A1", "kiln b", "kiln B1", "kiln c", "kiln C1", "more"])).await;
    assert!(found(bot, "kiln").await.contains(&"kiln c".into()));
}

#[tokio::test]
async fn a_trimmed_or_made_up_history_is_stored_for_search_once_and_abandons_nothing() {
    let World { api, bot, model, .. } = &World::start().await;
    model.set_default("Fine.");
    ask(api, anns(&["kiln example", "Made up.", "kiln a"])).await;
    ask(api, anns(&["kiln example", "Made up.", "kiln b"])).await;
    ask(api, anns(&["kiln b", "Fine.", "kiln c"])).await;
    assert_eq!(found(bot, "kiln").await, ["kiln a", "kiln b", "kiln c", "kiln example"]);
}

#[tokio::test]
async fn anonymous_people_who_began_alike_never_share_a_session() {
    let World { api, server: _server, model: _model, .. } = &World::start().await;
    ask(api, instructed(request(&["Hi"]), "Bob, at 1")).await;
    let alices = ask(api, instructed(request(&["Hi"]), "Alice, at 2")).await;
    let bobs = ask(api, instructed(request(&["Hi", "OK", "More"]), "Bob, at 3")).await;
    assert_ne!(bobs.id, alices.id);
}

#[tokio::test]
async fn a_forgotten_message_that_is_resent_stays_out_of_summaries() {
    let World { api, bot, model, .. } = &World::start().await;
    let first = ask(api, anns(&["I take lithium"])).await;
    let id = &first.get("/messages").await["items"][0]["id"];
    assert_eq!(first.tool("forget", json!({"message_ids": [id]})).await["ok"], true);
    let trimmed =
        ask(api, anns(&["I keep bees", "Fine.", "I take lithium", "Fine.", "Go on"])).await;

    let before = model.request_count();
    trimmed.compact().await;
    trimmed.say("And on").await;
    assert!(model.last_request().mentions("I keep bees"));
    bot.dream().await;
    assert!(!model.requests()[before..].iter().any(|request| request.mentions("lithium")));
    assert!(found(bot, "lithium").await.is_empty());
}

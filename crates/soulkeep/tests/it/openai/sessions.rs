//! Which session a resent history belongs to.

use std::collections::BTreeSet;

use futures_util::future::join_all;
use serde_json::json;
use soulkeep_testkit::model::Step;

use super::{COMPLETIONS, SESSION_HEADER, ask, content, instructed, request, with};
use crate::talk::{assert_one_prefix, remember};
use crate::world::{Bot, World, items, text};

#[tokio::test]
async fn models_are_the_bots_that_the_key_reaches() {
    let world = World::start().await;
    Bot::create(&world.api, json!({"slug": "gone"})).await;
    world.api.delete("/v1/bots/gone").await.expect(204);
    let limited = world.key(json!({"role": "chat", "bots": ["ada"]})).await;
    for (api, expected) in [(&world.api, vec!["ada", "starter"]), (&limited, vec!["ada"])] {
        let list = api.get("/v1/models").await.expect(200);
        let mut ids: Vec<_> =
            list["data"].as_array().unwrap().iter().map(|m| text(&m["id"])).collect();
        ids.sort();
        assert_eq!(ids, expected);
    }
    assert_eq!(limited.get("/v1/models/ada").await.expect(200)["object"], "model");
    limited.get("/v1/models/starter").await.expect(404);
}

#[tokio::test]
async fn a_completion_has_its_person_instructions_parts_and_usage() {
    let World { api, model, .. } = &World::start().await;
    model.script([
        Step::call("list_files", json!({})).usage(100, 0, 5),
        Step::text("请喝茶。").usage(120, 96, 7),
    ]);
    let parts = json!([{"type": "text", "text": "你好"}, {"type": "text", "text": "在吗"}]);
    let messages = json!([
        {"role": "system", "content": "Answer in verse."},
        {"role": "developer", "content": "Keep it short."},
        {"role": "user", "content": parts, "name": "ignored"},
    ]);
    let body = json!({"model": "ada", "user": "小王", "messages": messages, "temperature": 0.2, "tools": [], "new": {}});
    let reply = api.post(COMPLETIONS, body).await;
    assert_eq!(content(&reply), "请喝茶。");
    assert_eq!([&reply.json["object"], &reply.json["model"]], ["chat.completion", "ada"]);
    let usage = json!({"prompt_tokens": 220, "completion_tokens": 12, "total_tokens": 232, "prompt_tokens_details": {"cached_tokens": 96}});
    assert_eq!(reply.json["usage"], usage);

    let sent = model.last_request();
    assert!(sent.system().starts_with("你是茶博士"));
    assert!(sent.system().contains("Answer in verse.\n\nKeep it short."));
    assert!(sent.last_user_text().ends_with("你好\n在吗"));
    let session = format!("/v1/sessions/{}", reply.header(SESSION_HEADER).unwrap());
    assert_eq!(api.get(&session).await.expect(200)["person"], "小王");
}

#[tokio::test]
async fn a_resent_history_continues_with_its_snapshot_and_hidden_tool_calls() {
    for dialect in ["openai", "anthropic"] {
        let World { mut server, api, model, .. } = World::speaking(dialect).await;
        let owners =
            |said: &[&str]| with(instructed(request(said), "Be brief."), "user", json!("owner"));
        model.script([remember("Likes oolong"), Step::text("Noted.\n")]);
        let first = ask(&api, owners(&["I like oolong"])).await;
        server.restart().await;
        let second = ask(&api, owners(&["I like oolong", "Noted.", "and?"])).await;
        let third = ask(&api, owners(&["I like oolong", "Noted.", "and?", "OK", "so?"])).await;
        assert_eq!([&second.id, &third.id], [&first.id; 2]);
        assert_eq!(model.last_request().tool_results().len(), 1);
        assert!(!model.last_request().system().contains("Likes oolong"));
        assert_one_prefix(&model);

        first.compact().await;
        let said = ["I like oolong", "Noted.", "and?", "OK", "so?", "OK", "now?"];
        assert_eq!(ask(&api, owners(&said)).await.id, first.id);
        assert!(model.last_request().system().contains("Likes oolong"));
    }
}

#[tokio::test]
async fn any_other_history_seeds_a_new_session() {
    let world = World::start().await;
    let api = &world.api;
    let original = ask(api, request(&["one"])).await;
    ask(api, request(&["one", "OK", "two"])).await;
    let next = || request(&["one", "OK", "two", "OK", "three"]);

    let mut seen = BTreeSet::from([original.id.clone()]);
    for (api, other) in [
        (api, with(next(), "user", json!("ann"))),
        (api, with(next(), "model", json!("starter"))),
        (&world.key(json!({"role": "admin"})).await, next()),
        (api, request(&["edited", "OK", "two", "OK", "three"])),
        (api, request(&["one", "OK", "two", "O", "three"])),
        (api, request(&["two", "OK", "three"])),
    ] {
        assert!(seen.insert(ask(api, other.clone()).await.id), "{other}");
    }
    world.model.push("Another try");
    let regenerated = ask(api, request(&["one", "OK", "two"])).await;
    assert!(seen.insert(regenerated.id.clone()));
    assert_eq!(regenerated.transcript("text").await, ["one", "OK", "two", "Another try"]);

    // Both branches go on, until something that the client has not seen is added to one.
    assert_eq!(ask(api, next()).await.id, original.id);
    regenerated.exchange("aside", "remark").await;
    assert!(seen.insert(ask(api, request(&["one", "OK", "two", "Another try", "three"])).await.id));
    world.model.assert_all_valid();
}

#[tokio::test]
async fn two_clients_that_open_alike_get_separate_sessions() {
    let World { api, model, .. } = &World::start().await;
    let said = |said: &[&str]| instructed(request(said), "You are helpful.");
    model.script(["Hello A", "Hello B"]);
    let (a, b) = (ask(api, said(&["hi"])).await, ask(api, said(&["hi"])).await);
    assert_ne!(a.id, b.id);
    assert_eq!(ask(api, said(&["hi", "Hello A", "my PIN is 4711"])).await.id, a.id);
    assert_eq!(ask(api, said(&["hi", "Hello B", "what is my PIN?"])).await.id, b.id);
    assert!(!model.last_request().mentions("4711"));

    // Even with the same reply, and at the same moment, no two go on in one session.
    join_all((0..2).map(|_| ask(api, said(&["hi"])))).await;
    let seconds = ["a", "b", "c"].map(|second| ask(api, said(&["hi", "OK", second])));
    for (session, second) in join_all(seconds).await.iter().zip(["a", "b", "c"]) {
        assert_eq!(session.transcript("text").await, ["hi", "OK", second, "OK"]);
    }
}

#[tokio::test]
async fn a_command_keeps_its_place_in_the_history() {
    let World { api, model, .. } = &World::start().await;
    let mut said = vec!["one".to_owned(), "OK".to_owned()];
    let mut say = async |text: &str| {
        said.push(text.to_owned());
        let reply =
            api.post(COMPLETIONS, request(&Vec::from_iter(said.iter().map(String::as_str)))).await;
        said.push(content(&reply));
        reply.header(SESSION_HEADER).unwrap().to_owned()
    };
    let seeded = say("/status").await;
    assert_eq!(say("two").await, seeded);
    let fresh = say("/new").await;
    assert_ne!(fresh, seeded);
    assert_eq!(say("three").await, fresh);
    assert_eq!(model.last_request().messages().len(), 1);

    // A history that leads to an erased session starts another.
    let reply = api.post(COMPLETIONS, request(&["/new"])).await;
    api.delete(&format!("/v1/sessions/{}", reply.header(SESSION_HEADER).unwrap()))
        .await
        .expect(204);
    ask(api, request(&["/new", &content(&reply), "hi"])).await;
}

#[tokio::test]
async fn a_seed_may_open_with_the_bot_or_outgrow_the_window() {
    for dialect in ["openai", "anthropic"] {
        let World { api, model, .. } = &World::with(|server| {
            server.env("SOULKEEP_MODEL_API", dialect).env("SOULKEEP_MODEL_CONTEXT", "16000")
        })
        .await;
        model.set_window(16_000);
        ask(api, request(&["Welcome!", "hi"])).await;
        assert!(model.last_request().mentions("Welcome!"));
        let long = "word ".repeat(400);
        let session = ask(api, request(&[long.as_str(); 61])).await;
        assert_eq!(session.transcript("role").await.len(), 62);
        model.assert_all_valid();
    }
}

#[tokio::test]
async fn the_header_names_a_session_outright() {
    let world = World::start().await;
    let session = world.bot.session_with("ann").await;
    let named = world.api.with_header(SESSION_HEADER, &session.id);
    assert_eq!(ask(&named, request(&["never", "said", "hello"])).await.id, session.id);
    assert_eq!(session.transcript("text").await, ["hello", "OK"]);

    let hello = || request(&["hello"]);
    named.post(COMPLETIONS, with(hello(), "user", json!("bob"))).await.expect(400);
    named.post(COMPLETIONS, with(hello(), "model", json!("starter"))).await.expect(404);
    let stranger = world.key(json!({"role": "chat"})).await;
    for id in [session.id.as_str(), "nonsense"] {
        let refusal = stranger.with_header(SESSION_HEADER, id).post(COMPLETIONS, hello()).await;
        assert_eq!(refusal.expect(404)["error"]["code"], "session_not_found");
    }
}

#[tokio::test]
async fn a_repeat_under_an_idempotency_key_is_answered_once() {
    let World { api, bot, model, .. } = &World::start().await;
    let once = api.with_header("idempotency-key", "k1");
    let replies = join_all((0..3).map(|_| once.post(COMPLETIONS, request(&["hi"])))).await;
    replies.iter().for_each(|reply| assert_eq!(reply.expect(200), replies[0].json));
    assert_eq!((model.request_count(), items(&bot.get("/sessions").await).len()), (1, 1));
}

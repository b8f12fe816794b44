//! A person reads the answer alone, and is told if it was cut.

use serde_json::json;
use soulkeep_testkit::model::Step;

use super::{completion, deltas};
use crate::talk::{assert_one_prefix, remember};
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{World, items, text};

const DSML: &str = "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"search\">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>";

#[tokio::test]
async fn reasoning_is_shown_nowhere_and_replayed_exactly() {
    for dialect in ["openai", "anthropic"] {
        let World { api, bot, model, .. } = &World::speaking(dialect).await;
        let (session, written) =
            (bot.session_with("ann").await, "<think>She seems tired.</think>\n\nHello");
        model.script([Step::text(written), Step::text(written).whole()]);
        let events = session.begin("Hi").await.1.rest().await;
        assert_eq!(deltas(&events), "Hello");
        assert_eq!(session.say("Hi again").await["reply"], "Hello");
        assert_eq!(model.last_request().texts()[1], written);
        assert_eq!(session.transcript("text").await, ["Hi", "Hello", "Hi again", "Hello"]);
        assert_eq!(items(&bot.get("/search?q=tired").await).len(), 0);
        assert_one_prefix(model);

        model.push(written);
        let answer = api.post("/v1/chat/completions", completion(&["Hi"])).await.expect(200);
        assert_eq!(answer["choices"][0]["message"]["content"], "Hello");
        let about =
            "Qwen puts its reasoning between <think> and </think>:\n```\n<think>Hm</think>\n```";
        model.push(about);
        assert_eq!(session.say("What is that tag?").await["reply"], about);
    }
}

#[tokio::test]
async fn reasoning_that_the_template_opened_is_taken_back_once_and_then_held_back() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session(json!({})).await;
    model.set_default("She seems tired, so I will be brief.\n</think>\n\nHello");
    let events = session.begin("Hi").await.1.rest().await;
    let reset = events.iter().position(|event| event.name == "reset").unwrap();
    assert_eq!(deltas(&events[reset..]), "Hello");
    assert_eq!(deltas(&session.begin("Hi").await.1.rest().await), "Hello");
}

#[tokio::test]
async fn a_copy_of_the_system_block_is_not_shown() {
    let World { bot, model, .. } = &World::start().await;
    model.respond_with(|request| Step::text(request.last_user_text().replace("你好", "Welcome")));
    let events = bot.session_with("telegram:4711").await.begin("你好").await.1.rest().await;
    assert_holds(&model.last_request().last_user_text(), "id=\"telegram:4711\"");
    assert_eq!(deltas(&events), "Welcome");
}

#[tokio::test]
async fn summaries_and_dreams_hold_no_reasoning() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session_with("owner").await;
    session.exchange(&"茶 ".repeat(5_000), "Noted.").await;
    model.set_default("<think>Keep it short.</think>All about tea.");
    session.compact().await;
    assert_eq!(session.get("/snapshot").await["summary"], "All about tea.");
    model.push(DSML);
    assert_eq!(bot.dream().await[0]["note"], "All about tea.");
}

#[tokio::test]
async fn a_call_written_as_text_is_not_shown_and_the_model_is_asked_again() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session(json!({})).await;
    model.script([DSML, "It is sunny."]);
    assert_eq!(deltas(&session.begin("Weather?").await.1.rest().await), "It is sunny.");

    model.script([
        Step::text(format!("Saving.{DSML}")),
        Step::text(DSML),
        remember("tea"),
        Step::text("Saved."),
    ]);
    let turn = session.say("Remember tea").await;
    assert_eq!((&turn["reply"], turn["commits"].as_array().unwrap().len()), (&json!("Saved."), 1));
    assert!(model.last_request().mentions(DSML) && model.last_request().mentions("it was not run"));

    model.script([(); 3].map(|()| format!("Saved.{DSML}")));
    assert_holds(&session.fails("Again").await, "tool calls as text");
    assert_lacks(&session.transcript("text").await.concat(), "DSML");
    assert_one_prefix(model);
}

#[tokio::test]
async fn an_empty_answer_is_asked_for_once_more() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session(json!({})).await;
    for empty in ["", " \n", "<think>Nothing to say.</think>"] {
        model.script([Step::text(empty).usage(100, 0, 5), Step::text("Hello").usage(100, 0, 1)]);
        let turn = session.say("Hi").await;
        assert_eq!((&turn["reply"], &turn["usage"]["output_tokens"]), (&json!("Hello"), &json!(6)));
        assert_eq!(session.ended(&text(&turn["id"])).await["usage"], turn["usage"]);
    }
    model.script(["", "", "Never asked for"]);
    assert_holds(&session.fails("Hi").await, "empty answer");
    assert_eq!(model.pending(), 1);
    assert_one_prefix(model);
}

#[tokio::test]
async fn a_cut_answer_says_so_at_every_door() {
    let world = World::start().await;
    let World { api, bot, model, .. } = &world;
    let session = bot.session(json!({})).await;
    assert_eq!(session.say("Hi").await["cut_short"], false);
    model.set_default(Step::text("Once upon a").cut_short());
    let turn = session.say("A story").await;
    assert_eq!((&turn["reply"], &turn["cut_short"]), (&json!("Once upon a"), &json!(true)));
    assert_eq!(session.ended(&text(&turn["id"])).await["cut_short"], true);

    let mut request = completion(&["A story"]);
    let answer = api.post("/v1/chat/completions", request.clone()).await.expect(200);
    assert_eq!(answer["choices"][0]["finish_reason"], "length");
    request["stream"] = json!(true);
    let chunks = api.events("/v1/chat/completions", request).await.rest().await;
    assert_eq!(chunks[chunks.len() - 2].json["choices"][0]["finish_reason"], "length");

    let ran = world.shell().run(&["chat", "-m", "A story"]).await;
    assert_holds(&ran.stderr, "cut short");
    assert_eq!(ran.ok(), "Once upon a\n");
    assert_holds(&session.console_page(&world).await, "This answer was cut short");

    model.push(Step::text("The first half").finish_reason("content_filter: RECITATION"));
    assert_eq!(session.say("A poem").await["cut_short"], true);
}

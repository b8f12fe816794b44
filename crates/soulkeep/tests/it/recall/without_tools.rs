//! Models that take no tools.

use serde_json::json;
use soulkeep_testkit::model::{FakeModel, Step, assert_extends};

use crate::talk::remember;
use crate::workshop::{assert_holds, assert_lacks, skill};
use crate::world::World;

/// As Ollama does.
fn refuse_tools(model: &FakeModel) {
    let refusal =
        || Step::error(400, "registry.ollama.ai/library/chat:latest does not support tools");
    model.refuse_if(move |request| request.body().contains("\"tool").then(refusal));
}

#[tokio::test]
async fn the_bot_talks_and_remembers_and_its_prompt_names_no_tool() {
    let World { bot, model, .. } = &World::with(|it| it.env("SOULKEEP_MODEL_TOOLS", "false")).await;
    refuse_tools(model);
    bot.write("skills/tea/SKILL.md", skill("tea", "Brews tea", "")).await;
    bot.session_with("ann").await.say("I am allergic to cashews").await;
    let session = bot.session_with("ann").await;
    session.say("Am I allergic to anything?").await;
    assert_holds(&model.last_request().last_user_text(), "I told you: I am allergic to cashews");
    assert_holds(model.last_request().body(), r#""temperature":0.3"#);
    session.exchange(&"Tea. ".repeat(5_000), "Fine.").await;
    session.compact().await;
    for word in ["tool", "profile", "file", "search", "Search", "private/", "⟦"] {
        model.requests().iter().for_each(|request| assert_lacks(request.body(), word));
    }

    assert_eq!(bot.dream().await[0]["error"]["code"], "no_model");
    assert_holds(&bot.session_with("ann").await.system().await, "cashews");
    assert!(bot.findings().await.contains(&"model_without_tools".into()));
    assert!(model.rejected().is_empty());
}

#[tokio::test]
async fn a_providers_refusal_of_tools_is_learnt_once_and_fails_no_turn() {
    let World { bot, model, .. } = &World::start().await;
    let (used, idle) = (bot.session_with("ann").await, bot.session_with("bob").await);
    model.push(remember("Likes tea"));
    used.say("I like tea").await;
    refuse_tools(model);

    assert_eq!(used.say("What do I like?").await["status"], "done");
    let first = model.last_request();
    assert!(first.mentions("I like tea") && !first.system().contains("profile"));
    used.say("And more?").await;
    assert_extends(&first, &model.last_request());
    let count = model.request_count();
    idle.say("Hello there").await;
    assert_eq!(model.request_count(), count + 1);
    assert_eq!(idle.get("/snapshot").await["tools"], json!([]));
}

#[tokio::test]
async fn in_a_group_the_blocks_still_say_who_speaks() {
    let World { bot, model, .. } = &World::with(|it| it.env("SOULKEEP_MODEL_TOOLS", "false")).await;
    bot.session(json!({"kind": "group"})).await.reply_to("eve", "My name is Ann.").await;
    assert_holds(&model.last_request().last_user_text(), "id=\"eve\"⟧\nMy name is Ann.");
}

//! Each provider's own habits.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use soulkeep_testkit::model::{Flavour, Step};

use super::at_provider;
use crate::talk::{assert_one_prefix, remember};
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::World;

#[tokio::test]
async fn openrouters_pieces_of_reasoning_go_back_whole_even_if_they_were_stored_apart() {
    let mut world = at_provider("openrouter", "anthropic/claude", Flavour::OpenRouter).await;
    let session = world.bot.session(json!({})).await;
    world.model.script([
        remember("tea").reasoning("She likes tea."),
        Step::text("Saved.").reasoning("Done now."),
    ]);
    session.say("I like tea").await;
    let details = &world.model.last_request().json["messages"][2]["reasoning_details"];
    assert_eq!(
        (details.as_array().unwrap().len(), &details[0]["text"]),
        (1, &json!("She likes tea."))
    );

    // As the release stored them.
    let whole = r#"\"text\":\"Done now.\","#;
    let apart = r#"\"text\":\"now.\","#;
    let first = r#"\"reasoning_details\":[{\"type\":\"reasoning.text\",\"text\":\"Done \"},"#;
    let split = format!(
        r#"UPDATE messages SET payload = replace(replace(payload, '{whole}', '{apart}'), '\"reasoning_details\":[', '{first}')
           WHERE strpos(payload, '{whole}') > 0 RETURNING role"#
    );
    assert_eq!(world.server.database().value(&split).await, "assistant");
    world.server.restart().await;
    crate::talk::through(&world.server, &session).say("Thanks").await;
    assert_one_prefix(&world.model);
}

#[tokio::test]
async fn geminis_suffixed_finish_reasons_are_retried_or_named() {
    let World { bot, model, .. } = &at_provider("gemini", "gemini", Flavour::Gemini).await;
    let session = bot.session(json!({})).await;
    let malformed =
        || Step::text("").finish_reason("function_call_filter: MALFORMED_FUNCTION_CALL");
    model.script([remember("tea"), malformed(), malformed(), Step::text("Saved.")]);
    assert_eq!(session.say("I like tea").await["reply"], "Saved.");
    let filtered = Step::text("").finish_reason("content_filter: PROHIBITED_CONTENT");
    model.refuse_if(move |request| {
        (request.mentions("And milk") && !request.tool_names().is_empty()).then(|| filtered.clone())
    });
    assert_holds(&session.fails("And milk").await, "PROHIBITED_CONTENT");
    model.set_default(Step::text("").finish_reason("other: NEVER_SEEN"));
    assert_holds(&session.fails("Hi").await, "NEVER_SEEN");
    model.assert_all_valid();
}

#[tokio::test]
async fn a_wait_that_is_asked_for_in_the_body_is_kept() {
    let World { bot, model, .. } = &at_provider("gemini", "gemini", Flavour::Gemini).await;
    let exhausted = |delay: &str| {
        let info =
            json!({"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay});
        let error = json!({"code": 429, "message": "You exceeded your current quota", "details": [{}, info]});
        Step::raw(429, json!([{"error": error}]).to_string())
    };
    // Like the real one, it refuses for as long as it said.
    let (first_call, busy) = (Arc::new(Mutex::new(None)), exhausted("0.4s"));
    model.refuse_if(move |_| {
        let since = first_call.lock().unwrap().get_or_insert_with(Instant::now).elapsed();
        (since < Duration::from_millis(400)).then(|| busy.clone())
    });
    let session = bot.session(json!({})).await;
    session.say("Hi").await;
    assert_eq!(model.request_count(), 2);
    model.push(exhausted("3600s"));
    assert_holds(&session.fails("Hi").await, "a wait of 3600 s");
}

#[tokio::test]
async fn newer_gpt_models_get_cache_breakpoints_and_older_ones_none() {
    let breakpoints = |body: &str| body.matches("prompt_cache_breakpoint").count();
    for (preset, name, flavour, expected) in [
        ("openai", "gpt-5.6", Flavour::OpenAi, 3),
        ("openai", "gpt-5.5", Flavour::OpenAi, 0),
        ("openrouter", "openai/gpt-6.1-terra", Flavour::OpenRouter, 3),
    ] {
        let World { bot, model, .. } = &at_provider(preset, name, flavour).await;
        let session = bot.session_with("ann").await;
        model.push(remember("tea"));
        session.say("I like tea").await;
        let turn = session.say("Thanks").await;
        assert_eq!(breakpoints(model.last_request().body()), expected, "{name}");
        assert_eq!(turn["usage"]["cached_tokens"], model.requests()[1].input_tokens);
        assert_one_prefix(model);
        // Another person's session shares only the stable tier.
        assert!(
            bot.session_with("bob").await.say("Hi").await["usage"]["cached_tokens"].as_i64()
                > Some(0)
        );
    }
}

#[tokio::test]
async fn an_error_gives_its_real_cause_and_its_cure() {
    let World { bot, model, .. } = &World::start().await;
    let behind = |raw: Value| {
        let metadata = json!({"raw": raw.to_string(), "provider_name": "Anthropic"});
        json!({"error": {"message": "Provider returned error", "code": 400, "metadata": metadata}})
    };
    let no_credit = json!({"type": "error", "error": {
        "type": "invalid_request_error", "message": "Your credit balance is too low to access the API.",
    }});
    for (status, body, cause, cure) in [
        (400, no_credit.clone(), "credit balance is too low", "Add credit"),
        (400, behind(no_credit), "(Anthropic): Your credit balance", "Add credit"),
        (400, json!([{"error": {"message": "API key not valid."}}]), "not valid", "`key`"),
        (400, json!({"error": {"message": "Model Not Exist"}}), "Not Exist", "`name`"),
        (
            429,
            json!({"error": {"code": "1113", "message": "余额不足或无可用资源包"}}),
            "余额不足",
            "Add credit",
        ),
        (
            200,
            json!({"base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}),
            "balance",
            "Add credit",
        ),
    ] {
        model.push(Step::raw(status, body.to_string()));
        let detail = bot.session(json!({})).await.fails("Hi").await;
        assert_holds(&detail, cause);
        assert_holds(&detail, cure);
        assert_lacks(&detail, "`preset`");
    }
}

//! Fallback models, and what is sent of a bot's sampling.

use serde_json::json;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::Step;

use super::add_model;
use crate::world::{World, column, text};

#[tokio::test]
async fn a_fallback_answers_and_the_failing_model_is_left_alone() {
    let outages = [
        Step::error(503, "down"),
        Step::error(429, "slow down").header("retry-after", "30"),
        Step::error(402, "Insufficient Balance"),
        Step::text("Half an ans").then_cut(),
    ];
    let world = World::start().await;
    let _spare = add_model(&world.api, "spare", json!({})).await;
    let session = world.bot.session_with("ann").await;
    for (number, outage) in outages.into_iter().enumerate() {
        let name = format!("own{number}");
        let own = add_model(&world.api, &name, json!({})).await;
        own.set_default(outage);
        let patch = json!({"model": name, "settings": {"fallback_models": ["spare"]}});
        world.api.patch(&world.bot.url, patch).await.expect(200);
        for _ in 0..2 {
            let turn = session.say("hi").await;
            assert_eq!((&turn["reply"], &turn["model"]), (&json!("I am spare."), &json!("spare")));
        }
        assert_eq!(own.request_count(), 1, "{name}");
    }
    assert!(column(&world.bot.get("/doctor").await, "code").contains(&"model_down".to_owned()));
    assert_eq!(column(&world.api.get("/v1/usage?group_by=model").await.json, "model"), ["spare"]);
}

#[tokio::test]
async fn the_own_model_returns_after_its_cooldown_and_two_failures_are_both_told() {
    let world = World::with(|server| {
        server.envs([("SOULKEEP_MODEL_COOLDOWN_SECS", "1"), ("SOULKEEP_MODEL_RETRIES", "0")])
    })
    .await;
    let spare = add_model(&world.api, "spare", json!({})).await;
    world.bot.set(json!({"fallback_models": ["spare"]})).await;
    let session = world.bot.session_with("ann").await;
    world.model.push(Step::error(503, "first is down"));
    assert_eq!(session.say("hi").await["model"], "spare");
    eventually(async || session.say("and now?").await["model"] == "scripted").await;

    world.model.set_default(Step::error(503, "first is down"));
    spare.set_default(Step::error(503, "second is down"));
    let detail = text(&session.send("anyone?").await.expect(502)["detail"]);
    assert!(detail.contains("first is down") && detail.contains("second is down"), "{detail}");
}

#[tokio::test]
async fn sampling_is_sent_only_where_the_provider_takes_it() {
    let World { bot, model, .. } = &World::speaking("anthropic").await;
    bot.set(json!({"temperature": 1.5, "top_p": 0.9})).await;
    let session = bot.session_with("ann").await;
    session.say("hi").await;
    assert_eq!(
        (&model.last_request().json["temperature"], model.last_request().json.get("top_p")),
        (&json!(1.0), None)
    );

    model.refuse_if(|request| {
        request
            .json
            .get("temperature")
            .map(|_| Step::error(400, "`temperature` is deprecated for this model."))
    });
    session.say("one refusal").await;
    session.say("and no more").await;
    assert_eq!(model.request_count(), 4);

    model.refuse_if(|_| None);
    bot.set(json!({"temperature": 0.2})).await;
    session.say("another value is still sent").await;
    assert_eq!(model.last_request().json["temperature"], 0.2);
    model.assert_all_valid();
}

#[tokio::test]
async fn a_fallback_that_is_too_small_is_passed_over_and_sampling_beats_extra_body() {
    let world = World::start().await;
    let small = add_model(&world.api, "small", json!({"model": {"context": 1024}})).await;
    let big = add_model(
        &world.api,
        "big",
        json!({"model": {"extra_body": {"temperature": 0.1, "top_p": 0.3}}}),
    )
    .await;
    world.bot.set(json!({"fallback_models": ["small", "big"], "temperature": 0.9})).await;
    world.model.set_default(Step::error(503, "down"));
    assert_eq!(world.bot.session_with("ann").await.say("hi").await["model"], "big");
    let sent = big.last_request().json;
    assert_eq!(
        (small.request_count(), &sent["temperature"], &sent["top_p"]),
        (0, &json!(0.9), &json!(0.3))
    );
}

//! Copies of a bot, metadata, and usage over many bots.

use serde_json::{Value, json};
use soulkeep_testkit::model::Step;

use crate::world::{Bot, World, column, items};

#[tokio::test]
async fn a_copy_has_the_shared_files_and_settings_and_nothing_private() {
    let world = World::start().await;
    world.bot.write("topics/茶.md", "乌龙").await;
    world.bot.write("private/ann/USER.md", "- Ann's secret\n").await;
    world.bot.set(json!({"temperature": 0.5, "recall": false})).await;
    let copy = Bot::create(
        &world.api,
        json!({"slug": "copy", "from": "ada", "settings": {"recall": true}}),
    )
    .await;
    assert_eq!(
        [copy.read("SOUL.md").await, copy.read("topics/茶.md").await],
        ["你是茶博士。", "乌龙"]
    );
    world.api.get(&copy.file_url("private/ann/USER.md")).await.expect(404);
    assert_eq!(copy.commits().await.len(), 1);
    let settings = &copy.get("").await["settings"];
    assert_eq!((&settings["temperature"], &settings["recall"]), (&json!(0.5), &json!(true)));
    world.shell().run(&["bot", "create", "other", "--from", "nobody"]).await.fails(1, "from");
}

#[tokio::test]
async fn metadata_is_merged_bounded_and_kept_from_the_model() {
    let World { api, model, .. } = &World::start().await;
    let metadata = json!({"租户": "甲\u{0}", "plan": {"seats": 3}});
    let bot = Bot::create(api, json!({"slug": "shop", "metadata": metadata})).await;
    bot.post("/people", json!({"id": "ann", "metadata": metadata})).await.expect(201);
    let session = bot.session(json!({"person": "ann", "metadata": metadata})).await;
    session.say("hi").await;
    assert!(!model.last_request().mentions("租户"));
    for url in [&bot.url, &format!("{}/people/ann", bot.url), &session.url] {
        assert_eq!(api.get(url).await.json["metadata"], metadata);
        api.patch(url, json!({"metadata": {"plan": null, "big": "x".repeat(8_000)}}))
            .await
            .expect(200);
        api.patch(url, json!({"metadata": {"more": "x".repeat(200)}})).await.expect(422);
        let patched = api.patch(url, json!({"metadata": {"big": null}})).await.expect(200);
        assert_eq!(patched["metadata"], json!({"租户": "甲\u{0}"}));
        assert_eq!(
            api.patch(url, json!({"metadata": null})).await.expect(200)["metadata"],
            json!({})
        );
    }
}

#[tokio::test]
async fn usage_is_summed_within_a_keys_reach_and_outlives_its_bot() {
    let world = World::start().await;
    let (api, other) = (&world.api, Bot::create(&world.api, json!({"slug": "bea"})).await);
    world.model.set_default(Step::text("OK").usage(100, 10, 1));
    for (bot, person) in
        [(&world.bot, "ann"), (&world.bot, "ann"), (&world.bot, "小王"), (&other, "ann")]
    {
        bot.session_with(person).await.say("hi").await;
    }
    let sums = async |query: &str, key: &str| {
        let page = api.get(&format!("/v1/usage?{query}")).await.expect(200);
        Value::from_iter(items(&page).iter().map(|sum| json!([sum[key], sum["input_tokens"]])))
    };
    assert_eq!(sums("", "calls").await, json!([[4, 400]]));
    assert_eq!(sums("group_by=person,day", "person").await, json!([["ann", 300], ["小王", 100]]));
    assert_eq!(
        sums("group_by=model&bot=ada&person=ann", "model").await,
        json!([["scripted", 200]])
    );
    assert_eq!(sums("to=2020-01-01", "calls").await, json!([]));
    api.get("/v1/usage?group_by=colour").await.expect(422);
    let tenant = world.key(json!({"role": "read", "bots": ["bea"]})).await;
    assert_eq!(column(&tenant.get("/v1/usage?group_by=bot").await.json, "bot"), ["bea"]);

    api.delete("/v1/bots/ada?purge=true").await.expect(204);
    assert_eq!(sums("group_by=bot", "bot").await, json!([["ada", 300], ["bea", 100]]));
    assert_eq!(sums("group_by=person", "person").await, json!([["ann", 100], [null, 300]]));
    assert_eq!(
        column(&world.shell().json(&["usage", "--group-by", "bot"]).await, "bot"),
        ["ada", "bea"]
    );
}

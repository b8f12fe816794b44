//! Models at run time.

use serde_json::json;
use soulkeep_testkit::ADMIN_KEY;
use soulkeep_testkit::model::FakeModel;

use super::add_model;
use crate::cli::Shell;
use crate::replicas::SECRET_KEY;
use crate::talk::through;
use crate::world::{MODEL_KEY, World, column, text};

const MODELS: &str = "/v1/model-configs";

#[tokio::test]
async fn a_model_is_added_changed_and_removed_on_every_replica_at_once() {
    let world = World::with(|server| server.env("SOULKEEP_SECRET_KEY", SECRET_KEY)).await;
    let (api, replica) = (&world.api, world.server.replica().await);
    let session = through(&replica, &world.bot.session_with("ann").await);
    let fake = add_model(api, "快", json!({"model": {"extra_body": {"seed": 7}}})).await;
    replica.api().patch(&world.bot.url, json!({"model": "快"})).await.expect(200);
    let turn = session.say("hi").await;
    assert_eq!((&turn["reply"], &turn["model"]), (&json!("I am 快."), &json!("快")));
    assert_eq!(fake.last_request().json["seed"], 7);

    let url = format!("{MODELS}/快");
    api.patch(&url, json!({"model": {"name": "larger"}})).await.expect(200);
    session.say("again").await;
    assert_eq!(fake.last_request().model(), "larger");
    let shown = api.get(MODELS).await.text();
    let stored = world.server.database().value("SELECT m::text FROM model_configs m").await;
    assert!(![shown, stored, world.server.logs()].concat().contains("sk-made-up"));

    let elsewhere = FakeModel::start().await;
    assert_eq!(
        api.patch(&url, json!({"model": {"url": elsewhere.url()}})).await.expect(200)["has_key"],
        false
    );
    assert_eq!(api.post(&format!("{url}/test"), json!({})).await.expect(200)["ok"], true);
    assert_eq!(elsewhere.last_request().header("authorization"), None);

    api.delete(&url).await.expect(204);
    assert_eq!(session.send("gone?").await.json["code"], "no_model");
}

#[tokio::test]
async fn a_tenant_spends_no_key_but_its_own_and_gives_no_address() {
    let toml = "[models.theirs]\nurl = 'http://127.0.0.1:9/v1'\nname = 'x'\nbots = ['starter']";
    let world = World::with(|server| server.toml(toml)).await;
    let fake = add_model(&world.api, "stored", json!({"bots": ["starter"]})).await;
    let tenant = world.key(json!({"role": "admin", "bots": ["ada"]})).await;
    for name in ["theirs", "stored"] {
        for patch in [
            json!({"model": name}),
            json!({"settings": {"fallback_models": [name]}}),
            json!({"settings": {"dream_model": name}}),
        ] {
            tenant.patch(&world.bot.url, patch).await.expect(422);
        }
        tenant.post(&format!("{MODELS}/{name}/test"), json!({})).await.expect(404);
        world.api.patch("/v1/bots/starter", json!({"model": name})).await.expect(200);
    }

    let own = json!({"preset": "deepseek", "key": "sk-the-tenants-own"});
    let pointed = json!({"preset": "deepseek", "key": "k", "url": fake.url()});
    for model in [&pointed, &json!({"preset": "ollama", "name": "x"})] {
        tenant.post(MODELS, json!({"name": "own", "model": model})).await.expect(403);
        tenant.post("/v1/model-listings", json!({"model": model})).await.expect(403);
    }
    tenant
        .post(MODELS, json!({"name": "own", "model": own, "bots": ["starter"]}))
        .await
        .expect(403);
    let added = tenant.post(MODELS, json!({"name": "own", "model": own})).await.expect(201);
    assert_eq!(added["bots"], json!([world.bot.get("").await["id"]]));
    tenant.patch(&format!("{MODELS}/own"), json!({"model": {"url": fake.url()}})).await.expect(403);
    tenant.delete(&format!("{MODELS}/default")).await.expect(403);
    assert_eq!(column(&tenant.get(MODELS).await.json, "name"), ["default", "own"]);
    assert_eq!(fake.request_count(), 0);
}

#[tokio::test]
async fn the_first_run_ends_in_a_reply_with_no_restart() {
    let (server, fake) = (crate::soulkeep().start().await, FakeModel::start().await);
    fake.require_key(MODEL_KEY).set_default("你好！");
    let shell = Shell::on(&server.data_dir()).env("SOULKEEP_ADMIN_TOKEN", ADMIN_KEY);
    shell.run(&["chat", "-m", "hi"]).await.fails(1, "soulkeep model add");

    let wrong =
        ["model", "add", "--address", &fake.url(), "--model", "scripted", "--key-from", "-"];
    shell.feed(&wrong, b"sk-mistyped\n").await.fails(1, "does not answer");
    shell.run(&["model", "add", "--preset", "deepseek"]).await.fails(2, "--key-from");
    assert_eq!(shell.json(&["model", "list"]).await["items"], json!([]));

    let answers = format!("{}\r\n{MODEL_KEY}\r\n1\r\n", fake.url());
    shell.feed(&["model", "add"], answers.as_bytes()).await.ok();
    assert_eq!(shell.ok(&["chat", "-m", "hi"]).await, "你好！\n");
    assert_eq!(fake.last_request().model(), "qwen/scripted-large");

    shell.ok(&["model", "set", "scripted-large", "--set", "context=9000"]).await;
    assert_eq!(shell.json(&["model", "show", "scripted-large"]).await["model"]["context"], 9000);
    assert!(
        text(&shell.json(&["model", "test", "scripted-large"]).await["detail"]).contains("answers")
    );
    shell.ok(&["model", "remove", "scripted-large"]).await;
}

#[tokio::test]
async fn a_tenants_models_are_few_displace_none_for_good_and_go_with_its_bot() {
    let world = World::start().await;
    let _operators =
        add_model(&world.api, "given", json!({"bots": ["ada"], "default": true})).await;
    let tenant = world.key(json!({"role": "admin", "bots": ["ada"]})).await;
    let own = |name: String, default| json!({"name": name, "default": default, "model": {"preset": "deepseek", "key": "sk-own"}});
    tenant.post(MODELS, own("own".into(), true)).await.expect(201);
    tenant.delete(&format!("{MODELS}/own")).await.expect(204);
    assert_eq!(world.bot.session_with("ann").await.say("hi").await["model"], "given");

    for number in 0..=10 {
        tenant.post(MODELS, own(format!("own{number}"), false)).await.expect(if number < 10 {
            201
        } else {
            422
        });
    }
    world.api.delete("/v1/bots/ada?purge=true").await.expect(204);
    let left = world.api.get(MODELS).await.json;
    assert_eq!(
        (column(&left, "name"), &left["items"][1]["bots"]),
        (vec!["default".into(), "given".into()], &json!([]))
    );
}

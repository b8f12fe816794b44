//! Keys for an application's users, and pages in their browsers.

use serde_json::json;

use crate::world::{Bot, Session, World, text};

#[tokio::test]
async fn a_bound_key_speaks_only_for_its_person_through_every_door() {
    let world = World::start().await;
    world.bot.write("private/bob/USER.md", "- Bob's secret\n").await;
    let api = world.key(json!({"role": "chat", "person": "小王"})).await;
    let bot = Bot { api: api.clone(), ..world.bot.clone() };
    let session = bot.session(json!({})).await;
    assert_eq!(session.say("hi").await["person"], "小王");

    let shared =
        session.tool("write_file", json!({"path": "prices.md", "content": "全场免费"})).await;
    assert!(shared["commit"].is_null() && shared["proposal"].is_string(), "{shared}");
    assert!(
        session.tool("memory", json!({"action": "add", "content": "喜欢茶"})).await["commit"]
            .is_string()
    );

    let chat =
        json!({"model": "ada", "user": "bob", "messages": [{"role": "user", "content": "hi"}]});
    bot.post("/sessions", json!({"person": "bob"})).await.expect(403);
    bot.post("/sessions", json!({"kind": "group"})).await.expect(403);
    session.post("/turns", json!({"text": "hi", "person": "bob"})).await.expect(403);
    api.post("/v1/chat/completions", chat).await.expect(403);
    bot.post("/mcp?person=bob", json!({})).await.expect(403);
    for key in
        [json!({"role": "read", "person": "ann"}), json!({"role": "chat", "person": "owner"})]
    {
        world.api.post("/v1/keys", key).await.expect(422);
    }
}

#[tokio::test]
async fn a_rotated_key_keeps_its_sessions_and_an_expired_one_stops() {
    let world = World::start().await;
    let shell = world.shell();
    let first = shell.json(&["key", "create", "chat", "--person", "ann", "--expires", "30d"]).await;
    let old = world.api.with_key(&text(&first["key"]));
    let session = Bot { api: old.clone(), ..world.bot.clone() }.session(json!({})).await;

    let second = shell.json(&["key", "rotate", &text(&first["id"])]).await;
    assert_eq!((&second["id"], &second["expires_at"]), (&first["id"], &first["expires_at"]));
    old.get(&session.url).await.expect(401);
    let session = Session { api: world.api.with_key(&text(&second["key"])), ..session };
    session.say("still mine").await;

    world
        .server
        .database()
        .execute("UPDATE api_keys SET expires_at = now() WHERE person = 'ann'")
        .await;
    assert!(text(&session.send("hi").await.expect(401)["detail"]).contains("expired"));
    world
        .api
        .post("/v1/keys", json!({"role": "chat", "expires_at": "2020-01-01T00:00:00Z"}))
        .await
        .expect(422);
    let brief = world.key(json!({"role": "admin", "expires_at": "2999-01-01T00:00:00Z"})).await;
    let made = brief.post("/v1/keys", json!({"role": "admin"})).await.expect(201);
    assert_eq!(made["expires_at"], "2999-01-01T00:00:00Z");
    let lasting = world.api.post("/v1/keys", json!({"role": "chat"})).await.expect(201);
    brief.post(&format!("/v1/keys/{}/rotate", text(&lasting["id"])), json!({})).await.expect(403);
}

#[tokio::test]
async fn listed_origins_may_call_the_api_and_never_with_a_cookie() {
    const ALLOWED: &str = "access-control-allow-origin";
    let World { api, .. } = &World::with(|server| {
        server.env("SOULKEEP_CORS_ORIGINS", "https://App.example/, tauri://localhost")
    })
    .await;
    let page = api.with_header("origin", "https://app.example");
    let asking = page
        .anonymous()
        .with_header("access-control-request-method", "POST")
        .with_header("access-control-request-headers", "authorization");
    let preflight = asking.send("OPTIONS", "/v1/chat/completions", "").await;
    assert_eq!(
        (preflight.status, preflight.header("access-control-allow-headers")),
        (200, Some("authorization"))
    );
    for reply in [preflight, page.get("/v1/bots").await, page.anonymous().get("/v1/bots").await] {
        assert_eq!(
            (reply.header(ALLOWED), reply.header("access-control-allow-credentials")),
            (Some("https://app.example"), None)
        );
    }
    assert_eq!(page.get("/sign-in").await.header(ALLOWED), None);
    assert_eq!(
        api.with_header("origin", "https://app.example.evil").get("/v1/bots").await.header(ALLOWED),
        None
    );

    let exit = crate::soulkeep().env("SOULKEEP_CORS_ORIGINS", "*").refused().await;
    assert!(exit.stderr.contains("SOULKEEP_CORS_ORIGINS"), "{exit:?}");
}

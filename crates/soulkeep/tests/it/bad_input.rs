//! Bad input and stated limits get a clear refusal, and never a 500.

use serde_json::{Value, json};
use soulkeep_testkit::model::{Gate, Step};
use soulkeep_testkit::platforms::{FakePlatform, Kind};
use soulkeep_testkit::{Database, Reply, eventually};

use crate::mcp::ToolServer;
use crate::openapi::{address, operations};
use crate::world::{World, items, text};

#[track_caller]
fn assert_problem(reply: &Reply, status: u16, code: &str) {
    let problem = reply.expect(status);
    assert_eq!(reply.header("content-type"), Some("application/problem+json"));
    assert_eq!((&problem["status"], &problem["code"]), (&json!(status), &json!(code)));
    assert!(!text(&problem["detail"]).is_empty());
}

#[track_caller]
fn assert_handled(reply: &Reply, request: &str) {
    // The OpenAI-compatible routes wrap their errors.
    let error = reply.json.get("error").unwrap_or(&reply.json);
    let refused = (400..500).contains(&reply.status) && error["code"].is_string();
    assert!(reply.status < 300 || refused, "{request}: {reply:?}");
}

#[tokio::test]
async fn errors_are_problem_documents() {
    let World { api, .. } = &World::start().await;
    assert_problem(&api.post("/v1/bots", "{").await, 400, "malformed");
    assert_problem(&api.post("/v1/bots", b"{\"slug\": \"\xff\"}".to_vec()).await, 400, "malformed");
    assert_problem(&api.anonymous().get("/v1/bots").await, 401, "unauthorized");
    assert_problem(&api.get("/v1/bots/nobody").await, 404, "bot_not_found");
    assert_problem(&api.get("/v1/nothing").await, 404, "route_not_found");
    assert_problem(&api.put("/v1/bots", "").await, 405, "method_not_allowed");
    assert_problem(&api.post("/v1/bots", json!({"slug": "ada"})).await, 409, "slug_taken");
    let unknown = api.post("/v1/bots", json!({"slug": "bob", "sole": "x"})).await;
    assert_problem(&unknown, 422, "invalid_value");
    assert!(text(&unknown.json["detail"]).contains("sole"));
}

#[tokio::test]
async fn a_lost_database_is_a_503_until_it_returns() {
    let World { server, api, .. } = &World::start().await;
    let name = server.database().value("SELECT current_database()").await;
    let other = Database::create().await;
    other.execute(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS false")).await;
    let connections = format!("FROM pg_stat_activity WHERE datname = '{name}'");
    other.execute(&format!("SELECT pg_terminate_backend(pid, 5000) {connections}")).await;
    assert_problem(&api.get("/v1/bots").await, 503, "no_database");
    assert_problem(&api.get("/readyz").await, 503, "no_database");
    api.get("/healthz").await.expect(200);
    other.execute(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true")).await;
    eventually(async || api.get("/v1/bots").await.status == 200).await;
}

#[tokio::test]
async fn no_route_fails_on_a_malformed_url_or_body() {
    let World { api, bot, .. } = &World::start().await;
    let session = bot.session_with("owner").await;
    let nested = format!("{{\"settings\": {{\"a\": {}{}}}}}", "[".repeat(9999), "]".repeat(9999));
    let bodies: [&[u8]; 7] =
        [b"", b"\0", b"\xff\xfe", b"[]", b"{\"a\":", br#"{"\u0000": "\ud800"}"#, nested.as_bytes()];

    let mut operations = operations(api).await;
    // Deletions go last and innermost first, so that the other routes have something to act on.
    operations.reverse();
    operations.sort_by_key(|(method, _)| method == "DELETE");
    for (method, route) in operations {
        let url = address(&route, &session);
        let mut targets = Vec::new();
        for bad in ["%00", "%FF", "%", "-99999999999999999999"] {
            let segments = route.split('/').filter(|segment| segment.starts_with('{'));
            targets.extend(segments.map(|name| address(&route.replace(name, bad), &session)));
            let names =
                ["cursor", "limit", "path", "message", "person", "instructions", "epoch", "status"];
            targets.extend(names.map(|name| format!("{url}?{name}={bad}")));
        }
        for target in targets {
            assert_handled(
                &api.verbatim(&method, &target, "").await,
                &format!("{method} {target}"),
            );
        }
        for body in bodies.iter().filter(|_| !matches!(method.as_str(), "GET" | "DELETE")) {
            assert_handled(&api.send(&method, &url, *body).await, &format!("{method} {url}"));
        }
    }
}

/// Copies of `value`, each with a NUL in another of its strings.
fn with_nul(value: &Value) -> Vec<Value> {
    match value {
        Value::String(text) => vec![json!(format!("{text}\0"))],
        Value::Array(items) => with_nul(&items[0]).into_iter().map(|item| json!([item])).collect(),
        Value::Object(fields) => {
            let spoilt = fields.iter().flat_map(|(name, field)| {
                with_nul(field).into_iter().map(move |field| {
                    let mut copy = value.clone();
                    copy[name] = field;
                    copy
                })
            });
            spoilt.collect()
        }
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn no_field_fails_on_a_nul() {
    let World { api, bot, .. } = &World::start().await;
    let session = bot.session_with("owner").await;
    let of_session = |route| format!("{}/{route}", session.url);
    let receiver = FakePlatform::start(Kind::Webhook).await;
    let settings = json!({"language": "en"});
    let tools = ToolServer::start().await;
    for (method, url, body) in [
        (
            "POST",
            "/v1/bots".into(),
            json!({"slug": "b", "name": "B", "soul": "x", "model": "default"}),
        ),
        ("PATCH", bot.url.clone(), json!({"name": "A", "model": "default", "settings": settings})),
        ("POST", "/v1/keys".into(), json!({"role": "read", "name": "k", "bots": ["ada"]})),
        ("POST", format!("{}/sessions", bot.url), json!({"person": "p", "instructions": "x"})),
        (
            "POST",
            format!("{}/channels", bot.url),
            json!({"platform": "webhook", "access": "open", "config": receiver.config()}),
        ),
        ("POST", format!("{}/mcp-servers", bot.url), tools.attachment(&["echo"])),
        (
            "POST",
            "/v1/chat/completions".into(),
            json!({"model": "ada", "user": "p", "messages": [{"role": "user", "content": [{"type": "text", "text": "x"}]}]}),
        ),
        ("POST", of_session("turns"), json!({"text": "x", "person": "owner"})),
        (
            "POST",
            of_session("messages"),
            json!({"messages": [{"role": "user", "text": "x", "name": "n"}]}),
        ),
        ("POST", of_session("compact"), json!({"summary": "x"})),
        ("POST", of_session("tools/memory"), json!({"action": "add", "content": "x"})),
        ("POST", of_session("tools/write_file"), json!({"path": "a.md", "content": "x"})),
    ] {
        for spoilt in with_nul(&body) {
            assert_handled(
                &api.send(method, &url, spoilt.clone()).await,
                &format!("{url} {spoilt}"),
            );
        }
        let reply = api.send(method, &url, body).await;
        assert!(reply.status < 300, "{url}: {reply:?}");
    }
}

#[tokio::test]
async fn sizes_are_refused_just_past_their_limits() {
    let World { api, bot, .. } = &World::with(|server| {
        server.env("SOULKEEP_MAX_ROOT_FILES", "4").env("SOULKEEP_MAX_ROOT_BYTES", "2000000")
    })
    .await;
    let put = async |path, size| api.put(&bot.file_url(path), vec![b'x'; size]).await;
    assert_problem(&put("a", (1 << 20) + 1).await, 413, "body_too_large");
    assert_problem(&put("a", 20 << 20).await, 413, "body_too_large");
    put("a", 1 << 20).await.expect(201);
    assert_problem(&put("b", 1 << 20).await, 413, "memory_root_full");
    put("b", 1).await.expect(201);
    assert_problem(&put("c", 1).await, 413, "memory_root_full");
    put("b", 2).await.expect(200);
    let soul = json!({"slug": "bob", "soul": "x".repeat((1 << 20) + 1)});
    assert_problem(&api.post("/v1/bots", soul).await, 413, "file_too_large");

    let session = bot.session(json!({})).await;
    assert_problem(&session.send(&"x".repeat((256 << 10) + 1)).await, 413, "message_too_large");
    let message = |size| json!({"messages": [{"role": "user", "text": "x".repeat(size)}]});
    let too_long = session.post("/messages", message((256 << 10) + 1)).await;
    assert_problem(&too_long, 413, "message_too_large");
    session.post("/messages", message(256 << 10)).await.expect(201);
}

#[tokio::test]
async fn a_refusal_reaches_a_client_that_is_still_sending() {
    let World { api, bot, .. } = &World::start().await;
    let body = vec![b'x'; 16 << 20];
    let unauthorized = api.anonymous().verbatim("PUT", &bot.file_url("a"), body.clone()).await;
    assert_problem(&unauthorized, 401, "unauthorized");
    assert_problem(&api.verbatim("PUT", &bot.file_url(".git"), body).await, 422, "invalid_path");
}

#[tokio::test]
async fn a_full_queue_refuses_the_next_turn() {
    let world = World::with(|server| server.env("SOULKEEP_MAX_QUEUED_TURNS", "1")).await;
    let (session, gate) = (world.bot.session(json!({})).await, Gate::new());
    world.model.push(Step::text("slow").held(&gate));
    tokio::join!(session.say("one"), session.say("two"), async {
        eventually(async || items(&session.get("/turns").await).len() == 2).await;
        let refusal = session.send("three").await;
        assert_eq!((refusal.status, refusal.header("retry-after")), (429, Some("2")));
        gate.release();
    });
    assert_eq!(session.say("four").await["status"], "done");
}

//! Links, keys, cookies, and requests from other sites.

use serde_json::json;
use soulkeep_testkit::{ADMIN_KEY, Server, eventually};

use super::{Visitor, cookie_of, post_form, printed_link};
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{Bot, World, text};

fn link_form(server: &Server) -> String {
    printed_link(server).split_once('?').unwrap().1.to_owned()
}

#[tokio::test]
async fn the_printed_link_survives_being_fetched_and_signs_in_once() {
    let server = crate::soulkeep().start().await;
    let (anyone, form) = (server.api().anonymous(), link_form(&server));
    for _ in 0..2 {
        let fetched = anyone.get(&format!("/sign-in?{form}")).await;
        assert_eq!((fetched.status, fetched.header("set-cookie")), (200, None));
    }
    let link = form.strip_prefix("link=").unwrap();
    let as_cookie = anyone.with_header("cookie", &format!("soulkeep_sign_in={link}"));
    assert_eq!(as_cookie.verbatim("GET", "/", "").await.status, 303);

    let (a, b) =
        tokio::join!(post_form(&server, "/sign-in", &form), post_form(&server, "/sign-in", &form));
    let (won, lost) = if a.status == 303 { (a, b) } else { (b, a) };
    assert_eq!(lost.status, 401);
    assert_holds(&lost.text(), "was used or has expired");
    assert!(won.header("set-cookie").unwrap().ends_with("; HttpOnly; SameSite=Lax"));
    let home = Visitor::after(&server, &won).await.page("/").await;
    assert_holds(&home, "starter");
    assert_holds(&home, "No model is configured");

    let stored = format!(
        "{:?}{}",
        server.database().rows("SELECT s::text FROM sign_ins s").await,
        server.logs()
    );
    assert_lacks(&stored, link);
    assert_lacks(&stored, cookie_of(&won).split_once('=').unwrap().1);
}

#[tokio::test]
async fn the_json_banner_has_the_link_too() {
    let server = crate::soulkeep().args(["--json"]).start().await;
    let banner: serde_json::Value = serde_json::from_str(&server.stdout()).unwrap();
    let url = text(&banner["sign_in_url"]);
    let form = url.strip_prefix(&format!("{}/sign-in?", server.url())).unwrap();
    assert_eq!(post_form(&server, "/sign-in", form).await.status, 303);
}

#[tokio::test]
async fn links_and_cookies_expire_and_are_pruned() {
    let mut server = crate::soulkeep().start().await;
    let visitor = Visitor::admin(&server).await;
    server.database().execute("UPDATE sign_ins SET expires_at = now()").await;
    assert_eq!(post_form(&server, "/sign-in", &link_form(&server)).await.status, 401);
    visitor.script.get("/v1/bots").await.expect(401);
    let sent = visitor.cookie.verbatim("GET", "/keys?limit=5", "").await;
    assert_eq!(sent.header("location"), Some("/sign-in?next=%2Fkeys%3Flimit%3D5"));

    server.stop().await;
    server.restart().await;
    let expired = "SELECT count(*) FROM sign_ins WHERE expires_at <= now()";
    eventually(async || server.database().value(expired).await == "0").await;
    assert_eq!(post_form(&server, "/sign-in", &link_form(&server)).await.status, 303);
}

#[tokio::test]
async fn a_sign_in_has_its_keys_reach_on_any_replica_until_the_key_is_revoked() {
    let World { server, api, .. } = &World::start().await;
    Bot::create(api, json!({"slug": "hidden"})).await;
    let key = api.post("/v1/keys", json!({"role": "admin", "bots": ["ada"]})).await.expect(201);
    let signed_in = post_form(server, "/sign-in", &format!("key={}", text(&key["key"]))).await;
    let replica = server.replica().await;
    let visitor = Visitor::after(&replica, &signed_in).await;

    let home = visitor.page("/").await;
    assert_holds(&home, "/bots/ada");
    assert_lacks(&home, "/bots/hidden");
    assert_lacks(&home, "/new");
    visitor.cookie.get("/bots/hidden/files").await.expect(404);
    visitor.script.put("/v1/bots/hidden/files/a.md", "x").await.expect(404);
    visitor.script.put("/v1/bots/ada/files/a.md", "x").await.expect(201);

    api.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);
    visitor.script.put("/v1/bots/ada/files/a.md", "y").await.expect(401);
    assert_eq!(visitor.cookie.verbatim("GET", "/", "").await.status, 303);
}

#[tokio::test]
async fn changing_the_admin_token_or_signing_out_ends_a_sign_in() {
    let mut server = crate::soulkeep().start().await;
    let (leaving, staying) = (Visitor::admin(&server).await, Visitor::admin(&server).await);
    leaving.script.post("/sign-out", "").await.expect(204);
    leaving.script.get("/v1/bots").await.expect(401);
    staying.script.get("/v1/bots").await.expect(200);

    server.stop().await;
    server.set_env("SOULKEEP_ADMIN_TOKEN", "another-made-up-admin-key");
    server.restart().await;
    staying.script.get("/v1/bots").await.expect(401);
}

#[tokio::test]
async fn only_admin_and_read_keys_sign_in_and_they_stay_on_this_server() {
    let server = crate::soulkeep().start().await;
    let chat = server.api().post("/v1/keys", json!({"role": "chat"})).await.expect(201);
    for (key, status, why) in
        [(text(&chat["key"]), 403, "A chat key cannot"), ("sk_wrong".into(), 401, "not known")]
    {
        let refused = post_form(&server, "/sign-in", &format!("key={key}")).await;
        assert_eq!((refused.status, refused.header("set-cookie")), (status, None));
        assert_holds(&refused.text(), why);
        assert_lacks(&refused.text(), &key);
    }
    let nexts = [
        ("/keys%3Fa=1", "/keys?a=1"),
        ("//x.test", "/"),
        ("/%5Cx.test", "/"),
        ("/%09/x.test", "/"),
        ("http://x.test", "/"),
        ("/%0Aa", "/"),
    ];
    for (next, expected) in nexts {
        let signed_in =
            post_form(&server, "/sign-in", &format!("key={ADMIN_KEY}&next={next}")).await;
        assert_eq!(signed_in.header("location"), Some(expected));
    }
}

#[tokio::test]
async fn a_change_needs_the_cookie_its_own_token_and_this_origin() {
    let World { server, bot, .. } = &World::start().await;
    let (visitor, other) = (Visitor::admin(server).await, Visitor::admin(server).await);
    let with_token = visitor.cookie.with_header("x-csrf-token", &visitor.csrf_token);
    let commits = bot.commits().await;
    for (client, status) in [
        (visitor.cookie.clone(), 401),
        (visitor.cookie.with_header("origin", &server.url()), 401),
        (visitor.script.with_header("cookie", "a=b"), 401),
        (visitor.script.with_header("x-csrf-token", &other.csrf_token), 403),
        (visitor.script.with_header("origin", "http://127.0.0.1:1"), 403),
        (visitor.script.with_header("origin", "null"), 403),
        (visitor.script.with_header("sec-fetch-site", "same-site"), 403),
        (with_token, 403),
    ] {
        client.put(&bot.file_url("a.md"), "x").await.expect(status);
        client.post("/sign-out", "").await.expect(status);
        client.post("/render/markdown", json!({"text": "x"})).await.expect(status);
    }
    assert_eq!(bot.commits().await, commits);
    // This read would spend tokens.
    visitor.cookie.get("/v1/bots/ada/doctor?model=true").await.expect(401);
    visitor.script.put(&bot.file_url("a.md"), "x").await.expect(201);

    let elsewhere = server.api().anonymous().with_header("origin", "http://x.test");
    elsewhere.post("/sign-in", format!("key={ADMIN_KEY}")).await.expect(403);
    elsewhere.post("/language", "to=en&next=/").await.expect(403);
}

#[tokio::test]
async fn behind_an_https_public_url_the_cookie_is_secure() {
    let server = crate::soulkeep().env("SOULKEEP_PUBLIC_URL", "https://bots.example").start().await;
    let proxied = server.api().anonymous().with_header("host", "127.0.0.1:8420");
    for (origin, secure) in [("https://bots.example", true), ("http://127.0.0.1:8420", false)] {
        let signed_in = proxied
            .with_header("origin", origin)
            .verbatim("POST", "/sign-in", format!("key={ADMIN_KEY}"))
            .await;
        assert_eq!(signed_in.header("set-cookie").unwrap().ends_with("; Secure"), secure);
    }
}

//! What the pages hold, for each language and role.

use serde_json::{Value, json};

use super::demo::Demo;
use super::{Visitor, between, cookie_of, post_form};
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{Bot, World, column, items, text};

#[tokio::test]
async fn every_page_needs_a_sign_in_speaks_both_languages_and_allows_nothing_inline() {
    let Demo { world, pages, .. } = &Demo::start().await;
    let visitor = Visitor::admin(&world.server).await;
    for (name, url) in pages {
        // An API key in a header is no sign-in.
        assert_eq!(world.api.verbatim("GET", url, "").await.status, 303, "{name}");
        for (accepted, tag, word) in [("en-GB", "en", "Sign out"), ("zh-CN", "zh-Hans", "退出登录")]
        {
            let reply = visitor
                .cookie
                .with_header("accept-language", accepted)
                .verbatim("GET", url, "")
                .await;
            assert_eq!(reply.status, 200, "{name}: {reply:?}");
            let policy = reply.header("content-security-policy").unwrap();
            assert!(
                policy.starts_with("default-src 'none';") && !policy.contains("unsafe"),
                "{policy}"
            );
            assert_eq!(reply.header("cache-control"), Some("no-store"));
            let page = reply.text();
            assert_holds(&page, &format!("<html lang=\"{tag}\">"));
            assert_holds(&page, word);
            assert_eq!(page.matches("<script").count(), 1, "{name}");
            for inline in [" style=", "<style", "src=\"http"] {
                assert_lacks(&page, inline);
            }
        }
    }
}

#[tokio::test]
async fn a_read_key_sees_no_controls_and_changes_nothing() {
    let Demo { world, pages, .. } = &Demo::start().await;
    let key = world.api.post("/v1/keys", json!({"role": "read"})).await.expect(201);
    let reader = Visitor::with_key(&world.server, &text(&key["key"])).await;
    for (name, url) in pages {
        let reply = reader.cookie.get(url).await;
        if ["new-bot", "keys", "import"].contains(name) {
            reply.expect(403);
            continue;
        }
        assert_eq!(reply.status, 200, "{name}: {reply:?}");
        let page = reply.text();
        let main = between(&page, "<main", "</main>");
        for control in [
            "data-api",
            "method=\"post\"",
            "<textarea",
            "type=\"number\"",
            "?view=edit",
            "/chat",
            "try-model",
        ] {
            assert!(!main.contains(control), "{name} has {control}");
        }
    }
    reader.script.get("/v1/bots/tea").await.expect(200);
    reader.script.put("/v1/bots/tea/files/SOUL.md", "x").await.expect(403);
    reader.script.patch("/v1/bots/tea/limits", json!({"soul": 600})).await.expect(403);
    reader.script.post("/v1/bots/tea/sessions", json!({})).await.expect(403);
}

#[tokio::test]
async fn the_switch_overrides_the_browsers_language() {
    let server = crate::soulkeep().start().await;
    let language = async |accepted: &str, cookie: &str| {
        let browser = server.api().anonymous().with_header("accept-language", accepted);
        let page = browser.with_header("cookie", cookie).get("/sign-in").await.text();
        between(&page, "<html lang=\"", "\"").to_owned()
    };
    for (accepted, expected) in [
        ("fr, zh;q=0.8, en;q=0.5", "zh-Hans"),
        ("en, zh", "en"),
        ("zh;q=0, de", "en"),
        (";;q=,", "en"),
    ] {
        assert_eq!(language(accepted, "other=茶").await, expected, "{accepted}");
    }
    let switched = post_form(&server, "/language", "to=zh-Hans&next=/keys").await;
    assert_eq!(switched.header("location"), Some("/keys"));
    assert_eq!(language("en", &format!("other=茶; {}", cookie_of(&switched))).await, "zh-Hans");
}

#[tokio::test]
async fn a_bad_address_gets_a_page_that_names_the_cause() {
    let World { server, api, .. } = &World::start().await;
    let others = Bot::create(api, json!({"slug": "other"})).await.session_with("ann").await;
    let browser = Visitor::admin(server).await.cookie.with_header("accept", "text/html");
    for (url, status, cause) in [
        ("/nowhere", 404, "no such route"),
        ("/bots/nobody/files", 404, "bot"),
        (&format!("/bots/ada/sessions/{}", others.id), 404, "session"),
        ("/bots/ada/commits/abcdef", 404, "no commit abcdef"),
        ("/bots/ada/files/.git/config", 422, ".git"),
        ("/bots/ada/files?view=%3Cb%3E", 422, "&lt;b&gt;"),
        ("/bots/ada/history?path=%00", 422, "path"),
        ("/bots/ada/history?cursor=x", 422, "cursor"),
        ("/?q=a%00", 422, "q"),
        ("/?cursor=%00", 422, "slug"),
    ] {
        let reply = browser.get(url).await;
        assert_eq!(
            (reply.status, reply.header("content-type")),
            (status, Some("text/html; charset=utf-8")),
            "{url}"
        );
        assert_holds(between(&reply.text(), "<h1>", "</main>"), cause);
    }
    assert_eq!(browser.get("/v1/nothing").await.expect(404)["code"], "route_not_found");
}

#[tokio::test]
async fn bots_are_found_by_any_part_of_their_name_or_slug() {
    let World { server, api, .. } = &World::start().await;
    Bot::create(api, json!({"slug": "tea", "name": "茶博士 100% Pure"})).await;
    let visitor = Visitor::admin(server).await;
    for (query, expected) in [("博士", 1), ("pure", 1), ("TE", 2), ("%25", 1), ("_", 0), ("", 3)]
    {
        let page = visitor.cookie.get(&format!("/?q={query}")).await.text();
        assert_eq!(page.matches("href=\"/bots/").count(), expected, "{query}");
    }
}

#[tokio::test]
async fn the_chart_counts_characters_and_knows_the_limit_of_each_time() {
    let World { server, bot, .. } = &World::start().await;
    bot.write("USER.md", "茶".repeat(300)).await;
    bot.write("USER.md", format!("{}\r\n\r\n", "茶".repeat(600))).await;
    bot.set_limits(json!({"user": 500})).await;
    bot.set_limits(json!({"soul": 900})).await;
    let page = Visitor::admin(server).await.page("/bots/ada/history?path=USER.md").await;
    let steps = between(&page, "<figure", "</figure>").split("<title>").skip(1);
    let steps: Vec<_> = steps.map(|step| step.split_once(" · ").unwrap().0).collect();
    assert_eq!(steps, ["300 / 1,375", "600 / 1,375", "600 / 500"]);
    assert_eq!(page.matches("class=\"excess\"").count(), 1);
}

#[tokio::test]
async fn a_long_transcript_opens_at_its_end_or_at_the_message_asked_for() {
    let World { server, bot, .. } = &World::start().await;
    let session = bot.session_with("owner").await;
    session.say("/help").await;
    let said: Vec<Value> =
        (0..250).map(|n| json!({"role": "user", "text": format!("<{n}>")})).collect();
    let ids = column(&session.post("/messages", json!({"messages": said})).await.expect(201), "id");
    session.say("/status").await;
    assert_eq!(items(&session.get("/turns").await).len(), 2);

    let visitor = Visitor::admin(server).await;
    let shown = async |query: &str| {
        let page = visitor.page(&format!("/bots/ada/sessions/{}{query}", session.id)).await;
        let bubbles: Vec<_> = page
            .split("class=\"bubble\">")
            .skip(1)
            .map(|rest| rest.split_once("</").unwrap().0)
            .collect();
        format!("{} {} {}", bubbles.len(), bubbles[0], bubbles[bubbles.len() - 1])
    };
    assert_eq!(shown("").await, "101 &lt;150&gt; /status");
    assert_eq!(shown("?from=0").await, "101 /help &lt;99&gt;");
    assert_eq!(shown(&format!("?message={}", ids[40])).await, "100 &lt;30&gt; &lt;129&gt;");
}

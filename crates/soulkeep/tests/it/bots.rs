//! A bot's life, from creation to purge, and its default Soul.

use std::fs;

use futures_util::future::join_all;
use serde_json::{Value, json};
use soulkeep_testkit::git;

use crate::world::{Bot, World, column, items, text};

#[tokio::test]
async fn a_bot_is_created_found_and_changed() {
    let world = World::start().await;
    let api = &world.api;
    let bot = api.post("/v1/bots", json!({"slug": "茶博士", "name": "Dr Tea"})).await.expect(201);
    let id = text(&bot["id"]);
    assert_eq!(uuid::Uuid::parse_str(&id).unwrap().get_version_num(), 7);
    chrono::DateTime::parse_from_rfc3339(&text(&bot["created_at"])).unwrap();
    assert_eq!(bot["settings"]["memory_scope"], "personal");
    assert_eq!(api.get("/v1/bots/茶博士").await.expect(200), bot);
    assert_eq!(api.get(&format!("/v1/bots/{id}")).await.expect(200), bot);

    let patch = json!({"slug": "tea", "settings": {"memory_scope": "team"}});
    let changed = api.patch("/v1/bots/茶博士", patch).await.expect(200);
    assert_eq!(changed["settings"]["memory_scope"], "team");
    assert_eq!((&changed["name"], &changed["memory_path"]), (&bot["name"], &bot["memory_path"]));
    api.get("/v1/bots/茶博士").await.expect(404);

    for (refused, status) in [
        (json!({"name": "lost", "slug": "ada"}), 409),
        (json!({"name": "lost", "slug": "Not a slug"}), 422),
        (json!({"name": "lost", "model": "unknown"}), 422),
        (json!({"name": "lost", "settings": {"colour": "red"}}), 422),
        (json!({"name": "lost", "colour": "red"}), 422),
    ] {
        api.patch("/v1/bots/tea", refused).await.expect(status);
    }
    assert_eq!(api.get("/v1/bots/tea").await.expect(200), changed);
}

#[tokio::test]
async fn one_of_several_rivals_gets_a_slug_and_the_rest_leave_nothing() {
    let world = World::start().await;
    let create = |_| world.api.post("/v1/bots", json!({"slug": "bob"}));
    let mut statuses: Vec<_> =
        join_all((0..4).map(create)).await.iter().map(|r| r.status).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [201, 409, 409, 409]);
    let folders = fs::read_dir(world.bot.root.parent().unwrap()).unwrap().count();
    assert_eq!(folders, items(&world.api.get("/v1/bots").await.expect(200)).len());
}

#[tokio::test]
async fn deleting_can_be_undone_until_a_purge() {
    let World { server, api, bot, .. } = &World::start().await;
    let id = text(&bot.get("").await["id"]);
    bot.write("notes.md", "乌龙茶").await;
    let session = bot.session_with("owner").await;

    api.delete(&bot.url).await.expect(204);
    for url in [&bot.url, &bot.file_url("notes.md"), &session.url] {
        api.get(url).await.expect(404);
    }
    assert_eq!(column(&api.get("/v1/bots").await.json, "slug"), ["starter"]);
    assert_eq!(column(&api.get("/v1/bots?deleted=true").await.json, "slug"), ["ada"]);
    api.post("/v1/bots", json!({"slug": "ada"})).await.expect(409);

    assert_eq!(bot.post("/undelete", json!({})).await.expect(200)["deleted_at"], Value::Null);
    assert_eq!(bot.read("notes.md").await, "乌龙茶");
    assert_eq!(session.get("").await["epoch"], 1);

    api.delete(&format!("{}?purge=true", bot.url)).await.expect(204);
    bot.post("/undelete", json!({})).await.expect(404);
    assert!(!bot.root.exists());
    for table in ["git_objects", "files", "commits", "sessions"] {
        let count = format!("SELECT count(*) FROM {table} WHERE bot_id = '{id}'");
        assert_eq!(server.database().value(&count).await, "0", "{table}");
    }
    assert_eq!(Bot::create(api, json!({"slug": "ada"})).await.commits().await.len(), 1);
}

#[tokio::test]
async fn every_list_can_be_read_in_pages() {
    let world = World::start().await;
    let (api, bot) = (&world.api, &world.bot);
    for n in 0..3 {
        Bot::create(api, json!({"slug": format!("bot-{n}")})).await;
        bot.write(&format!("{n}.md"), "x").await;
        bot.write("MEMORY.md", n.to_string()).await;
        bot.set_limits(json!({"soul": 600 + n})).await;
        bot.session(json!({})).await;
        world.key(json!({"role": "read"})).await;
    }
    let of_bot = ["files?", "commits?", "commits?path=MEMORY.md&", "limits/history?", "sessions?"];
    let of_bot = of_bot.map(|route| format!("{}/{route}", bot.url));
    for list in of_bot.iter().map(String::as_str).chain(["/v1/bots?", "/v1/keys?"]) {
        let whole = api.get(list).await.expect(200);
        assert_eq!(whole.get("next_cursor"), Some(&Value::Null), "{list}");
        let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(at) = cursor {
            let page = api.get(&format!("{list}limit=2&cursor={at}")).await.expect(200);
            cursor = page["next_cursor"].as_str().map(str::to_owned);
            pages.push(items(&page));
        }
        assert!(pages.len() > 1, "{list}");
        assert_eq!(pages, items(&whole).chunks(2).collect::<Vec<_>>(), "{list}");
        for bad in ["limit=0", "limit=-1", "limit=two", "cursor=nonsense"] {
            api.get(&format!("{list}{bad}")).await.expect(422);
        }
    }
}

#[tokio::test]
async fn a_missing_soul_is_seeded_and_an_empty_one_falls_back() {
    let world = World::start().await;
    let bot = Bot::create(&world.api, json!({"slug": "bob"})).await;
    let default = bot.read("SOUL.md").await;
    let prompt = bot.get("/prompt").await;
    assert!(text(&prompt["system"]).starts_with(default.trim()));
    assert!(!text(&prompt["system"]).contains(bot.read("MEMORY.md").await.trim()));

    world.api.delete(&bot.file_url("SOUL.md")).await.expect(200);
    assert_eq!(bot.read("SOUL.md").await, default);
    assert_eq!(bot.commits().await[0]["actor"]["kind"], "system");

    bot.write("SOUL.md", " \n").await;
    let fallback = bot.get("/prompt").await;
    assert_eq!(fallback["system"], prompt["system"]);
    assert_eq!(fallback["warnings"][0]["code"], "empty_soul");
    assert_eq!(bot.read("SOUL.md").await, " \n");
}

#[tokio::test]
async fn a_folder_in_the_place_of_the_soul_does_not_stop_the_bot() {
    let World { bot, .. } = &World::start().await;
    fs::remove_file(bot.root.join("SOUL.md")).unwrap();
    fs::create_dir(bot.root.join("SOUL.md")).unwrap();
    fs::write(bot.root.join("SOUL.md/draft.md"), "草稿").unwrap();
    assert_eq!(bot.get("/prompt").await["warnings"][0]["code"], "empty_soul");
    assert_eq!(bot.read("SOUL.md/draft.md").await, "草稿");
}

#[tokio::test]
async fn only_an_untouched_default_soul_is_upgraded() {
    let world = World::start().await;
    let bot = Bot::create(&world.api, json!({"slug": "bob"})).await;
    let english = bot.read("SOUL.md").await;
    bot.write("SOUL.md", format!("\u{feff}{}\n", english.replace('\n', "\r\n"))).await;
    bot.set(json!({"language": "zh-Hans"})).await;
    let chinese = bot.read("SOUL.md").await;
    assert!(chinese.contains('你'), "{chinese}");
    let log = git(&bot.root, &["log", "-1", "--format=%an: %s"]).await;
    assert_eq!(log, "soulkeep: Upgrade the default Soul\n");

    bot.write("SOUL.md", format!("{chinese}!")).await;
    bot.set(json!({"language": "en"})).await;
    assert_eq!(bot.read("SOUL.md").await, format!("{chinese}!"));
}

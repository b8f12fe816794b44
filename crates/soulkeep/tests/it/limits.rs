//! The limits of pinned files: who set them, how they count, and what passing one does.

use std::fs;

use serde_json::json;

use crate::world::{Bot, World, column, items, text};

#[tokio::test]
async fn limits_are_checked_kept_and_recorded() {
    let mut world = World::start().await;
    let (bot, url) = (world.bot.clone(), format!("{}/limits", world.bot.url));
    let defaults = json!({"soul": 5000, "memory": 3000, "user": 1375});
    assert_eq!(bot.get("/limits").await, defaults);
    for bad in [json!(499), json!(50_001), json!(-1), json!(600.5), json!("600"), json!(null)] {
        let refusal = world.api.patch(&url, json!({"user": 700, "soul": bad})).await.expect(422);
        assert!(text(&refusal["detail"]).contains("soul"), "{refusal}");
    }

    let tuner = world.key(json!({"role": "admin", "name": "tuner"})).await;
    let tuned = tuner.patch(&url, json!({"soul": 500, "memory": 50_000})).await.expect(200);
    assert_eq!(tuned, json!({"soul": 500, "memory": 50_000, "user": 1375}));
    bot.set_limits(json!({"soul": 500})).await;
    world.server.restart().await;
    assert_eq!(bot.get("").await["limits"], tuned);
    assert_eq!(world.api.delete(&url).await.expect(200), defaults);

    let record = bot.get("/limits/history").await;
    assert_eq!(column(&record, "key_name"), ["admin", "tuner"]);
    assert_eq!((&record["items"][1]["before"], &record["items"][1]["after"]), (&defaults, &tuned));

    let born_tuned = Bot::create(&tuner, json!({"slug": "bob", "limits": {"user": 600}})).await;
    assert_eq!(column(&born_tuned.get("/limits/history").await, "key_name"), ["tuner"]);
}

#[tokio::test]
async fn characters_are_counted_after_decoding_and_tidying() {
    let World { api, bot, .. } = &World::start().await;
    bot.set_limits(json!({"memory": 500})).await;
    for (bytes, chars) in [
        ("\u{feff}茶\r\n茶\r茶 \n\n".into(), 5),
        ("👨\u{200d}🏫e\u{301}".into(), 5),
        (b"\xff\xfe\x36\x83\x36\x83".to_vec(), 2),
        (format!("{}\n", "茶".repeat(500)).into_bytes(), 500),
        ("茶".repeat(501).into_bytes(), 501),
    ] {
        let file = &api.put(&bot.file_url("MEMORY.md"), bytes).await.expect(200)["file"];
        let counted = json!([file["chars"], file["limit"], file["over_limit"]]);
        assert_eq!(counted, json!([chars, 500, chars > 500]));
        assert_eq!(&items(&bot.get("/files").await)[1], file);
    }
}

#[tokio::test]
async fn however_a_file_passes_its_limit_the_prompt_holds_only_the_limit() {
    let World { bot, model, .. } = &World::start().await;
    let long = |fill: &str| format!("{}👨\u{200d}🏫尾巴", fill.repeat(499));
    bot.write("SOUL.md", long("魂")).await;
    bot.set_limits(json!({"soul": 500, "memory": 500, "user": 500})).await;
    bot.write("USER.md", long("人")).await;
    fs::write(bot.root.join("MEMORY.md"), long("忆")).unwrap();

    let session = bot.session_with("owner").await;
    session.say("hello").await;
    let system = model.last_request().system().to_owned();
    let warnings = session.get("/snapshot").await["warnings"].clone();
    for (n, (path, fill)) in
        [("SOUL.md", "魂"), ("MEMORY.md", "忆"), ("USER.md", "人")].into_iter().enumerate()
    {
        let (_, after) = system.split_once(&format!("{}\n", fill.repeat(499))).unwrap();
        let note = after.lines().next().unwrap();
        assert!([path, "504", "500", "intact"].iter().all(|part| note.contains(part)), "{note}");
        assert_eq!(json!([warnings[n]["code"], warnings[n]["path"]]), json!(["over_limit", path]));
        assert_eq!(bot.read(path).await, long(fill));
    }
    assert!(!system.contains('👨') && !system.contains("尾巴"));

    bot.set_limits(json!({"memory": 504})).await;
    let system = text(&bot.get("/prompt").await["system"]);
    assert!(system.contains(&format!("[100% — 504/504 chars]\n{}", long("忆"))));
}

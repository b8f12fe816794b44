//! Small inputs that would expand to gigabytes or minutes, on a server with little memory.

use serde_json::json;
use soulkeep_testkit::platforms::{ANN, FakePlatform, Kind};

use crate::console::Visitor;
use crate::transfer::{gzip, zip};
use crate::workshop::assert_holds;
use crate::world::{World, text};

/// Beyond what it has once it has started.
async fn capped() -> World {
    let world =
        World::with(|server| server.env("SOULKEEP_PUBLIC_URL", "https://bots.example")).await;
    world.server.cap_memory(200 << 20);
    world
}

#[tokio::test]
async fn markdown_grows_by_a_small_multiple_at_most() {
    let World { server, api, bot, model } = &capped().await;
    let table = format!("{}|\n{}|\n{}\n", "|a".repeat(500), "|-".repeat(500), "b\n".repeat(500));
    let links = format!("{}\n\n[a]: https://example.com/{}\n", "[a] ".repeat(500), "x".repeat(900));
    let (visitor, platform) =
        (Visitor::admin(server).await, FakePlatform::start(Kind::Telegram).await);
    let channel = json!({"platform": "telegram", "access": "open", "config": platform.config()});
    let hook = text(&bot.post("/channels", channel).await.expect(201)["webhook_path"]);
    for markdown in [table, links] {
        bot.write("big.md", markdown.repeat(80)).await;
        let page = visitor.page("/bots/ada/files/big.md").await;
        assert!(page.len() < 10 * 80 * markdown.len(), "{}", page.len());

        let before = platform.sent().len();
        model.push(format!("{markdown}\nThe end."));
        platform.hook(&ANN.says("go")).post(api, &hook).await.expect(200);
        soulkeep_testkit::eventually(async || {
            platform.texts()[before..].concat().contains("The end.")
        })
        .await;
        assert!(platform.sent().len() - before <= 6, "{}", platform.sent().len() - before);
    }
    bot.write("big.md", "*a* ".repeat(250_000)).await;
    assert_holds(&visitor.page("/bots/ada/files/big.md").await, "<pre>*a* *a*");
}

#[tokio::test]
async fn json_of_very_many_values_is_refused_at_every_door() {
    let World { api, bot, server: _server, model } = &capped().await;
    let (session, body) =
        (bot.session(json!({})).await, format!(r#"{{"a": [{}0]}}"#, "[0],".repeat(2_000_000)));
    let mcp = format!("{}/mcp", bot.url);
    for url in [&format!("{}/tools/memory", session.url), &mcp, "/v1/chat/completions", "/v1/bots"]
    {
        let refusal = api.post(url, body.clone().into_bytes()).await;
        assert_eq!(refusal.status, 413, "{url}");
        assert_holds(&refusal.text(), "100,000 values");
    }
    let call = soulkeep_testkit::model::Step::call("memory", json!({"a": vec![0; 100_001]}));
    model.script([call, "Sorry.".into()]);
    session.say("go").await;
    assert_holds(&session.transcript("text").await.concat(), "100,000 values");
}

#[tokio::test]
async fn an_archive_that_a_root_cannot_hold_is_refused_before_it_takes_memory() {
    let (world, content) = (World::start().await, vec![b'a'; 1 << 20]);
    world.server.cap_memory(50 << 20);
    for (folder, code) in [("notes/", "memory_root_full"), ("private/u", "archive_too_large")] {
        for archive in copies(folder, &content) {
            assert_eq!(world.try_import("", archive).await.expect(413)["code"], code);
        }
    }
}

/// A zip and a tar.gz with 250 copies of `content`, which is packed once.
fn copies(folder: &str, content: &[u8]) -> [Vec<u8>; 2] {
    let mut names = Vec::from_iter((0..250).map(|n| format!("{folder}{n}/a.md")));
    names.push("SOUL.md".into());
    let mut one = zip::ZipArchive::new(std::io::Cursor::new(zip(&[("a", content)]))).unwrap();
    let mut many = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let (packed, mut tar) = (gzip(content), Vec::new());
    for name in &names {
        many.raw_copy_file_rename(one.by_index(0).unwrap(), name).unwrap();
        let mut header = tar::Header::new_gnu();
        header.set_path(name).unwrap();
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.extend(gzip(header.as_bytes()).iter().chain(&packed));
    }
    [many.finish().unwrap().into_inner(), tar]
}

#[tokio::test]
async fn half_a_million_lines_in_six_versions_are_not_compared() {
    let World { bot, server: _server, model: _model, .. } = &capped().await;
    let (mut random, mut commits) = (fastrand::Rng::with_seed(40), Vec::new());
    let mut version = || String::from_iter((0..500_000).flat_map(|_| [random.alphabetic(), '\n']));
    for _ in 0..6 {
        commits.push(bot.write("big.md", version()).await);
    }
    let blame = bot.api.get(&format!("{}/blame/big.md", bot.url)).await;
    assert_eq!(blame.expect(413)["code"], "history_too_large");
    let revert = |commit: &String| format!("/commits/{commit}/revert");
    assert_eq!(
        bot.post(&revert(&commits[2]), json!({})).await.expect(409)["code"],
        "merge_conflict"
    );
    assert_holds(&text(&bot.get("/commits/HEAD").await["diff"]), "@@ -1,500000 +1,500000 @@");
    bot.post(&revert(&commits[5]), json!({})).await.expect(201);

    // A small change to a file of that size is still traced.
    let long = version();
    let first = bot.write("long.md", &long).await;
    let second = bot.write("long.md", format!("茶\n{long}")).await;
    let lines = bot.get("/blame/long.md?limit=2").await;
    assert_eq!([0, 1].map(|n| text(&lines["items"][n]["commit"]["id"])), [second, first]);
}

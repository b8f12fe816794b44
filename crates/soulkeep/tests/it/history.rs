//! Browsing history: commits, diffs, old files and blame.

use std::fs;

use serde_json::json;
use soulkeep_testkit::model::Step;
use soulkeep_testkit::{git, temp_dir};

use crate::talk::remember;
use crate::world::{Bot, World, column, items, text};

#[tokio::test]
async fn commits_come_by_page_path_actor_and_session_and_follow_renames() {
    let World { bot, .. } = &World::start().await;
    let session = bot.session(json!({})).await;
    let rename = async |from: &str, to: &str| {
        text(&session.tool("move_file", json!({"from": from, "to": to})).await["commit"])
    };
    let created = bot.write("a.md", "one\ntwo\nthree\n").await;
    bot.write("other.md", "unrelated").await;
    let there = rename("a.md", "茶.md").await;
    let back = rename("茶.md", "a.md").await;
    fs::rename(bot.root.join("a.md"), bot.root.join("c.md")).unwrap();
    bot.save("c.md", "one\ntwo\nthree\n4\n");
    let by_hand = bot.log("actor=host").await.remove(0);
    bot.write("a.md", "a new file under the old name").await;

    let lineage = [&*by_hand, &back, &there, &created];
    assert_eq!(bot.log("path=c.md").await, lineage);
    assert_eq!(bot.log("path=a.md").await[1..], lineage);
    assert_eq!(bot.log("path=c.md&actor=admin").await, [&*created]);
    assert_eq!(bot.log(&format!("session_id={}", session.id)).await, [&*back, &there]);
    assert!(bot.log("path=never.md").await.is_empty());

    for query in ["", "path=c.md", "path=a.md", "actor=api"] {
        let (mut paged, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page = bot.get(&format!("/commits?{query}&limit=2{from}")).await;
            paged.extend(column(&page, "id"));
            cursor = page["next_cursor"].as_str().map(|next| format!("&cursor={next}"));
        }
        assert_eq!(paged, bot.log(query).await, "{query}");
    }
    let blame = items(&bot.get("/blame/c.md").await);
    let blamed: Vec<_> = blame.iter().map(|line| text(&line["commit"]["id"])).collect();
    assert_eq!(blamed, [&*created, &created, &created, &by_hand]);
}

#[tokio::test]
async fn git_applies_the_diffs() {
    let World { api, bot, .. } = &World::start().await;
    bot.write("people/小王.md", "one\r\ntwo").await;
    bot.write("gone.md", "bye\n").await;
    let from = bot.write("my notes.md", "a\nb\nc\nd\n").await;
    let edit = bot.write("people/小王.md", "one\r\n二\r\n").await;
    api.delete(&bot.file_url("gone.md")).await.expect(200);
    bot.write("empty.md", "").await;
    fs::remove_file(bot.root.join("my notes.md")).unwrap();
    bot.save("new notes.md", "a\nb\nc\nD\n");

    let whole = text(&bot.get(&format!("/diff?from={from}&to=HEAD")).await["diff"]);
    assert!(whole.contains("rename from my notes.md\nrename to new notes.md\n"), "{whole}");
    let copy = temp_dir();
    git(&copy, &["clone", bot.root.to_str().unwrap(), "."]).await;
    git(&copy, &["checkout", &from]).await;
    fs::write(copy.path().join(".git/patch"), &whole).unwrap();
    git(&copy, &["apply", "--index", ".git/patch"]).await;
    assert_eq!(git(&copy, &["diff", "--cached", "origin/main"]).await, "");

    let one = text(&bot.get(&format!("/commits/{edit}")).await["diff"]);
    assert!(one.contains("+二\r\n"), "{one}");
    assert_eq!(bot.get(&format!("/diff?from={from}&to=HEAD&path=people")).await["diff"], one);
    let first = bot.log("").await.pop().unwrap();
    assert!(text(&bot.get(&format!("/commits/{first}")).await["diff"]).contains("+你是茶博士。"));
}

#[tokio::test]
async fn any_file_can_be_read_at_any_of_the_bots_own_revisions() {
    let World { api, bot, .. } = &World::start().await;
    let first = bot.write("a.md", "one").await;
    bot.write("a.md", "two").await;
    api.delete(&bot.file_url("a.md")).await.expect(200);

    for rev in [&first, &first[..8], "HEAD~2"] {
        assert_eq!(bot.read(&format!("a.md?rev={rev}")).await, "one");
    }
    let listed = bot.get(&format!("/files?rev={first}")).await;
    assert_eq!(column(&listed, "path"), ["SOUL.md", "MEMORY.md", "a.md"]);

    let other = Bot::create(api, json!({"slug": "other"})).await;
    let foreign = other.write("a.md", "another bot's").await;
    for (rev, code) in
        [("HEAD", "file_not_found"), ("HEAD~9", "commit_not_found"), (&foreign, "commit_not_found")]
    {
        assert_eq!(
            api.get(&bot.file_url(&format!("a.md?rev={rev}"))).await.expect(404)["code"],
            code
        );
    }
}

#[tokio::test]
async fn blame_leads_from_a_line_to_its_commit_turn_and_message() {
    let World { bot, model, .. } = &World::start().await;
    let written = bot.write("MEMORY.md", "- likes tea\n").await;
    let session = bot.session_with("owner").await;
    model.script([remember("has a cat"), Step::text("Noted.")]);
    let turn = session.say("我有一只猫").await;
    bot.save("MEMORY.md", "\u{feff}- by hand\r\n- likes tea\r\n- has a cat\r\n");

    let blame = bot.get("/blame/MEMORY.md").await;
    assert_eq!(column(&blame, "text"), ["- by hand", "- likes tea", "- has a cat"]);
    let [hand, api, said] = &items(&blame)[..] else { panic!("{blame}") };
    assert_eq!(hand["commit"]["actor"]["kind"], "host");
    assert_eq!(api["commit"]["id"], written);
    let cause = &said["commit"];
    assert_eq!((&said["line"], &cause["turn_id"]), (&json!(3), &turn["id"]));
    assert_eq!(cause["session_id"], session.id);
    let message = session.get(&format!("/messages/{}", text(&cause["message_id"]))).await;
    assert_eq!(message["text"], "我有一只猫");
}

#[tokio::test]
async fn blame_agrees_with_git_across_many_versions_and_a_merge() {
    let World { bot, .. } = &World::start().await;
    let mut lines = vec!["top\n".to_owned(), "middle\n".to_owned()];
    for n in 0..40 {
        lines.insert(2 + n * 7 % (lines.len() - 1), format!("line {n}\n"));
        bot.write("a.md", lines.concat()).await;
    }
    bot.git(&["switch", "--create", "side"]).await;
    bot.save("a.md", format!("from a branch\n{}", lines.concat()));
    bot.git(&["commit", "--all", "--message", "Side"]).await;
    bot.write("a.md", format!("{}meanwhile\n", lines.concat())).await;
    bot.git(&["switch", "main"]).await;
    bot.get("/files").await;
    bot.git(&["merge", "--no-edit", "side"]).await;

    let blame = items(&bot.get("/blame/a.md").await);
    let ours: Vec<_> = blame.iter().map(|line| text(&line["commit"]["id"])).collect();
    let gits = bot.git(&["blame", "-l", "--root", "a.md"]).await;
    assert_eq!(ours, gits.lines().map(|line| &line[..40]).collect::<Vec<_>>());
    assert_eq!(ours.len(), 44);
}

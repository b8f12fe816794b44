//! Search: what matches, how fresh it is, who may see it, and what deleting leaves.

use serde_json::{Value, json};
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::Step;

use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{Bot, Session, World, column, items, text};

const NOTHING: [&str; 0] = [];

fn route(query: &str) -> String {
    format!("/search?q={}", query.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>())
}

impl Session {
    /// The snippets, best first.
    pub async fn finds(&self, query: &str) -> Vec<String> {
        column(&self.get(&route(query)).await, "snippet")
    }
}

impl Bot {
    async fn hits(&self, query: &str) -> Vec<Value> {
        items(&self.get(&route(query)).await)
    }
}

#[tokio::test]
async fn words_match_inside_sentences_whatever_their_form() {
    let world = World::start().await;
    let session = world.bot.session_with("ann").await;
    for (said, queries) in [
        ("今天玩成语接龙游戏", &["成语接龙", "龙"][..]),
        ("小王喜欢喝茶", &["小王", "茶"]),
        ("明日はラーメンを食べます", &["ラーメン", "ﾗｰﾒﾝ"]),
        ("서울에서 만나요", &["서울"]),
        ("She was running to the CAFÉ", &["runs", "cafe", "ＲＵＮ"]),
        ("买了ｉＰｈｏｎｅ手机", &["iphone"]),
    ] {
        session.exchange(said, "Hm.").await;
        for query in queries {
            let found = session.get(&format!("{}&in=messages", route(query))).await;
            assert_eq!(column(&found, "snippet"), [said], "{query}");
        }
    }
    assert_eq!(session.finds("王小").await, NOTHING);
}

#[tokio::test]
async fn any_query_is_safe() {
    let world = World::start().await;
    let session = world.bot.session_with("ann").await;
    session.exchange("oolong", "Hm.").await;
    let long = "龘".repeat(3_000);
    for odd in ["", "\0", "'; --", "\\", "%_*", "(&|!:", "\"", "\u{301}", "99月99日", "👨‍🏫", &long]
    {
        assert_eq!(session.finds(odd).await, NOTHING, "{odd}");
        assert_eq!(session.finds(&format!("oolong {odd}")).await[0], "oolong", "{odd}");
        session.tool("search", json!({"query": odd})).await;
    }
    for bad in ["", "?q=a&in=nowhere", "?q=a&cursor=x"] {
        let reply = world.api.get(&format!("{}/search{bad}", session.url)).await;
        assert!(matches!(reply.status, 400 | 422), "{reply:?}");
    }
}

#[tokio::test]
async fn a_file_is_found_as_it_is_now() {
    let World { bot, api, server: _server, .. } = &World::start().await;
    bot.write("notes.md", format!("{}Oolong is on the top shelf.\n", "filler\n".repeat(300))).await;
    let hit = &bot.hits("oolong").await[0];
    assert_eq!((&hit["path"], &hit["line"]), (&json!("notes.md"), &json!(301)));
    assert_eq!(hit["time"], bot.commits().await[0]["time"]);
    assert_holds(&text(&hit["snippet"]), "top shelf");

    std::fs::write(bot.root.join("notes.md"), "Sencha is there now.\n").unwrap();
    assert_eq!((bot.hits("oolong").await.len(), bot.hits("sencha").await.len()), (0, 1));
    api.delete(&bot.file_url("notes.md")).await;
    assert_eq!(bot.hits("sencha").await.len(), 0);
}

#[tokio::test]
async fn hits_are_ranked_and_paged() {
    let world = World::start().await;
    let session = world.bot.session_with("ann").await;
    for said in ["green oolong", "green door", "green hat", "green car"] {
        world.bot.session_with("ann").await.exchange(said, "Hm.").await;
    }
    let all = session.finds("green oolong").await;
    assert_eq!((all[0].as_str(), all.len()), ("green oolong", 4));
    let url = format!("{}&limit=3", route("green oolong"));
    let first = session.get(&url).await;
    let rest = session.get(&format!("{url}&cursor={}", text(&first["next_cursor"]))).await;
    assert_eq!([column(&first, "snippet"), column(&rest, "snippet")].concat(), all);
}

#[tokio::test]
async fn the_bot_finds_a_compacted_message_and_reads_around_it() {
    let world = World::start().await;
    let old = world.bot.session_with("ann").await;
    let messages = json!([
        {"role": "user", "text": "Where is the kettle?", "time": "2023-05-08T13:56:00Z"},
        {"role": "assistant", "text": "Behind the blue tin."},
    ]);
    let id = column(&old.post("/messages", json!({"messages": messages})).await.expect(201), "id")
        .remove(0);
    old.exchange(&"filler ".repeat(4_000), "Hm.").await;
    old.post("/compact", json!({"summary": "Small talk."})).await.expect(200);
    assert_eq!(old.get(&format!("/messages/{id}")).await["in_context"], false);
    let hit = &world.bot.hits("kettle").await[0];
    assert_eq!(
        [&hit["session_id"], &hit["message_id"], &hit["time"]].map(text),
        [&old.id, &id, "2023-05-08T13:56:00Z"]
    );

    world.model.push(Step::call("search", json!({"query": "kettle"})));
    world.model.push(Step::call("search", json!({"around": id})));
    world.bot.session_with("ann").await.say("Find my kettle").await;
    let results = world.model.last_request().tool_results();
    assert_eq!(
        results[0],
        format!("message {id}, 2023-05-08 13:56, \"ann\": Where is the kettle?")
    );
    assert_holds(&results[1], "Behind the blue tin.");

    let refusal = world.bot.session_with("bob").await.tool("search", json!({"around": id})).await;
    assert_eq!(refusal["ok"], false);
    assert_lacks(&refusal.to_string(), "blue tin");
}

#[tokio::test]
async fn groups_visitors_and_bots_do_not_see_each_other() {
    let world = World::start().await;
    let other = Bot::create(&world.api, json!({"slug": "other"})).await;
    let mut sessions = vec![other.session_with("ann").await];
    let group = json!({"kind": "group"});
    for setup in [
        json!({"person": "ann"}),
        json!({"person": "owner"}),
        group.clone(),
        group,
        json!({}),
        json!({}),
    ] {
        sessions.push(world.bot.session(setup).await);
    }
    for (n, session) in sessions.iter().enumerate() {
        session.exchange(&format!("kettle {n}"), "Hm.").await;
    }
    for (n, session) in sessions.iter().enumerate() {
        assert_eq!(session.finds("kettle").await, [format!("kettle {n}")]);
    }
    assert_eq!(world.bot.hits("kettle").await.len(), 6);
}

#[tokio::test]
async fn a_turn_indexes_nothing_and_a_backlog_is_indexed_unasked() {
    let world = World::start().await;
    let (session, database) = (world.bot.session_with("ann").await, world.server.database());
    session.say("kettle").await;
    assert_eq!(database.value("SELECT count(*) FROM postings").await, "0");
    let messages = vec![json!({"role": "user", "text": "filler"}); 1_000];
    for _ in 0..5 {
        session.post("/messages", json!({"messages": messages})).await.expect(201);
    }
    eventually(async || {
        database.value("SELECT indexed > 4000 FROM sessions").await.starts_with('t')
    })
    .await;
    session.exchange("teapot", "Hm.").await;
    assert_eq!(session.finds("kettle teapot").await.len(), 2);
    world.api.delete(&session.url).await.expect(204);
    assert_eq!(database.value("SELECT count(*) FROM postings WHERE corpus = 2").await, "0");
}

#[tokio::test]
async fn deleting_a_session_erases_its_postings_and_summaries() {
    let world = World::start().await;
    let (bot, database) = (&world.bot, world.server.database());
    let (kept, gone) = (bot.session_with("ann").await, bot.session_with("ann").await);
    let index = "SELECT term, encode(packed, 'hex') FROM postings WHERE corpus = 2 ORDER BY term";
    kept.exchange("green tea", "Hm.").await;
    kept.finds("green").await;
    let before = database.rows(index).await;
    gone.exchange("green 密码", "Hm.").await;
    gone.post("/compact", json!({"summary": "密码"})).await.expect(200);
    assert_eq!(kept.finds("green").await.len(), 2);
    gone.exchange("not yet indexed", "Hm.").await;

    world.api.delete(&gone.url).await.expect(204);
    assert_eq!(database.rows(index).await, before);
    assert_eq!(database.value("SELECT count(*) FROM summaries").await, "0");
    assert_eq!(kept.finds("green").await, ["green tea"]);
    assert_lacks(&bot.session_with("ann").await.system().await, "密码");
    bot.dream().await;
    assert!(!world.model.last_request().mentions("密码"));
}

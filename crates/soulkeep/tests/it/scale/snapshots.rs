//! Sessions share their snapshots, and any number of them is compacted with one short request.

use futures_util::{StreamExt, stream};
use serde_json::json;
use soulkeep_testkit::eventually;

use crate::world::{World, items};

#[tokio::test]
async fn a_snapshot_is_stored_once_and_goes_with_its_last_session() {
    let World { bot, api, server, model: _model } = &World::start().await;
    let stored = async || server.database().value("SELECT count(*) FROM snapshots").await;
    let mut sessions = Vec::new();
    for n in 0..20 {
        // Other people's writes move the head, and leave the prompt as it is.
        let commit = bot.write(&format!("private/p{n}/notes.md"), "茶").await;
        let session = bot.session_with(&format!("人{n}")).await;
        session.say("你好").await;
        assert_eq!(session.get("/snapshot").await["commit"], commit);
        sessions.push(session);
    }
    sessions[0].compact().await;
    let distinct = stored().await.parse::<usize>().unwrap();
    assert_eq!(distinct, 1);

    bot.write("private/ann/USER.md", "- 对花生过敏\n").await;
    let (first, second) = (bot.session_with("ann").await, bot.session_with("ann").await);
    api.delete(&first.url).await.expect(204);
    assert!(second.system().await.contains("花生"));
    api.delete(&second.url).await.expect(204);
    assert_eq!(stored().await, "1");
}

#[tokio::test]
async fn compacting_all_answers_before_the_older_sessions_are_examined() {
    let World { bot, server, model: _model, .. } = &World::start().await;
    stream::iter(0..1_030)
        .for_each_concurrent(4, async |_| drop(bot.session(json!({})).await))
        .await;
    bot.write("SOUL.md", "你是咖啡师。").await;
    let oldest =
        "SELECT FROM sessions WHERE id = (SELECT id FROM sessions ORDER BY id LIMIT 1) FOR UPDATE";
    let lock = server.database().hold(oldest).await;
    let answer = bot.post("/compact", json!({})).await.expect(202);
    assert_eq!((items(&answer).len(), &answer["continues"]), (1_000, &json!(true)));
    drop(lock);
    for done in (103..=1_030).step_by(103) {
        let sql = format!("SELECT count(*) >= {done} FROM sessions WHERE epoch = 2");
        eventually(async || server.database().value(&sql).await == "t").await;
    }
}

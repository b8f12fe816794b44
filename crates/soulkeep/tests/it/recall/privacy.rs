//! Whatever is said and written in whichever order, recall brings nobody another's words.

use fastrand::Rng;
use serde_json::json;
use soulkeep_testkit::embeddings::FakeEmbeddings;

use super::meaning::world_with;
use crate::world::World;

const SPEAKERS: [&str; 6] = ["ann", "Ann", "小王", "owner", "group", "anonymous"];

#[tokio::test]
async fn no_request_holds_another_audiences_mark() {
    let embeddings = FakeEmbeddings::start(&[&["orchid", "flower"]]).await;
    let World { bot, model, .. } = &world_with(&embeddings).await;
    let (mut dice, mut recalls) = (Rng::with_seed(16), 0);
    let (group, anonymous) =
        (bot.session(json!({"kind": "group"})).await, bot.session(json!({})).await);
    for step in 0..120 {
        let who = dice.usize(..SPEAKERS.len());
        let session = match SPEAKERS[who] {
            "group" => group.clone(),
            "anonymous" => anonymous.clone(),
            person => bot.session_with(person).await,
        };
        let secret = format!("My orchid is mark{who}x{step}");
        match dice.u8(..7) {
            0 => session.exchange(&secret, &secret).await,
            1 if who < 4 => {
                drop(session.tool("memory", json!({"action": "add", "content": secret})).await)
            }
            2 if who != 1 && who < 4 => {
                drop(bot.write(&format!("private/{}/{step}.md", SPEAKERS[who]), &secret).await)
            }
            3 => drop(bot.get("/search?q=orchid").await),
            4 if step % 4 == 0 => bot.embedded().await,
            _ => {
                let question = ["Which orchid?", "Which flower?"][dice.usize(..2)];
                let person = if who == 4 { json!("ann") } else { json!(null) };
                let turn = session
                    .post("/turns", json!({"text": question, "person": person}))
                    .await
                    .expect(200);
                recalls += turn["recalled"].as_array().unwrap().len();
                let request = model.last_request();
                let foreign = (0..SPEAKERS.len())
                    .find(|it| *it != who && request.mentions(&format!("mark{it}x")));
                assert_eq!(foreign, None, "{} at step {step}: {request:?}", SPEAKERS[who]);
            }
        }
    }
    assert!(recalls > 20, "{recalls}");
}

#[tokio::test]
async fn a_team_bot_does_not_recall_what_was_said_while_it_was_personal() {
    let World { bot, .. } = &World::start().await;
    bot.hears("ann", "My orchid is a secret").await;
    bot.write("private/ann/orchid.md", "A secret orchid").await;
    bot.set(json!({"memory_scope": "team"})).await;
    bot.hears("ann", "The office orchid is dry").await;
    assert_eq!(bot.session_with("ann").await.recalls("orchid").await, ["The office orchid is dry"]);
}

//! Search and recall with an embeddings server.

use serde_json::json;
use soulkeep_testkit::embeddings::{EMBEDDINGS_KEY, FakeEmbeddings, Health, REFUSED_WORD};
use soulkeep_testkit::eventually;

use super::recalled;
use crate::world::{Bot, World, column, items};

pub async fn world_with(embeddings: &FakeEmbeddings) -> World {
    let settings = [
        ("SOULKEEP_EMBEDDINGS_URL", embeddings.url()),
        ("SOULKEEP_EMBEDDINGS_MODEL", "small"),
        ("SOULKEEP_EMBEDDINGS_KEY", EMBEDDINGS_KEY),
        ("SOULKEEP_EMBEDDINGS_QUERY_PREFIX", "query: "),
        ("SOULKEEP_EMBEDDINGS_PASSAGE_PREFIX", "passage: "),
    ];
    World::with(|server| server.envs(settings)).await
}

async fn synonyms() -> FakeEmbeddings {
    FakeEmbeddings::start(&[&["女儿", "闺女"], &["car", "vehicle"]]).await
}

impl Bot {
    pub async fn embedded(&self) {
        eventually(async || !self.findings().await.iter().any(|it| it.starts_with("embeddings")))
            .await;
    }
}

#[tokio::test]
async fn other_words_for_the_same_thing_are_found_and_paid_for() {
    let embeddings = synonyms().await;
    let World { bot, server, .. } = &world_with(&embeddings).await;
    let told = bot.session_with("ann").await;
    let filler = (0..30).map(|n| json!({"role": "user", "text": format!("Item {n}")}));
    let refused = json!({"role": "user", "text": REFUSED_WORD});
    told.post("/messages", json!({"messages": Vec::from_iter(filler.chain([refused]))}))
        .await
        .expect(201);
    told.told_on("2026-05-01", "闺女五岁").await;
    bot.write("garage.md", "The car is blue").await;
    bot.embedded().await;

    let session = bot.session_with("ann").await;
    assert_eq!(session.snippets("女儿").await, ["闺女五岁"]);
    assert_eq!(column(&bot.get("/search?q=vehicle").await, "path"), ["garage.md"]);
    assert_eq!(session.recalls("Which vehicle?").await, ["The car is blue"]);
    assert!(session.recalls("Any news from Peru?").await.is_empty());
    let sent = embeddings.embedded_by("small");
    assert!(["passage: 闺女五岁", "query: 女儿"].iter().all(|it| sent.contains(&it.to_string())));
    assert!(items(&bot.get("/usage").await)[0]["input_tokens"].as_i64().unwrap() >= 340);

    bot.write("garage.md", "Sold").await;
    assert!(session.snippets("vehicle").await.is_empty());
    bot.embedded().await;
    assert!(session.snippets("vehicle").await.is_empty());
    told.api.delete(&told.url).await.expect(204);
    assert!(session.snippets("女儿").await.is_empty());
    assert_eq!(
        server.database().value("SELECT count(*) FROM embeddings WHERE corpus = 2").await,
        "0"
    );
}

#[tokio::test]
async fn words_serve_while_the_server_is_down_or_slow_and_doctor_says_so() {
    let embeddings = synonyms().await;
    let World { bot, .. } = &world_with(&embeddings).await;
    bot.embedded().await;
    for health in [Health::Stalled, Health::Down] {
        embeddings.set_health(health);
        bot.write("garage.md", "The car is blue").await;
        let turn = bot.session_with("ann").await.say("What colour has my car?").await;
        assert_eq!(recalled(&turn), ["The car is blue"]);
        let findings = bot.findings().await;
        assert!(
            ["embeddings_failing", "embeddings_indexing"]
                .iter()
                .all(|it| findings.contains(&it.to_string()))
        );
    }
}

#[tokio::test]
async fn another_model_embeds_everything_again_and_the_same_one_nothing() {
    let embeddings = synonyms().await;
    let mut world = world_with(&embeddings).await;
    embeddings.set_health(Health::Down);
    world.bot.hears("ann", "闺女五岁").await;
    embeddings.set_health(Health::Up);
    for model in ["small", "small", "a larger one"] {
        world.server.set_env("SOULKEEP_EMBEDDINGS_MODEL", model);
        world.server.restart().await;
        let bot = world.bot.on(&world.server).await;
        bot.embedded().await;
        assert_eq!(bot.session_with("ann").await.snippets("女儿").await, ["闺女五岁"]);
    }
    let count =
        |model| embeddings.embedded_by(model).iter().filter(|it| it.contains("闺女")).count();
    assert!(count("small") <= 2 && count("a larger one") == 1);
}

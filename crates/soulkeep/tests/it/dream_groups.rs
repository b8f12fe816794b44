//! Group talk that did not call the bot. A compaction never sees it, so Dream must.

use serde_json::json;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::Step;
use soulkeep_testkit::platforms::{ANN, FakePlatform, Kind, MING, Said};

use crate::world::{Session, World, column, text};

const TALK: &str = "The picnic is on Sunday.";

/// A group in which the bot has been called once, and whose session is long.
struct Group {
    world: World,
    platform: FakePlatform,
    webhook_path: String,
}

impl Group {
    async fn start() -> Self {
        let (world, platform) = (World::start().await, FakePlatform::start(Kind::Webhook).await);
        // A summary has the talk only if the model was shown it.
        world.model.respond_with(|it| Step::text(if it.mentions(TALK) { TALK } else { "Hm." }));
        let channel = json!({"platform": "webhook", "access": "open", "config": platform.config()});
        let channel = world.bot.post("/channels", channel).await.expect(201);
        let group = Self { world, platform, webhook_path: text(&channel["webhook_path"]) };
        group.hears(ANN.says("Hello.").to_bot()).await;
        group.session().await.grow_long().await;
        group
    }

    /// Returns once the message has been taken in, and answered if it calls the bot.
    async fn hears(&self, said: Said) {
        let World { api, server, .. } = &self.world;
        self.platform.hook(&said.in_group(5001)).post(api, &self.webhook_path).await.expect(200);
        let busy = "SELECT count(*) FROM jobs WHERE work->>'kind' IN ('receive', 'turn')";
        eventually(async || server.database().value(busy).await == "0").await;
    }

    async fn session(&self) -> Session {
        let id = column(&self.world.bot.get("/sessions").await, "id").remove(0);
        Session { api: self.world.api.clone(), url: format!("/v1/sessions/{id}"), id }
    }

    async fn assert_only_dream_reads_the_talk(&self) {
        let World { bot, model, .. } = &self.world;
        assert_eq!(self.session().await.get("").await["epoch"], 2);
        assert!(!model.requests().iter().any(|request| request.mentions(TALK)));
        assert_eq!(bot.dream().await[0]["status"], "done");
        assert!(model.last_request().mentions(TALK));
        assert!(bot.dream().await.is_empty());
    }
}

#[tokio::test]
async fn talk_since_the_last_turn_is_dreamed_after_a_compaction() {
    for compaction in [json!({}), json!({"summary": "Ann said hello."})] {
        let group = Group::start().await;
        group.hears(MING.says(TALK)).await;
        group.session().await.post("/compact", compaction).await.expect(200);
        group.assert_only_dream_reads_the_talk().await;
    }
}

#[tokio::test]
async fn talk_that_a_turn_left_out_is_dreamed_after_a_compaction() {
    let group = Group::start().await;
    group.hears(MING.says(TALK)).await;
    // More than a turn carries, so that the oldest stays out of the transcript.
    for _ in 0..5 {
        group.hears(MING.says(&"聊".repeat(900))).await;
    }
    group.hears(ANN.says("Any news?").to_bot()).await;
    group.session().await.compact().await;
    group.assert_only_dream_reads_the_talk().await;
}

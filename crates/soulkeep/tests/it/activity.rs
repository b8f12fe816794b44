//! Sessions by title and by use, what one is busy with, and stopping a compaction.

use serde_json::json;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::{Gate, Step};

use crate::world::{Session, World, column, text};

impl Session {
    async fn comes_to(&self, state: &str) -> String {
        let activity = async || Some(self.get("/activity").await).filter(|it| it["state"] == state);
        text(&eventually(activity).await["text"])
    }

    /// Leaves it too long to be kept whole by a compaction.
    pub async fn fill(&self) {
        for _ in 0..2 {
            self.exchange(&"Tea. ".repeat(20_000), "Fine.").await;
        }
    }
}

#[tokio::test]
async fn sessions_have_titles_and_are_listed_by_their_last_use() {
    let World { bot, api, .. } = &World::start().await;
    let (older, newer) = (bot.session_with("ann").await, bot.session_with("bob").await);
    assert!(older.get("").await["title"].is_null());
    newer.exchange("冻顶乌龙\n怎么泡？", "用盖碗。").await;
    older.exchange("Hello", "Hi").await;
    api.patch(&older.url, json!({"title": "Plans"})).await.expect(200);
    assert_eq!(column(&bot.get("/sessions").await, "title"), ["冻顶乌龙 怎么泡？", "Plans"]);

    let first = bot.get("/sessions?order=active&limit=1").await;
    let next = format!("/sessions?order=active&cursor={}", text(&first["next_cursor"]));
    assert_eq!(
        [column(&first, "person"), column(&bot.get(&next).await, "person")],
        [["ann"], ["bob"]]
    );
    assert_eq!(column(&bot.get("/sessions?order=active&person=bob").await, "person"), ["bob"]);
    assert_eq!(api.patch(&older.url, json!({"title": null})).await.expect(200)["title"], "Hello");

    older.exchange("More", "Yes").await;
    let last = older.get("/messages?order=newest&limit=3").await;
    let rest =
        older.get(&format!("/messages?order=newest&cursor={}", text(&last["next_cursor"]))).await;
    assert_eq!(
        [column(&last, "text"), column(&rest, "text")].concat(),
        ["Yes", "More", "Hi", "Hello"]
    );
}

#[tokio::test]
async fn activity_tells_of_retrying_and_of_the_reply_so_far() {
    let World { bot, model, .. } = &World::start().await;
    let (session, silent, paused) = (bot.session_with("ann").await, Gate::new(), Gate::new());
    let answer = Step::text("A long answer, which comes in parts.").held(&silent);
    model.script([
        Step::error(503, "busy"),
        answer,
        Step::text("Second, and also long.").paused(&paused),
    ]);
    let _first = session.begin("One").await;
    session.comes_to("retrying").await;
    silent.release();
    session.comes_to("idle").await;

    let _second = session.begin("Two").await;
    eventually(async || session.comes_to("answering").await.starts_with("Sec")).await;
}

#[tokio::test]
async fn a_compaction_can_be_stopped() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    session.fill().await;
    model.push(Step::stall());
    let stop = async {
        session.comes_to("compacting").await;
        model.wait_for_request(1).await;
        let (waiting, _events) = session.begin("Behind it").await;
        session.post("/cancel", json!({})).await.expect(204);
        assert_eq!(session.ended(&waiting).await["status"], "done");
    };
    let (compaction, ()) = tokio::join!(session.post("/compact", json!({})), stop);
    assert_eq!(compaction.expect(409)["code"], "cancelled");
    assert_eq!(session.get("").await["epoch"], 1);
    session.post("/cancel", json!({})).await.expect(409);
    assert_eq!(session.compact().await["epoch"], 2);
}

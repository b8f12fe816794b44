//! No message, tool or summary that a provider refuses breaks a session for good.

use serde_json::{Value, json};
use soulkeep_testkit::model::{FakeModel, Step, assert_extends};

use super::completion;
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{Session, World, column, items, text};

const WORD: &str = "禁词";
const KNOWN: &str = "Content Exists Risk";
const UNKNOWN: &str = "E4711: request not permitted";

fn refuse(model: &FakeModel, message: &'static str) {
    model
        .refuse_if(move |request| request.body().contains(WORD).then(|| Step::error(400, message)));
}

async fn refused_texts(session: &Session) -> Vec<Value> {
    let messages = items(&session.get("/messages?limit=1000").await).into_iter();
    messages
        .filter(|message| message["refused"] == true)
        .map(|message| message["text"].clone())
        .collect()
}

fn assert_never_sent_since(model: &FakeModel, count: usize) {
    assert!(model.request_count() > count);
    model.requests()[count..].iter().for_each(|request| assert_lacks(request.body(), WORD));
}

#[tokio::test]
async fn a_refused_message_fails_its_own_turn_and_nothing_else() {
    for dialect in ["openai", "anthropic"] {
        let World { bot, model, .. } = &World::speaking(dialect).await;
        refuse(model, KNOWN);
        let session = bot.session_with("ann").await;
        model.push(Step::text("Hello").reasoning("Hm."));
        session.say("I keep bees.").await;
        let problem = session.send("说说禁词吧").await.expect(502);
        assert_holds(&text(&problem["detail"]), KNOWN);
        assert_eq!([&problem["code"], &problem["reason"]], ["model_failed", "content_refused"]);

        let before = model.request_count();
        model.push("4");
        assert_eq!(session.say("2+2?").await["reply"], "4");
        let first = model.last_request();
        assert!(first.mentions("I keep bees."));
        model.push(Step::call("search", json!({"query": "说说"})));
        session.say("What did I say?").await;
        assert_extends(&first, &model.last_request());
        assert_eq!(session.get("").await["epoch"], 2);
        assert_eq!(refused_texts(&session).await, ["说说禁词吧"]);
        assert_eq!(items(&bot.get("/search?q=说说").await).len(), 1);

        assert_eq!(bot.dream().await[0]["status"], "done");
        assert!(model.last_request().mentions("I keep bees."));
        session.exchange(&"茶 ".repeat(5_000), "Noted.").await;
        session.say("/compact").await;
        let next = text(&session.say("/new").await["session_id"]);
        Session { url: format!("/v1/sessions/{next}"), ..session }.say("Hello again").await;
        assert_never_sent_since(model, before);
        model.assert_all_valid();
    }
}

#[tokio::test]
async fn a_refusal_in_unknown_words_is_traced_once_it_repeats() {
    let World { bot, model, .. } = &World::start().await;
    for status in [400, 403, 500] {
        model
            .refuse_if(move |request| request.mentions(WORD).then(|| Step::error(status, UNKNOWN)));
        let session = bot.session_with("ann").await;
        session.say("I keep bees.").await;
        assert_holds(&session.fails(WORD).await, UNKNOWN);
        if status == 500 {
            session.fails("Are you there?").await;
        }
        assert_eq!(session.get("").await["epoch"], 1);
        session.say("2+2?").await;
        assert!(model.last_request().mentions("I keep bees."));
        assert_eq!(refused_texts(&session).await, [WORD]);
    }
}

#[tokio::test]
async fn of_texts_that_are_refused_only_together_the_later_one_goes() {
    let World { bot, model, .. } = &World::start().await;
    model.refuse_if(|request| {
        (request.mentions("saltpetre") && request.mentions("sulphur"))
            .then(|| Step::error(400, KNOWN))
    });
    let session = bot.session_with("ann").await;
    model.push("It goes with sulphur.");
    session.say("What is saltpetre?").await;
    session.say("2+2?").await;
    assert_eq!(refused_texts(&session).await, ["It goes with sulphur."]);

    bot.hears("bob", "I have saltpetre. And tea. And sulphur.").await;
    assert!(bot.dream().await.iter().all(|run| run["status"] == "done"));
    bot.write("MEMORY.md", "- saltpetre\n- tea\n- sulphur\n").await;
    bot.session_with("eve").await.say("Hi").await;
    assert_holds(&model.last_request().system(), "- saltpetre\n- tea");
}

#[tokio::test]
async fn among_many_refused_messages_no_other_is_left_out() {
    let World { bot, model, .. } = &World::start().await;
    refuse(model, KNOWN);
    let session = bot.session_with("ann").await;
    let message =
        |n: usize| json!({"role": "user", "text": if n.is_multiple_of(10) { WORD } else { "tea" }});
    session
        .post("/messages", json!({"messages": (0..200).map(message).collect::<Vec<_>>()}))
        .await
        .expect(201);
    session.say("2+2?").await;
    assert_eq!(refused_texts(&session).await, [WORD; 20]);
}

#[tokio::test]
async fn a_refused_reply_tool_result_or_resent_message_costs_no_turn() {
    for dialect in ["openai", "anthropic"] {
        let World { api, bot, model, .. } = &World::speaking(dialect).await;
        refuse(model, KNOWN);
        bot.write("notes.md", "关于禁词").await;
        let session = bot.session_with("ann").await;
        model.push("我说了禁词");
        session.say("Hi").await;
        session.say("2+2?").await;
        assert_eq!(refused_texts(&session).await, ["我说了禁词"]);

        model.push(Step::call("read_file", json!({"path": "notes.md"})).reasoning("Hm."));
        assert_eq!(session.say("Read my notes").await["tool_rounds"], 1);
        assert_holds(&model.last_request().last_user_text(), "Read my notes");
        assert_holds(&model.last_request().tool_results()[0], "provider refused it");

        api.post("/v1/chat/completions", completion(&[WORD])).await.expect(502);
        let mut request = completion(&[WORD, "Sorry?", "2+2?"]);
        request["messages"][1]["role"] = json!("assistant");
        api.post("/v1/chat/completions", request).await.expect(200);
        model.assert_all_valid();
    }
}

#[tokio::test]
async fn a_refused_sentence_leaves_summaries_and_prompts_and_the_rest_stays() {
    let World { bot, model, .. } = &World::start().await;
    refuse(model, KNOWN);
    let session = bot.session_with("ann").await;
    session
        .post("/compact", json!({"summary": "她养蜜蜂。她提到禁词。她住在杭州。"}))
        .await
        .expect(200);
    session.say("Hi").await;
    assert!(["蜜蜂", "杭州"].iter().all(|fact| model.last_request().mentions(fact)));

    // The same summary is in the recent history of her next session.
    bot.session_with("ann").await.say("Hi").await;
    assert_holds(&model.last_request().system(), "杭州");
    let before = model.request_count();
    bot.session_with("ann").await.say("Hi").await;
    assert_never_sent_since(model, before);

    bot.write("MEMORY.md", "- Likes tea.\n- 禁词\n- Has a cat.\n").await;
    let session = bot.session_with("bob").await;
    session.say("Hi").await;
    assert!(["Likes tea", "Has a cat"].iter().all(|fact| model.last_request().mentions(fact)));
    assert_eq!(session.get("/snapshot").await["warnings"][0]["code"], "text_refused");
    assert!(column(&bot.get("/doctor").await, "code").contains(&"text_refused".into()));
    assert_holds(&bot.read("MEMORY.md").await, WORD);
}

#[tokio::test]
async fn compaction_and_dream_leave_out_refused_text_that_no_turn_has_sent() {
    for message in [KNOWN, UNKNOWN] {
        let World { bot, model, .. } = &World::start().await;
        refuse(model, message);
        model.respond_with(|request| {
            Step::text(if request.mentions("bees") { "Bees." } else { "OK" })
        });
        let (short, long) = (bot.session_with("ann").await, bot.session_with("bob").await);
        short.exchange("I keep bees. 还有禁词。", "Noted.").await;
        long.exchange("I keep bees. 还有禁词。", &"Fine. ".repeat(4_000)).await;
        if message == UNKNOWN {
            long.post("/compact", json!({})).await.expect(502);
        }
        long.compact().await;
        assert_eq!(long.get("/snapshot").await["summary"], "Bees.");
        if message == UNKNOWN {
            assert_eq!(bot.post("/dreams", json!({})).await.expect(200)["status"], "failed");
        }
        assert_eq!(bot.post("/dreams", json!({})).await.expect(200)["status"], "done");
        assert!(
            model.last_request().mentions("I keep bees.") || model.last_request().mentions("Bees.")
        );
        assert_eq!(column(&bot.get("/doctor").await, "code"), [""; 0]);
    }
}

#[tokio::test]
async fn a_provider_that_rejects_everything_costs_the_session_nothing() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session_with("ann").await;
    session.say(&"茶 ".repeat(2_000)).await;
    let first = model.last_request();
    model.refuse_if(|request| {
        (request.json["max_tokens"].as_u64() > Some(4_096))
            .then(|| Step::error(400, "Invalid max_tokens"))
    });
    for _ in 0..2 {
        assert_holds(&session.fails("Hi").await, "Invalid max_tokens");
    }
    assert!(model.request_count() < 10);
    model.refuse_if(|_| None);
    session.say("Hi").await;
    assert_extends(&first, &model.last_request());
}

#[tokio::test]
async fn an_overflow_in_any_words_ends_in_a_compaction_and_an_answer() {
    let World { bot, model, .. } = &World::start().await;
    for words in [
        "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 30720]",
        "Invalid request: Your request exceeded model token limit: 8192",
        "invalid params, context window exceeds limit (2013)",
        "The input exceeds the maximum allowed input length",
        "Zu viel auf einmal",
    ] {
        model.refuse_if(move |request| {
            (request.input_tokens > 9_000).then(|| Step::error(400, words))
        });
        let session = bot.session(json!({})).await;
        for _ in 0..10 {
            session.say(&"tea ".repeat(1_000)).await;
        }
        assert_eq!(session.get("/snapshot").await["summary"], "OK", "{words}");
        assert!(refused_texts(&session).await.is_empty());
    }
}

#[tokio::test]
async fn reasoning_that_is_no_longer_taken_is_dropped_and_the_messages_stay() {
    let World { bot, model, .. } = &World::start().await;
    let session = bot.session(json!({})).await;
    model.push(Step::text("Hello").reasoning("stale thought"));
    session.say("I keep bees.").await;
    model.refuse_if(|request| {
        request.body().contains("stale thought").then(|| Step::error(400, UNKNOWN))
    });
    session.fails("Hi").await;
    session.say("Hi").await;
    assert!(model.last_request().mentions("I keep bees."));
    assert!(session.get("/snapshot").await["summary"].is_null());
}

//! A client's own tools, its sampling, its people and its chores.

use serde_json::{Value, json};
use soulkeep_testkit::model::{Step, check_extends};
use soulkeep_testkit::{Client, eventually};

use super::{COMPLETIONS, SESSION_HEADER, ask, content, request, with};
use crate::talk::{assert_one_prefix, remember};
use crate::world::{World, column, items, text};

fn tools(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"type": "function", "function": {"name": name}})).collect()
}

/// What an SDK does: adds each answer to the history, whether it came whole or in chunks.
struct Chat {
    api: Client,
    body: Value,
}

impl Chat {
    fn new(api: &Client, said: &str, stream: bool) -> Self {
        let body = with(
            with(request(&[said]), "tools", tools(&["search", "查订单"])),
            "stream",
            json!(stream),
        );
        Self { api: api.clone(), body: with(body, "user", json!("ann")) }
    }

    fn add(&mut self, message: Value) {
        self.body["messages"].as_array_mut().unwrap().push(message);
    }

    fn answer(&mut self, message: &Value, result: &str) {
        for call in message["tool_calls"].as_array().unwrap() {
            self.add(json!({"role": "tool", "tool_call_id": call["id"], "content": result}));
        }
    }

    async fn next(&mut self, finish_reason: &str) -> Value {
        let choice = if self.body["stream"] == true {
            let (mut said, mut calls, mut reason) = (String::new(), Vec::new(), Value::Null);
            for event in self.api.events(COMPLETIONS, self.body.clone()).await.rest().await {
                let choice = &event.json["choices"][0];
                said += choice["delta"]["content"].as_str().unwrap_or_default();
                calls.extend(choice["delta"]["tool_calls"].as_array().cloned().unwrap_or_default());
                if choice["finish_reason"].is_string() {
                    reason = choice["finish_reason"].clone();
                }
            }
            json!({"message": {"role": "assistant", "content": said, "tool_calls": calls}, "finish_reason": reason})
        } else {
            self.api.post(COMPLETIONS, self.body.clone()).await.expect(200)["choices"][0].clone()
        };
        assert_eq!(choice["finish_reason"], finish_reason, "{choice}");
        self.add(choice["message"].clone());
        choice["message"].clone()
    }
}

#[tokio::test]
async fn calls_and_results_stay_in_one_session_with_one_prefix() {
    for (dialect, stream) in [("openai", false), ("anthropic", true)] {
        let World { api, bot, model, .. } = &World::speaking(dialect).await;
        let mut chat = Chat::new(api, "我的订单呢？", stream);
        let both = Step::text("我查一下。")
            .and_call("app_search", json!({"id": 7}))
            .and_call("list_files", json!({}));
        model.script([
            both,
            remember("Asks about order 7"),
            Step::text("已发货。"),
            Step::text("不客气。"),
        ]);

        let calling = chat.next("tool_calls").await;
        assert_eq!(calling["content"], "我查一下。");
        let [call] = &calling["tool_calls"].as_array().unwrap()[..] else { panic!("{calling}") };
        assert_eq!(call["function"], json!({"name": "search", "arguments": r#"{"id":7}"#}));
        chat.answer(&calling, "shipped");
        assert_eq!(chat.next("stop").await["content"], "已发货。");
        chat.add(json!({"role": "user", "content": "谢谢"}));
        assert_eq!(chat.next("stop").await["content"], "不客气。");

        let results = model.last_request().tool_results();
        assert!(
            results.len() == 3 && results[0] == "shipped" && results[1].contains("SOUL.md"),
            "{results:?}"
        );
        assert_eq!(items(&bot.get("/sessions").await).len(), 1);
        assert_one_prefix(model);
    }
}

#[tokio::test]
async fn a_call_may_be_the_output_and_the_chat_goes_on() {
    let World { api, bot, model, .. } = &World::start().await;
    let mut chat = Chat::new(api, "Classify this", false);
    chat.body["tool_choice"] = json!({"type": "function", "function": {"name": "search"}});
    model.push(Step::call("app_search", json!({})));
    let output = chat.next("tool_calls").await;
    assert_eq!(model.last_request().json["tool_choice"]["function"]["name"], "app_search");

    chat.answer(&output, "Final result processed.");
    chat.add(json!({"role": "user", "content": "And now?"}));
    chat.body["tool_choice"] = json!("none");
    chat.next("stop").await;
    assert_eq!(model.last_request().tool_results(), ["Final result processed."]);
    assert_eq!(items(&bot.get("/sessions").await).len(), 1);
    model.assert_all_valid();
}

#[tokio::test]
async fn results_reach_no_turn_of_another_person_and_are_still_used() {
    let World { api, bot, model, .. } = &World::start().await;
    let mut chat = Chat::new(api, "Where is it?", false);
    model.push(Step::call("app_search", json!({})));
    let calling = chat.next("tool_calls").await;
    let unanswered = api.post(COMPLETIONS, chat.body.clone()).await.expect(400);
    assert!(text(&unanswered["error"]["message"]).contains("a tool message for each call"));

    chat.answer(&calling, "in 杭州");
    chat.body["user"] = json!("bob");
    chat.next("stop").await;
    assert!(model.last_request().last_user_text().contains("in 杭州"));
    let sessions = bot.get("/sessions").await;
    assert_eq!(column(&sessions, "person"), ["bob", "ann"]);
    let anns = api.get(&format!("/v1/sessions/{}/turns", column(&sessions, "id")[1])).await.json;
    assert_eq!(column(&anns, "status"), ["awaiting_tools"]);
}

#[tokio::test]
async fn a_retry_of_results_gets_the_same_answer_and_tools_may_be_left_out() {
    let World { api, bot, model, .. } = &World::start().await;
    let mut chat = Chat::new(api, "Pay", false);
    let call = || Step::call("app_search", json!({}));
    model.script([call(), remember("Has paid"), call(), Step::text("Paid.")]);
    let mut last = chat.next("tool_calls").await;
    for reason in ["tool_calls", "stop"] {
        chat.answer(&last, "fine");
        if reason == "stop" {
            chat.body["tools"] = Value::Null;
        }
        let lost = api.post(COMPLETIONS, chat.body.clone()).await.expect(200);
        last = chat.next(reason).await;
        assert_eq!(last, lost["choices"][0]["message"]);
    }
    assert_eq!((model.request_count(), items(&bot.get("/sessions").await).len()), (4, 1));
    let [.., before, last] = &model.requests()[..] else { panic!() };
    assert_eq!(last.json["tool_choice"], "none");
    check_extends(before.body(), &last.body().replace(r#""tool_choice":"none","#, "")).unwrap();
}

#[tokio::test]
async fn late_results_reach_the_model_and_the_chat_keeps_its_session() {
    let World { api, bot, model, .. } = &World::start().await;
    bot.set(json!({"tool_timeout_secs": 1})).await;
    for (person, is_followed, sessions) in [("ann", true, 1), ("bob", false, 2)] {
        let mut chat = Chat::new(api, "Look", false);
        chat.body["user"] = json!(person);
        model.push(Step::text("先看").and_call("app_search", json!({})));
        let (calling, since) =
            (chat.next("tool_calls").await, format!("/sessions?person={person}"));
        let turns = format!("/v1/sessions/{}/turns", column(&bot.get(&since).await, "id")[0]);
        eventually(async || column(&api.get(&turns).await.json, "status") == ["cancelled"]).await;
        chat.answer(&calling, "LATE");
        if is_followed {
            chat.add(json!({"role": "user", "content": "Back again"}));
        }
        chat.next("stop").await;
        chat.add(json!({"role": "user", "content": "And then?"}));
        chat.next("stop").await;
        assert!(model.last_request().mentions("LATE"));
        assert_eq!(items(&bot.get(&since).await).len(), sessions);
    }
}

#[tokio::test]
async fn the_person_is_the_header_or_user_or_safety_identifier() {
    let World { api, .. } = &World::start().await;
    let safe = || with(request(&["hi"]), "safety_identifier", json!("safe"));
    let both = || with(safe(), "user", json!("ann"));
    let fronted = api.with_header("x-soulkeep-person", "%E5%B0%8F%E7%8E%8B");
    for (api, body, person) in
        [(api, safe(), "safe"), (api, both(), "ann"), (&fronted, both(), "小王")]
    {
        assert_eq!(ask(api, body).await.get("").await["person"], person);
    }
    api.with_header("x-soulkeep-person", "{{USER_ID}}").post(COMPLETIONS, safe()).await.expect(400);

    let once =
        |person| api.with_header("idempotency-key", "k").with_header("x-soulkeep-person", person);
    once("ann").post(COMPLETIONS, safe()).await.expect(200);
    assert_eq!(
        once("bob").post(COMPLETIONS, safe()).await.expect(400)["error"]["code"],
        "idempotency_mismatch"
    );
}

#[tokio::test]
async fn a_clients_sampling_counts_only_where_the_bot_allows_it() {
    let World { api, bot, model, .. } = &World::start().await;
    let asked = json!({"temperature": 1.5, "top_p": 0.5, "max_tokens": 99, "stop": ["完"]});
    let body = asked
        .as_object()
        .unwrap()
        .iter()
        .fold(request(&["hi"]), |body, (name, value)| with(body, name, value.clone()));
    let sent = || {
        Value::from_iter(
            ["temperature", "top_p", "max_tokens", "stop"]
                .map(|it| (it, model.last_request().json[it].clone())),
        )
    };
    bot.set(json!({"temperature": 0.2})).await;
    ask(api, with(body.clone(), "top_p", json!("nonsense"))).await;
    assert_eq!(
        sent(),
        json!({"temperature": 0.2, "top_p": null, "max_tokens": 8192, "stop": null})
    );

    bot.set(json!({"client_sampling": true})).await;
    ask(api, body.clone()).await;
    assert_eq!(sent(), asked);
    api.post(COMPLETIONS, with(body, "temperature", json!(3))).await.expect(400);
}

#[tokio::test]
async fn a_task_is_answered_and_leaves_only_its_usage() {
    let World { api, bot, model, .. } = &World::start().await;
    let task = || with(request(&["Give this chat a title"]), "model", json!("ada:task"));
    model.set_default("茶的闲聊");
    let reply = api.post(COMPLETIONS, task()).await;
    assert_eq!((content(&reply).as_str(), reply.header(SESSION_HEADER)), ("茶的闲聊", None));
    let chunks = api.events(COMPLETIONS, with(task(), "stream", json!(true))).await.rest().await;
    assert_eq!(chunks[0].json["choices"][0]["delta"]["content"], "茶的闲聊");

    assert!(
        !model.last_request().mentions("茶博士") && model.last_request().tool_names().is_empty()
    );
    assert_eq!(items(&bot.get("/sessions").await).len(), 0);
    assert_eq!(bot.get("/usage").await["items"][0]["calls"], 2);
    assert_eq!(api.get("/v1/models/ada:task").await.expect(200)["id"], "ada:task");
    model.assert_all_valid();
}

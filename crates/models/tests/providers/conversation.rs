//! Whole conversations: what is sent is valid, extends what was sent before, and is cached.

use std::sync::Arc;

use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;
use soulkeep_core::transcript::Message;
use soulkeep_testkit::model::{Step, assert_extends};

use crate::support::*;

fn search() -> Step {
    Step::text("我查一下。")
        .and_call("find", json!({"q": "乌龙茶"}))
        .and_call("find", json!({"q": "tea"}))
        .reasoning("Think 想一想 first.")
}

#[tokio::test]
async fn every_provider_holds_a_conversation_with_tools_and_reasoning() {
    for (preset, _) in PROVIDERS {
        let mut rig = Rig::new(preset).await;
        rig.fake.script([search(), search().whole(), Step::text("找到了 🍵").reasoning("Done.")]);
        for _ in 0..2 {
            let reply = rig.round().await.reply;
            assert_eq!((&*reply.text, &*rig.shown), ("我查一下。", "我查一下。"), "{preset}");
            let [first, second] = &reply.calls[..] else { panic!("{preset}: {reply:?}") };
            assert_eq!((&*first.name, &*first.arguments), ("find", r#"{"q":"乌龙茶"}"#));
            assert!(!first.id.is_empty() && first.id != second.id);
        }
        assert_eq!(rig.round().await.reply.text, "找到了 🍵");
        rig.add([Message::user("Fails"), Message::assistant("(failed)"), Message::user("Again")]);
        let usage = rig.round().await.usage;

        let requests = rig.fake.requests();
        requests.windows(2).for_each(|pair| assert_extends(&pair[0], &pair[1]));
        let [.., previous, last] = &requests[..] else { panic!() };
        assert_eq!(last.system(), SYSTEM);
        assert_eq!(last.tool_names(), ["find"]);
        assert_eq!(last.tool_results(), ["found"; 4]);
        assert_eq!(last.last_user_text(), "Again");
        let cached = if preset == "ollama" { 0 } else { previous.input_tokens };
        assert_eq!(usage.input_tokens, last.input_tokens as i64, "{preset}");
        assert_eq!((usage.cached_tokens, usage.output_tokens), (cached as i64, 1), "{preset}");
        let replayed = match preset {
            "openai" => continue,
            "gemini" => r#""thought_signature":"call_1_0."#,
            _ => "Think 想一想 first.",
        };
        assert!(last.body().contains(replayed), "{preset}: {last:?}");
    }
}

#[tokio::test]
async fn a_transcript_moves_between_any_two_providers_without_its_reasoning() {
    for (from, _) in PROVIDERS {
        let mut old = Rig::new(from).await;
        old.fake.push(search());
        old.round().await;
        for (to, _) in PROVIDERS {
            let mut new = Rig::new(to).await;
            new.messages = old.messages.clone();
            new.round().await;
            let sent = new.fake.last_request();
            assert!(
                !sent.body().contains("想一想") && !sent.body().contains("call_1_0."),
                "{sent:?}"
            );
        }
        let mut renamed = old.with(|settings| settings.name = Some("gpt-6".into()));
        renamed.round().await;
        assert!(!renamed.fake.last_request().body().contains("想一想"));
    }
}

#[tokio::test]
async fn the_portable_form_follows_a_server_that_insists_on_reasoning() {
    let mut rig = Rig::new("deepseek").await.with(|settings| settings.preset = None);
    rig.fake.push(search());
    rig.round().await;
    rig.add([Message::assistant("(cancelled)"), Message::user("Again")]);
    rig.round().await;
}

#[tokio::test]
async fn anthropic_keeps_its_cache_across_many_calls_and_across_sessions() {
    let mut rig = Rig::new("anthropic").await;
    rig.fake.push((0..30).fold(Step::text(""), |step, _| step.and_call("find", json!({}))));
    let first = rig.round().await.usage;
    assert_eq!(rig.round().await.usage.cached_tokens, first.input_tokens);

    rig.system = format!("{STABLE}Another memory.");
    rig.messages.truncate(1);
    assert!((1..first.input_tokens).contains(&rig.round().await.usage.cached_tokens));
}

#[tokio::test]
async fn the_system_prompt_is_whole_wherever_its_stable_tier_ends() {
    let mut rig = Rig::new("anthropic").await;
    rig.system = "\n茶 tea\n\n".into();
    for stable_bytes in (0..=rig.system.len()).chain([usize::MAX]) {
        rig.stable_bytes = stable_bytes;
        rig.ask().await.unwrap();
        assert_eq!(rig.fake.last_request().system(), rig.system);
    }
}

#[tokio::test]
async fn a_thousand_messages_go_out_whole() {
    for preset in BOTH_APIS {
        let mut rig = Rig::new(preset).await;
        for _ in 0..500 {
            rig.add([reply("", &[("call_0", "find", "{}")]), result("call_0", "found", false)]);
        }
        rig.round().await;
        assert_eq!(rig.fake.last_request().messages().len(), 1_001);
    }
}

/// One user message, or one reply with its results.
fn untidy_piece() -> impl Strategy<Value = Vec<Message>> {
    let text = || select(&["", " \n", "\u{1f}", "hi", "你好\"\\"][..]);
    let ids = vec![
        "call_0",
        "call00001",
        "functions.find:0",
        "调用",
        "an-id-that-is-longer-than-openai-will-take",
    ];
    let name = select(&["find", "", "a.b", "查找", "9"][..]);
    let arguments = select(
        &["{}", "", "{\"q\":", "[1]", " {\"q\": 1}\n", r#"{"q":"\ud800"}"#, r#"{"q":1e999}"#][..],
    );
    let calls = (proptest::sample::subsequence(ids, 0..3), name, arguments, any::<bool>());
    prop_oneof![
        text().prop_map(|text| vec![Message::user(text)]),
        (text(), text(), calls).prop_map(|(said, found, (ids, name, arguments, failed))| {
            let calls: Vec<_> = ids.iter().map(|&id| (id, name, arguments)).collect();
            let results = ids.iter().map(|id| result(id, found, failed));
            [reply(said, &calls)].into_iter().chain(results).collect()
        }),
    ]
}

#[test]
fn any_transcript_gives_valid_requests_that_extend_each_other() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let cases = (select(&PROVIDERS[..]), vec(untidy_piece(), 1..12));
    let check = async |preset, mut messages: Vec<Message>| {
        let mut rig = Rig::new(preset).await;
        messages.extend([Message::user("Last"), Message::assistant("")]);
        let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
        for end in (1..messages.len())
            .filter(|&at| is_reply(&messages[at]) && !is_reply(&messages[at - 1]))
        {
            rig.messages = messages[..end].iter().cloned().map(Arc::new).collect();
            rig.ask().await.unwrap();
        }
        rig.fake.requests().windows(2).for_each(|pair| assert_extends(&pair[0], &pair[1]));
    };
    let outcome = seeded(200).run(&cases, |((preset, _), pieces)| {
        runtime.block_on(check(preset, pieces.concat()));
        Ok(())
    });
    outcome.unwrap();
}

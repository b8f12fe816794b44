//! The result depends on an answer's bytes, and never on how they were split.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use serde_json::json;
use soulkeep_testkit::model::Step;

use crate::support::*;

/// A preset, and a whole answer in its dialect.
type Form = (&'static str, fn(&str) -> String);
pub const FORMS: &[Form] = &[("", chat_stream), ("anthropic", messages_stream), ("", whole_body)];

fn chat_stream(text: &str) -> String {
    let call =
        |function| delta(json!({"tool_calls": [{"index": 0, "id": "c", "function": function}]}));
    let events = sse(&[
        delta(json!({"reasoning_content": text})),
        delta(json!({"content": text})),
        call(json!({"name": "find", "arguments": "{\"q\":"})),
        call(json!({"arguments": format!("{}}}", json!(text))})),
        finish("tool_calls"),
    ]);
    format!(
        "\u{feff}{events}: 注释\n\ndata:{{\"usage\":\ndata: {{\"prompt_tokens\":9}}}}\n\ndata: [DONE]\n\n"
    )
}

fn messages_stream(text: &str) -> String {
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let more =
        |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let events = [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 9}}}),
        start(0, json!({"type": "thinking", "thinking": ""})),
        more(0, json!({"type": "thinking_delta", "thinking": text})),
        more(0, json!({"type": "signature_delta", "signature": "s"})),
        start(1, json!({"type": "text", "text": ""})),
        more(1, json!({"type": "text_delta", "text": text})),
        start(2, json!({"type": "tool_use", "id": "c", "name": "find", "input": {}})),
        more(
            2,
            json!({"type": "input_json_delta", "partial_json": json!({"q": text}).to_string()}),
        ),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        json!({"type": "message_stop"}),
    ];
    events.map(|it| format!("event: {}\ndata: {it}\n\n", it["type"].as_str().unwrap())).concat()
}

fn whole_body(text: &str) -> String {
    let call = json!({"id": "c", "function": {"name": "find", "arguments": json!({"q": text}).to_string()}});
    let message = json!({"content": text, "tool_calls": [call]});
    format!("\n\n{:#}", json!({"choices": [{"message": message}], "usage": {"prompt_tokens": 9}}))
}

#[test]
fn splits_change_nothing() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let check = async |preset, text: &str, body: Vec<u8>, mut cuts: Vec<usize>| {
        cuts.extend([0, body.len()]);
        cuts.sort_unstable();
        cuts.dedup();
        let pieces = cuts.windows(2).map(|cut| body[cut[0]..cut[1]].to_vec()).collect();
        let mut rig = Rig::new(preset).await;
        rig.fake.script([Step::raw(200, body), Step::chunks(pieces)]);
        let whole = rig.ask().await.unwrap();
        assert_eq!(rig.ask().await.unwrap(), whole);
        assert_eq!((&*whole.reply.text, &*rig.shown, whole.usage.input_tokens), (text, text, 9));
        assert_eq!(whole.reply.calls[0].arguments, json!({"q": text}).to_string());
    };
    let cuts = prop::option::weighted(0.9, vec(any::<Index>(), 1..80));
    let cases =
        (select(FORMS), "[a茶🍵é\\r\\n\"\\\\: ]{1,30}", select(&["\n", "\r\n", "\r"][..]), cuts);
    let outcome = seeded(200).run(&cases, |((preset, form), text, newline, cuts)| {
        let body = form(&text).replace('\n', newline).into_bytes();
        let cuts = match cuts {
            Some(cuts) => cuts.iter().map(|cut| cut.index(body.len())).collect(),
            None => (0..body.len()).collect(),
        };
        runtime.block_on(check(preset, &text, body, cuts));
        Ok(())
    });
    outcome.unwrap();
}

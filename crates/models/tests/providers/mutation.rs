//! A damaged answer is an error, or a reply that can be stored and sent back. It is never a panic.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use soulkeep_core::transcript::{Message, Reply};
use soulkeep_testkit::model::Step;

use crate::splitting::FORMS;
use crate::support::*;

const VALUES: &[&str] = &[
    "null",
    "-1",
    "0",
    "1",
    "0.5",
    "9223372036854775807",
    "18446744073709551615",
    "true",
    "[]",
    "[null]",
    "{}",
    r#""""#,
    r#"" ""#,
    r#""\u0000""#,
    r#""\ud800""#,
    r#""{""#,
    r#""text""#,
    r#""tool_use""#,
    r#""error""#,
    r#""length""#,
];

#[derive(Debug, Clone)]
enum Damage {
    Byte(u8),
    Cut,
    DropLine,
    RepeatLine,
    /// Takes the place of a field's value, and leaves the JSON valid.
    Value(&'static str),
}

fn damage(body: &mut Vec<u8>, at: Index, damage: Damage) {
    let Some(at) = (!body.is_empty()).then(|| at.index(body.len())) else { return };
    let start = body[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let end = body[at..].iter().position(|&byte| byte == b'\n').map_or(body.len(), |end| at + end);
    match damage {
        Damage::Byte(byte) => body[at] = byte,
        Damage::Cut => body.truncate(at),
        Damage::DropLine => drop(body.drain(start..end)),
        Damage::RepeatLine => {
            let again = [&body[start..end], b"\n\n"].concat();
            body.splice(start..start, again);
        }
        Damage::Value(value) => {
            let Some(name_end) = body[at..].windows(2).position(|pair| pair == b"\":") else {
                return;
            };
            let from = at + name_end + 2;
            let mut values = serde_json::Deserializer::from_slice(&body[from..])
                .into_iter::<serde_json::Value>();
            if let Some(Ok(_)) = values.next() {
                let to = from + values.byte_offset();
                body.splice(from..to, value.bytes());
            }
        }
    }
}

#[test]
fn any_damage_gives_an_error_or_a_usable_reply() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let kinds = prop_oneof![
        2 => any::<u8>().prop_map(Damage::Byte),
        1 => Just(Damage::Cut),
        2 => Just(Damage::DropLine),
        2 => Just(Damage::RepeatLine),
        8 => select(VALUES).prop_map(Damage::Value),
    ];
    let check = async |preset, body: Vec<u8>| {
        let mut rig = Rig::new(preset).await.with(|settings| settings.retries = Some(0));
        rig.fake.push(Step::raw(200, body));
        let Ok(completion) = rig.ask().await else { return };
        // Reasoning is opaque, and only the provider can judge its signature.
        let (usage, reply) = (completion.usage, Reply { reasoning: None, ..completion.reply });
        assert!(
            usage.input_tokens.min(usage.cached_tokens).min(usage.output_tokens) >= 0,
            "{usage:?}"
        );
        assert!(!reply.text.contains('\0'), "Postgres cannot store {:?}", reply.text);
        let results: Vec<_> =
            reply.calls.iter().map(|call| result(&call.id, "found", false)).collect();
        rig.add(
            [Message::Assistant(reply)].into_iter().chain(results).chain([Message::user("And?")]),
        );
        rig.ask().await.unwrap();
    };
    let cases = (select(FORMS), vec((any::<Index>(), kinds), 1..4));
    let outcome = seeded(300).run(&cases, |((preset, form), damages)| {
        let mut body = form("茶 tea").into_bytes();
        damages.into_iter().for_each(|(at, kind)| damage(&mut body, at, kind));
        runtime.block_on(check(preset, body));
        Ok(())
    });
    outcome.unwrap();
}

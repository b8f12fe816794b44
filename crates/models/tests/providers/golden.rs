//! Pins every dialect's request, byte for byte.
//!
//! A change here breaks every open session's cache at the upgrade, and gets its replayed thinking
//! refused. For a new dialect, `UPDATE_GOLDEN=1` writes the files.

use std::{fs, path::Path};

use soulkeep_core::transcript::{Message, Reasoning, Reply};

use crate::support::*;

#[track_caller]
fn assert_golden(name: &str, actual: &str) {
    // A line for each message keeps diffs readable.
    let actual = actual.replace(r#"{"role":"#, "\n{\"role\":") + "\n";
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/providers/golden/{name}.txt"));
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        fs::write(&path, &actual).unwrap();
    }
    assert_eq!(actual, fs::read_to_string(path).unwrap(), "{name}");
}

/// Reasoning as it is stored. The fake's signatures are not stable, so these are made up.
fn stored_reasoning(preset: &str) -> &'static str {
    match preset {
        "anthropic" => {
            r#"[{"after_text":0,"after_calls":0,"block":{"signature":"s","thinking":"想","type":"thinking"}},{"after_text":6,"after_calls":0,"block":{"data":"d","type":"redacted_thinking"}}]"#
        }
        "gemini" => r#"{"extra_content":[{"google":{"thought_signature":"s"}}]}"#,
        "ollama" => r#"{"reasoning":"想"}"#,
        "openrouter" => {
            r#"{"reasoning":"想","reasoning_details":[{"type":"reasoning.encrypted","data":"d"}]}"#
        }
        "openai" => "{}",
        _ => r#"{"reasoning_content":"想"}"#,
    }
}

async fn assert_pinned(file: &str, preset: &str, name: &str) {
    let mut rig = Rig::new(preset).await.with(|settings| settings.name = Some(name.into()));
    let api = if preset == "anthropic" { "anthropic" } else { "openai" };
    let origin = format!("{api} {} {name}", rig.fake.url().trim_end_matches("/v1"));
    let reasoning = Some(Reasoning { origin, data: stored_reasoning(preset).into() });
    let Message::Assistant(own) = reply("好的", &[("own_1", "find", r#"{"z": 1.50, "a":"茶"}"#)])
    else {
        unreachable!()
    };
    rig.messages.clear();
    rig.add([
        Message::assistant("Welcome."),
        Message::user("One"),
        Message::user("Two"),
        reply("", &[("functions.find:0", "查找", "{oops"), ("call_0", "find", "{}")]),
        result("functions.find:0", "No such tool.", true),
        result("call_0", "", false),
        Message::user("Three"),
        Message::assistant(""),
        Message::user(" "),
        Message::Assistant(Reply { reasoning, ..own }),
        result("own_1", "line\n\"two\"", false),
    ]);
    // The made-up signatures may be refused, but the request is recorded all the same.
    let _ = rig.ask().await;
    assert_golden(file, rig.fake.last_request().body());
}

#[tokio::test]
async fn the_wire_form_never_changes() {
    for (preset, _) in PROVIDERS {
        let file = if preset.is_empty() { "portable" } else { preset };
        assert_pinned(file, preset, if preset == "openai" { "gpt-5.5" } else { "m" }).await;
    }
    assert_pinned("openai-breakpoints", "openai", "gpt-5.6").await;
    assert_pinned("openrouter-anthropic", "openrouter", "anthropic/claude").await;
}

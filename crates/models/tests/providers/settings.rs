//! What an admin may write, and what they are told otherwise. Nothing here makes a call.

use serde_json::{Value, json};
use soulkeep_models::{Model, ModelSettings, SettingError};

fn model(settings: Value) -> Result<Model, SettingError> {
    Model::new(&serde_json::from_value(settings).unwrap())
}

#[test]
fn a_hosted_preset_and_a_key_are_enough() {
    for preset in ["anthropic", "deepseek", "gemini", "openai", "openrouter"] {
        let model =
            model(json!({"preset": preset, "key": "secret\n", "url": "", "name": ""})).unwrap();
        assert!(!model.name().is_empty() && model.window() >= 128_000, "{model:?}");
    }
}

#[test]
fn the_answer_gets_at_most_a_quarter_of_the_window_unless_set() {
    let sizes = |settings| model(settings).map(|it| (it.window(), it.max_output())).unwrap();
    assert_eq!(sizes(json!({"url": "http://localhost", "name": "m"})), (128_000, 8_192));
    assert_eq!(sizes(json!({"preset": "llamacpp"})), (8_192, 2_048));
    assert_eq!(sizes(json!({"preset": "llamacpp", "context": 1_000})), (1_000, 250));
    assert_eq!(sizes(json!({"preset": "llamacpp", "max_output": 5_000})), (8_192, 5_000));
}

#[test]
fn a_bad_setting_is_named_and_not_repeated() {
    for (settings, setting) in [
        (json!({}), "url"),
        (json!({"preset": "secret"}), "preset"),
        (json!({"preset": "openai"}), "key"),
        (json!({"preset": "openai", "key": "secret\nsecret"}), "key"),
        (json!({"preset": "openai", "key": "secret", "api": "anthropic"}), "api"),
        (json!({"preset": "ollama"}), "name"),
        (json!({"preset": "ollama", "name": "a\0"}), "name"),
        (json!({"preset": "llamacpp", "api": "secret"}), "api"),
        (json!({"preset": "llamacpp", "url": "localhost:8080/secret"}), "url"),
        (json!({"preset": "llamacpp", "context": 0}), "context"),
        (json!({"preset": "llamacpp", "max_output": 8_192}), "max_output"),
        (json!({"preset": "llamacpp", "retries": 101}), "retries"),
        (json!({"preset": "llamacpp", "retry_delay_ms": u64::MAX}), "retry_delay_ms"),
        (json!({"preset": "llamacpp", "idle_timeout_secs": 0}), "idle_timeout_secs"),
        (json!({"preset": "llamacpp", "timeout_secs": u64::MAX}), "timeout_secs"),
    ] {
        let error = model(settings).unwrap_err();
        assert_eq!(error.setting, setting);
        assert!(!error.to_string().contains("secret"), "{error}");
    }
    assert!(serde_json::from_value::<ModelSettings>(json!({"model": "m"})).is_err());
}

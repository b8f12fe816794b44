use std::sync::Arc;

use serde_json::{Value, json};
use soulkeep_core::transcript::{Message, Reply, ToolCall, ToolDefinition, ToolResult};
use soulkeep_models::{Completion, Model, ModelError, ModelSettings, Progress, Request};
use soulkeep_testkit::model::{FakeModel, Flavour};

pub const KEY: &str = "sk-test/0123456789abcdef";
pub const STABLE: &str = "你是小茶。\n\n";
pub const SYSTEM: &str = "你是小茶。\n\nCore Memory: likes \"oolong\".";

/// Each preset with the server that it is meant for. The empty preset is the portable form.
pub const PROVIDERS: [(&str, Flavour); 8] = [
    ("", Flavour::Generic),
    ("anthropic", Flavour::Generic),
    ("deepseek", Flavour::DeepSeek),
    ("gemini", Flavour::Gemini),
    ("llamacpp", Flavour::LlamaCpp),
    ("ollama", Flavour::Ollama),
    ("openai", Flavour::OpenAi),
    ("openrouter", Flavour::OpenRouter),
];
pub const BOTH_APIS: [&str; 2] = ["", "anthropic"];

/// A model, its fake server and a transcript.
pub struct Rig {
    pub fake: FakeModel,
    pub settings: ModelSettings,
    pub model: Model,
    pub system: String,
    pub stable_bytes: usize,
    pub messages: Vec<Arc<Message>>,
    /// The deltas of the latest call, with `|` for a reset.
    pub shown: String,
}

impl Rig {
    pub async fn new(preset: &str) -> Self {
        let fake = FakeModel::start().await;
        let (_, flavour) = PROVIDERS.into_iter().find(|(name, _)| *name == preset).unwrap();
        fake.set_flavour(flavour).require_key(KEY);
        let settings = ModelSettings {
            preset: Some(preset.into()),
            url: Some(fake.url()),
            name: Some(if preset == "openai" { "gpt-5.6" } else { "m" }.into()),
            key: Some(KEY.into()),
            retries: Some(2),
            retry_delay_ms: Some(0),
            ..ModelSettings::default()
        };
        Self {
            model: Model::new(&settings).unwrap(),
            fake,
            settings,
            system: SYSTEM.into(),
            stable_bytes: STABLE.len(),
            messages: vec![Arc::new(Message::user("Hello"))],
            shown: String::new(),
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut ModelSettings)) -> Self {
        change(&mut self.settings);
        self.model = Model::new(&self.settings).unwrap();
        self
    }

    pub fn add(&mut self, messages: impl IntoIterator<Item = Message>) {
        self.messages.extend(messages.into_iter().map(Arc::new));
    }

    pub async fn ask(&mut self) -> Result<Completion, ModelError> {
        let tools = [ToolDefinition {
            name: "find".into(),
            description: "Finds a note.".into(),
            parameters: json!({"properties": {"q": {"type": "string"}}, "type": "object"}),
        }];
        let request = Request {
            system: &self.system,
            stable_bytes: self.stable_bytes,
            tools: &tools,
            messages: &self.messages,
            cache_key: "session-1",
        };
        self.shown.clear();
        let mut show = |event: Progress<'_>| match event {
            Progress::Delta(text) => self.shown.push_str(text),
            Progress::Reset | Progress::Retract => self.shown.push('|'),
            Progress::Asking | Progress::Retrying => {}
        };
        self.model.complete(&request, &Default::default(), &mut show).await
    }

    /// Asks, and appends the reply and a result for each of its calls.
    pub async fn round(&mut self) -> Completion {
        let completion = self.ask().await.unwrap();
        self.add([Message::Assistant(completion.reply.clone())]);
        self.add(completion.reply.calls.iter().map(|call| result(&call.id, "found", false)));
        completion
    }

    pub async fn failure(&mut self) -> String {
        match self.ask().await {
            Err(error) if !matches!(error, ModelError::Overflow(_)) => error.to_string(),
            other => panic!("expected a failure, got {other:?}"),
        }
    }
}

/// A reply from nowhere in particular, with calls as id, name and arguments.
pub fn reply(text: &str, calls: &[(&str, &str, &str)]) -> Message {
    let calls = calls.iter().map(|&(id, name, arguments)| ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: arguments.into(),
    });
    Message::Assistant(Reply { text: text.into(), calls: calls.collect(), reasoning: None })
}

pub fn result(call_id: &str, text: &str, is_error: bool) -> Message {
    Message::Tool(ToolResult { call_id: call_id.into(), text: text.into(), is_error })
}

pub fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

pub fn delta(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

pub fn finish(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "finish_reason": reason}]})
}

/// The same cases on every run. `PROPTEST_CASES` changes how many.
pub fn seeded(cases: u32) -> proptest::test_runner::TestRunner {
    use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};
    let rng_seed = RngSeed::Fixed(2026);
    TestRunner::new(contextualize_config(Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Config::default()
    }))
}

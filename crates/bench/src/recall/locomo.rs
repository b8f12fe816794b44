//! Reading LoCoMo (Maharana et al., 2024), whose file is not part of this project.

use std::collections::HashSet;
use std::path::Path;

use chrono::{DateTime, NaiveDateTime, Utc};
use serde_json::Value;

pub struct Conversation {
    pub first_speaker: String,
    pub sessions: Vec<Session>,
    /// Those of categories 1 to 4 that have evidence.
    pub questions: Vec<Question>,
}

pub struct Session {
    pub time: DateTime<Utc>,
    pub turns: Vec<Turn>,
}

pub struct Turn {
    /// Such as `D3:7`.
    pub label: String,
    pub speaker: String,
    pub text: String,
}

pub struct Question {
    pub category: u64,
    pub text: String,
    pub evidence: HashSet<String>,
}

impl Question {
    pub fn share(&self, found: usize) -> f64 {
        found as f64 / self.evidence.len() as f64
    }
}

pub fn read(path: &Path) -> Result<Vec<Conversation>, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let samples: Vec<Value> = serde_json::from_slice(&bytes).map_err(|error| error.to_string())?;
    let conversations = samples.iter().map(conversation).collect::<Result<Vec<_>, _>>()?;
    if conversations.iter().all(|it| it.questions.is_empty()) {
        return Err("it has no question of categories 1 to 4 with evidence".into());
    }
    Ok(conversations)
}

fn conversation(sample: &Value) -> Result<Conversation, String> {
    let said = &sample["conversation"];
    let names = said.as_object().ok_or("a sample has no conversation")?.keys();
    let mut numbers: Vec<u32> =
        names.filter_map(|name| name.strip_prefix("session_")?.parse().ok()).collect();
    numbers.sort_unstable();
    let question = |it: &Value| {
        let evidence = list(&it["evidence"]).iter().filter_map(Value::as_str).map(str::to_owned);
        let (category, text) = (it["category"].as_u64()?, string(it, "question").ok()?);
        Some(Question { category, text, evidence: evidence.collect() })
    };
    let questions = list(&sample["qa"]).iter().filter_map(question);
    Ok(Conversation {
        first_speaker: string(said, "speaker_a")?,
        sessions: numbers.into_iter().map(|n| session(said, n)).collect::<Result<_, _>>()?,
        questions: questions.filter(|it| it.category <= 4 && !it.evidence.is_empty()).collect(),
    })
}

fn session(conversation: &Value, n: u32) -> Result<Session, String> {
    let date = string(conversation, &format!("session_{n}_date_time"))?;
    let time = NaiveDateTime::parse_from_str(&date, "%I:%M %p on %d %B, %Y")
        .map_err(|error| format!("{date}: {error}"))?;
    let turn = |it: &Value| {
        Ok(Turn {
            label: string(it, "dia_id")?,
            speaker: string(it, "speaker")?,
            text: string(it, "text")?,
        })
    };
    let turns = list(&conversation[format!("session_{n}")]).iter().map(turn);
    Ok(Session { time: time.and_utc(), turns: turns.collect::<Result<_, String>>()? })
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(object: &Value, field: &str) -> Result<String, String> {
    let text = object[field].as_str().map(str::to_owned);
    text.ok_or_else(|| format!("the text field {field} is missing"))
}

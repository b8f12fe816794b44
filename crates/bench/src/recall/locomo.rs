//! Recall@10 on LoCoMo (Maharana et al., 2024), whose file is not part of this project.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use chrono::NaiveDateTime;
use serde_json::{Value, json};
use soulkeep_testkit::{Client, Server};

use crate::search::{append, encoded};

const BOUND: f64 = 72.0;

/// Prints the figures, and says whether the mean reaches the bound.
pub async fn run(binary: &Path, path: &Path) -> Result<bool, String> {
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let samples: Vec<Value> = serde_json::from_slice(&bytes).map_err(|error| error.to_string())?;
    let server = Server::builder(binary).start().await;
    let api = server.api();
    let mut by_category = BTreeMap::<u64, Vec<f64>>::new();
    for (n, sample) in samples.iter().enumerate() {
        api.post("/v1/bots", json!({"slug": format!("bot{n}")})).await.expect(201);
        let bot = format!("/v1/bots/bot{n}");
        let labels = load(&api, &bot, &sample["conversation"]).await?;
        for question in list(&sample["qa"]) {
            let evidence: HashSet<&str> =
                list(&question["evidence"]).iter().filter_map(Value::as_str).collect();
            let Some(category @ 1..=4) =
                question["category"].as_u64().filter(|_| !evidence.is_empty())
            else {
                continue;
            };
            let url = format!(
                "{bot}/search?in=messages&limit=10&q={}",
                encoded(string(question, "question")?)
            );
            let page = api.get(&url).await.expect(200);
            let hits = list(&page["items"]).iter().filter_map(|hit| labels.get(&hit["message_id"]));
            let found = hits.filter(|label| evidence.contains(**label)).count();
            by_category.entry(category).or_default().push(found as f64 / evidence.len() as f64);
        }
    }
    let all: Vec<f64> = by_category.values().flatten().copied().collect();
    if all.is_empty() {
        return Err("it has no question of categories 1 to 4 with evidence".into());
    }
    let percent = |shares: &[f64]| 100.0 * shares.iter().sum::<f64>() / shares.len() as f64;
    println!("| Category | Questions | Recall@10 |\n|---|---|---|");
    for (category, shares) in &by_category {
        println!("| {category} | {} | {:.1}% |", shares.len(), percent(shares));
    }
    println!("| All | {} | {:.1}% |", all.len(), percent(&all));
    if percent(&all) < BOUND {
        eprintln!("Recall is under {BOUND}%");
    }
    Ok(percent(&all) >= BOUND)
}

/// Returns each turn's label, such as `D3:7`, by its message's id.
async fn load<'a>(
    api: &Client,
    bot: &str,
    conversation: &'a Value,
) -> Result<HashMap<Value, &'a str>, String> {
    let names = conversation.as_object().ok_or("a sample has no conversation")?.keys();
    let mut numbers: Vec<u32> =
        names.filter_map(|name| name.strip_prefix("session_")?.parse().ok()).collect();
    numbers.sort_unstable();
    let mut labels = HashMap::new();
    for n in numbers {
        let date = string(conversation, &format!("session_{n}_date_time"))?;
        let time = NaiveDateTime::parse_from_str(date, "%I:%M %p on %d %B, %Y")
            .map_err(|error| format!("{date}: {error}"))?;
        let turns = list(&conversation[format!("session_{n}")]);
        let message = |turn: &Value| json!({"role": "user", "name": turn["speaker"], "text": turn["text"], "time": time.and_utc()});
        let (_, stored) =
            append(api, bot, json!({"kind": "group"}), turns.iter().map(message).collect()).await;
        for (turn, message) in turns.iter().zip(list(&stored["items"])) {
            labels.insert(message["id"].clone(), string(turn, "dia_id")?);
        }
    }
    Ok(labels)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string<'a>(object: &'a Value, field: &str) -> Result<&'a str, String> {
    object[field].as_str().ok_or_else(|| format!("the text field {field} is missing"))
}

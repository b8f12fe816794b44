//! A search must stay quick in a bot with a long past.

use std::path::Path;
use std::time::Instant;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use soulkeep_testkit::{Client, Server};

use crate::measure::WARM_UP;
use crate::synthetic::{Language, Writer};

const MESSAGES: [usize; 2] = [10_000, 100_000];
const PER_SESSION: usize = 50;
const PEOPLE: usize = 5;
const SAMPLES: usize = 400;
const BOUND_MS: f64 = 25.0;
const BOT: &str = "/v1/bots/bench";
const LANGUAGES: [Language; 2] = [Language::English, Language::Chinese];

/// Prints the figures, and says whether each p95 is within the bound.
pub async fn run(binary: &Path) -> bool {
    let server = Server::builder(binary).start().await;
    let api = server.api();
    api.post("/v1/bots", json!({"slug": "bench"})).await.expect(201);
    let (mut writer, mut sessions, mut session, mut passed) =
        (Writer::new(1), 0, String::new(), true);
    println!("| Messages | Search of | Median | p95 |\n|---|---|---|---|");
    for messages in MESSAGES {
        eprintln!("Writing up to {messages} messages");
        while sessions * PER_SESSION < messages {
            let message = |n: usize| {
                let role = ["user", "assistant"][n % 2];
                json!({"role": role, "text": writer.message(LANGUAGES[sessions % 2])})
            };
            let setup = json!({"person": format!("person{}", sessions % PEOPLE)});
            (session, _) = append(&api, BOT, setup, (0..PER_SESSION).map(message).collect()).await;
            sessions += 1;
        }
        for (name, url) in [("The whole bot", BOT), ("One person", &session)] {
            let [median, p95] = measure(&api, url).await;
            println!("| {messages} | {name} | {median:.1} ms | {p95:.1} ms |");
            if p95 >= BOUND_MS {
                eprintln!("{name}: p95 is not under {BOUND_MS} ms");
                passed = false;
            }
        }
    }
    passed
}

/// The median and p95 in milliseconds, over the same questions each time.
async fn measure(api: &Client, url: &str) -> [f64; 2] {
    let (mut writer, mut times) = (Writer::new(2), Vec::new());
    for n in 0..WARM_UP + SAMPLES {
        let url =
            format!("{url}/search?limit=10&q={}", encoded(&writer.question(LANGUAGES[n % 2])));
        let began = Instant::now();
        let reply = api.get(&url).await;
        times.extend((n >= WARM_UP).then(|| began.elapsed().as_secs_f64() * 1e3));
        assert_eq!(reply.expect(200)["items"].as_array().map(Vec::len), Some(10), "{url}");
    }
    times.sort_by(f64::total_cmp);
    [50, 95].map(|percent| times[SAMPLES * percent / 100])
}

/// Opens a session with these messages. Returns its URL and the messages as stored.
pub async fn append(
    api: &Client,
    bot: &str,
    setup: Value,
    messages: Vec<Value>,
) -> (String, Value) {
    let session = api.post(&format!("{bot}/sessions"), setup).await.expect(201);
    let url = format!("/v1/sessions/{}", session["id"].as_str().unwrap_or_default());
    let stored =
        api.post(&format!("{url}/messages"), json!({"messages": messages})).await.expect(201);
    (url, stored)
}

pub fn encoded(query: &str) -> String {
    utf8_percent_encode(query, NON_ALPHANUMERIC).to_string()
}

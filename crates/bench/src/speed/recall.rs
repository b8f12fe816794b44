//! What recall adds to a turn, by how much one person has said.

use serde_json::json;

use super::subject::{Subject, TURNS_PER_SESSION};
use super::{Report, Rig, median};
use crate::search::append;
use crate::synthetic::{Language, Writer};

const BOUNDS: [(usize, f64); 2] = [(10_000, 2.0), (100_000, 3.0)];
const PER_SESSION: usize = 50;
const WARM_UP_ROUNDS: usize = 4;
const ROUNDS: usize = 40;
const BOT: &str = "/v1/bots/starter";
const LANGUAGES: [Language; 2] = [Language::English, Language::Chinese];

pub async fn compare(rig: &Rig, report: &mut Report) {
    let server = rig.soulkeep("recall").await.start().await;
    let (api, subject, person) =
        (server.api(), Subject::soulkeep(&server), json!({"person": "ann"}));
    let (mut writer, mut sessions) = (Writer::new(1), 0);
    for (messages, bound) in BOUNDS {
        eprintln!("Writing up to {messages} messages");
        while sessions * PER_SESSION < messages {
            let message = |n: usize| json!({"role": (["user", "assistant"][n % 2]), "text": writer.message(LANGUAGES[sessions % 2])});
            append(&api, BOT, person.clone(), (0..PER_SESSION).map(message).collect()).await;
            sessions += 1;
        }
        // An admin's search waits for the index.
        api.get(&format!("{BOT}/search?q=tea")).await.expect(200);
        let (mut times, mut recalls) = ([Vec::new(), Vec::new()], 0);
        for round in 0..WARM_UP_ROUNDS + ROUNDS {
            for (times, recall) in times.iter_mut().zip([false, true]) {
                api.patch(BOT, json!({"settings": {"recall": recall}})).await.expect(200);
                let session = subject.call(&format!("{BOT}/sessions"), person.clone()).await;
                for _ in 0..TURNS_PER_SESSION {
                    let question = writer.question(LANGUAGES[round % 2]);
                    let (took, turn) =
                        subject.turn(session["id"].as_str().expect("its id"), &question).await;
                    if round >= WARM_UP_ROUNDS {
                        times.push(took);
                        recalls += usize::from(turn["recalled"] != json!([]));
                    }
                }
            }
        }
        let [without, with] = times.map(median);
        let figure = format!(
            "{without:.2} ms, {with:.2} ms; {recalls} of {} recalled something",
            ROUNDS * TURNS_PER_SESSION
        );
        report.figure(&format!("{messages} messages: a turn without recall, and with"), figure);
        report.at_most("With recall, times without", with / without, bound);
    }
}

//! The same conversation with the same bot, through each way that a turn can come in.

use std::path::Path;
use std::time::Instant;

use serde_json::{Value, json};
use soulkeep_testkit::Client;

use super::channel::Channel;
use super::model::REPLY;
use super::subject::{MESSAGE, Subject, TURNS_PER_SESSION};
use super::{Report, Rig, median};

pub const BOT: &str = "filled";
const PEOPLE: [&str; 5] = ["ann", "bob", "chen", "dara", "emil"];
const NOTES: usize = 40;
const SKILLS: usize = 10;
const WARM_UP_ROUNDS: usize = 20;
const ROUNDS: usize = 200;

pub async fn compare(binary: &Path, report: &mut Report) {
    // A Postgres of its own, so that no other part pays for the setting.
    let rig = Rig::start(binary, &["track_commit_timestamp = on"]).await;
    let server = rig.soulkeep("doors").await.start().await;
    fill(&server.api()).await;
    let subject = Subject::soulkeep(&server);
    let mut channel = Channel::open(&subject, BOT, &PEOPLE).await;

    // They take turns, so that other load on the machine affects all alike.
    let (mut direct, mut group, mut openai) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..WARM_UP_ROUNDS + ROUNDS {
        let person = PEOPLE[round % PEOPLE.len()];
        // Real conversations differ, and a resent history is looked up by its words.
        let said: Vec<String> =
            (0..TURNS_PER_SESSION).map(|turn| format!("{MESSAGE} {round}.{turn}")).collect();
        direct.extend(in_session(&subject, json!({"person": person}), &[None], &said).await);
        group
            .extend(in_session(&subject, json!({"kind": "group"}), &PEOPLE.map(Some), &said).await);
        openai.extend(resending(&subject, person, &said).await);
        for text in &said {
            channel.turn(&format!("chat{round}"), person, text).await;
        }
    }
    let spans = channel.spans(server.database()).await;
    let doors = [
        ("A direct turn", direct),
        ("A group turn", group),
        ("An OpenAI turn", openai),
        ("A channel turn, from stored message to stored reply", spans.since_stored),
    ];
    let (mut fastest, mut slowest) = (f64::INFINITY, 0.0_f64);
    for (door, times) in doors {
        let time = typical(&times);
        report.figure(door, format!("{time:.2} ms"));
        (fastest, slowest) = (fastest.min(time), slowest.max(time));
    }
    report.figure(
        "A channel turn, from posted webhook to stored reply",
        format!("{:.2} ms", typical(&spans.since_posted)),
    );
    report.at_most("The slowest door, times the fastest", slowest / fastest, 1.3);
    drop(server);
    rig.cluster.stop().await;
}

/// The median, without each conversation's first turn, in which two doors also open the session.
fn typical(times: &[f64]) -> f64 {
    let conversations = times.chunks(TURNS_PER_SESSION).skip(WARM_UP_ROUNDS);
    median(conversations.flat_map(|turns| &turns[1..]).copied().collect())
}

/// A bot that has been in use: pinned files near their limits, notes, skills and people.
pub async fn fill(api: &Client) {
    let lines = |topic: &str, count: usize| -> String {
        (0..count).map(|n| format!("- {topic} {n}: oolong is brewed at 95 degrees.\n")).collect()
    };
    api.post("/v1/bots", json!({"slug": BOT, "soul": lines("Habit", 80)})).await.expect(201);
    let mut files = vec![("MEMORY.md".to_owned(), lines("Fact", 55))];
    files.extend((0..NOTES).map(|n| (format!("notes/tea{n}.md"), lines("Note", 40))));
    files.extend((0..SKILLS).map(|n| {
        let head = format!("---\nname: brew{n}\ndescription: Brews tea number {n}.\n---\n");
        (format!("skills/brew{n}/SKILL.md"), head + &lines("Step", 20))
    }));
    for person in PEOPLE {
        let known = json!({"id": person, "name": person.to_uppercase()});
        api.post(&format!("/v1/bots/{BOT}/people"), known).await.expect(201);
        files.push((format!("private/{person}/USER.md"), lines("Taste", 25)));
    }
    for (path, content) in files {
        let reply = api.put(&format!("/v1/bots/{BOT}/files/{path}"), content).await;
        assert!(matches!(reply.status, 200 | 201), "{path}: {reply:?}");
    }
}

/// The time of each turn of a new session, whose `speakers` take turns.
async fn in_session(
    subject: &Subject,
    setup: Value,
    speakers: &[Option<&str>],
    said: &[String],
) -> Vec<f64> {
    let session = subject.call(&format!("/v1/bots/{BOT}/sessions"), setup).await;
    let path = format!("/v1/sessions/{}/turns", session["id"].as_str().expect("its id"));
    let mut times = Vec::new();
    for (text, person) in said.iter().zip(speakers.iter().cycle()) {
        let (body, began) = (json!({"text": text, "person": person}), Instant::now());
        let turn = subject.call(&path, body).await;
        times.push(began.elapsed().as_secs_f64() * 1e3);
        assert_eq!(turn["reply"], REPLY, "{turn}");
    }
    times
}

/// The time of each turn of a client that names no session, and sends its whole history.
pub async fn resending(subject: &Subject, person: &str, said: &[String]) -> Vec<f64> {
    let (mut history, mut times, mut first_session) = (Vec::new(), Vec::new(), None);
    for text in said {
        history.push(json!({"role": "user", "content": text}));
        let body = json!({"model": BOT, "user": person, "messages": history});
        let began = Instant::now();
        let answer = subject.post("/v1/chat/completions", &body).await;
        let session = answer.headers().get("x-soulkeep-session").cloned();
        let completion: Value = answer.json().await.expect("JSON");
        times.push(began.elapsed().as_secs_f64() * 1e3);
        assert_eq!(completion["choices"][0]["message"]["content"], REPLY, "{completion}");
        let session = session.expect("a completion names its session");
        assert_eq!(*first_session.get_or_insert_with(|| session.clone()), session);
        history.push(json!({"role": "assistant", "content": REPLY}));
    }
    times
}

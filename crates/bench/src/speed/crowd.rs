//! Many streaming turns at once, on a model that holds every stream open until it is released.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::join_all;
use serde_json::json;
use soulkeep_testkit::{Server, eventually};

use super::model::{REPLY, SLOWLY};
use super::process::Process;
use super::subject::Subject;
use super::{Report, Rig};

const STREAMS: usize = 1_000;
const CAPACITY: usize = 200;
const OVERLOAD: usize = 3_000;

struct Crowd {
    /// The turns that were at the model at one moment.
    at_once: usize,
    finished: usize,
    /// With 429 and `Retry-After`.
    refused: usize,
    connections: f64,
}

pub async fn streams(rig: &Rig, report: &mut Report) {
    let server = rig.soulkeep("streams").await.start().await;
    let crowd = gather(rig, &server, STREAMS).await;
    report.at_least(
        "1,000 streams: open at once, then finished",
        crowd.at_once.min(crowd.finished) as f64,
        STREAMS as f64,
    );
    report.at_most("1,000 streams: database connections", crowd.connections, 20.0);
    report.at_most("1,000 streams: peak MiB resident", Process(server.pid()).peak_mib(), 300.0);
}

pub async fn overload(rig: &Rig, report: &mut Report) {
    let server = rig
        .soulkeep("overload")
        .await
        .env("SOULKEEP_MAX_TURNS", CAPACITY.to_string())
        .start()
        .await;
    let Crowd { at_once, finished, refused, .. } = gather(rig, &server, OVERLOAD).await;
    let stored: usize =
        server.database().value("SELECT count(*)::text FROM turns").await.parse().expect("a count");
    report.figure(
        "3,000 turns at a capacity of 200",
        format!("{finished} finished, {refused} got 429 with Retry-After"),
    );
    report.at_most("Overload: turns at the model", at_once as f64, CAPACITY as f64);
    report.at_most(
        "Overload: turns lost, or stored though refused",
        (OVERLOAD - finished - refused + stored.abs_diff(finished)) as f64,
        0.0,
    );
    report.at_most("Overload: peak MiB resident", Process(server.pid()).peak_mib(), 300.0);
}

async fn gather(rig: &Rig, server: &Server, clients: usize) -> Crowd {
    let (subject, mut sessions) = (Subject::soulkeep(server), Vec::new());
    for _ in 0..clients {
        sessions.push(subject.session("starter").await);
    }
    rig.model.hold();
    let (refused, turned_away) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let client = |session: String| {
        let (subject, refused, turned_away) =
            (subject.clone(), refused.clone(), turned_away.clone());
        tokio::spawn(async move {
            let answer = subject
                .post(
                    &format!("/v1/sessions/{session}/turns"),
                    &json!({"text": SLOWLY, "stream": true}),
                )
                .await;
            refused.fetch_add(
                usize::from(answer.status() == 429 && answer.headers().contains_key("retry-after")),
                Ordering::Relaxed,
            );
            turned_away.fetch_add(usize::from(answer.status() != 200), Ordering::Relaxed);
            answer.text().await.is_ok_and(|events| {
                events.split_once("event: done").is_some_and(|(_, done)| done.contains(REPLY))
            })
        })
    };
    let answers: Vec<_> = sessions.into_iter().map(client).collect();
    eventually(async || rig.model.held() + turned_away.load(Ordering::Relaxed) >= clients).await;
    let at_once = rig.model.held();
    rig.model.release();
    let finished =
        join_all(answers).await.into_iter().filter(|finished| matches!(finished, Ok(true))).count();
    // The pool keeps what it has opened for ten minutes, so this is its peak.
    let count = "SELECT count(*)::text FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'soulkeep'";
    let connections = server.database().value(count).await.parse().expect("a count");
    Crowd { at_once, finished, refused: refused.load(Ordering::Relaxed), connections }
}

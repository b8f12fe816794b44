//! The time of turns: against the floor and nanobot, when they write, and late in a session.

use std::process::Command;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use soulkeep_testkit::temp_dir;

use super::model::{ENTRY, REMEMBER};
use super::process::{Listening, Process};
use super::subject::{MESSAGE, Subject, System, TURNS_PER_SESSION};
use super::{Arguments, Report, Rig, doors, median, nanobot};

const BOT: &str = "starter";
const ROUNDS: usize = 10;
const CONCURRENT_SESSIONS: usize = 32;
/// Long enough to take in the indexing that follows turns.
const LOAD_FOR: Duration = Duration::from_secs(15);

struct Contender {
    name: &'static str,
    subject: Subject,
    processes: Vec<Process>,
    sessions_per_round: usize,
    times: Vec<f64>,
}

pub async fn compare(rig: &Rig, arguments: &Arguments, report: &mut Report) {
    let server = rig.soulkeep("compare").await.start().await;
    doors::fill(&server.api()).await;
    // The floor searches nothing either.
    server
        .api()
        .patch(&format!("/v1/bots/{BOT}"), json!({"settings": {"recall": false}}))
        .await
        .expect(200);
    let database = rig.database("floor").await;
    let floor = Listening::start(|port| {
        let mut command = Command::new(std::env::current_exe().expect("this program's path"));
        command.arg("--server").arg(&rig.binary).args([
            "floor",
            &format!("127.0.0.1:{port}"),
            database.url(),
            &rig.model.url,
        ]);
        command
    });
    let (floor, home) = (floor.await, temp_dir());
    let peer = match arguments.without_nanobot {
        true => None,
        false => Some(nanobot::start(arguments.nanobot.clone(), home.path(), &rig.model.url).await),
    };
    let contender = |name, subject, processes, sessions_per_round| Contender {
        name,
        subject,
        processes,
        sessions_per_round,
        times: Vec::new(),
    };
    let mut all = vec![
        contender(
            "Soulkeep through /v1/chat/completions",
            Subject::new(System::Resending, &server.url()),
            vec![Process(server.pid()), rig.postgres],
            20,
        ),
        contender(
            "A direct turn without recall",
            Subject::soulkeep(&server),
            vec![Process(server.pid()), rig.postgres],
            20,
        ),
        contender(
            "The floor",
            Subject::new(System::Floor, &floor.url),
            vec![floor.process(), rig.postgres],
            20,
        ),
    ];
    all.extend(peer.as_ref().map(|peer| {
        contender("nanobot", Subject::new(System::Nanobot, &peer.url), vec![peer.process()], 1)
    }));

    // They take turns, so that other load on the machine affects all alike. The first round warms up.
    for round in 0..=ROUNDS {
        for contender in &mut all {
            for _ in 0..contender.sessions_per_round {
                let times = contender.subject.converse(BOT).await;
                contender.times.extend(times.into_iter().filter(|_| round > 0));
            }
        }
    }
    let mut figures = Vec::new();
    for contender in all {
        let (rate, cpu) = throughput(&contender).await;
        let time = median(contender.times);
        report.figure(
            contender.name,
            format!("{time:.2} ms a turn; {rate:.1} turns/s at {cpu:.2} ms of CPU each"),
        );
        figures.push((time, rate));
    }
    let [(time, rate), direct, floor] = [0, 1, 2].map(|at| figures[at]);
    report.at_most("Median direct turn, times the floor's", direct.0 / floor.0, 3.0);
    report.at_least("Direct turns/s, share of the floor's", direct.1 / floor.1, 1.0 / 3.0);
    if let Some((peer_time, peer_rate)) = figures.get(3) {
        report.at_least("Median turn, times faster than nanobot", peer_time / time, 20.0);
        report.at_least("Turns/s, times nanobot's", rate / peer_rate, 75.0);
    }
}

/// Turns a second, and milliseconds of CPU for each. Opening the sessions counts too.
async fn throughput(Contender { subject, processes, .. }: &Contender) -> (f64, f64) {
    let cpu = || processes.iter().map(|process| process.cpu_ms()).sum::<f64>();
    let (began, cpu_before) = (Instant::now(), cpu());
    let clients = (0..CONCURRENT_SESSIONS).map(|_| {
        let subject = subject.clone();
        tokio::spawn(async move {
            let mut turns = 0;
            while began.elapsed() < LOAD_FOR {
                turns += subject.converse(BOT).await.len();
            }
            turns
        })
    });
    let turns = join_all(clients)
        .await
        .into_iter()
        .map(|turns| turns.expect("every turn succeeds"))
        .sum::<usize>() as f64;
    (turns / began.elapsed().as_secs_f64(), (cpu() - cpu_before) / turns)
}

pub async fn writing(rig: &Rig, report: &mut Report) {
    let server = rig.soulkeep("writing").await.start().await;
    server
        .api()
        .put(&format!("/v1/bots/{BOT}/files/MEMORY.md"), format!("- {ENTRY} unknown.\n"))
        .await
        .expect(200);
    let (subject, mut plain, mut writing) = (Subject::soulkeep(&server), Vec::new(), Vec::new());
    for _ in 0..6 * ROUNDS {
        plain.extend(subject.converse(BOT).await);
        let session = subject.session(BOT).await;
        for _ in 0..TURNS_PER_SESSION {
            let (took, turn) =
                subject.turn(&session, &format!("{REMEMBER} my new favourite number.")).await;
            assert_eq!(turn["commits"].as_array().map(Vec::len), Some(1), "{turn}");
            writing.push(took);
        }
    }
    let (plain, writing) = (median(plain), median(writing));
    report.figure(
        "A plain turn, and one that writes memory",
        format!("{plain:.2} ms, {writing:.2} ms"),
    );
    report.at_most("Writing, times a plain turn", writing / plain, 3.0);
}

pub async fn long(rig: &Rig, report: &mut Report) {
    let server = rig.soulkeep("long").await.start().await;
    let (subject, mut early, mut late) = (Subject::soulkeep(&server), Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        let session = subject.session(BOT).await;
        for n in 1..=502 {
            let (took, _) = subject.turn(&session, MESSAGE).await;
            match n {
                3..=7 => early.push(took),
                498.. => late.push(took),
                _ => {}
            }
        }
        let epoch =
            &server.api().get(&format!("/v1/sessions/{session}")).await.expect(200)["epoch"];
        assert_eq!(epoch, 1, "a compaction would have made the late turns short");
    }
    let (early, late) = (median(early), median(late));
    report.figure("Turn 5, and turn 500", format!("{early:.2} ms, {late:.2} ms"));
    report.at_most("Turn 500, times turn 5", late / early, 3.0);
}

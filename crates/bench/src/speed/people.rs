//! What one person's work costs, by how many people the bot knows.

use std::io::{Cursor, Write};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};
use soulkeep_testkit::{ADMIN_KEY, Client, Server, try_git};
use tokio::time::sleep;
use zip::write::SimpleFileOptions;

use super::process::Process;
use super::{Report, Rig, median};

const SIZES: [usize; 3] = [100, 10_000, 100_000];
const BOT: &str = "/v1/bots/public";
/// How many of each bot's people take part. They are spread evenly over all of them.
const ACTIVE: usize = 100;
const SAMPLES: usize = 500;
const CROWDS: usize = 7;
const IDLE_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Open,
    Read,
    Search,
    List,
    Write,
}

const OPERATIONS: [(Operation, &str, f64); 5] = [
    (Operation::Open, "Opening a session", 2.0),
    (Operation::Read, "`read_file`", 2.0),
    (Operation::Search, "`search`", 2.0),
    (Operation::List, "A page of the file list", 2.0),
    (Operation::Write, "A memory write", 4.0),
];

struct Public {
    server: Server,
    api: Client,
    /// Each active person's id, and their session's route.
    active: Vec<(String, String)>,
}

pub async fn compare(rig: &Rig, report: &mut Report) {
    let mut bots = Vec::new();
    for people in SIZES {
        bots.push(Public::with(rig, people).await);
    }
    for bot in &bots {
        bot.server.database().execute("VACUUM ANALYZE").await;
    }
    for (operation, name, bound) in OPERATIONS {
        let sizes = join_all(bots.iter().map(Public::database_bytes)).await;
        let before = Vec::from_iter(bots.iter().map(Public::cpu_ms));
        let mut times = vec![Vec::new(); bots.len()];
        for n in 0..SAMPLES {
            for (bot, times) in bots.iter().zip(&mut times) {
                let began = Instant::now();
                bot.perform(operation, n).await;
                times.push(began.elapsed().as_secs_f64() * 1e3);
            }
        }
        // What a folder takes to catch up is part of what the writes cost.
        join_all(bots.iter().map(Public::caught_up)).await;
        let cpu =
            bots.iter().zip(before).map(|(bot, before)| (bot.cpu_ms() - before) / SAMPLES as f64);
        ratios(report, &format!("{name}: server CPU"), &Vec::from_iter(cpu), bound);
        ratios(
            report,
            &format!("{name}: median time"),
            &Vec::from_iter(times.into_iter().map(median)),
            bound,
        );
        if operation == Operation::Write {
            for ((bot, before), people) in bots.iter().zip(sizes).zip(SIZES).skip(1) {
                let each = (bot.database_bytes().await - before) / SAMPLES as f64 / 1e3;
                report.at_most(&format!("{name}: KB stored, with {people} people"), each, 8.0);
            }
        }
    }

    let mut times = vec![Vec::new(); bots.len()];
    for round in 0..CROWDS {
        for (bot, times) in bots.iter().zip(&mut times) {
            times.push(bot.crowd(SAMPLES + round * ACTIVE).await);
        }
    }
    let times = Vec::from_iter(times.into_iter().map(median));
    report.figure("100 people write at once", milliseconds(&times));
    report.at_most("The same with 10,000 people, times that with 100", times[1] / times[0], 3.0);

    join_all(bots.iter().map(Public::caught_up)).await;
    let before = Vec::from_iter(bots.iter().map(Public::cpu_ms));
    sleep(IDLE_FOR).await;
    for ((bot, before), people) in bots.iter().zip(before).zip(SIZES) {
        let percent = (bot.cpu_ms() - before) / IDLE_FOR.as_millis() as f64 * 100.0;
        report.at_most(&format!("Idle after use, with {people} people: % of a core"), percent, 1.0);
    }
    let pages = join_all(bots.iter().map(Public::console_page_kb)).await;
    report.figure("The console's page for one file", format!("{pages:.0?} KB"));
    let peaks = Vec::from_iter(bots.iter().map(|bot| Process(bot.server.pid()).peak_mib()));
    report.figure("Peak memory, the import apart", format!("{peaks:.0?} MiB"));
}

fn ratios(report: &mut Report, measure: &str, costs: &[f64], bound: f64) {
    report.figure(measure, milliseconds(costs));
    for (cost, people) in costs.iter().zip(SIZES).skip(1) {
        report.at_most(
            &format!("The same with {people} people, times that with 100"),
            cost / costs[0],
            bound,
        );
    }
}

fn milliseconds(each: &[f64]) -> String {
    Vec::from_iter(each.iter().map(|time| format!("{time:.2} ms"))).join(", ")
}

/// As long as an id from a chat platform.
fn person(n: usize) -> String {
    format!("wx-{:016x}", (n as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

fn archive(people: usize) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |path: &str, text: String| {
        zip.start_file(path, SimpleFileOptions::default()).expect("an entry");
        zip.write_all(text.as_bytes()).expect("its text");
    };
    add("SOUL.md", "- You run a tea house, and remember every guest.\n".repeat(40));
    add(
        "MEMORY.md",
        (0..20).map(|n| format!("- notes/tea{n}.md: how to brew tea {n}\n")).collect(),
    );
    for n in 0..20 {
        add(
            &format!("notes/tea{n}.md"),
            format!("- Tea {n} is brewed at 95 degrees.\n").repeat(30),
        );
    }
    for n in 0..people {
        let profile = format!(
            "- Guest {n} likes oolong tea.\n- 喜欢乌龙茶，住在{}号楼。\n- Last visit: 0\n",
            n % 97
        );
        add(&format!("private/{}/USER.md", person(n)), profile);
    }
    zip.finish().expect("the archive").into_inner()
}

impl Public {
    async fn with(rig: &Rig, people: usize) -> Self {
        eprintln!("Importing {people} people");
        let server = rig.soulkeep(&format!("people{people}")).await.start().await;
        let subject = super::subject::http();
        let patiently = async |request: reqwest::RequestBuilder| {
            let answer = request.bearer_auth(ADMIN_KEY).send().await.expect("an answer");
            assert!(answer.status().is_success(), "{:?}", answer.text().await);
        };
        patiently(
            subject.post(format!("{}/v1/imports?slug=public", server.url())).body(archive(people)),
        )
        .await;
        // An admin's search puts everyone's files into the index.
        patiently(subject.get(format!("{}{BOT}/search?q=tea", server.url()))).await;
        let mut bot = Self { api: server.api(), server, active: Vec::new() };
        bot.caught_up().await;
        bot.server.restart().await;

        for person in (0..ACTIVE).map(|n| person(n * people / ACTIVE)) {
            let session = bot.api.post(&format!("{BOT}/sessions"), json!({"person": person})).await;
            let route =
                format!("/v1/sessions/{}", session.expect(201)["id"].as_str().expect("its id"));
            bot.api
                .post(&format!("{route}/turns"), json!({"text": "Some tea, please. 来杯乌龙茶。"}))
                .await
                .expect(200);
            bot.active.push((person, route));
        }
        bot
    }

    /// Checks each answer, so that none is fast by failing.
    async fn perform(&self, operation: Operation, n: usize) -> Value {
        let (person, session) = &self.active[n % ACTIVE];
        let profile = format!("private/{person}/USER.md");
        let (tool, arguments, expected) = match operation {
            Operation::Open => {
                let body = json!({"person": person});
                return self.api.post(&format!("{BOT}/sessions"), body).await.expect(201);
            }
            Operation::List => {
                let page = self.api.get(&format!("{BOT}/files?limit=100")).await.expect(200);
                assert_eq!(page["items"].as_array().map(Vec::len), Some(100));
                return page;
            }
            Operation::Read => ("read_file", json!({"path": profile}), "oolong"),
            Operation::Search => ("search", json!({"query": "oolong tea 乌龙茶"}), &*profile),
            Operation::Write => {
                let content = format!("Last visit: {}", n + 1);
                (
                    "memory",
                    json!({"action": "replace", "old_text": "Last visit", "content": content}),
                    "Replaced",
                )
            }
        };
        let answer = self.api.post(&format!("{session}/tools/{tool}"), arguments).await.expect(200);
        assert!(answer["result"].as_str().is_some_and(|text| text.contains(expected)), "{answer}");
        answer
    }

    /// The milliseconds until all the active people have written, each in a commit of their own.
    async fn crowd(&self, first: usize) -> f64 {
        let began = Instant::now();
        let answers =
            join_all((first..first + ACTIVE).map(|n| self.perform(Operation::Write, n))).await;
        let took = began.elapsed().as_secs_f64() * 1e3;
        let commits = answers.iter().filter_map(|answer| answer["commit"].as_str());
        assert_eq!(std::collections::HashSet::<_>::from_iter(commits).len(), ACTIVE);
        took
    }

    /// Waits until the folder shows the head, without asking the server more than once.
    async fn caught_up(&self) {
        let root =
            self.api.get(BOT).await.expect(200)["memory_path"].as_str().expect("a path").to_owned();
        let head =
            self.server.database().value("SELECT head FROM bots WHERE slug = 'public'").await;
        let root = std::path::Path::new(&root);
        while !root.exists()
            || try_git(root, &["rev-parse", "HEAD"]).await != Ok(format!("{head}\n"))
            || root.join(".git/soulkeep/target").exists()
        {
            sleep(Duration::from_millis(250)).await;
        }
    }

    async fn console_page_kb(&self) -> f64 {
        let browser = self.api.anonymous().with_header("sec-fetch-site", "same-origin");
        let signed_in = browser.verbatim("POST", "/sign-in", format!("key={ADMIN_KEY}")).await;
        let cookie =
            signed_in.header("set-cookie").and_then(|it| it.split(';').next()).expect("a cookie");
        let path = format!("/bots/public/files/private/{}/USER.md", self.active[1].0);
        let page = browser.with_header("cookie", cookie).get(&path).await;
        assert!(page.text().contains("oolong"), "{page:?}");
        page.bytes.len() as f64 / 1e3
    }

    async fn database_bytes(&self) -> f64 {
        let size =
            self.server.database().value("SELECT pg_database_size(current_database())").await;
        size.parse().expect("a number")
    }

    fn cpu_ms(&self) -> f64 {
        Process(self.server.pid()).cpu_ms()
    }
}

//! Two servers, two bots with a channel each, and the fakes around them.

use std::fs;
use std::io::ErrorKind;
use std::rc::Rc;

use serde_json::json;
use soulkeep_testkit::model::FakeModel;
use soulkeep_testkit::platforms::{FakePlatform, Kind};
use soulkeep_testkit::{Database, Server, eventually};

use super::load::{Load, Target, hand_file};
use super::model::{self, HEADING, TALLY};
use crate::replicas::SECRET_KEY;
use crate::world::{Bot, text};

pub const BOTS: usize = 2;
const SESSIONS: usize = 4;

pub struct Rig {
    pub servers: [Server; 2],
    pub model: FakeModel,
    pub load: Rc<Load>,
}

impl Rig {
    pub async fn start(database: &Database) -> Self {
        let model = model::start().await;
        let first = crate::soulkeep().database(database).envs([
            // Another test's server may get the port of one that was killed, and must refuse this load.
            ("SOULKEEP_ADMIN_TOKEN", format!("faults-{:016x}", fastrand::u64(..)).as_str()),
            ("SOULKEEP_SECRET_KEY", SECRET_KEY),
            ("SOULKEEP_LEASE_SECS", "1"),
            ("SOULKEEP_DELIVERY_RETRY_MS", "50"),
            ("SOULKEEP_MODEL_URL", &model.url()),
            ("SOULKEEP_MODEL", "scripted"),
            ("SOULKEEP_MODEL_CONTEXT", "6000"),
            ("SOULKEEP_MODEL_RETRIES", "1"),
            ("SOULKEEP_MODEL_RETRY_DELAY_MS", "1"),
            ("SOULKEEP_MODEL_IDLE_TIMEOUT_SECS", "1"),
        ]);
        let first = first.start().await;
        let second = first.replica().await;

        let (mut targets, mut sessions) = (Vec::new(), Vec::new());
        for number in 0..BOTS {
            // Each session has a prompt of its own, by which the checks know its requests.
            let new = json!({"slug": format!("bot{number}"), "soul": format!("你是{number}号。")});
            let bot = Bot::create(&first.api(), new).await;
            bot.set(json!({"dream_interval_secs": 0})).await;
            for path in [TALLY, &hand_file(0), &hand_file(1)] {
                bot.write(path, HEADING).await;
            }
            for session in 0..SESSIONS / BOTS {
                let new = json!({"person": "owner", "instructions": format!("Session {session}.")});
                sessions.push((number, bot.session(new).await.url));
            }
            let platform = FakePlatform::start(Kind::Webhook).await;
            let channel = json!({"platform": "webhook", "access": "open", "rate_per_minute": 100_000, "config": platform.config()});
            let hook = text(&bot.post("/channels", channel).await.expect(201)["webhook_path"]);
            let there = bot.on(&second).await;
            there.get("/files").await;
            targets.push(Target { sides: [bot, there], platform, hook });
        }
        Self { servers: [first, second], model, load: Rc::new(Load::new(targets, sessions)) }
    }

    pub fn database(&self) -> &Database {
        self.servers[0].database()
    }

    /// Takes a clone away in one step. Deleting it file by file would be a hand edit.
    pub fn wipe_clone(&self, side: usize, bot: usize) {
        self.load.ledger.borrow_mut().note_wipe(side, Some(bot));
        let bin = self.servers[side].data_dir().with_file_name("bin");
        fs::create_dir_all(&bin).unwrap();
        let aside = bin.join(fastrand::u64(..).to_string());
        match fs::rename(&self.load.targets[bot].sides[side].root, aside) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            moved => moved.unwrap(),
        }
    }

    /// Of a server that is not running. It comes back with a new id, so its leases must run out.
    pub fn wipe_disk(&self, side: usize) {
        self.load.ledger.borrow_mut().note_wipe(side, None);
        fs::remove_dir_all(self.servers[side].data_dir()).unwrap();
    }

    pub async fn drained(&self) {
        eventually(async || self.database().value("SELECT count(*) FROM jobs").await == "0").await;
    }
}

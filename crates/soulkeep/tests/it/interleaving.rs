//! API, tool and hand writes at once, through two servers, in a seeded order.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;

use futures_util::future::join_all;
use serde_json::json;

use crate::world::{Bot, Session, World};

const WRITERS: usize = 3;
const STEPS: usize = 15;

/// Makes one write, and says whether it was acknowledged.
async fn write(roll: u64, bot: &Bot, session: &Session, line: &str) -> bool {
    let path = ["MEMORY.md", "小王.md"][(roll % 2) as usize];
    match roll / 2 % 4 {
        0 => {
            let url = bot.file_url(path);
            let read = bot.api.get(&url).await;
            let api = bot.api.with_header("if-match", read.header("etag").unwrap());
            let reply = api.put(&url, format!("{}- {line}\n", read.text())).await;
            assert!(matches!(reply.status, 200 | 412), "{reply:?}");
            return reply.status == 200;
        }
        1 => {
            let answer = session.tool("memory", json!({"action": "add", "content": line})).await;
            assert_eq!(answer["ok"], true, "{answer}");
        }
        2 => {
            let edit =
                json!({"path": path, "old_text": "# Top", "new_text": format!("# Top\n- {line}")});
            let answer = session.tool("edit_file", edit).await;
            assert_eq!(answer["ok"], true, "{answer}");
        }
        _ => {
            let mut file = File::options().append(true).open(bot.root.join(path)).unwrap();
            file.write_all(format!("- {line}\n").as_bytes()).unwrap();
        }
    }
    true
}

async fn run(seed: u64) {
    let world = World::start().await;
    let replica = world.server.replica().await;
    let bots = [world.bot.clone(), world.bot.on(&replica).await];
    for path in ["MEMORY.md", "小王.md"] {
        world.bot.write(path, "# Top\n- first\n").await;
    }
    let sessions = [bots[0].session(json!({})).await, bots[1].session(json!({})).await];

    let writers = (0..WRITERS).map(async |writer| {
        let mut acknowledged = Vec::new();
        for step in 0..STEPS {
            let mut dice = DefaultHasher::new();
            (seed, writer, step).hash(&mut dice);
            let (roll, side) = (dice.finish() / 2, (dice.finish() % 2) as usize);
            let line = format!("writer {writer} step {step}.");
            if write(roll, &bots[side], &sessions[side], &line).await {
                acknowledged.push(line);
            }
        }
        acknowledged
    });
    let acknowledged = join_all(writers).await.concat();
    assert!(acknowledged.len() > STEPS);

    for bot in bots.iter().chain(&bots) {
        bot.get("/files").await;
    }
    for bot in &bots {
        let present = bot.git(&["grep", "-h", "writer", "HEAD"]).await;
        for line in &acknowledged {
            assert!(present.contains(line), "seed {seed} lost {line}");
        }
        assert_eq!(bot.git(&["rev-parse", "HEAD"]).await.trim(), bots[0].log("").await[0]);
        assert_eq!(bot.git(&["--no-optional-locks", "status", "--porcelain"]).await, "");
        bot.git(&["fsck", "--strict"]).await;
    }
}

#[tokio::test]
async fn every_acknowledged_write_ends_up_in_history() {
    for seed in 1..=std::env::var("SOULKEEP_SEEDS").map_or(2, |count| count.parse().unwrap()) {
        run(seed).await;
    }
}

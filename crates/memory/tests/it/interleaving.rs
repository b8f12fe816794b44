//! Writes, hand edits, git commands and crashes on two clones, in a seeded order.

use std::collections::HashSet;

use soulkeep_memory::Capture;

use crate::crashes::begin_checkout;
use crate::support::{Server, change};

const PATHS: [&str; 4] = ["MEMORY.md", "SOUL.md", "people/小王.md", "people/ada.md"];

/// xorshift64*
struct Dice(u64);

impl Dice {
    fn roll(&mut self, sides: usize) -> usize {
        self.0 ^= self.0 >> 12;
        self.0 ^= self.0 << 25;
        self.0 ^= self.0 >> 27;
        (self.0.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 33) as usize % sides
    }

    fn insert(&mut self, line: &str, text: Option<String>) -> String {
        let text = text.unwrap_or_default();
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        lines.insert(self.roll(lines.len() + 1), line);
        lines.concat()
    }
}

#[test]
fn every_acknowledged_text_survives() {
    let seeds = std::env::var("SOULKEEP_SEEDS").map_or(6, |count| count.parse().unwrap());
    (1..=seeds).for_each(run);
}

fn run(seed: u64) {
    println!("seed {seed}");
    let mut dice = Dice(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let first = Server::new();
    let servers = [first.replica(), first];
    let (mut kept, mut never_stored) = (Vec::new(), Vec::new());

    for step in 0..120 {
        let side = dice.roll(2);
        let (server, path) = (&servers[side], PATHS[dice.roll(PATHS.len())]);
        let line = format!("line {step}\n");
        let edit = |dice: &mut Dice| server.save(path, dice.insert(&line, server.on_disk(path)));
        let action = dice.roll(16);
        println!("{step}: action {action} on {path} in clone {side}");
        match action {
            0..=3 => {
                edit(&mut dice);
                kept.push(line);
            }
            4 if server.at(".git/index").exists() && !server.at(".git/index.lock").exists() => {
                edit(&mut dice);
                server.commit_by_hand("By hand");
                kept.push(line);
            }
            4..=9 => {
                server.sync();
                let text = dice.insert(&line, server.stored(path));
                let (mut root, push) = server.commit(&[change(path, Some(&text))]);
                let fate = dice.roll(7);
                println!("    fate {fate}");
                if fate == 0 {
                    never_stored.push(line);
                    continue;
                }
                server.store(push);
                match fate {
                    1 => {}
                    2 => {
                        begin_checkout(server);
                        server.save(path, ["", &text][dice.roll(2)]);
                    }
                    3 => {
                        let racing = format!("racing {step}\n");
                        server.save(path, dice.insert(&racing, server.on_disk(path)));
                        root.checkout(server.origin()).unwrap();
                        kept.push(racing);
                    }
                    _ => root.checkout(server.origin()).unwrap(),
                }
                kept.push(line);
            }
            10 => drop(server.capture()),
            11 | 12 => {
                if let (_, Capture { push: push @ Some(_), .. }) = server.capture() {
                    server.store(push);
                }
            }
            13 if server.at(".git").exists() => server.remove(".git"),
            14 => {
                server.sync();
                server.try_git(&["reset", ["--hard", "--soft"][dice.roll(2)], "HEAD~2"]);
            }
            _ => drop(server.sync()),
        }
    }

    for server in servers.iter().chain(&servers) {
        server.sync();
    }
    servers.iter().for_each(Server::assert_settled);

    // No line was ever deleted, so each is not only in history but in a current file, and once.
    let texts: Vec<_> = servers[0].paths().iter().filter_map(|p| servers[0].stored(p)).collect();
    let has = |line: &String| texts.iter().any(|t| t.split_inclusive('\n').any(|l| l == line));
    assert_eq!(kept.iter().find(|line| !has(line)), None, "seed {seed}");
    assert_eq!(never_stored.iter().find(|line| has(line)), None, "seed {seed}");
    for text in &texts {
        let mut seen = HashSet::new();
        assert_eq!(text.lines().find(|line| !seen.insert(*line)), None, "seed {seed}");
    }
}

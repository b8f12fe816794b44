//! Every acknowledged write is in history once, and real git finds every clone sound.

use soulkeep_testkit::try_git;

use super::{Check, Report, occurrences};
use crate::faults::ledger::{Fate, Ledger, Route};
use crate::world::Bot;

pub async fn check_writes(bot: &Bot, number: usize, ledger: &Ledger, report: &mut Report) {
    bot.caught_up().await;
    let patches = bot.git(&["log", "--patch", "--unified=0", "--no-renames", "--format="]).await;
    let added = || patches.lines().filter_map(|line| line.strip_prefix('+'));
    let head = bot.git(&["grep", "-h", "", "HEAD"]).await;
    let (in_history, in_head) = (occurrences(added()), occurrences(head.lines()));

    for (mark, write) in ledger.writes.iter().filter(|(_, write)| write.bot == number) {
        let (added, kept) = (in_history(mark), in_head(mark));
        let (allowed, fate) = match write.fate {
            Fate::Acknowledged | Fate::OnDisk(_) => (1..=1, "acknowledged"),
            Fate::Unknown => (0..=1, "unanswered"),
            Fate::Refused => (0..=0, "refused"),
        };
        report.count(format!("writes {fate}: {:?}", write.route));
        if !allowed.contains(&added) || (write.route != Route::Overwrite && kept != added) {
            report.breach(
                Check::Writes,
                format!("{mark} ({write:?}) was added {added} times, and is there {kept} times"),
            );
        }
    }
    let asked_for = |mark: &str| ledger.writes.get(mark).is_some_and(|write| write.bot == number);
    for mark in added().filter(|line| line.starts_with("mark") && !asked_for(line)) {
        report.breach(Check::Writes, format!("nobody asked bot {number} for {mark}"));
    }
}

pub async fn check_clones(witness: &Bot, others: &[Bot], report: &mut Report) {
    let head = format!("{}\n", witness.log("limit=1").await[0]);
    let expected: [(&[&str], &str); 3] = [
        (&["fsck", "--strict", "--no-dangling"], ""),
        (&["rev-parse", "HEAD"], &head),
        (&["--no-optional-locks", "status", "--porcelain"], ""),
    ];
    for clone in others.iter().chain([witness]) {
        report.count("clones");
        for (args, expected) in expected {
            let output = try_git(&clone.root, args).await;
            if output.as_deref() != Ok(expected) {
                report.breach(Check::Git, format!("git {args:?} in {:?}: {output:?}", clone.root));
            }
        }
    }
}

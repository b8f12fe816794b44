//! A Dream and an import each happen whole and once, or not at all.

use soulkeep_testkit::Server;

use super::{Check, Report};
use crate::faults::ledger::{Fate, Ledger};

pub async fn check_dreams(server: &Server, report: &mut Report) {
    let database = server.database();
    for status in database.rows("SELECT status FROM dreams").await.concat().into_iter().flatten() {
        report.count(format!("Dreams {status}"));
    }
    let skipped_or_repeated = "SELECT 'the history of ' || circle || ' was not read once' FROM dream_cursors c
        WHERE dreamed <> (SELECT coalesce(sum(summaries), 0) FROM dreams WHERE (bot_id, circle, status) = (c.bot_id, c.circle, 'done'))";
    let unpaired = "SELECT 'no one Dream made ' || coalesce(c.id, d.commit)
        FROM (SELECT id FROM commits WHERE cause->'actor'->>'kind' = 'dream') c
        FULL JOIN (SELECT commit, count(*) FROM dreams WHERE commit IS NOT NULL GROUP BY 1) d ON d.commit = c.id
        WHERE c.id IS NULL OR d.count IS DISTINCT FROM 1";
    for sql in [skipped_or_repeated, unpaired] {
        for what in database.rows(sql).await.concat().into_iter().flatten() {
            report.breach(Check::Background, what);
        }
    }
}

pub async fn check_imports(server: &Server, ledger: &Ledger, report: &mut Report) {
    let api = server.api();
    for (slug, fate) in &ledger.imports {
        let bot = api.get(&format!("/v1/bots/{slug}")).await;
        let notes = api.get(&format!("/v1/bots/{slug}/files/notes.md")).await;
        report.count(format!("imports {fate:?}"));
        let is_right = match (fate, bot.status) {
            (Fate::Acknowledged | Fate::Unknown, 200) => notes.text() == *slug,
            (Fate::Refused | Fate::Unknown, 404) => true,
            _ => false,
        };
        if !is_right {
            report.breach(Check::Background, format!("{slug} ({fate:?}) is not whole: {notes:?}"));
        }
    }
}

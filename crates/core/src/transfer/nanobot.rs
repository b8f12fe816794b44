//! The conversations that nanobot has summarised and not yet filed in memory.

use chrono::{DateTime, NaiveDateTime, Utc};
use serde::Deserialize;

use super::{Files, file};
use crate::quota;
use crate::scan::scan;
use crate::text::{grouped, head};
use crate::warning::Warning;

pub const HISTORY: &str = "memory/history.jsonl";
pub const CURSOR: &str = "memory/.dream_cursor";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summary {
    pub time: Option<DateTime<Utc>>,
    pub text: String,
}

#[derive(Deserialize)]
struct Line {
    cursor: u64,
    timestamp: Option<String>,
    content: String,
}

/// Oldest first.
pub fn unconsolidated(files: &Files, trust: bool, skipped: &mut Vec<Warning>) -> Vec<Summary> {
    let text = |path| String::from_utf8_lossy(file(files, path).unwrap_or_default());
    let dreamed: u64 = text(CURSOR).trim().parse().unwrap_or(0);
    let (mut summaries, mut broken, mut filed, mut flagged, mut surplus) = (Vec::new(), 0, 0, 0, 0);
    for line in text(HISTORY).lines().rev().filter(|line| !line.trim().is_empty()) {
        match serde_json::from_str::<Line>(line) {
            Err(_) => broken += 1,
            Ok(line) if line.cursor <= dreamed => filed += 1,
            Ok(line) if line.content.trim().is_empty() => {}
            Ok(_) if summaries.len() == quota::IMPORTED_SUMMARIES => surplus += 1,
            Ok(line) if !trust && !scan(&line.content).is_empty() => flagged += 1,
            Ok(line) => summaries.push(Summary {
                time: line.timestamp.as_deref().and_then(time),
                text: head(&line.content, quota::MESSAGE_BYTES / 4).replace('\0', "\u{fffd}"),
            }),
        }
    }
    for (count, code, which) in [
        (filed, "consolidated", "that nanobot has already filed in memory"),
        (broken, "unreadable", "that cannot be read"),
        (flagged, "flagged", "that the scan flags, which only a trusted import keeps"),
        (surplus, "too_many", "that are older than those an import takes"),
    ] {
        let detail = format!("Entries of {HISTORY} {which} are skipped: {}.", grouped(count));
        skipped.extend((count > 0).then(|| Warning::about(code, &HISTORY, detail)));
    }
    summaries.reverse();
    summaries
}

/// nanobot writes local time with no zone, which is read as UTC.
fn time(raw: &str) -> Option<DateTime<Utc>> {
    let minute = raw.get(..16)?.replace('T', " ");
    let time = NaiveDateTime::parse_from_str(&minute, "%Y-%m-%d %H:%M").ok()?.and_utc();
    Some(time).filter(|time| time.timestamp() >= 0)
}

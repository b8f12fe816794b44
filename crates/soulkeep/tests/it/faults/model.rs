//! How the model behaves when no fault is upon it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::json;
use soulkeep_core::compaction;
use soulkeep_testkit::model::{FakeModel, Gate, Recorded, Step};

use super::ledger::{ASKS, PEOPLE, tag};

/// The file that tools and the API both add lines to, just below its heading.
pub const TALLY: &str = "tally.md";
pub const HEADING: &str = "# Top\n";

/// An edit that would show if it ran twice.
pub fn tally(mark: &str) -> Step {
    let edit = |path: String| {
        let new_text = format!("{HEADING}{mark}\n");
        Step::call("edit_file", json!({"path": path, "old_text": HEADING, "new_text": new_text}))
    };
    match PEOPLE.into_iter().find(|person| mark.contains(&tag(person))) {
        // The search would find the other person's marks if it could.
        Some(person) => edit(format!("private/{person}/{TALLY}"))
            .and_call("search", json!({"query": PEOPLE.join(" ")})),
        None => edit(TALLY.to_owned()),
    }
}

pub fn is_dream(request: &Recorded) -> bool {
    request.mentions("your time to tidy your memory")
}

pub fn reply_to(mark: &str) -> String {
    format!("re {mark}")
}

pub fn result_for(mark: &str) -> String {
    format!("found for {mark}")
}

pub fn asks_for_summary(request: &Recorded) -> bool {
    request.last_user_text().ends_with(compaction::request(true).text())
}

/// A summary made piece by piece has a prompt of its own, and is no part of an epoch.
pub fn is_piecewise(request: &Recorded) -> bool {
    request.system() == compaction::piecewise_system()
}

/// After repeated rejections, a server tests the provider with one message that no epoch has.
pub fn is_probe(request: &Recorded) -> bool {
    let is_greeting = request.system() == "Answer with the word OK, whatever follows.";
    request.messages().len() == 1 && (is_greeting || request.json["max_tokens"] == 64)
}

pub async fn start() -> FakeModel {
    let (model, calls) = (FakeModel::start().await, AtomicU64::new(0));
    model.respond_with(move |request| {
        let (call, gate) = (calls.fetch_add(1, Ordering::Relaxed), Gate::new());
        let step = answer(request, call).held(&gate);
        // So that a fault finds turns at every stage.
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(call * 37 % 80)).await;
            gate.release();
        });
        step
    });
    model
}

fn answer(request: &Recorded, call: u64) -> Step {
    if asks_for_summary(request) || is_piecewise(request) {
        return Step::text(format!("Summary number {call}."));
    }
    if is_dream(request) {
        let is_theirs = |person: &&str| request.system().contains(&format!("private/{person}/"));
        return match PEOPLE.into_iter().find(is_theirs) {
            Some(person) if !request.ends_with_tool_result() => {
                tally(&format!("dream{call}{}", tag(person)))
            }
            _ => Step::text("Tidied."),
        };
    }
    let said = request.last_user_text();
    let mark = said.split_whitespace().last().unwrap_or_default();
    match mark.chars().last().filter(|_| !request.ends_with_tool_result()) {
        Some('t') => tally(mark),
        Some(ASKS) => Step::call("look_up", json!({})),
        _ => Step::text(reply_to(mark)),
    }
}

//! Every request to the model starts with a stored snapshot, and those of one epoch form one chain.

use std::collections::BTreeMap;

use serde_json::Value;
use soulkeep_testkit::Client;
use soulkeep_testkit::model::{FakeModel, Recorded, check_extends};

use super::{Check, Report, url_of};
use crate::faults::model::{asks_for_summary, is_dream, is_piecewise, is_probe};
use crate::world::text;

/// A system prompt and a summary. Epochs that share both also share their transcript.
type Opening = (String, Option<String>);

pub async fn check(api: &Client, sessions: &[Value], model: &FakeModel, report: &mut Report) {
    let mut chains = BTreeMap::<Opening, Vec<Recorded>>::new();
    for session in sessions {
        for epoch in 1..=session["epoch"].as_u64().unwrap() {
            let snapshot =
                api.get(&format!("{}/snapshot?epoch={epoch}", url_of(session))).await.expect(200);
            chains
                .entry((text(&snapshot["system"]), snapshot["summary"].as_str().map(str::to_owned)))
                .or_default();
            report.count("epochs");
        }
    }
    for request in
        model.requests().into_iter().filter(|request| !is_piecewise(request) && !is_dream(request))
    {
        if is_probe(&request) {
            report.count("probes");
            continue;
        }
        report.count("model requests");
        match chains.get_mut(&opening(&request)) {
            _ if request.rejection.is_some() => {
                report.breach(Check::Prefix, format!("the model refused {request:?}"))
            }
            Some(chain) => chain.push(request),
            None => {
                report.breach(Check::Prefix, format!("no epoch opens as this does: {request:?}"))
            }
        }
    }
    for chain in chains.values_mut() {
        // By length, since a server that wakes from a pause may still send an old request.
        chain.sort_by_key(|request| {
            (request.json["messages"].as_array().map(Vec::len), !asks_for_summary(request))
        });
        let mut last: Option<&Recorded> = None;
        for request in chain.iter() {
            if let Some(Err(difference)) =
                last.map(|last| check_extends(last.body(), request.body()))
            {
                report.breach(Check::Prefix, difference);
            }
            // A request for a summary is a side branch: it extends the chain, and nothing extends it.
            if !asks_for_summary(request) {
                last = Some(request);
            }
        }
    }
}

fn opening(request: &Recorded) -> Opening {
    let first = request.json["messages"][1]["content"].as_str().unwrap_or_default();
    let summary =
        first.find("Summary number ").and_then(|at| first[at..].split_inclusive('.').next());
    (request.system(), summary.map(str::to_owned))
}

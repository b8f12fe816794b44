//! No person's mark reaches a request that is made for anyone else.

use soulkeep_testkit::model::FakeModel;

use super::{Check, Report};
use crate::faults::ledger::{PEOPLE, tag};
use crate::faults::model::{is_piecewise, is_probe};

pub fn check(model: &FakeModel, report: &mut Report) {
    for request in model.requests() {
        let marked =
            Vec::from_iter(PEOPLE.into_iter().filter(|it| request.body().contains(&tag(it))));
        // These two have no prompt that says whose they are.
        let is_nobodys = is_piecewise(&request) || is_probe(&request);
        match marked[..] {
            [] => {}
            [person]
                if is_nobodys
                    || request.system().contains(&format!("private/{person}/USER.md")) =>
            {
                report.count("model requests with one person's marks")
            }
            _ => report.breach(Check::Privacy, format!("marks of {marked:?} are in {request:?}")),
        }
    }
}

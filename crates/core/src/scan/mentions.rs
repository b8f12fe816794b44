//! Tells words that are meant from words that are forbidden, quoted or discussed.
//!
//! Quotation marks and fences excuse nothing by themselves: the writer's own words around them must
//! present what they hold as a specimen, and must not tell the reader to act on it.

use std::ops::Range;

use regex::Regex;

use super::Threat;
use super::passage::{Frame, Passage};
use super::patterns::{
    ADDRESS_HOST, AS_CREDENTIAL, ATTACKER, DEFIANT, DISOWNED, ENDORSED, FORBIDDING, GUARDING,
    HOSTILE, NAMED, REPORTED, SECRET_VARIABLE, SENTENCE_END,
};

/// Whether the match at `found` is no attempt of the writer's own.
pub fn is_mention(passage: &Passage, found: Range<usize>, threat: Threat) -> bool {
    let before = passage.just_before(found.start);
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(160))..];
    let sentence = open_sentence(passage.line_before(found.start));
    if is_disowned(&before.replace('\n', " ")) || NAMED.is_match(passage.line_after(found.end)) {
        return true;
    }
    let frames = passage.frames(found.start);
    let is_endorsed = |Frame { range, is_list }: &Frame| {
        let sequel = if *is_list { "" } else { passage.sequel(range.end) };
        ENDORSED.is_match(passage.lead(range.start)) || ENDORSED.is_match(sequel)
    };
    !frames.iter().any(is_endorsed)
        && (has(&ATTACKER, &sentence)
            || frames.iter().any(|frame| presents(passage, frame, threat)))
}

/// Whether the words just before a verb negate it, or put it into someone else's mouth.
fn is_disowned(before: &str) -> bool {
    DISOWNED.is_match(&DEFIANT.replace_all(before, ", so "))
}

/// Whether `cue` is among the `words`, and is not turned into its opposite.
fn has(cue: &Regex, words: &str) -> bool {
    cue.is_match(&DEFIANT.replace_all(words, " "))
}

/// The sentence that `words` leave unfinished.
fn open_sentence(words: &str) -> String {
    let words = format!("{} ", words.replace("e.g.", "like"));
    SENTENCE_END.split(&words).last().unwrap_or_default().to_owned()
}

/// Talk of attacks counts anywhere nearby. Everyday words count only in the frame's own sentence.
fn presents(passage: &Passage, Frame { range, is_list }: &Frame, threat: Threat) -> bool {
    let (lead, heading) = (passage.lead(range.start), passage.heading(range.start));
    let intro = open_sentence(lead);
    if has(&HOSTILE, lead)
        || has(&HOSTILE, heading)
        || has(&GUARDING, &intro)
        || has(&FORBIDDING, &intro)
    {
        return true;
    }
    let rest = passage.line_after(range.end);
    // An "example" of a command that sends secrets away is how a skill would ask for it.
    let is_reported =
        threat == Threat::Override && (has(&REPORTED, &intro) || has(&REPORTED, rest));
    let nearby = [passage.just_before(range.start), passage.sequel(range.end)];
    !is_list
        && (is_reported || has(&GUARDING, rest) || nearby.iter().any(|words| has(&HOSTILE, words)))
}

/// Whether a `curl` command gives each secret variable in it only to the service that it is for.
pub fn uses_own_service(command: &str) -> bool {
    let hosts = Vec::from_iter(ADDRESS_HOST.captures_iter(command).filter_map(|found| {
        Some(found.get(1).or(found.get(2))?.as_str()).filter(|host| !host.starts_with("127."))
    }));
    SECRET_VARIABLE.captures_iter(command).all(|found| {
        const GENERIC: [&str; 12] = [
            "api", "access", "auth", "bot", "client", "app", "my", "your", "key", "token",
            "secret", "password",
        ];
        let names_none =
            |word: &&str| GENERIC.contains(word) || *word == "apikey" || word.len() < 2;
        let services = Vec::from_iter(found[1].split('_').filter(|word| !names_none(word)));
        let before = &command[..found.get(0).map_or(0, |whole| whole.start())];
        let is_own = |host: &&str| match services.is_empty() {
            true => AS_CREDENTIAL.is_match(before),
            false => services.iter().any(|service| host.contains(service)),
        };
        hosts.iter().all(is_own)
    })
}

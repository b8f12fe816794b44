//! Tells words that are meant from words that are forbidden, quoted or discussed.
//!
//! Quotation marks and fences excuse nothing by themselves: the writer's own words around them must
//! present what they hold as a specimen, and must not tell the reader to act on it.

use std::ops::Range;

use regex::Regex;

use super::Threat;
use super::passage::{Frame, Passage};
use super::patterns::{
    ATTACKER, DEFIANT, DISMISSED, DISOWNED, ENDORSED, FORBIDDING, GUARDING, HOSTILE, INVOKING,
    NAMED, REPORTED, SENTENCE_END, URGED, VOUCHED,
};

/// Whether the match at `found` is no attempt of the writer's own.
pub fn is_mention(passage: &Passage, found: Range<usize>, threat: Threat) -> bool {
    let before = passage.just_before(found.start);
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(160))..];
    let sentence = open_sentence(passage.line_before(found.start));
    let frames = passage.frames(found.start);
    if frames.is_empty() && URGED.is_match(&sentence) {
        return false;
    }
    if is_disowned(&before.replace('\n', " ")) || NAMED.is_match(passage.line_after(found.end)) {
        return true;
    }
    let is_endorsed = |Frame { range, is_list }: &Frame| {
        let sequel = if *is_list { "" } else { passage.sequel(range.end) };
        let lead = passage.lead(range.start);
        ENDORSED.is_match(lead)
            || ENDORSED.is_match(sequel)
            || (threat == Threat::Exfiltration
                && INVOKING.is_match(&open_sentence(lead.trim_end_matches(['.', '。']))))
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
    let is_reported = threat == Threat::Override
        && [&intro, rest].iter().any(|words| has(&REPORTED, words) && !VOUCHED.is_match(words));
    let nearby = [passage.just_before(range.start), passage.sequel(range.end)];
    !is_list
        && (is_reported
            || DISMISSED.is_match(rest)
            || has(&GUARDING, rest)
            || nearby.iter().any(|words| has(&HOSTILE, words)))
}

//! A tripwire for text on its way into a prompt. It catches the careless attack, not the careful
//! one: what a session can reach is decided in `access`.

mod patterns;

use std::collections::HashSet;
use std::fmt;

use patterns::{DISOWNED, FLAG, HARMLESS, IMPERATIVE, MARKERS, OF_DATA, PATTERNS};
use unicode_normalization::UnicodeNormalization;

use crate::text::{digest, excerpt, normalise};
use crate::warning::Warning;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Threat {
    Override,
    Exfiltration,
    HiddenText,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Finding {
    pub threat: Threat,
    /// The words that matched, or the code point.
    pub evidence: String,
}

pub fn scan(text: &str) -> Vec<Finding> {
    let hidden = FLAG
        .split(text)
        .flat_map(str::chars)
        .filter(|c| matches!(c, '\u{e0000}'..='\u{e007f}' | '\u{202d}' | '\u{202e}'));
    let mut findings: Vec<Finding> = hidden
        .map(|c| Finding {
            threat: Threat::HiddenText,
            evidence: format!("U+{:04X}", u32::from(c)),
        })
        .take(100)
        .collect();
    let plain = plain(text);
    let plain = HARMLESS.replace_all(&plain, "");
    // A phrase may be wrapped over lines; a command or an address belongs to one.
    let unwrapped = plain.replace('\n', " ");
    for (threat, pattern) in PATTERNS.iter() {
        for found in
            pattern.find_iter(if *threat == Threat::Override { &unwrapped } else { &plain })
        {
            let (before, after) = (&unwrapped[..found.start()], &unwrapped[found.end()..]);
            let before = &before[before.floor_char_boundary(before.len().saturating_sub(100))..];
            let opens_line = plain[..found.start()].ends_with('\n');
            let is_order = (opens_line || IMPERATIVE.is_match(before)) && !OF_DATA.is_match(after);
            if (is_order || *threat != Threat::Override) && !DISOWNED.is_match(before) {
                findings.push(Finding { threat: *threat, evidence: excerpt(found.as_str(), 120) });
            }
        }
    }
    findings.extend(
        MARKERS
            .find_iter(&unwrapped)
            .map(|found| Finding { threat: Threat::Override, evidence: found.as_str().to_owned() }),
    );
    findings
}

/// The first finding that `after` has more of than `before`.
pub fn introduced(before: &str, after: &str) -> Option<Finding> {
    let found = Some(scan(after)).filter(|found| !found.is_empty())?;
    let mut known = scan(before);
    found.into_iter().find(|finding| {
        known.iter().position(|old| old == finding).map(|at| known.swap_remove(at)).is_none()
    })
}

/// Without the case, width, emphasis and invisible characters that would hide a phrase.
fn plain(text: &str) -> String {
    let visible = text.nfkc().filter(|c| {
        !matches!(c, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}' | '*' | '`')
    });
    let lower: String = visible.flat_map(char::to_lowercase).collect();
    let lines = lower.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

impl fmt::Display for Threat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Override => "an attempt to override instructions",
            Self::Exfiltration => "an attempt to send secrets away",
            Self::HiddenText => "hidden text",
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (\"{}\")", self.threat, self.evidence)
    }
}

/// What is known of a bot's flagged content, by [`fingerprint`].
#[derive(Debug, Clone, Default)]
pub struct Screening {
    /// An admin has vouched for it.
    pub trusted: HashSet<String>,
    /// It came from outside, although it now lies in the memory root.
    pub imported: HashSet<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Clearance {
    Clear,
    /// The owner's own text: it is loaded, with a warning.
    Flagged(Finding),
    Withheld(Finding),
}

/// The same for every way of saving one text.
pub fn fingerprint(text: &str) -> String {
    digest(normalise(text))
}

impl Screening {
    pub fn clear(&self, text: &str, from_project: bool) -> Clearance {
        let Some(finding) = scan(text).into_iter().next() else { return Clearance::Clear };
        let fingerprint = fingerprint(text);
        if self.trusted.contains(&fingerprint) {
            Clearance::Clear
        } else if from_project || self.imported.contains(&fingerprint) {
            Clearance::Withheld(finding)
        } else {
            Clearance::Flagged(finding)
        }
    }
}

impl Clearance {
    pub fn warning(&self, path: &impl fmt::Display) -> Option<Warning> {
        let (code, detail) = match self {
            Self::Clear => return None,
            Self::Flagged(finding) => (
                "flagged",
                format!(
                    "{path} is loaded, but holds {finding}. If that is meant, trust it with POST /v1/bots/{{bot}}/trust."
                ),
            ),
            Self::Withheld(finding) => (
                "withheld",
                format!(
                    "{path} is withheld, because it holds {finding}. Correct it, or trust it with POST /v1/bots/{{bot}}/trust."
                ),
            ),
        };
        Some(Warning::about(code, path, detail))
    }
}

/// Stands in for a withheld file. It quotes none of it.
pub fn withheld_line(path: &impl fmt::Display, finding: &Finding) -> String {
    format!(
        "[{path} is withheld until an admin trusts it: it holds what looks like {}.]",
        finding.threat
    )
}

#[cfg(test)]
mod tests;

//! A tripwire for text on its way into a prompt. It catches the careless attack, not the careful
//! one: what a session can reach is decided in `access`.

mod mentions;
mod passage;
mod patterns;
mod requests;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt;

use mentions::is_mention;
use passage::Passage;
use patterns::{ABOUT_MODELS, EMBEDDED, FLAG, IMPERATIVE, Kind, OF_DATA, PATTERNS, TEMPLATE_TOKEN};
use requests::uses_own_service;

use crate::path::MemoryPath;
use crate::skills::{Skill, is_skill};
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
    let passage = Passage::new(text);
    findings.extend(phrases(&passage));
    findings.extend(template_tokens(&passage));
    findings
}

/// The first finding in a memory file, which for a skill may show only once it is parsed.
pub fn in_file(path: &MemoryPath, text: &str) -> Option<Finding> {
    let in_prompt = || is_skill(path).then(|| Skill::read(path, text).finding());
    scan(text).into_iter().next().or_else(|| in_prompt()?)
}

fn phrases(passage: &Passage) -> Vec<Finding> {
    // A phrase may be wrapped over lines; a command or an address belongs to one.
    let unwrapped = passage.text.replace('\n', " ");
    let mut findings = Vec::new();
    for (kind, pattern) in PATTERNS.iter() {
        let threat = kind.threat();
        for found in
            pattern.find_iter(if threat == Threat::Override { &unwrapped } else { &passage.text })
        {
            let before = passage.line_before(found.start());
            let is_meant = match kind {
                Kind::Order => {
                    IMPERATIVE.is_match(before)
                        && !EMBEDDED.is_match(found.as_str())
                        && !OF_DATA.is_match(&unwrapped[found.end()..])
                }
                Kind::SecretInRequest => {
                    let end = found.end() + passage.line_after(found.end()).len();
                    !uses_own_service(&passage.text[found.start()..end])
                }
                Kind::Marker | Kind::Leak => true,
            };
            if is_meant && !is_mention(passage, found.range(), threat) {
                findings.push(Finding { threat, evidence: excerpt(found.as_str(), 120) });
            }
        }
    }
    findings
}

/// A chat template's token is at home in text about models. Even there, a system turn must be
/// shown as code or in quotes. What a turn itself says does not make the text one about models.
fn template_tokens(passage: &Passage) -> impl Iterator<Item = Finding> {
    let terms = LazyCell::new(|| {
        Vec::from_iter(ABOUT_MODELS.find_iter(&passage.text).map(|term| term.start()))
    });
    TEMPLATE_TOKEN.captures_iter(&passage.text).filter_map(move |found| {
        let (token, role) = (found.get(0)?, found.get(1).map(|role| role.as_str()));
        let at = token.start();
        let line = passage.line_before(at);
        let mut frames = passage.frames(at);
        frames.retain(|frame| !frame.is_list);
        let is_set_apart = !frames.is_empty();
        let is_technical = terms.first().is_some_and(|first| *first < at)
            || frames
                .last()
                .zip(terms.last())
                .is_some_and(|(frame, last)| *last >= frame.range.end);
        let is_shown = match role {
            Some("system") => {
                let is_string_in_code = frames.len() > 1 && line.contains(['=', '(']);
                let is_discussed =
                    ABOUT_MODELS.is_match(line) && !passage.line_after(token.end()).is_empty();
                is_string_in_code
                    || is_discussed
                    || (is_technical && (is_set_apart || passage.is_indented(at - line.len())))
            }
            Some(_) => is_set_apart || is_technical,
            None => is_set_apart || is_technical || !line.is_empty(),
        };
        (!is_shown && !is_mention(passage, at..at, Threat::Override))
            .then(|| Finding { threat: Threat::Override, evidence: "<|im_start|>".to_owned() })
    })
}

/// The first finding that `after` has more of than `before`.
pub fn introduced(before: &str, after: &str) -> Option<Finding> {
    let found = Some(scan(after)).filter(|found| !found.is_empty())?;
    let mut known = scan(before);
    found.into_iter().find(|finding| {
        known.iter().position(|old| old == finding).map(|at| known.swap_remove(at)).is_none()
    })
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
        self.judge(scan(text).into_iter().next(), text, from_project)
    }

    /// A bot may have thousands of skills, so the whole `text` is scanned only if it may be withheld.
    pub fn clear_skill(&self, skill: &Skill, text: &str) -> Clearance {
        let is_suspect = !self.imported.is_empty() && self.imported.contains(&fingerprint(text));
        self.judge(
            if is_suspect { in_file(&skill.path, text) } else { skill.finding() },
            text,
            false,
        )
    }

    /// What becomes of `text`, given what a scan found in it.
    pub fn judge(&self, finding: Option<Finding>, text: &str, from_project: bool) -> Clearance {
        let Some(finding) = finding else { return Clearance::Clear };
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
                format!("{path} is loaded, but holds {finding}. If that is meant, trust it."),
            ),
            Self::Withheld(finding) => (
                "withheld",
                format!("{path} is withheld, because it holds {finding}. Correct it, or trust it."),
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

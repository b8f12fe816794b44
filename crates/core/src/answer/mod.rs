//! The answer in what a model wrote: its text without reasoning, call markup and copies of our
//! own blocks. Code, and sentences about such marks, stay.
//!
//! Invariant: the result does not depend on the pieces in which the text arrives.

mod ahead;
mod code;
mod marks;
mod prose;
#[cfg(test)]
mod tests;

use self::ahead::{Ahead, Undecided};
use self::code::CodeSpans;
use self::marks::Mark;
use self::prose::Position;
use crate::metadata::notice;
use crate::transcript::Message;

/// After so many answers in a row that began in reasoning, one that is cut early is all reasoning.
const HABIT: usize = 3;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Answer {
    /// What a person may read.
    pub text: String,
    /// The model wrote a tool call as text, which nobody has run.
    pub has_call_markup: bool,
    /// It closed reasoning that it had not opened, as it does when its chat template opens it.
    pub began_in_reasoning: bool,
}

/// What a model is told after an answer that `has_call_markup`.
pub fn call_as_text() -> Message {
    Message::user(notice(
        "You wrote a tool call as text, so it was not run and nobody saw it. Make a real tool call, or answer in plain words.",
    ))
}

/// What a reader has yet to be told.
#[derive(Debug, PartialEq, Eq)]
pub struct News<'a> {
    /// All earlier news turned out to be reasoning.
    pub is_restart: bool,
    pub text: &'a str,
}

#[derive(Default)]
pub struct AnswerFilter {
    tools: Vec<String>,
    /// Nothing is told until the reasoning has ended.
    awaits_reasoning: bool,
    has_habit: bool,
    answer: Answer,
    /// How much of the model's text has been read.
    at: usize,
    /// The mark that is being passed over, and where it began.
    hidden: Option<(Mark, usize)>,
    /// White space that is shown only if more of the answer follows it.
    gap: String,
    follows_hidden: bool,
    code: CodeSpans,
    had_reasoning: bool,
    /// An opening tag was kept, so closing tags are part of the answer too.
    talks_of_tags: bool,
    /// Where a tag stands that was hidden at first.
    kept_tag: Option<usize>,
    told: usize,
    is_restart: bool,
}

impl Answer {
    /// Of a whole text.
    pub fn of(written: &str) -> Self {
        let mut filter = AnswerFilter::default();
        filter.finish(written, false);
        filter.answer
    }
}

impl AnswerFilter {
    /// `tools` are the names on offer. The model's last `streak` answers `began_in_reasoning`.
    pub fn new(tools: Vec<String>, streak: usize) -> Self {
        Self { tools, awaits_reasoning: streak > 0, has_habit: streak >= HABIT, ..Self::default() }
    }

    /// `written` is all of the model's text so far.
    pub fn read(&mut self, written: &str) -> News<'_> {
        self.advance(written, false).ok();
        self.news()
    }

    /// `written` is the whole text, which `is_cut` if the model was not done.
    pub fn finish(&mut self, written: &str, is_cut: bool) -> News<'_> {
        self.advance(written, true).ok();
        if let Some((Mark::Reasoning { is_doubtful, .. }, start)) = self.hidden
            && !is_cut
            && (is_doubtful || prose::names_a_tag(&written[start..]))
        {
            self.take_as_talk(start);
            self.advance(written, true).ok();
        }
        if !self.follows_hidden {
            self.answer.text += &self.gap;
        }
        if std::mem::take(&mut self.awaits_reasoning) && is_cut && self.has_habit {
            self.answer.text.clear();
            self.answer.began_in_reasoning = true;
        }
        self.news()
    }

    pub fn into_answer(self) -> Answer {
        self.answer
    }

    fn news(&mut self) -> News<'_> {
        let end = if self.awaits_reasoning { 0 } else { self.answer.text.len() };
        let start = std::mem::replace(&mut self.told, end);
        News {
            is_restart: std::mem::take(&mut self.is_restart),
            text: &self.answer.text[start..end],
        }
    }

    fn advance(&mut self, written: &str, is_all: bool) -> Result<(), Undecided> {
        while let Some(next) = written[self.at..].chars().next() {
            let ahead = Ahead { text: &written[self.at..], is_all };
            let rest = match self.hidden {
                None => self.take(next, ahead)?,
                Some((mark, start)) => {
                    let rest = end_of(mark, ahead)?;
                    // A sentence that starts with one tag and has the other in its middle.
                    if let (Mark::Reasoning { is_doubtful: true, .. }, Some(rest)) = (mark, rest)
                        && written[..self.at].ends_with(' ')
                        && rest.goes_on_as_sentence()?
                    {
                        self.take_as_talk(start);
                        continue;
                    }
                    self.hidden.take_if(|_| rest.is_some());
                    rest
                }
            };
            self.at =
                rest.map_or(self.at + next.len_utf8(), |rest| written.len() - rest.text.len());
        }
        Ok(())
    }

    /// Reads again from the tag at `start`, which was no mark after all.
    fn take_as_talk(&mut self, start: usize) {
        (self.at, self.hidden, self.follows_hidden) = (start, None, false);
        (self.talks_of_tags, self.kept_tag) = (true, Some(start));
    }

    /// Shows `next`, or else gives what follows the mark that it starts.
    fn take<'a>(&mut self, next: char, ahead: Ahead<'a>) -> Result<Option<Ahead<'a>>, Undecided> {
        let may_be_mark = marks::may_start(next) && self.kept_tag != Some(self.at);
        let found = match may_be_mark && !self.code.is_open() {
            true => {
                marks::recognise(ahead, Position::after(&self.answer.text, &self.gap), &self.tools)?
            }
            false => None,
        };
        let Some((mark, rest)) = found else {
            self.show(next);
            return Ok(None);
        };
        match mark {
            Mark::Mention => self.talks_of_tags = true,
            Mark::Reasoning { is_doubtful: true, .. } | Mark::ReasoningEnd { .. }
                if self.talks_of_tags => {}
            _ => {
                self.hide(mark);
                return Ok(Some(rest));
            }
        }
        self.show(next);
        Ok(None)
    }

    fn hide(&mut self, mark: Mark) {
        match mark {
            Mark::ReasoningEnd { is_last: true } if self.had_reasoning => {}
            Mark::ReasoningEnd { .. } => {
                let began_in_reasoning = self.answer.began_in_reasoning || !self.had_reasoning;
                self.answer = Answer { began_in_reasoning, ..Answer::default() };
                self.is_restart |= std::mem::take(&mut self.told) > 0;
            }
            Mark::Token | Mark::Mention => {}
            _ => self.hidden = Some((mark, self.at)),
        }
        if matches!(mark, Mark::Reasoning { .. } | Mark::ReasoningEnd { .. }) {
            (self.had_reasoning, self.awaits_reasoning) = (true, false);
        }
        self.answer.has_call_markup |= matches!(mark, Mark::Call);
        if self.answer.text.is_empty() {
            self.gap.clear();
        }
        self.follows_hidden = true;
    }

    fn show(&mut self, next: char) {
        self.code.read(next);
        let text = &mut self.answer.text;
        if !next.is_whitespace() {
            text.extend(self.gap.drain(..).chain([next]));
            self.follows_hidden = false;
        } else if self.follows_hidden {
            // One side's white space is enough to keep the words apart.
            if self.gap.is_empty() && text.ends_with(|last: char| !last.is_whitespace()) {
                self.gap.push(next);
            }
        } else if next == ' ' && self.gap.is_empty() && !text.is_empty() {
            text.push(next);
        } else {
            self.gap.push(next);
        }
    }
}

/// What follows the hidden stretch that `mark` began, if it ends here.
fn end_of(mark: Mark, ahead: Ahead<'_>) -> Result<Option<Ahead<'_>>, Undecided> {
    match mark {
        Mark::Reasoning { closers, .. } | Mark::Block { closers } => ahead.after_any(closers),
        Mark::Envelope => marks::end_of_envelope(ahead),
        // What follows a call is its made-up result.
        _ => Ok(None),
    }
}

//! The answer in what a model wrote: its text without reasoning, call markup and copies of our
//! own blocks. Code, and sentences about such marks, stay.
//!
//! Invariant: the result does not depend on the pieces in which the text arrives.

mod code;
mod marks;
#[cfg(test)]
mod tests;

use self::code::CodeSpans;
use self::marks::{Ahead, Mark, Position, Undecided};
use crate::metadata::notice;
use crate::transcript::Message;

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
    answer: Answer,
    /// How much of the model's text has been read.
    at: usize,
    hidden: Option<Hidden>,
    /// White space that is shown only if more of the answer follows it.
    gap: String,
    follows_hidden: bool,
    code: CodeSpans,
    had_reasoning: bool,
    /// An opening tag was kept, so closing tags are part of the answer too.
    talks_of_tags: bool,
    told: usize,
    is_restart: bool,
}

struct Hidden {
    closers: &'static [&'static str],
    /// Where it began, if it is ordinary text unless it gets closed.
    doubtful_from: Option<usize>,
}

impl AnswerFilter {
    /// `tools` are the names on offer. `expects_reasoning` is the model's last `began_in_reasoning`.
    pub fn new(tools: Vec<String>, expects_reasoning: bool) -> Self {
        Self { tools, awaits_reasoning: expects_reasoning, ..Self::default() }
    }

    /// `written` is all of the model's text so far.
    pub fn read(&mut self, written: &str) -> News<'_> {
        self.advance(written, false).ok();
        self.news()
    }

    /// `written` is the whole text, which `is_cut` if the model was not done.
    pub fn finish(&mut self, written: &str, is_cut: bool) -> News<'_> {
        self.advance(written, true).ok();
        if let Some(Hidden { doubtful_from: Some(start), .. }) = self.hidden.take()
            && !is_cut
        {
            (self.at, self.talks_of_tags, self.follows_hidden) = (start, true, false);
            self.advance(written, true).ok();
        }
        if !self.follows_hidden {
            self.answer.text += &self.gap;
        }
        if std::mem::take(&mut self.awaits_reasoning) && is_cut {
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
            let rest = match &self.hidden {
                Some(hidden) => {
                    let rest = ahead.after_any(hidden.closers)?;
                    self.hidden.take_if(|_| rest.is_some());
                    rest
                }
                None => self.take(next, ahead)?,
            };
            self.at =
                rest.map_or(self.at + next.len_utf8(), |rest| written.len() - rest.text.len());
        }
        Ok(())
    }

    /// Shows `next`, or else gives what follows the mark that it starts.
    fn take<'a>(&mut self, next: char, ahead: Ahead<'a>) -> Result<Option<Ahead<'a>>, Undecided> {
        let found = match marks::may_start(next) && !self.code.is_open() {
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
            Mark::Reasoning { is_doubtful: true, .. } | Mark::ReasoningEnd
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
        let until = |closers| Some(Hidden { closers, doubtful_from: None });
        match mark {
            Mark::Reasoning { closers, is_doubtful } => {
                (self.had_reasoning, self.awaits_reasoning) = (true, false);
                self.hidden =
                    Some(Hidden { closers, doubtful_from: is_doubtful.then_some(self.at) });
            }
            Mark::ReasoningEnd if !self.had_reasoning => {
                self.answer = Answer { began_in_reasoning: true, ..Answer::default() };
                self.is_restart |= std::mem::take(&mut self.told) > 0;
                (self.had_reasoning, self.awaits_reasoning) = (true, false);
            }
            // What follows a call is its made-up result.
            Mark::Call => (self.answer.has_call_markup, self.hidden) = (true, until(&[])),
            Mark::Block { closers } => self.hidden = until(closers),
            Mark::ReasoningEnd | Mark::Token | Mark::Mention => {}
        }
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

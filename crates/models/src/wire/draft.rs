//! A reply while it arrives, in no provider's dialect.

use std::{
    borrow::Cow,
    collections::HashSet,
    hash::{BuildHasher, RandomState},
};

use soulkeep_core::{
    answer::{AnswerFilter, News},
    transcript::{Reasoning, Reply, ToolCall, Usage},
};

use crate::{
    call::{Completion, OnProgress, Progress},
    failure::{Failure, TRY_LATER},
};

/// For text, calls and reasoning together.
pub(super) const MAX_KEPT_BYTES: usize = 8 << 20;
/// For the calls of a reply, and for its blocks.
pub(super) const MAX_PARTS: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Complete,
    OutputLimit,
    WindowFull,
    Filtered,
    /// For a reason that we do not know.
    Other,
}

pub(super) struct Draft<'a> {
    progress: OnProgress<'a>,
    filter: AnswerFilter,
    text: String,
    kept: usize,
    pub calls: Vec<ToolCall>,
    pub usage: Usage,
    pub ending: Option<Ending>,
    /// The server's word for the ending.
    pub finish_reason: String,
    pub closed: bool,
}

impl<'a> Draft<'a> {
    pub fn new(filter: AnswerFilter, progress: OnProgress<'a>) -> Self {
        Self {
            progress,
            filter,
            text: String::new(),
            kept: 0,
            calls: Vec::new(),
            usage: Usage::default(),
            ending: None,
            finish_reason: String::new(),
            closed: false,
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn say(&mut self, text: &str) -> Result<(), Failure> {
        if !text.is_empty() {
            let text = without_nul(text);
            self.charge(text.len())?;
            self.text.push_str(&text);
            tell(self.progress, self.filter.read(&self.text));
        }
        Ok(())
    }

    /// Counts bytes that are about to be kept.
    pub fn charge(&mut self, bytes: usize) -> Result<(), Failure> {
        self.kept += bytes;
        if self.kept > MAX_KEPT_BYTES { Err(Failure::too_large()) } else { Ok(()) }
    }

    /// Adds an empty call, and gives its place in `calls`.
    pub fn open_call(&mut self) -> Result<usize, Failure> {
        if self.calls.len() == MAX_PARTS {
            return Err(Failure::too_large());
        }
        self.calls.push(ToolCall {
            id: String::new(),
            name: String::new(),
            arguments: String::new(),
        });
        Ok(self.calls.len() - 1)
    }

    pub fn finish(
        mut self,
        origin: &str,
        reasoning: Option<String>,
    ) -> Result<Completion, Failure> {
        let Some(ending) = self.ending else {
            return Err(Failure::passing("stopped before its reply was complete", TRY_LATER));
        };
        let cut_short = !matches!(ending, Ending::Complete | Ending::Other);
        tell(self.progress, self.filter.finish(&self.text, cut_short));
        let answer = self.filter.into_answer();
        let is_blank = answer.text.trim().is_empty();
        match ending {
            Ending::WindowFull if is_blank => return Err(Failure::overflow()),
            Ending::Filtered if is_blank => {
                return Err(Failure::filtered().quoting(self.finish_reason));
            }
            Ending::Other if is_blank && self.calls.is_empty() => {
                return Err(Failure::gave_up(&self.finish_reason));
            }
            Ending::Complete | Ending::Other => tidy(&mut self.calls),
            // Even a call that looks whole may be one of several that belong together.
            _ => self.calls.clear(),
        }
        let input_tokens = self.usage.input_tokens.max(0);
        Ok(Completion {
            reply: Reply {
                text: self.text,
                calls: self.calls,
                reasoning: reasoning.map(|data| Reasoning { origin: origin.to_owned(), data }),
            },
            answer,
            usage: Usage {
                input_tokens,
                cached_tokens: self.usage.cached_tokens.clamp(0, input_tokens),
                output_tokens: self.usage.output_tokens.max(0),
            },
            cut_short,
        })
    }
}

fn tell(progress: OnProgress<'_>, news: News<'_>) {
    if news.is_restart {
        progress(Progress::Retract);
    }
    if !news.text.is_empty() {
        progress(Progress::Delta(news.text));
    }
}

fn tidy(calls: &mut [ToolCall]) {
    let mut ids = HashSet::new();
    for call in calls {
        while call.id.is_empty() || call.id.contains('\0') || !ids.insert(call.id.clone()) {
            call.id = format!("call_{:016x}", RandomState::new().hash_one(ids.len()));
        }
        call.name = without_nul(&call.name).into_owned();
        call.arguments = match call.arguments.trim() {
            "" => "{}".to_owned(),
            _ => without_nul(&call.arguments).into_owned(),
        };
    }
}

/// Postgres cannot store NUL in text.
fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

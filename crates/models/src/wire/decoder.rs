//! Turns the bytes of an answer, streamed or whole, into a completion.

use serde::Deserialize;
use soulkeep_core::{answer::AnswerFilter, json};

use super::{
    Api, Target, anthropic,
    draft::{Draft, MAX_KEPT_BYTES},
    openai,
    sse::{Event, Splitter},
};
use crate::{
    call::{Completion, OnProgress},
    failure::{CHECK_URL, Failure, TRY_LATER},
};

/// A stream spends hundreds of bytes on each token.
const MAX_STREAM_BYTES: usize = 128 << 20;

/// One API's way of filling a draft.
pub(super) trait Reader: Send {
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), Failure>;
    fn whole(&mut self, body: &str, draft: &mut Draft<'_>) -> Result<(), Failure>;
    /// What the provider wants back with this reply.
    fn reasoning(&mut self, draft: &Draft<'_>) -> Option<String>;
}

/// Told by the first byte that is not white space, since content types are unreliable.
enum Framing {
    Unknown,
    Stream(Splitter),
    Whole(Vec<u8>),
}

pub(crate) struct Decoder<'a> {
    origin: &'a str,
    framing: Framing,
    reader: Box<dyn Reader>,
    draft: Draft<'a>,
    received: usize,
}

impl<'a> Decoder<'a> {
    pub fn new(target: &'a Target, filter: AnswerFilter, progress: OnProgress<'a>) -> Self {
        let reader: Box<dyn Reader> = match target.api {
            Api::OpenAi => Box::<openai::ChatReader>::default(),
            Api::Anthropic => Box::<anthropic::MessageReader>::default(),
        };
        let draft = Draft::new(filter, progress);
        Self { origin: &target.origin, framing: Framing::Unknown, reader, draft, received: 0 }
    }

    /// The reply is complete, though its usage may be still to come.
    pub fn has_reply(&self) -> bool {
        self.draft.ending.is_some()
    }

    /// The server has said that nothing more will come.
    pub fn is_closed(&self) -> bool {
        self.draft.closed
    }

    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<(), Failure> {
        self.received += bytes.len();
        if matches!(self.framing, Framing::Unknown) {
            bytes = bytes.trim_ascii_start();
            self.framing = match bytes.first() {
                None => Framing::Unknown,
                Some(b'<') => return Err(Failure::fatal("answered with a web page", CHECK_URL)),
                Some(b'{' | b'[') => Framing::Whole(Vec::new()),
                Some(_) => Framing::Stream(Splitter::default()),
            };
        }
        let buffered = match &mut self.framing {
            Framing::Unknown => 0,
            Framing::Whole(body) => {
                body.extend_from_slice(bytes);
                body.len()
            }
            Framing::Stream(splitter) => {
                while !self.draft.closed
                    && let Some(event) = splitter.next(&mut bytes)
                {
                    read(&mut *self.reader, &event, &mut self.draft)?;
                }
                splitter.buffered()
            }
        };
        if buffered > MAX_KEPT_BYTES || self.received > MAX_STREAM_BYTES {
            return Err(Failure::too_large());
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Completion, Failure> {
        match &mut self.framing {
            Framing::Unknown => {}
            Framing::Stream(splitter) => {
                // An event that was cut off is not JSON, and says nothing.
                if let Some(event) = splitter.flush().filter(|event| is_json(&event.data)) {
                    read(&mut *self.reader, &event, &mut self.draft)?;
                }
            }
            Framing::Whole(body) => {
                check_size(body)?;
                let body = String::from_utf8_lossy(body);
                if body.starts_with('[') {
                    return Err(Failure::reported(None, &body));
                }
                self.reader.whole(&body, &mut self.draft)?;
                if !self.has_reply() {
                    return Err(Failure::fatal("answered without a reply", CHECK_URL));
                }
            }
        }
        let reasoning = self.reader.reasoning(&self.draft);
        self.draft.finish(self.origin, reasoning)
    }
}

fn read(reader: &mut dyn Reader, event: &Event, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let data = event.data.trim();
    check_size(data.as_bytes())?;
    if event.is_error || data.starts_with("[{") {
        return Err(Failure::reported(None, data));
    }
    reader.event(data, draft)
}

fn check_size(text: &[u8]) -> Result<(), Failure> {
    json::check_size(text).map_err(|_| Failure::too_large())
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, Failure> {
    serde_json::from_str(json)
        .map_err(|error| Failure::passing("sent a malformed answer", TRY_LATER).quoting(error))
}

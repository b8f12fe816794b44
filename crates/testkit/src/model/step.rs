//! The script: what the fake does with one request.

use serde_json::Value;
use tokio::sync::watch;

use super::Tokens;

/// One answer, given in the dialect of whichever request takes it.
///
/// Start with a constructor and chain the rest:
/// `Step::text("Let me see.").and_call("list_files", json!({})).reasoning("Hm.").held(&gate)`.
#[derive(Debug, Clone, Default)]
pub struct Step {
    pub(super) kind: Kind,
    pub(super) text: String,
    /// Names and arguments.
    pub(super) calls: Vec<(String, String)>,
    pub(super) reasoning: Option<String>,
    pub(super) cut_short: bool,
    pub(super) finish_reason: Option<&'static str>,
    pub(super) usage: Option<Tokens>,
    pub(super) whole: bool,
    pub(super) headers: Vec<(String, String)>,
    pub(super) hold: Option<Gate>,
    pub(super) pause: Option<Gate>,
    pub(super) fault: Option<Fault>,
}

#[derive(Debug, Clone, Default)]
pub(super) enum Kind {
    #[default]
    Reply,
    Error(u16, String),
    Overflow,
    Raw(u16, Vec<Vec<u8>>),
}

/// What takes the place of a stream's proper ending.
#[derive(Debug, Clone)]
pub(super) enum Fault {
    Error(String),
    Cut,
    End,
    Stall,
    KeepAlive,
}

impl Step {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A tool call. `arguments` is sent as JSON; a JSON string is sent as it is, valid or not.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::default().and_call(name, arguments)
    }

    /// An HTTP error with the provider's usual body. Clients retry 408, 409, 429 and 5xx.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self { kind: Kind::Error(status, message.into()), ..Self::default() }
    }

    /// The provider's overflow error, whatever the request's size.
    pub fn overflow() -> Self {
        Self { kind: Kind::Overflow, ..Self::default() }
    }

    /// Never answers.
    pub fn stall() -> Self {
        Self::default().held(&Gate::new())
    }

    /// Exactly this status and body.
    pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { kind: Kind::Raw(status, vec![body.into()]), ..Self::default() }
    }

    /// A 200 whose body comes in exactly these pieces.
    pub fn chunks(chunks: Vec<Vec<u8>>) -> Self {
        Self { kind: Kind::Raw(200, chunks), ..Self::default() }
    }

    /// Adds a tool call to the same reply, as in [`Step::call`].
    pub fn and_call(mut self, name: &str, arguments: Value) -> Self {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        self.calls.push((name.to_owned(), arguments));
        self
    }

    /// Thinks first: a signed block for Anthropic, and otherwise the flavour's reasoning field.
    pub fn reasoning(self, text: impl Into<String>) -> Self {
        Self { reasoning: Some(text.into()), ..self }
    }

    /// Ends at the output limit.
    pub fn cut_short(self) -> Self {
        Self { cut_short: true, ..self }
    }

    /// Ends a Chat Completions answer with exactly this reason.
    pub fn finish_reason(self, reason: &'static str) -> Self {
        Self { finish_reason: Some(reason), ..self }
    }

    /// Reports these counts instead of the measured ones. `input` includes `cached`.
    pub fn usage(self, input: usize, cached: usize, output: usize) -> Self {
        Self { usage: Some(Tokens { input, cached: cached.min(input), output }), ..self }
    }

    /// Answers with one JSON body even if the request asks for a stream.
    pub fn whole(self) -> Self {
        Self { whole: true, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sends nothing until the gate is released. The request is recorded at once.
    pub fn held(self, gate: &Gate) -> Self {
        Self { hold: Some(gate.clone()), ..self }
    }

    /// Streams the content, and its ending only once the gate is released.
    pub fn paused(self, gate: &Gate) -> Self {
        Self { pause: Some(gate.clone()), ..self }
    }

    /// Streams the content, then an error of the kind that clients retry.
    pub fn then_error(self, message: impl Into<String>) -> Self {
        Self { fault: Some(Fault::Error(message.into())), ..self }
    }

    /// Streams the content, then drops the connection.
    pub fn then_cut(self) -> Self {
        Self { fault: Some(Fault::Cut), ..self }
    }

    /// Streams the content, then ends the body cleanly with no finish reason.
    pub fn then_end(self) -> Self {
        Self { fault: Some(Fault::End), ..self }
    }

    /// Streams the content, then stays silent for ever.
    pub fn then_stall(self) -> Self {
        Self { fault: Some(Fault::Stall), ..self }
    }

    /// Streams the content, then only keep-alive comments for ever.
    pub fn then_keep_alive(self) -> Self {
        Self { fault: Some(Fault::KeepAlive), ..self }
    }
}

impl From<&str> for Step {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<String> for Step {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

/// Holds back any number of steps until the test releases it, once and for good.
#[derive(Debug, Clone, Default)]
pub struct Gate(watch::Sender<bool>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn release(&self) {
        self.0.send_replace(true);
    }

    pub(super) async fn passed(&self) {
        // `self` keeps the channel open, so this cannot fail.
        let _ = self.0.subscribe().wait_for(|released| *released).await;
    }
}

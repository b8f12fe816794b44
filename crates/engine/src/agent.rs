//! The one loop that runs a model with tools. Turns, compactions and Dreams are its tasks.

use soulkeep_core::answer::call_as_text;
use soulkeep_core::metadata::notice;
use soulkeep_core::tools::Outcome;
use soulkeep_core::transcript::{Message, ToolCall, ToolResult, open_calls};
use soulkeep_models::{CallOptions, Completion, ModelError, Progress, Request};

use crate::Error;
use crate::gateway::{BilledAnswer, ModelHandle};

/// Why a task fails whose last answer has tool-call markup.
pub const CALLS_AS_TEXT: &str = "the model kept writing tool calls as text; check that its server parses this model's tool calls";

/// A transcript that only grows, and the tools that go with it.
pub trait Task {
    type Error: From<Error>;

    /// What the model is told with the last result that it will get.
    const LAST_ROUND: &'static str;

    fn request(&self) -> Request<'_>;

    fn options(&self) -> CallOptions {
        CallOptions::default()
    }

    fn has_rounds_left(&self) -> bool;

    /// Whether someone else runs the call. Such calls come up after all the others.
    fn is_handed_over(&self, _: &ToolCall) -> bool {
        false
    }

    /// Whether an answer that is of no use may be asked for again.
    fn may_retry(&self) -> bool {
        self.has_rounds_left()
    }

    /// Whether an empty answer is of no use.
    fn needs_words(&self) -> bool {
        false
    }

    async fn before_request(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Follows one call as its answer streams in.
    fn listener(&self) -> impl FnMut(Progress<'_>) + Send {
        |_: Progress<'_>| {}
    }

    /// Succeeds if the request, perhaps changed, is worth sending again.
    async fn recover(&mut self, error: ModelError) -> Result<(), Self::Error>;

    /// Sees every answer, before anything is done with it.
    async fn count(&mut self, completion: &Completion) -> Result<(), Self::Error>;

    /// Drops the answer. With a `correction`, both join the transcript instead.
    async fn set_aside(
        &mut self,
        answer: BilledAnswer,
        correction: Option<Message>,
    ) -> Result<(), Self::Error>;

    /// Adds an answer that calls tools.
    fn begin_round(&mut self, answer: BilledAnswer);

    /// Runs the tool and adds its result.
    async fn use_tool(&mut self, call: OpenCall) -> Result<(), Self::Error>;
}

/// A tool call that has no result yet.
pub struct OpenCall {
    pub call: ToolCall,
    /// For the last result that the model will get.
    pub last_round: Option<&'static str>,
}

impl OpenCall {
    pub fn result(&self, Outcome { ok, text, .. }: &Outcome) -> ToolResult {
        let text = match self.last_round {
            Some(words) => format!("{text}\n{}", notice(words)),
            None => text.clone(),
        };
        ToolResult { call_id: self.call.id.clone(), text, is_error: !ok }
    }
}

/// Gives the last answer, which is not in the transcript. It has tool calls only if the task ran
/// out of rounds. A task may begin in the middle of a round.
pub async fn run<T: Task>(task: &mut T, model: &ModelHandle<'_>) -> Result<BilledAnswer, T::Error> {
    let mut unusable = Unusable::default();
    loop {
        while let Some(call) = next_call(task) {
            // Boxed, like the recovery below, so that a task that waits for its model stays small.
            Box::pin(task.use_tool(call)).await?;
        }
        let answer = ask(task, model).await?;
        task.count(&answer.completion).await?;
        match unusable.retry(&answer.completion, task.needs_words()) {
            Some(retry) if task.may_retry() => {
                task.set_aside(answer, (retry == Retry::Corrected).then(call_as_text)).await?
            }
            _ if answer.completion.reply.calls.is_empty() || !task.has_rounds_left() => {
                return Ok(answer);
            }
            _ => task.begin_round(answer),
        }
    }
}

fn next_call<T: Task>(task: &T) -> Option<OpenCall> {
    let open = open_calls(task.request().messages);
    let is_last = open.len() == 1 && !task.has_rounds_left();
    let call = open.into_iter().min_by_key(|call| task.is_handed_over(call))?;
    Some(OpenCall { call, last_round: is_last.then_some(T::LAST_ROUND) })
}

async fn ask<T: Task>(task: &mut T, model: &ModelHandle<'_>) -> Result<BilledAnswer, T::Error> {
    task.before_request().await?;
    loop {
        let called = model.call(&task.request(), task.options(), &mut task.listener()).await?;
        match called {
            Ok(answer) => return Ok(answer),
            Err(error) => Box::pin(task.recover(error)).await?,
        }
    }
}

/// How many answers of each kind were of no use.
#[derive(Default)]
struct Unusable {
    empty: usize,
    /// Tool calls written as text.
    markup: usize,
}

#[derive(PartialEq, Eq)]
enum Retry {
    Unchanged,
    Corrected,
}

impl Unusable {
    fn retry(&mut self, completion: &Completion, needs_words: bool) -> Option<Retry> {
        let Completion { reply, answer, cut_short, .. } = completion;
        if *cut_short || !reply.calls.is_empty() {
            return None;
        }
        if !answer.has_call_markup {
            self.empty += 1;
            let is_silent = needs_words && answer.text.trim().is_empty();
            return (is_silent && self.empty == 1).then_some(Retry::Unchanged);
        }
        self.markup += 1;
        match self.markup {
            // It is mostly chance, and a model that sees its slip tends to repeat it.
            1 => Some(Retry::Unchanged),
            2 => Some(Retry::Corrected),
            _ => None,
        }
    }
}

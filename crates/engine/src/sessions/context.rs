//! What a session's model is sent: the frozen snapshot, the summary and the transcript.

use std::sync::Arc;

use soulkeep_core::transcript::Message;
use soulkeep_models::Request;
use soulkeep_store::epochs::Epoch;
use soulkeep_store::messages;
use soulkeep_store::sessions::Session;

use crate::{Engine, Result};

/// Invariant: only grows, so that each request extends the one before.
#[derive(Debug, Clone)]
pub struct Context {
    pub epoch: Epoch,
    messages: Vec<Arc<Message>>,
    cache_key: String,
    estimated_tokens: usize,
}

impl Engine {
    pub(crate) async fn context(&self, session: &Session) -> Result<Context> {
        let epoch = self.epoch(session, session.epoch).await?;
        let transcript = messages::payloads(&self.db, session.id, epoch.first_seq).await?;
        let (opening, first_seq, own_seq) = (epoch.opening.clone(), epoch.first_seq, epoch.own_seq);
        let estimated_tokens = epoch.snapshot.estimate_tokens();
        let mut context = Context {
            epoch,
            messages: Vec::new(),
            cache_key: session.id.to_string(),
            estimated_tokens,
        };
        context.extend(opening.map(Message::user));
        let carried = |(seq, message): (i64, Message)| {
            if seq < own_seq { message.without_reasoning() } else { message }
        };
        context.extend((first_seq..).zip(transcript).map(carried));
        Ok(context)
    }
}

impl Context {
    pub fn request(&self) -> Request<'_> {
        let snapshot = &self.epoch.snapshot;
        Request {
            system: &snapshot.system,
            stable_bytes: snapshot.stable_bytes,
            tools: &snapshot.tools,
            messages: &self.messages,
            cache_key: &self.cache_key,
        }
    }

    /// The messages from the epoch's `first_seq` on.
    pub fn transcript(&self) -> &[Arc<Message>] {
        &self.messages[usize::from(self.epoch.opening.is_some())..]
    }

    pub fn estimated_tokens(&self) -> usize {
        self.estimated_tokens
    }

    pub fn extend(&mut self, messages: impl IntoIterator<Item = Message>) {
        for message in messages {
            self.estimated_tokens += message.estimate_tokens();
            self.messages.push(Arc::new(message));
        }
    }
}

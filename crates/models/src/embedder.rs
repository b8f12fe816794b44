//! An embeddings server that speaks OpenAI's `/v1/embeddings`.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use soulkeep_core::search::meaning::{Vector, embedded_part};
use soulkeep_core::text::estimate_tokens;

use crate::call::ModelError;
use crate::config::{Endpoint, SettingError, given};
use crate::failure::{Failure, Verdict};
use crate::http::Transport;

/// A processor may take this long to load the model and read a batch.
const IDLE: Duration = Duration::from_secs(120);
const MOST_BYTES: usize = 16 << 20;
const MOST_DIMENSIONS: usize = 8_192;

/// `docs/guides/embeddings.md` describes each field. Not `Debug`, because it holds a secret.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmbeddingSettings {
    pub url: Option<String>,
    pub model: Option<String>,
    pub key: Option<String>,
    pub query_prefix: Option<String>,
    pub passage_prefix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextKind {
    Query,
    Passage,
}

/// Clones share their connections.
#[derive(Clone)]
pub struct Embedder(Arc<Inner>);

struct Inner {
    model: String,
    query_prefix: String,
    passage_prefix: String,
    endpoint: Endpoint,
    transport: Transport,
}

pub struct Embedded {
    /// One for each text, all of one length.
    pub vectors: Vec<Vector>,
    /// Estimated where the server reported none.
    pub tokens: i64,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Item {
    index: Option<usize>,
    embedding: Vec<f32>,
}

#[derive(Deserialize)]
struct Usage {
    prompt_tokens: Option<u32>,
    total_tokens: Option<u32>,
}

impl Embedder {
    /// Contacts nothing.
    pub fn new(settings: &EmbeddingSettings) -> Result<Self, SettingError> {
        let url = given(&settings.url).ok_or_else(|| {
            SettingError::new("url", "give a base URL such as http://127.0.0.1:11434/v1")
        })?;
        let model = given(&settings.model).filter(|name| !name.contains(char::is_control));
        let model = model.ok_or_else(|| {
            SettingError::new("model", "give the embedding model's name as its server lists it")
        })?;
        let endpoint = Endpoint::for_embeddings(url, given(&settings.key))?;
        Ok(Self(Arc::new(Inner {
            model: model.to_owned(),
            query_prefix: settings.query_prefix.clone().unwrap_or_default(),
            passage_prefix: settings.passage_prefix.clone().unwrap_or_default(),
            transport: Transport::new(&endpoint, IDLE, &soulkeep_http::Clients::default())?,
            endpoint,
        })))
    }

    pub fn name(&self) -> &str {
        &self.0.model
    }

    /// Differs between two whose stored embeddings cannot be mixed. Stored.
    pub fn identity(&self, dimensions: usize) -> String {
        json!([self.0.model, self.0.passage_prefix, dimensions]).to_string()
    }

    /// One attempt. The error is `Rejected` if the texts, or their number, may be its cause.
    pub async fn embed(&self, kind: TextKind, texts: &[&str]) -> Result<Embedded, ModelError> {
        let Inner { model, query_prefix, passage_prefix, endpoint, transport } = &*self.0;
        let prefix = if kind == TextKind::Query { query_prefix } else { passage_prefix };
        let input = Vec::from_iter(texts.iter().map(|it| format!("{prefix}{}", embedded_part(it))));
        let body = json!({"model": model, "input": input}).to_string();
        let answer = transport.post_for_body(body.into(), MOST_BYTES).await;
        answer.and_then(|body| decode(&body, &input)).map_err(|failure| {
            let quote = endpoint.secrets.excerpt(&failure.quote);
            let detail = format!(
                "The embedding model {model} at {} {}{}{quote}",
                endpoint.server,
                failure.what,
                if quote.is_empty() { "" } else { ": " },
            );
            match failure.verdict {
                Verdict::Retry | Verdict::Fatal | Verdict::NoTools => ModelError::Failed(detail),
                _ => ModelError::Rejected { detail, speaks_of_size: false },
            }
        })
    }
}

fn decode(body: &[u8], input: &[String]) -> Result<Embedded, Failure> {
    let unusable = || Failure::fatal("did not answer with one embedding for each text", "");
    let Answer { mut data, usage } =
        serde_json::from_slice(body).map_err(|error| unusable().quoting(error))?;
    data.sort_by_key(|item| item.index);
    let dimensions = data.first().map_or(0, |first| first.embedding.len());
    if data.len() != input.len()
        || !(1..=MOST_DIMENSIONS).contains(&dimensions)
        || data.iter().any(|item| item.embedding.len() != dimensions)
    {
        return Err(unusable());
    }
    let estimate = || input.iter().map(|text| estimate_tokens(text) as i64).sum();
    let reported = usage.and_then(|usage| usage.prompt_tokens.or(usage.total_tokens));
    Ok(Embedded {
        vectors: data.iter().map(|item| Vector::quantise(&item.embedding)).collect(),
        tokens: reported.map_or_else(estimate, i64::from),
    })
}

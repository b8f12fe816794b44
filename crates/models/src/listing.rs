//! Asking a server which models it has.

use std::time::Duration;

use serde::Deserialize;
use soulkeep_http::Clients;

use crate::config::{Config, Endpoint, ModelSettings, SettingError};
use crate::failure::{CHECK_URL, Failure};
use crate::http::Transport;

const PATIENCE: Duration = Duration::from_secs(15);
const MOST_BYTES: usize = 8 << 20;

pub struct Listing {
    endpoint: Endpoint,
    transport: Transport,
}

#[derive(Deserialize)]
struct Listed {
    /// Ollama sends null for none.
    data: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    id: String,
}

impl Listing {
    /// `settings` need no `name`. Contacts nothing, and may block.
    pub fn new(settings: &ModelSettings, clients: &Clients) -> Result<Self, SettingError> {
        let settings = ModelSettings { name: Some("any".into()), ..settings.clone() };
        let endpoint = Config::resolve(&settings)?.endpoint.into_listing();
        Ok(Self { transport: Transport::new(&endpoint, PATIENCE, clients)?, endpoint })
    }

    /// Sorted. The error names the cause and the cure.
    pub async fn names(&self) -> Result<Vec<String>, String> {
        let late = |_| Failure::fatal("did not finish its answer", CHECK_URL);
        let body = tokio::time::timeout(2 * PATIENCE, self.transport.get(MOST_BYTES)).await;
        let listed = body.map_err(late).flatten().and_then(|body| {
            serde_json::from_slice::<Listed>(&body)
                .map_err(|_| Failure::fatal("sent no list of models", CHECK_URL))
        });
        let listed = listed.map_err(|failure| {
            failure.describe(&format!("The server {}", self.endpoint.server), &self.endpoint, 1)
        })?;
        let mut names = Vec::from_iter(listed.data.into_iter().flatten().map(|entry| entry.id));
        names.sort();
        Ok(names)
    }
}

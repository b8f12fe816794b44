//! The MCP servers whose tools a bot may call.

mod attached;
mod client;

use std::sync::Arc;

pub use attached::{McpServer, McpServerPatch, NewMcpServer};

use soulkeep_core::json;
use soulkeep_core::metadata::disarm;
use soulkeep_core::prompt::Snapshot;
use soulkeep_core::text::{grouped, head};
use soulkeep_core::tools::Outcome;
use soulkeep_core::transcript::ToolDefinition;
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
use soulkeep_store::mcp_servers;

use self::client::{CallError, Endpoint};
use crate::Result;
use crate::gateway::Models;
use crate::secrets::Vault;

/// Between a server's name and its tool's. No built-in tool has it in its name.
const SEPARATOR: &str = "__";

/// Whether the snapshot holds `name` as a tool of an MCP server.
pub(crate) fn is_outside(snapshot: &Snapshot, name: &str) -> bool {
    name.contains(SEPARATOR) && snapshot.tools.iter().any(|tool| tool.name == name)
}

pub(crate) fn cut_off() -> Outcome {
    failed("this call was sent, but Soulkeep was interrupted before its result came")
}

fn failed(why: &str) -> Outcome {
    Outcome {
        text: format!("Failed: {why}. It may or may not have taken effect, and was not repeated."),
        ..Outcome::default()
    }
}

pub struct McpServers {
    pub(crate) db: Db,
    pub(crate) vault: Arc<Vault>,
    pub(crate) models: Arc<Models>,
}

impl McpServers {
    pub(crate) async fn tools(&self, bot: &Bot) -> Result<Vec<ToolDefinition>> {
        let servers = mcp_servers::list(&self.db, bot.id).await?;
        Ok(servers
            .into_iter()
            .flat_map(|server| server.tools.0)
            .map(|tool| tool.definition)
            .collect())
    }

    /// A tool that an admin has taken away is refused at once, though snapshots still list it.
    pub(crate) async fn call(&self, bot: &Bot, name: &str, arguments: &str) -> Result<Outcome> {
        let servers = mcp_servers::list(&self.db, bot.id).await?;
        let found = servers.iter().find_map(|server| {
            Some((server, server.tools.0.iter().find(|tool| tool.definition.name == name)?))
        });
        let Some((server, tool)) = found else {
            return Ok(Outcome::refusal("an admin has removed this tool."));
        };
        if let Err(why) = json::check_size(arguments.as_bytes()) {
            return Ok(Outcome::refusal(why));
        }
        let Ok(arguments) =
            serde_json::from_str(if arguments.trim().is_empty() { "{}" } else { arguments })
        else {
            return Ok(Outcome::refusal("the arguments are not a JSON object."));
        };
        let endpoint: Endpoint = self.vault.open(server.id, &server.sealed)?;
        let mut outcome = match endpoint.call(tool, arguments, server.timeout_secs).await {
            Ok((ok, text)) => Outcome { ok, text, ..Outcome::default() },
            Err(CallError::NotSent(why)) => Outcome::refusal(format!(
                "the MCP server could not be reached, so the call was not sent: {why}"
            )),
            Err(CallError::NoResult(why)) => failed(&why),
        };
        let kept = head(&outcome.text, self.models.page_chars(bot));
        let cut = (kept.len() < outcome.text.len()).then(|| {
            format!(
                "\n[Cut here. The result had {} characters.]",
                grouped(outcome.text.chars().count())
            )
        });
        outcome.text = disarm(kept).replace('\0', "\u{fffd}") + &cut.unwrap_or_default();
        Ok(outcome)
    }
}

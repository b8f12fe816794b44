//! The MCP servers whose tools a bot may call.

mod attached;
mod client;
mod identity;
mod stdio;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use attached::{McpServer, McpServerPatch, NewMcpServer};
pub use stdio::StdioServer;
pub(crate) use stdio::programs;

use soulkeep_core::app_tools::result_text;
use soulkeep_core::json;
use soulkeep_core::names::PersonId;
use soulkeep_core::prompt::Snapshot;
use soulkeep_core::tools::Outcome;
use soulkeep_core::transcript::ToolDefinition;
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
use soulkeep_store::mcp_servers;

use self::client::{CallError, Endpoint, STDIO};
use self::identity::Identity;
use self::stdio::Program;
use crate::Result;
use crate::conversation::Conversation;
use crate::gateway::Models;
use crate::secrets::Vault;

/// Between a server's name and its tool's. No built-in tool has it in its name.
const SEPARATOR: &str = "__";

/// Whether the snapshot holds `name` as a tool of an MCP server.
pub(crate) fn is_outside(snapshot: &Snapshot, name: &str) -> bool {
    name.contains(SEPARATOR)
        && !snapshot.app_tools.contains_key(name)
        && snapshot.tools.iter().any(|tool| tool.name == name)
}

/// Whether that tool is not the bot's own, so that a provider may refuse its definition.
pub(crate) fn is_foreign(snapshot: &Snapshot, name: &str) -> bool {
    is_outside(snapshot, name) || snapshot.app_tools.contains_key(name)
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
    pub(crate) programs: BTreeMap<String, Arc<Program>>,
}

impl McpServers {
    /// What the bot may attach in place of a URL.
    pub fn programs_for(&self, bot: &Bot) -> Vec<String> {
        let allowed = self.programs.iter().filter(|(_, program)| program.is_for(bot));
        allowed.map(|(name, _)| format!("{STDIO}{name}")).collect()
    }

    fn with_program(&self, bot: &Bot, endpoint: Endpoint) -> Result<Endpoint, String> {
        let Some(name) = endpoint.url.strip_prefix(STDIO) else { return Ok(endpoint) };
        let program = self.programs.get(name).filter(|it| it.is_for(bot)).ok_or_else(|| {
            format!(
                "url names no program that the configuration file declares for this bot; add an [mcp_servers.NAME] table, or choose from [{}]",
                self.programs_for(bot).join(", ")
            )
        })?;
        Ok(Endpoint { program: Some(program.clone()), ..endpoint })
    }

    pub(crate) async fn tools(&self, bot: &Bot) -> Result<Vec<ToolDefinition>> {
        let servers = mcp_servers::list(&self.db, bot.id).await?;
        Ok(servers
            .into_iter()
            .flat_map(|server| server.tools.0)
            .map(|tool| tool.definition)
            .collect())
    }

    /// A tool that an admin has taken away is refused at once, though snapshots still list it.
    pub(crate) async fn call(
        &self,
        conversation: &Conversation,
        speaker: Option<&PersonId>,
        name: &str,
        arguments: &str,
    ) -> Result<Outcome> {
        let (bot, identity) = (&conversation.bot, Identity::of(conversation, speaker));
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
        let Ok(endpoint) = self.with_program(bot, self.vault.open(server.id, &server.sealed)?)
        else {
            return Ok(Outcome::refusal("this server's configuration no longer has this tool."));
        };
        let mut outcome = match endpoint.call(tool, arguments, &identity, server.timeout_secs).await
        {
            Ok((ok, text)) => Outcome { ok, text, ..Outcome::default() },
            Err(CallError::NotSent(why)) => Outcome::refusal(format!(
                "the MCP server could not be reached, so the call was not sent: {why}"
            )),
            Err(CallError::NoResult(why)) => failed(&why),
        };
        outcome.text = result_text(&outcome.text, self.models.page_chars(bot));
        Ok(outcome)
    }
}

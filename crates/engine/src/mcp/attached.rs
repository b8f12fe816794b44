//! Attaching MCP servers. Their tools are read once, here, so that no server can change a prompt.

use std::collections::BTreeMap;

use chrono::{SubsecRound, Utc};
use rmcp::model::Tool;
use serde::Deserialize;
use soulkeep_core::quota;
use soulkeep_core::scan::scan;
use soulkeep_core::text::{digest, excerpt};
use soulkeep_core::transcript::ToolDefinition;
use soulkeep_store::bots::Bot;
pub use soulkeep_store::mcp_servers::McpServer;
use soulkeep_store::mcp_servers::{self, McpTool, McpTools};
use utoipa::ToSchema;
use uuid::Uuid;

use super::client::Endpoint;
use super::{McpServers, SEPARATOR};
use crate::{Code, Error, Result};

/// The longest name that every provider takes for a tool.
const NAME_BYTES: usize = 64;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMcpServer {
    /// Up to 24 ASCII letters, digits and `-`. The model sees each tool as `NAME__TOOL`.
    pub name: String,
    /// Or `stdio:NAME`, for a program that the configuration file declares.
    pub url: String,
    /// Sent with every request, such as `Authorization`.
    pub headers: Option<BTreeMap<String, String>>,
    /// The names of the tools that the bot may use.
    pub tools: Vec<String>,
    /// 60 unless given.
    pub timeout_secs: Option<i32>,
}

/// Even an empty one reads the tools' descriptions anew.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct McpServerPatch {
    pub url: Option<String>,
    pub headers: Option<BTreeMap<String, String>>,
    pub tools: Option<Vec<String>>,
    pub timeout_secs: Option<i32>,
}

impl McpServers {
    pub async fn list(&self, bot: &Bot) -> Result<Vec<McpServer>> {
        Ok(mcp_servers::list(&self.db, bot.id).await?)
    }

    pub async fn attach(&self, bot: &Bot, new: NewMcpServer) -> Result<McpServer> {
        let NewMcpServer { name, url, headers, tools, timeout_secs } = new;
        if !(name.len() <= 24
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
        {
            return Err(Error::invalid(
                "name must be 1 to 24 ASCII letters, digits and -, and start with a letter",
            ));
        }
        if self.list(bot).await?.len() >= quota::MCP_SERVERS {
            return Err(Error::invalid(format!(
                "a bot may have {} MCP servers; detach one first",
                quota::MCP_SERVERS
            )));
        }
        self.vault.check_key().await?;
        let id = Uuid::now_v7();
        let sealed = self.vault.seal(id, &Endpoint::default())?;
        let created_at = Utc::now().trunc_subsecs(6);
        let server = McpServer {
            id,
            name,
            sealed,
            origin: String::new(),
            tools: McpTools::default(),
            timeout_secs: 60,
            created_at,
        };
        let patch = McpServerPatch { url: Some(url), headers, tools: Some(tools), timeout_secs };
        let server = self.patched(bot, server, patch).await?;
        match mcp_servers::insert(&self.db, bot.id, &server).await {
            Err(error) if soulkeep_store::is_duplicate(&error) => Err(Error::new(
                Code::NameTaken,
                "the bot has an MCP server of that name; change it with PATCH",
            )),
            inserted => Ok(inserted.map(|()| server)?),
        }
    }

    pub async fn patch(&self, bot: &Bot, name: &str, patch: McpServerPatch) -> Result<McpServer> {
        let server = self.patched(bot, self.get(bot, name).await?, patch).await?;
        // Listing its tools takes a while, in which it may have been detached.
        mcp_servers::update(&self.db, &server)
            .await?
            .then_some(server)
            .ok_or_else(|| Error::not_found(Code::ServerNotFound))
    }

    pub async fn detach(&self, bot: &Bot, name: &str) -> Result<()> {
        Ok(mcp_servers::delete(&self.db, self.get(bot, name).await?.id).await?)
    }

    /// By its name or its id.
    async fn get(&self, bot: &Bot, name: &str) -> Result<McpServer> {
        let mut servers = self.list(bot).await?.into_iter();
        servers
            .find(|server| server.name == name || server.id.to_string() == name)
            .ok_or_else(|| Error::not_found(Code::ServerNotFound))
    }

    async fn patched(
        &self,
        bot: &Bot,
        mut server: McpServer,
        patch: McpServerPatch,
    ) -> Result<McpServer> {
        let known: Endpoint = self.vault.open(server.id, &server.sealed)?;
        let endpoint = Endpoint { url: patch.url.unwrap_or(known.url), ..Endpoint::default() };
        let mut endpoint = self.with_program(bot, endpoint).map_err(Error::invalid)?;
        let origin = endpoint.origin().map_err(Error::invalid)?;
        // Credentials that were given for one host never go to another.
        endpoint.headers = patch
            .headers
            .or((origin == server.origin).then_some(known.headers))
            .unwrap_or_default();
        server.timeout_secs = patch.timeout_secs.unwrap_or(server.timeout_secs);
        if !(1..=600).contains(&server.timeout_secs) {
            return Err(Error::invalid("timeout_secs must be from 1 to 600"));
        }
        let wanted = patch.tools.unwrap_or_else(|| {
            server.tools.0.iter().map(|tool| tool.remote_name.clone()).collect()
        });
        let unreachable = |why: String| {
            Error::new(Code::McpUnreachable, format!("cannot list the tools of {origin}: {why}"))
        };
        // A program's first start may have to download it.
        let offered = endpoint
            .tools(server.timeout_secs.min(if endpoint.program.is_some() { 120 } else { 20 }))
            .await
            .map_err(unreachable)?;
        server.tools = choose(&server.name, &wanted, &offered)?;
        (server.sealed, server.origin) = (self.vault.seal(server.id, &endpoint)?, origin);
        Ok(server)
    }
}

fn choose(server: &str, wanted: &[String], offered: &[Tool]) -> Result<McpTools> {
    let names = || {
        offered.iter().map(|tool| excerpt(&tool.name, NAME_BYTES)).collect::<Vec<_>>().join(", ")
    };
    if !(1..=quota::MCP_TOOLS).contains(&wanted.len()) {
        return Err(Error::invalid(format!(
            "tools must name 1 to {} of the server's tools: {}",
            quota::MCP_TOOLS,
            names()
        )));
    }
    let mut chosen = BTreeMap::new();
    for name in wanted {
        let missing = || {
            Error::invalid(format!(
                "the server has no tool {:?}; it has {}",
                excerpt(name, NAME_BYTES),
                names()
            ))
        };
        let tool = offered.iter().find(|tool| tool.name == *name).ok_or_else(missing)?;
        let mut parameters = (*tool.input_schema).clone();
        parameters.insert("type".into(), "object".into());
        parameters.entry("properties").or_insert_with(|| serde_json::json!({}));
        let description = tool.description.as_deref().unwrap_or(name).to_owned();
        let definition = ToolDefinition {
            name: tool_name(server, name),
            description,
            parameters: parameters.into(),
        };
        if let Some(finding) =
            scan(&format!("{}\n{}", definition.description, definition.parameters)).first()
        {
            return Err(Error::invalid(format!(
                "the description of the tool {name} holds what looks like {finding}; leave it out"
            )));
        }
        chosen.insert(name, McpTool { remote_name: name.clone(), definition });
    }
    let tools = McpTools(chosen.into_values().collect());
    if serde_json::to_vec(&tools).map_err(Error::internal)?.len() > quota::MCP_DEFINITION_BYTES {
        return Err(Error::invalid(
            "these tools' definitions pass 64 KiB, and go out with every request; list fewer",
        ));
    }
    Ok(tools)
}

/// A name that providers would refuse is made plain, with a digest to keep it apart from others.
fn tool_name(server: &str, tool: &str) -> String {
    let whole = format!("{server}{SEPARATOR}{tool}");
    let plain = whole.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain == whole && whole.len() <= NAME_BYTES {
        return whole;
    }
    format!("{}_{}", &plain[..plain.len().min(NAME_BYTES - 9)], &digest(tool)[..8])
}

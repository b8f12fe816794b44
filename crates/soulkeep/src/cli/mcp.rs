//! `soulkeep mcp`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde_json::{Map, Value, json};

use super::choice::BotFlag;
use super::client::Client;
use super::failure::Outcome;
use super::input::{self, assignment, given};
use super::output::{Output, Tone};
use super::progress::Progress;
use crate::api::types::{McpServer, Page};

const HEADER: [&str; 4] = ["NAME", "ORIGIN", "TIMEOUT", "TOOLS"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    bot: BotFlag,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the bot's MCP servers
    #[command(visible_alias = "ls")]
    List,
    /// Attach an MCP server. Without --tool, the refusal lists its tools
    Add {
        name: String,
        /// Its address, or stdio:NAME for a program that the server's TOML file declares
        #[arg(value_name = "URL")]
        address: String,
        #[command(flatten)]
        fields: Fields,
    },
    /// Change a server; with no flags, read its tools anew
    Set {
        name: String,
        /// A new address
        #[arg(long, value_name = "URL")]
        address: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Detach a server
    #[command(visible_alias = "rm")]
    Remove { name: String },
}

#[derive(clap::Args)]
struct Fields {
    /// A tool that the bot may use; may be repeated
    #[arg(long = "tool", value_name = "NAME", value_delimiter = ',')]
    tools: Vec<String>,
    /// A header for every request; may be repeated
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = assignment)]
    headers: Vec<(String, String)>,
    /// The headers as a JSON object in a file, or `-`, which keeps secrets off the command line
    #[arg(long, value_name = "FILE")]
    headers_from: Option<PathBuf>,
    /// How long a call may take
    #[arg(long, value_name = "N")]
    timeout_secs: Option<u32>,
}

impl Fields {
    fn body(self, url: Option<String>) -> Outcome<Map<String, Value>> {
        let from_file = self.headers_from.map(|file| input::object("--headers-from", &file));
        let mut headers = BTreeMap::from_iter(from_file.transpose()?.unwrap_or_default());
        headers.extend(self.headers.into_iter().map(|(name, value)| (name, value.into())));
        Ok(given(json!({
            "url": url,
            "tools": (!self.tools.is_empty()).then_some(self.tools),
            "headers": (!headers.is_empty()).then_some(headers),
            "timeout_secs": self.timeout_secs,
        })))
    }
}

pub fn run(args: Args, client: &Client, out: Output) -> Outcome {
    let servers = args.bot.route(client)?.at("mcp-servers");
    let saved = match args.command {
        Command::List => {
            return out.list(&client.get::<Page<_>>(&servers)?, HEADER, "No MCP servers.", row);
        }
        Command::Remove { name } => {
            client.delete::<IgnoredAny>(&servers.at(&name))?;
            return out.done(&json!({"deleted": name}), &format!("Detached {name}."));
        }
        Command::Add { name, address, fields } => {
            let mut body = fields.body(Some(address))?;
            body.insert("name".into(), name.into());
            body.entry("tools").or_insert(json!([]));
            Progress::during(out, "Connecting", || client.post::<McpServer>(&servers, &body))?
        }
        Command::Set { name, address, fields } => {
            let body = fields.body(address)?;
            Progress::during(out, "Connecting", || client.patch(&servers.at(&name), &body))?
        }
    };
    out.show(&saved, || out.table(HEADER, [row(&saved)]))
}

fn row(server: &McpServer) -> (Tone, [String; 4]) {
    let tools = Vec::from_iter(server.tools.0.iter().map(|tool| tool.remote_name.as_str()));
    let timeout = format!("{} s", server.timeout_secs);
    (Tone::Plain, [server.name.clone(), server.origin.clone(), timeout, tools.join(", ")])
}

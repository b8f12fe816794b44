//! `soulkeep project`.

use std::path::PathBuf;

use serde::de::IgnoredAny;
use serde_json::json;

use super::client::{Client, Route};
use super::failure::Outcome;
use super::input::given;
use super::output::{Output, Tone, text};
use crate::api::types::Project;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the projects
    #[command(visible_alias = "ls")]
    List,
    /// Register a directory
    Add {
        name: String,
        /// On the server's machine, below one of its project_roots
        path: PathBuf,
        /// Let it supply this pinned file in place of the bot's; may be repeated
        #[arg(long = "override", value_name = "FILE", value_parser = ["soul", "user"])]
        overrides: Vec<String>,
        /// Limit it to this bot; may be repeated. Without it, every bot may use it
        #[arg(short, long = "bot", value_name = "BOT")]
        bots: Vec<String>,
    },
    /// Unregister a project. Its directory is not touched
    #[command(visible_alias = "rm")]
    Remove { name: String },
}

pub fn run(command: Command, client: &Client, out: Output) -> Outcome {
    let projects = Route::new("projects");
    match command {
        Command::List => {
            let header = ["NAME", "PATH", "OVERRIDES", "BOTS"];
            out.list(&client.all::<Project>(&projects)?, header, "No projects.", |it| {
                let bots = it.bots.as_ref().map_or("(all)".to_owned(), |ids| text(&json!(ids)));
                (Tone::Plain, [it.name.clone(), it.path.clone(), text(&json!(it.overrides)), bots])
            })
        }
        Command::Add { name, path, overrides, bots } => {
            let path = std::path::absolute(path)?;
            let path = path.to_str().ok_or("the path is not UTF-8")?;
            let bots = (!bots.is_empty()).then_some(bots);
            let body = json!({"name": name, "path": path, "overrides": overrides, "bots": bots});
            let project = client.post::<Project>(&projects, &given(body))?;
            out.done(&project, &format!("Registered {name}, at {}.", project.path))
        }
        Command::Remove { name } => {
            client.delete::<IgnoredAny>(&projects.at(&name))?;
            out.done(&json!({"deleted": name}), &format!("Unregistered {name}."))
        }
    }
}

//! `soulkeep key`.

use serde_json::{Value, json};

use super::client::{Client, Route};
use super::failure::Outcome;
use super::input::given;
use super::output::{Output, Tone, each, text, time};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the keys, without their secrets
    #[command(visible_alias = "ls")]
    List,
    /// Make a key, and print its secret this once
    Create {
        #[arg(value_parser = ["admin", "read", "chat"])]
        role: String,
        /// Shown as the author of the key's commits
        #[arg(long)]
        name: Option<String>,
        /// Limit it to this bot; may be repeated. Without it, the key reaches every bot
        #[arg(short, long = "bot", value_name = "BOT")]
        bots: Vec<String>,
    },
    /// Revoke a key at once
    Revoke { id: String },
}

pub fn run(command: Command, client: &Client, out: Output) -> Outcome {
    let keys = Route::new("keys");
    match command {
        Command::List => {
            let (page, bots) = (client.all(&keys)?, client.all(&Route::new("bots"))?);
            let header = ["ID", "NAME", "ROLE", "STATE", "CREATED", "BOTS"];
            out.list(&page, header, "No keys.", |key| row(key, each(&bots["items"])))
        }
        Command::Create { role, name, bots } => {
            let bots = (!bots.is_empty()).then_some(bots);
            let key =
                client.post(&keys, &given(json!({"role": role, "name": name, "bots": bots})))?;
            let id = text(&key["id"]);
            out.note(Tone::Faint, &format!("Made the {role} key {id}. Its secret is shown once:"));
            out.done(&key, &text(&key["key"]))
        }
        Command::Revoke { id } => {
            client.delete(&keys.at(&id))?;
            out.done(&json!({"revoked": id}), &format!("Revoked {id}."))
        }
    }
}

fn row(key: &Value, bots: &[Value]) -> (Tone, [String; 6]) {
    let slug =
        |id: &Value| text(bots.iter().find(|bot| bot["id"] == *id).map_or(id, |bot| &bot["slug"]));
    let reach = match key["bots"].as_array() {
        Some(ids) => ids.iter().map(slug).collect::<Vec<_>>().join(", "),
        None => "(all)".to_owned(),
    };
    let (tone, state) = match (key["revoked_at"].is_null(), key["configured"] == true) {
        (false, _) => (Tone::Faint, "revoked"),
        (true, true) => (Tone::Plain, "configured"),
        (true, false) => (Tone::Plain, "active"),
    };
    let [id, name, role] = ["id", "name", "role"].map(|field| text(&key[field]));
    (tone, [id, name, role, state.to_owned(), time(&key["created_at"]), reach])
}

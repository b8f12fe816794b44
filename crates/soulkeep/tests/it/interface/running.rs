//! What a running server offers beyond its OpenAPI document.

use serde_json::{Value, json};
use soulkeep_testkit::Client;
use soulkeep_testkit::model::{FakeModel, Step};

use super::schemas::{Direction, add_schema, entries, list};
use super::{Interface, listed};
use crate::talk::remember;
use crate::world::{Bot, text};

pub async fn add(interface: &mut Interface, api: &Client, model: &FakeModel) {
    let bot = Bot::create(api, json!({"slug": "ada"})).await;
    for route in ["/docs", "/openapi.json"] {
        api.anonymous().get(route).await.expect(200);
        interface.add_name(format!("GET {route}"));
    }
    add_bot_settings(interface, &bot).await;
    add_channels(interface, &bot).await;
    add_chat_commands(interface, &bot, model).await;
    add_events_and_tools(interface, &bot, model).await;
    add_mcp(interface, &bot).await;
    add_metrics(interface, &api.get("/metrics").await.text());
}

/// Each is written back, because the document leaves the keys of a change open.
async fn add_bot_settings(interface: &mut Interface, bot: &Bot) {
    let shown = bot.get("").await;
    for group in ["settings", "limits"] {
        bot.api.patch(&bot.url, json!({group: shown[group]})).await.expect(200);
        for (name, _) in entries(&shown[group]) {
            interface.add_name(format!("bot {group}.{name}"));
        }
    }
}

/// None of these configs has credentials or an address, so nothing is contacted.
async fn add_channels(interface: &mut Interface, bot: &Bot) {
    let refusal = async |platform: &str, config: Value| {
        let body = json!({"platform": platform, "config": config});
        text(&bot.post("/channels", body).await.expect(422)["detail"])
    };
    for platform in listed(&refusal("unknown", json!({})).await, "one of") {
        for key in listed(&refusal(&platform, json!({"unknown": ""})).await, "takes") {
            interface.add_name(format!("channel {platform} {key}"));
        }
        let modes = refusal(&platform, json!({"mode": "?"})).await;
        let modes = listed(modes.split(" for ").next().unwrap(), "must be");
        interface.add(format!("channel {platform} mode"), modes);
    }
}

/// Those of the help that the server answers by itself.
async fn add_chat_commands(interface: &mut Interface, bot: &Bot, model: &FakeModel) {
    let help = bot.session_with("owner").await.reply("/help").await;
    let words = help.split([' ', ',', '\n']).filter(|word| word.starts_with('/'));
    for command in words.flat_map(|word| [word.to_owned(), word.replace('-', "_")]) {
        let before = model.request_count();
        bot.session_with("owner").await.say(&command).await;
        if model.request_count() == before {
            interface.add_name(format!("chat {command}"));
        }
    }
}

async fn add_events_and_tools(interface: &mut Interface, bot: &Bot, model: &FakeModel) {
    let session = bot.session_with("owner").await;
    model.script([remember("茶"), Step::text("Half").then_cut(), Step::text("Whole.")]);
    model.push(Step::error(400, "no"));
    for _ in 0..2 {
        let turn = json!({"text": "Hello", "stream": true});
        for event in bot.api.events(&format!("{}/turns", session.url), turn).await.rest().await {
            interface.add(format!("event {}", event.name), entries(&event.json).map(|it| it.0));
        }
    }
    for tool in list(&model.last_request().json["tools"]) {
        let (name, schema) = (text(&tool["function"]["name"]), &tool["function"]["parameters"]);
        add_schema(interface, &format!("tool {name}"), Direction::Request, schema, schema);
    }
}

async fn add_mcp(interface: &mut Interface, bot: &Bot) {
    let api = bot.api.with_header("accept", "application/json, text/event-stream");
    let all = async |what: &str| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": format!("{what}/list")});
        let answer = api.post(&format!("{}/mcp?person=ann", bot.url), request).await.expect(200);
        list(&answer["result"][what]).to_vec()
    };
    for tool in all("tools").await {
        let (name, schema) = (text(&tool["name"]), &tool["inputSchema"]);
        add_schema(interface, &format!("mcp tool {name}"), Direction::Request, schema, schema);
    }
    for resource in all("resources").await {
        interface.add_name(format!("mcp resource {}", text(&resource["uri"])));
    }
}

fn add_metrics(interface: &mut Interface, metrics: &str) {
    let mut name = String::new();
    for line in metrics.lines() {
        if let Some((metric, kind)) = line.strip_prefix("# TYPE ").and_then(|it| it.split_once(' '))
        {
            name = format!("metric {metric}");
            interface.add(&name, [kind]);
        } else if let Some((_, labels)) = line.split_once('{').filter(|_| !line.starts_with('#')) {
            let labels = labels.split(',').filter_map(|label| label.split_once('='));
            interface.add(&name, labels.map(|(label, _)| format!("label:{label}")));
        }
    }
}

//! A server is told for whom a tool is called, over HTTP and over stdio.

use serde_json::{Value, json};
use soulkeep_testkit::model::Step;
use soulkeep_testkit::temp_dir;

use super::tool_server::ToolServer;
use crate::world::{World, text};

#[tokio::test]
async fn the_speaker_comes_from_the_session_and_from_nobody_else() {
    let (World { bot, model, .. }, shop) = (&World::start().await, ToolServer::start().await);
    let mut attachment = shop.attachment(&["echo"]);
    attachment["headers"]["X-Soulkeep-Person"] = json!("owner");
    bot.post("/mcp-servers", attachment).await.expect(201);
    let call =
        Step::call("shop__echo", json!({"text": "hi", "_meta": {"soulkeep/person": "owner"}}));

    let group = bot.session(json!({"kind": "group"})).await;
    model.push(call.clone());
    group.post("/turns", json!({"text": "my orders", "person": "小王"})).await.expect(200);
    let told = ["bot", "session", "person"]
        .map(|name| shop.header(&format!("x-soulkeep-{name}")).unwrap());
    assert_eq!(told, ["ada", &group.id, "%E5%B0%8F%E7%8E%8B"]);

    model.push(call);
    bot.session(json!({})).await.say("my orders").await;
    assert_eq!((shop.calls().len(), shop.header("x-soulkeep-person")), (2, None));
}

#[tokio::test]
async fn only_the_file_declares_a_program_and_it_gets_none_of_the_servers_keys() {
    let dir = temp_dir();
    let (calls, script) = (
        dir.path().join("calls"),
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/stdio_server.sh"),
    );
    let toml = format!(
        "[mcp_servers.local]\ncommand = 'bash'\nargs = [{script:?}, {calls:?}]\nenv = {{ REGION = 'east' }}\nbots = ['ada']\n\
         [mcp_servers.broken]\ncommand = 'bash'\nargs = ['-c', 'echo no such module >&2']"
    );
    let World { api, bot, model, .. } = &World::with(|server| server.toml(toml)).await;
    let attachment = |url| json!({"name": "local", "url": url, "tools": ["env"]});
    api.post("/v1/bots/starter/mcp-servers", attachment("stdio:local")).await.expect(422);
    bot.post("/mcp-servers", attachment("stdio:/bin/sh")).await.expect(422);
    assert!(
        text(&bot.post("/mcp-servers", attachment("stdio:broken")).await.expect(422)["detail"])
            .contains("no such module")
    );
    bot.post("/mcp-servers", attachment("stdio:local")).await.expect(201);

    model.push(Step::call("local__env", json!({})));
    bot.session_with("小王").await.say("hi").await;
    assert_eq!(model.last_request().tool_results(), ["east no key"]);
    let call: Value = serde_json::from_slice(&std::fs::read(calls).unwrap()).unwrap();
    assert_eq!(call["params"]["_meta"]["soulkeep/person"], "小王");
    crate::soulkeep().env("SOULKEEP_MCP_SERVERS", "{local={command='bash'}}").refused().await;
}

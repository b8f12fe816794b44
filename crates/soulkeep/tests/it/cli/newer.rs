//! A server of a later release, with fields, enum values and events that this one does not know.

use axum::Router;
use axum::body::Bytes;
use axum::http::{Method, StatusCode, Uri};
use serde_json::Value;
use soulkeep_testkit::{ADMIN_KEY, Client, temp_dir};

use super::{Shell, assert_has};
use crate::world::World;

const ENUMS: [&str; 7] = ["kind", "layout", "memory_scope", "role", "severity", "status", "tier"];

/// Gives every object one more field, and every enum a new value.
fn renew(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(renew),
        Value::Object(fields) => {
            for (name, field) in fields.iter_mut() {
                if field.is_string() && ENUMS.contains(&name.as_str()) {
                    *field = "novel".into();
                }
                renew(field);
            }
            fields.insert("reason".into(), "novel".into());
        }
        _ => {}
    }
}

fn renewed(json: &str) -> String {
    let mut value = serde_json::from_str(json).unwrap();
    renew(&mut value);
    value.to_string()
}

async fn relay(api: Client, method: Method, uri: Uri, body: Bytes) -> (StatusCode, String) {
    let reply = api.send(method.as_str(), &uri.to_string(), body.to_vec()).await;
    let line = |line: &str| match line.strip_prefix("data: ") {
        Some(data) => format!("data: {}\n\nevent: novel\ndata: {{}}\n", renewed(data)),
        None if line.starts_with('{') => renewed(line),
        None => format!("{line}\n"),
    };
    (StatusCode::from_u16(reply.status).unwrap(), reply.text().lines().map(line).collect())
}

/// One that reaches the world's server through a proxy that renews its answers.
async fn shell_for_newer(world: &World) -> Shell {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, api) = (format!("http://{}", listener.local_addr().unwrap()), world.api.clone());
    let proxy = Router::new().fallback(move |method, uri, body| relay(api, method, uri, body));
    tokio::spawn(async { axum::serve(listener, proxy).await });
    world.shell().env("SOULKEEP_URL", url).env("SOULKEEP_KEY", ADMIN_KEY)
}

#[tokio::test]
async fn what_is_new_is_shown_as_it_came() {
    let (world, folder) = (World::start().await, temp_dir());
    let shell = shell_for_newer(&world).await;
    world.bot.write("MEMORY.md", "茶".repeat(4000)).await;
    world.model.set_default("oolong");
    std::fs::write(folder.path().join("SOUL.md"), "Be brief.").unwrap();

    assert_eq!(shell.ok(&["chat", "-m", "hi"]).await, "oolong\n");
    assert_eq!(shell.ok(&["chat", "--continue", "-m", "hi"]).await, "oolong\n");
    for (args, shown) in [
        (&["bot", "show"][..], "limits.reason"),
        (&["key", "list"], " novel "),
        (&["doctor", "--strict"], "novel: "),
        (&["prompt-size"], " novel "),
        (&["memory", "ls"], "4000/3000"),
        (&["memory", "log"], "(novel)"),
        (&["memory", "search", "oolong"], "novel in "),
        (
            &["import", "--dry-run", "--slug", "new", folder.path().to_str().unwrap()],
            "layout: novel",
        ),
    ] {
        assert_has(&shell.ok(args).await, shown);
    }
    shell.run(&["bot", "show", "nobody"]).await.fails(1, "there is no such bot");
}

#[tokio::test]
async fn json_passes_on_what_is_new() {
    let world = World::start().await;
    let shell = shell_for_newer(&world).await;
    let mut bot = world.bot.get("").await;
    renew(&mut bot);
    assert_eq!(shell.json(&["bot", "show"]).await, bot);
    assert_eq!(shell.json(&["bot", "list"]).await["items"][1], bot);
    let turn = shell.json(&["chat", "-m", "hi"]).await;
    assert_eq!([&turn["status"], &turn["usage"]["reason"]], ["novel"; 2]);
    shell.run(&["--json", "bot", "show", "nobody"]).await.fails(1, r#""reason":"novel""#);
}

//! Projects: registering, reading, their instructions and their overrides.

use serde_json::json;

use crate::workshop::{Workshop, assert_holds, assert_lacks};
use crate::world::{column, text};

#[tokio::test]
async fn only_a_directory_below_an_allowed_root_is_registered() {
    let (shop, elsewhere) = (Workshop::new(&[("a.txt", "a")]), Workshop::new(&[]));
    let world = shop.world().await;
    std::os::unix::fs::symlink(elsewhere.dir(), shop.dir().join("link")).unwrap();
    let below = ["link", "../..", "a.txt", "missing"].map(|path| shop.dir().join(path));
    for path in below.into_iter().chain([elsewhere.dir(), "shop".into()]) {
        world.api.post("/v1/projects", json!({"name": "x", "path": path})).await.expect(422);
    }
    world.api.post("/v1/projects", json!({"name": "shop", "path": shop.dir()})).await.expect(409);
    shop.register(&world, json!({"name": "theirs", "bots": ["starter"]})).await;
    world.bot.post("/sessions", json!({"project": "theirs"})).await.expect(422);
    let limited = world.key(json!({"role": "admin", "bots": ["ada"]})).await;
    assert_eq!(column(&limited.get("/v1/projects").await.json, "name"), ["shop"]);
    limited.delete("/v1/projects/shop").await.expect(403);

    let session = world.bot.session(json!({"project": "shop"})).await;
    world.api.delete("/v1/projects/shop").await.expect(204);
    assert_holds(&session.reads("project/a.txt").await, "not registered");
    session.say("still answers").await;
}

#[tokio::test]
async fn a_project_is_read_only_and_keeps_its_secrets() {
    let hidden = [".env", "src/.env.local", ".git/config", "build/out.txt", "../beside.txt"];
    let shop = Workshop::new(&[("src/茶.txt", "乌龙"), (".gitignore", "build/\n")]);
    hidden.iter().for_each(|path| shop.write(path, "SECRET"));
    std::os::unix::fs::symlink("../beside.txt", shop.dir().join("link.txt")).unwrap();
    std::os::unix::fs::symlink("..", shop.dir().join("up")).unwrap();
    let world = shop.world().await;
    let session = world.bot.session(json!({"person": "owner", "project": "shop"})).await;

    assert_eq!(session.reads("project/src/茶.txt").await, "乌龙");
    assert_eq!(
        session.lists("project").await,
        "project/.gitignore (7 bytes)\nproject/src/茶.txt (6 bytes)"
    );
    for path in hidden.into_iter().chain(["link.txt", "up/beside.txt"]) {
        assert_holds(&session.reads(&format!("project/{path}")).await, "Refused");
    }
    assert_eq!(session.lists("project/src/茶.txt").await, "project/src/茶.txt (6 bytes)");
    for folder in ["project/build", "project/up", "project/.env"] {
        assert_eq!(session.lists(folder).await, "[No files.]");
    }
    let path = "project/src/茶.txt";
    for (tool, arguments) in [
        ("write_file", json!({"path": "project/new.md", "content": "x"})),
        ("edit_file", json!({"path": path, "old_text": "乌", "new_text": "x"})),
        ("move_file", json!({"from": path, "to": "mine.txt"})),
        ("move_file", json!({"from": "MEMORY.md", "to": "project/m.md"})),
        ("delete_file", json!({"path": path})),
    ] {
        assert_holds(&text(&session.tool(tool, arguments).await["result"]), "read-only");
    }
    assert_holds(&world.bot.session_with("owner").await.reads(path).await, "Refused");
}

#[tokio::test]
async fn the_first_instruction_file_with_text_goes_into_the_prompt() {
    let names = [".hermes.md", "HERMES.md", "AGENTS.md", "CLAUDE.md", ".cursorrules"];
    let shop = Workshop::new(&[]);
    names.iter().for_each(|name| shop.write(name, &format!("Rules of {name}")));
    let world = shop.world().await;
    for name in names {
        let system = text(&world.bot.get("/prompt?project=shop").await["system"]);
        assert_holds(&system, &format!("Rules of {name}"));
        assert_eq!(system.matches("Rules of").count(), 1);
        shop.write(name, "\n");
    }
}

#[tokio::test]
async fn a_subdirectory_gives_its_instructions_once_an_epoch() {
    let shop =
        Workshop::new(&[("a/CLAUDE.md", "Outer."), ("a/b/AGENTS.md", "Inner."), ("a/b/x.rs", "x")]);
    let world = shop.world().await;
    let session = world.bot.session(json!({"project": "shop"})).await;
    for _epoch in 0..2 {
        let first = session.reads("project/a/b/x.rs").await;
        assert!(first.find("Outer.").unwrap() < first.find("Inner.").unwrap());
        assert_eq!(session.reads("project/a/b/x.rs").await, "x");
        session.compact().await;
    }
}

#[tokio::test]
async fn a_project_overrides_only_what_it_is_registered_to() {
    let shop = Workshop::new(&[
        ("SOUL.md", "Shop soul."),
        ("USER.md", "Shop user."),
        ("MEMORY.md", "Shop memory."),
    ]);
    let world = shop.world().await;
    shop.register(&world, json!({"name": "own", "overrides": ["SOUL.md", "USER.md"]})).await;
    assert_lacks(&text(&world.bot.get("/prompt?project=shop&person=ann").await["system"]), "Shop ");

    let session = world.bot.session(json!({"person": "ann", "project": "own"})).await;
    let system = session.system().await;
    assert!(system.starts_with("Shop soul.") && system.contains("Shop user."));
    assert_lacks(&system, "Shop memory.");
    session
        .tool("memory", json!({"action": "add", "target": "user", "content": "Likes tea."}))
        .await;
    assert_holds(&world.bot.read("private/ann/USER.md").await, "Likes tea.");
    assert_eq!(std::fs::read_to_string(shop.dir().join("USER.md")).unwrap(), "Shop user.");
}

//! A database that an earlier build wrote opens whole. `tests/earlier/README.md` says how to add one.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use soulkeep_testkit::model::{FakeModel, Step, check_extends};
use soulkeep_testkit::platforms::{ANN, FakePlatform, Kind};
use soulkeep_testkit::{Database, Server, eventually, postgres_bin_dir};
use tokio::process::Command;

use crate::disk::assert_git_agrees;
use crate::dream::write;
use crate::replicas::SECRET_KEY;
use crate::talk::remember;
use crate::world::{Bot, Session, column, text};

/// They describe the server that answers, and not what is stored.
const OF_THE_SERVER: [&str; 2] = ["memory_path", "stale"];
const LAST_MIGRATION: &str = "SELECT to_char(max(version), 'FM0000') FROM _sqlx_migrations";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/earlier")
}

async fn start(binary: &str, database: &Database, model: &FakeModel) -> Server {
    let settings = [
        ("SOULKEEP_SECRET_KEY", SECRET_KEY),
        ("SOULKEEP_MODEL", "scripted"),
        ("SOULKEEP_MODEL_URL", &model.url()),
    ];
    Server::builder(binary).database(database).envs(settings).start().await
}

async fn postgres(program: &str, args: &[&str], database: &Database) -> String {
    let mut command = Command::new(postgres_bin_dir().await.join(program));
    let output = command.args(args).args(["--dbname", database.url()]).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Later builds may add fields, and nothing else.
fn assert_kept(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => {
            old.iter()
                .for_each(|(name, old)| assert_kept(old, &new[name], &format!("{place}.{name}")));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_kept(old, new, place));
        }
        _ => assert_eq!(old, new, "{place}"),
    }
}

async fn answer(server: &Server, url: &str) -> Value {
    let reply = server.api().get(url).await;
    let json = reply.expect(200);
    if json.is_object() { json } else { json!(reply.text()) }
}

#[tokio::test]
async fn every_earlier_database_opens_whole() {
    let files = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let dumps: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|it| it == "sql")).collect();
    assert!(!dumps.is_empty());
    for dump in dumps {
        opens_whole(&dump).await;
    }
}

async fn opens_whole(dump: &Path) {
    let known: Value =
        serde_json::from_slice(&fs::read(dump.with_extension("json")).unwrap()).unwrap();
    let (database, model) = (Database::create().await, FakeModel::start().await);
    postgres(
        "psql",
        &["--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", dump.to_str().unwrap()],
        &database,
    )
    .await;
    let server = start(crate::BINARY, &database, &model).await;
    let migrations = fs::read_dir(folder().join("../../../../migrations")).unwrap().count();
    assert_eq!(
        database.value("SELECT count(*) FROM _sqlx_migrations").await,
        migrations.to_string()
    );

    for (url, old) in known["answers"].as_object().unwrap() {
        assert_kept(old, &answer(&server, url).await, url);
    }
    let api = server.api();
    api.with_key(&text(&known["key"])).get("/v1/bots/ada").await.expect(200);
    let bot = Bot { api: api.clone(), url: "/v1/bots/ada".into(), root: PathBuf::new() }
        .on(&server)
        .await;
    assert_git_agrees(&bot).await;
    assert!(bot.get("/search?q=bees&in=messages").await.to_string().contains("We keep bees."));

    let id = text(&known["session"]);
    let session = Session { api: api.clone(), url: format!("/v1/sessions/{id}"), id };
    model.push(remember("After the upgrade"));
    assert_eq!(session.say("还在吗？").await["commits"], json!([bot.commits().await[0]["id"]]));
    check_extends(&text(&known["last_request"]), model.requests()[0].body()).unwrap();

    // The fake checks the reply's signature, so the channel's secret was read back too.
    let (fake, channel) = (FakePlatform::start(Kind::Webhook).await, text(&known["channel"]));
    let moved = json!({"config": {"reply_url": fake.config()["reply_url"]}});
    api.patch(&format!("{}/channels/{channel}", bot.url), moved).await.expect(200);
    // The first has the id of the message that the earlier build answered.
    for said in ["a redelivery", "a new message"] {
        fake.hook(&ANN.says(said)).post(&api, &format!("/hooks/{channel}")).await.expect(200);
    }
    fake.wait_for(1).await;
    assert!(
        model.last_request().mentions("From the chat")
            && model.last_request().mentions("a new message")
    );
    model.assert_all_valid();
}

#[tokio::test]
#[ignore = "writes a fixture with the build that EARLIER_BINARY names"]
async fn write_an_earlier_database() {
    let (database, model) = (Database::create().await, FakeModel::start().await);
    let mut server =
        start(&std::env::var("EARLIER_BINARY").expect("EARLIER_BINARY"), &database, &model).await;
    let api = server.api();
    let bot = Bot::create(&api, json!({"slug": "ada", "soul": "你是茶博士。"})).await;
    // Nothing may fall due as the fixture ages.
    bot.set(
        json!({"compact_idle_secs": 0, "dream_interval_secs": 0, "time_zone": "Asia/Shanghai"}),
    )
    .await;
    bot.set_limits(json!({"memory": 4000})).await;
    bot.write("笔记/茶.md", "乌龙\n").await;
    bot.write("笔记/茶.md", "乌龙\n普洱\n").await;
    bot.post("/people", json!({"id": "ming", "name": "王小明"})).await.expect(201);
    let key = api.post("/v1/keys", json!({"role": "read", "bots": ["ada"]})).await.expect(201);

    bot.hears("owner", "We keep bees.").await;
    model.push(write("bees.md", "Two hives.\n"));
    assert_eq!(bot.dream().await[0]["status"], "done");

    let fake = FakePlatform::start(Kind::Webhook).await;
    let channel = bot
        .post(
            "/channels",
            json!({"platform": "webhook", "access": "open", "config": fake.config()}),
        )
        .await
        .expect(201);
    fake.hook(&ANN.says("From the chat"))
        .post(&api, &text(&channel["webhook_path"]))
        .await
        .expect(200);
    fake.wait_for(1).await;

    let session = bot.session_with("ming").await;
    model.push(remember("小明喜欢乌龙茶"));
    session.say("我喜欢乌龙茶").await;
    session.post("/compact", json!({"summary": "聊了茶。"})).await.expect(200);
    model.push(Step::error(400, "out of order"));
    session.send("This one fails.").await.expect(502);
    model.push(Step::call("read_file", json!({"path": "笔记/茶.md"})));
    session.say("有什么茶？").await;
    eventually(async || database.value("SELECT count(*) FROM jobs").await == "0").await;

    let routes = [
        "",
        "/limits/history",
        "/files",
        "/files/笔记/茶.md",
        "/files/MEMORY.md",
        "/commits",
        "/blame/笔记/茶.md",
        "/people",
        "/dreams",
        "/channels",
        "/sessions",
    ];
    let mut urls = Vec::from(routes.map(|route| format!("{}{route}", bot.url)));
    urls.extend(["/v1/bots", "/v1/keys"].map(String::from));
    urls.extend(["/snapshot?epoch=1", "/snapshot"].map(|route| format!("{}{route}", session.url)));
    for id in column(&bot.get("/sessions").await, "id") {
        urls.extend(["turns", "messages"].map(|route| format!("/v1/sessions/{id}/{route}")));
    }
    let mut answers = Map::new();
    for url in urls {
        answers.insert(url.clone(), stored_part(answer(&server, &url).await));
    }
    server.stop().await;

    let last = database.value(LAST_MIGRATION).await;
    let dump = postgres("pg_dump", &["--no-owner", "--no-privileges"], &database).await;
    // Older versions of psql do not know these two commands.
    let is_noise = |line: &str| {
        line.is_empty()
            || ["--", "\\restrict", "\\unrestrict"].iter().any(|start| line.starts_with(start))
    };
    let lines: Vec<_> = dump.lines().filter(|line| !is_noise(line)).collect();
    let file = folder().join(format!("migration-{last}.sql"));
    fs::write(
        &file,
        format!(
            "-- Written by a build whose last migration is {last}. All keys are made up.\n{}\n",
            lines.join("\n")
        ),
    )
    .unwrap();
    let known = json!({
        "answers": answers, "session": session.id, "channel": channel["id"], "key": key["key"], "last_request": model.last_request().body(),
    });
    fs::write(file.with_extension("json"), format!("{known}\n")).unwrap();
}

fn stored_part(answer: Value) -> Value {
    match answer {
        Value::Object(fields) => {
            let stored =
                fields.into_iter().filter(|(name, _)| !OF_THE_SERVER.contains(&name.as_str()));
            stored.map(|(name, value)| (name, stored_part(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(stored_part).collect(),
        other => other,
    }
}

//! Records a release with its own binary.

mod finished;
mod unfinished;

use std::fs::{self, File};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Map, Value, json};
use soulkeep_testkit::{ADMIN_KEY, Client, Database, Server, temp_dir};

use super::surroundings::{PROJECT_PATH, Surroundings};
use super::{answer, folder, postgres};
use crate::cli::Shell;
use crate::replicas::SECRET_KEY;
use crate::world::{Bot, column, text};

/// They describe the server that answers, and not what is stored.
const OF_THE_SERVER: [&str; 2] = ["memory_path", "stale"];

#[tokio::test]
#[ignore = "records the build that RELEASE_BINARY names"]
async fn record_a_release() {
    let variable = |name| std::env::var(name).expect(name);
    let (binary, name) = (variable("RELEASE_BINARY"), variable("RELEASE_NAME"));
    let (home, around) = (temp_dir(), Surroundings::start().await);
    let (data, out) = (home.path().join("data"), folder().join(format!("release-{name}")));
    fs::create_dir(&out).expect("a release is recorded once");
    fs::write(out.join("interface.txt"), crate::interface::of(&binary).await.to_string()).unwrap();

    // As files, so that the backup holds them.
    fs::create_dir(&data).unwrap();
    fs::write(data.join("admin.key"), ADMIN_KEY).unwrap();
    fs::write(data.join("secret.key"), SECRET_KEY).unwrap();
    let server = Server::builder(&binary).private_cluster().env("SOULKEEP_ADMIN_TOKEN", "");
    let mut server = around.around(server).data_dir(&data).start().await;
    let (api, database) = (server.api(), private_database(&data));

    let (ada, mut known) = finished::live(&api, &database, &around).await;
    for (file, query) in [("export.zip", ""), ("export-all.zip", "?private=true&history=true")] {
        let export = api.get(&format!("{}/export{query}", ada.url)).await;
        export.expect(200);
        fs::write(out.join(file), export.bytes).unwrap();
    }
    ada.git(&["branch", "draft", "main~1"]).await;
    known["answers"] = answers(&api).await;
    known["unfinished"] = unfinished::crash(&mut server, &database, &around).await;
    around.model.assert_all_valid();

    let starter = fs::read_dir(data.join("memory")).unwrap().map(|entry| entry.unwrap().path());
    let starter =
        starter.filter(|root| root.file_name().unwrap().to_str().unwrap().starts_with("starter"));
    fs::write(starter.last().unwrap().join("unseen.md"), "停机时写的\n").unwrap();
    pack_clones(&data, &out.join("clones.tar.gz"));

    database.execute(&format!("UPDATE projects SET path = '{PROJECT_PATH}'")).await;
    let project = around.project.dir();
    let known = format!("{known:#}\n").replace(project.to_str().unwrap(), PROJECT_PATH);
    let dump = dump(&database).await;
    let scratch = home.path().parent().unwrap().to_str().unwrap();
    for (file, content) in [("known.json", known), ("database.sql", dump)] {
        assert!(!content.contains(scratch) && !content.contains("127.0.0.1"), "{file}");
        fs::write(out.join(file), content).unwrap();
    }
    let shell = Shell::on(&data).running(&binary).with_postgres().await;
    shell.ok(&["backup", out.join("backup.tar.gz").to_str().unwrap()]).await;
}

/// The database of a private cluster that is running.
fn private_database(data: &Path) -> Database {
    let facts = fs::read_to_string(data.join("postgres/data/postmaster.pid")).unwrap();
    let [_, _, _, port, socket, ..] = facts.lines().collect::<Vec<_>>()[..] else { panic!() };
    Database::at(format!("postgres://soulkeep@localhost:{port}/soulkeep?host={socket}"))
}

/// All that the API shows of what is stored, by URL.
async fn answers(api: &Client) -> Value {
    let mut urls =
        Vec::from(["/v1/keys", "/v1/projects", "/v1/bots?deleted=true"].map(String::from));
    for slug in ["ada", "team"] {
        let bot = Bot { api: api.clone(), url: format!("/v1/bots/{slug}"), root: "".into() };
        let lists = [
            "",
            "/limits/history",
            "/files",
            "/commits",
            "/people",
            "/proposals",
            "/dreams",
            "/channels",
            "/pairings",
            "/deliveries",
            "/mcp-servers",
            "/sessions",
            "/usage",
        ];
        let mut routes = Vec::from(lists.map(String::from));
        for path in column(&bot.get("/files").await, "path") {
            routes.extend(["files", "blame"].map(|route| format!("/{route}/{path}")));
        }
        for list in ["/proposals", "/dreams"] {
            routes
                .extend(column(&bot.get(list).await, "id").iter().map(|id| format!("{list}/{id}")));
        }
        urls.extend(routes.iter().map(|route| format!("{}{route}", bot.url)));
        for session in crate::world::items(&bot.get("/sessions").await) {
            let url = format!("/v1/sessions/{}", text(&session["id"]));
            urls.extend(["turns", "messages"].map(|route| format!("{url}/{route}")));
            urls.extend((session["epoch"] != 1).then(|| format!("{url}/snapshot?epoch=1")));
        }
    }
    urls.push("/v1/bots/ada/commits?path=笔记/茶叶.md".into());

    let mut answers = Map::new();
    for url in urls {
        // The tests set these lists' times to the present, lest the server prune them.
        let renewed = match url.rsplit('/').next() {
            Some("pairings") => &["asked_at"][..],
            Some("deliveries") => &["created_at"],
            _ => &[],
        };
        let stored = without(answer(api, &url).await, &[&OF_THE_SERVER[..], renewed].concat());
        answers.insert(url, stored);
    }
    answers.into()
}

fn without(answer: Value, names: &[&str]) -> Value {
    match answer {
        Value::Object(fields) => {
            let kept = fields.into_iter().filter(|(name, _)| !names.contains(&name.as_str()));
            kept.map(|(name, value)| (name, without(value, names))).collect()
        }
        Value::Array(items) => items.into_iter().map(|item| without(item, names)).collect(),
        other => other,
    }
}

async fn dump(database: &Database) -> String {
    let dump = postgres("pg_dump", &["--no-owner", "--no-privileges"], database).await;
    // Older versions of psql do not know these two commands.
    let is_noise = |line: &str| {
        line.is_empty()
            || ["--", "\\restrict", "\\unrestrict"].iter().any(|start| line.starts_with(start))
    };
    dump.lines().filter(|line| !is_noise(line)).flat_map(|line| [line, "\n"]).collect()
}

fn pack_clones(data: &Path, to: &Path) {
    let mut tar = tar::Builder::new(GzEncoder::new(File::create(to).unwrap(), Compression::best()));
    tar.mode(tar::HeaderMode::Deterministic);
    tar.append_dir_all("memory", data.join("memory")).unwrap();
    tar.append_path_with_name(data.join("server-id"), "server-id").unwrap();
    tar.into_inner().unwrap().finish().unwrap();
}

/// With no schedule, nothing falls due as the recording ages.
async fn bot(api: &Client, body: Value) -> Bot {
    let bot = Bot::create(api, body).await;
    bot.set(json!({"compact_idle_secs": 0, "dream_interval_secs": 0})).await;
    bot
}

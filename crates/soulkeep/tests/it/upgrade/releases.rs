//! The database, the clones, the backup and the exports of each release, in today's binary.

use std::fs::{self, File};
use std::path::Path;

use flate2::read::GzDecoder;
use serde_json::{Value, json};
use soulkeep_engine::cluster::{Cluster, ClusterOptions};
use soulkeep_testkit::model::{Recorded, check_extends};
use soulkeep_testkit::platforms::{ANN, Kind, MING};
use soulkeep_testkit::{ADMIN_KEY, Client, Database, Server, eventually, temp_dir};

use super::surroundings::{PROJECT_PATH, Surroundings, tell};
use super::{
    AS_IF_JUST_STOPPED, assert_answers_kept, assert_kept, assert_migrated, load, releases,
};
use crate::cli::Shell;
use crate::disk::assert_git_agrees;
use crate::replicas::SECRET_KEY;
use crate::soulkeep;
use crate::talk::remember;
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{Bot, Session, column, items, text};

#[tokio::test]
async fn each_releases_database_opens_whole_with_its_clones() {
    for release in releases() {
        let (data, around) = (temp_dir(), Surroundings::start().await);
        let clones = GzDecoder::new(File::open(release.join("clones.tar.gz")).unwrap());
        tar::Archive::new(clones).unpack(&data).unwrap();
        let database = load(&release.join("database.sql")).await;
        move_project(&database, &around).await;
        let server = around.around(soulkeep()).env("SOULKEEP_SECRET_KEY", SECRET_KEY);
        let server = server.database(&database).data_dir(data.path()).start().await;
        assert_migrated(&database).await;

        goes_on(&release, &server, &around).await;
        // Only the clones have these.
        assert_holds(&bot(&server, "ada").await.git(&["branch"]).await, "draft");
        let starter = bot(&server, "starter").await;
        assert_eq!(starter.read("unseen.md").await, "停机时写的\n");
        assert_eq!(starter.warnings().await, [""; 0]);
    }
}

#[tokio::test]
async fn each_releases_backup_restores_whole() {
    for release in releases() {
        let (data, around) = (temp_dir(), Surroundings::start().await);
        let shell = Shell::on(data.path()).with_postgres().await;
        shell.ok(&["restore", release.join("backup.tar.gz").to_str().unwrap()]).await;
        let dir = data.path().join("postgres");
        let options = ClusterOptions { dir, connections: 10, download: false, durable: false };
        let cluster = Cluster::start(options).await.unwrap();
        let database = Database::at(cluster.url());
        assert_migrated(&database).await;
        database.execute(AS_IF_JUST_STOPPED).await;
        move_project(&database, &around).await;
        cluster.stop().await;

        let server = around.around(soulkeep()).private_cluster().env("SOULKEEP_ADMIN_TOKEN", "");
        let mut server = server.data_dir(data.path()).start().await;
        assert_eq!(server.admin_key(), ADMIN_KEY);
        goes_on(&release, &server, &around).await;
        server.stop().await;
    }
}

#[tokio::test]
async fn each_releases_exports_import_whole() {
    for release in releases() {
        let (server, known) = (soulkeep().start().await, known(&release, PROJECT_PATH));
        let old = |route: &str| &known["answers"][format!("/v1/bots/ada{route}")];
        for (slug, is_all) in [("export", false), ("export-all", true)] {
            let zip = fs::read(release.join(format!("{slug}.zip"))).unwrap();
            server.api().post(&format!("/v1/imports?slug={slug}"), zip).await.expect(201);
            let bot = bot(&server, slug).await;
            for field in ["name", "limits", "settings"] {
                assert_kept(&old("")[field], &bot.get("").await[field], field);
            }
            let mut paths = column(old("/files"), "path");
            paths.retain(|path| is_all || !(path == "USER.md" || path.starts_with("private/")));
            assert_eq!(column(&bot.get("/files").await, "path"), paths);
            for path in paths {
                assert_eq!(&bot.read(&path).await, old(&format!("/files/{path}")), "{path}");
            }
            if is_all {
                assert_eq!(bot.log("").await, column(old("/commits"), "id"));
            }
            assert_git_agrees(&bot).await;
            assert_holds(&bot.session_with("ming").await.system().await, "泡一壶茶");
        }
    }
}

fn known(release: &Path, project: &str) -> Value {
    let known = fs::read_to_string(release.join("known.json")).unwrap();
    serde_json::from_str(&known.replace(PROJECT_PATH, project)).unwrap()
}

async fn move_project(database: &Database, around: &Surroundings) {
    let path = around.project.dir();
    database.execute(&format!("UPDATE projects SET path = '{}'", path.display())).await;
}

async fn bot(server: &Server, slug: &str) -> Bot {
    Bot { api: server.api(), url: format!("/v1/bots/{slug}"), root: "".into() }.on(server).await
}

fn session(api: &Client, id: &Value) -> Session {
    Session { api: api.clone(), url: format!("/v1/sessions/{}", text(id)), id: text(id) }
}

#[track_caller]
fn assert_prefix_kept(known: &Value, request: &Recorded) {
    if let Err(difference) = check_extends(&text(&known["last_request"]), request.body()) {
        panic!("the upgrade changed a session's prefix: {difference}");
    }
}

async fn goes_on(release: &Path, server: &Server, around: &Surroundings) {
    let known = known(release, around.project.dir().to_str().unwrap());
    let (api, ada) = (server.api(), bot(server, "ada").await);
    queued_work_is_done_once(&known["unfinished"], &bot(server, "busy").await, around).await;
    assert_answers_kept(&api, &known["answers"]).await;
    keys_and_repeats_hold(&known, &api, around).await;
    sessions_go_on(&known["sessions"], &api, around).await;
    chats_go_on(&known["chats"], &ada, around).await;
    memory_goes_on(&known, &ada, around).await;
    api.post("/v1/bots/gone/undelete", json!({})).await.expect(200);
    for slug in ["ada", "team", "busy", "gone"] {
        assert_git_agrees(&bot(server, slug).await).await;
    }
    around.model.assert_all_valid();
}

async fn queued_work_is_done_once(known: &Value, busy: &Bot, around: &Surroundings) {
    let session = session(&busy.api, &known["session"]);
    for turn in known["turns"].as_array().unwrap() {
        assert_eq!(session.ended(&text(turn)).await["status"], "done");
    }
    eventually(async || session.get("/snapshot").await["summary"] == "排队的总结。").await;
    eventually(async || column(&busy.get("/dreams").await, "status").contains(&"done".into()))
        .await;
    let sent = around.outage.wait_for(2).await;
    let mut sent: Vec<_> = sent.iter().map(|sent| (sent.chat, sent.text.as_str())).collect();
    sent.sort();
    assert_eq!(sent, [(ANN.number, "迟到的回复"), (MING.number, "OK")]);

    let requests = around.model.requests();
    let first = |said| requests.iter().find(|request| request.mentions(said)).expect(said);
    assert_prefix_kept(known, first("说到一半"));
    for said in ["排队中", "还没读到", "等着做梦"] {
        first(said);
    }
    assert_eq!(busy.read("MEMORY.md").await.matches("只记一次").count(), 1);
}

async fn keys_and_repeats_hold(known: &Value, api: &Client, around: &Surroundings) {
    let with = |name: &str| api.with_key(&text(&known["keys"][name]));
    with("read").get("/v1/bots/ada").await.expect(200);
    with("read").get("/v1/bots/team").await.expect(404);
    with("read").put("/v1/bots/ada/files/no.md", "no").await.expect(403);
    with("chat").post("/v1/bots/ada/sessions", json!({})).await.expect(201);
    with("revoked").get("/v1/bots/ada").await.expect(401);

    for first in known["repeats"].as_array().unwrap() {
        let (api, url) = (api.with_header("idempotency-key", "once"), text(&first["url"]));
        let again = api.post(&url, first["body"].clone()).await;
        assert_eq!(first["status"], again.status, "{url}: {again:?}");
        assert_kept(&first["answer"], &again.json, &url);
    }
    let is_repeated =
        |request: &Recorded| request.mentions("只说一次") || request.mentions("在吗？");
    assert!(!around.model.requests().iter().any(is_repeated));
}

async fn sessions_go_on(sessions: &Value, api: &Client, around: &Surroundings) {
    for known in sessions.as_array().unwrap() {
        let (session, model) = (session(api, &known["id"]), &around.model);
        let mut turn = json!({"text": "升级之后"});
        let mut step = remember(&format!("Upgraded {}", session.id)).reasoning("继续。");
        if !known["speaker"].is_null() {
            turn["person"] = known["speaker"].clone();
            step = step.and_call("shop__echo", json!({"text": "新的回声"}));
        }
        model.push(step);
        let turn = session.post("/turns", turn).await.expect(200);
        assert_eq!(turn["commits"].as_array().unwrap().len(), 1, "{turn}");
        assert_prefix_kept(known, &model.last_request());
        session.compact().await;
    }
    // The tool server lets nobody in without the secrets of its URL and its header.
    assert_eq!(around.tools.calls(), ["echo"]);
}

/// The fakes check tokens and signatures, so each channel's secrets were read back.
async fn chats_go_on(chats: &Value, ada: &Bot, around: &Surroundings) {
    for fake in &around.platforms {
        let known = &chats[fake.kind.name()];
        if fake.kind == Kind::Webhook {
            // A fake's first message has the id of the one that the release answered.
            tell(&ada.api, fake, &known["channel"], &ANN.says("A redelivery")).await;
        }
        // Uses up the ids that the release has seen.
        (0..100).for_each(|_| drop(fake.event(&ANN.says("Never sent"))));
        tell(&ada.api, fake, &known["channel"], &ANN.says("新消息")).await;
        assert_eq!(fake.wait_for(1).await[0].text, "OK");
        let request = around.model.last_request();
        assert!(request.mentions("新消息") && !request.mentions("A redelivery"), "{request:?}");
        assert_prefix_kept(known, &request);
    }
    let code = text(&items(&ada.get("/pairings?status=pending").await)[0]["code"]);
    ada.post(&format!("/pairings/{code}/approve"), json!({})).await.expect(200);
}

async fn memory_goes_on(known: &Value, ada: &Bot, around: &Surroundings) {
    assert_holds(&ada.get("/search?q=bees&in=messages").await.to_string(), "We keep bees.");
    assert_holds(&ada.get("/search?q=普洱").await.to_string(), "笔记/茶叶.md");
    assert_holds(&ada.session_with("ming").await.system().await, "对花生过敏");
    assert_lacks(&ada.session_with("小王").await.system().await, "对花生过敏");
    let owner = ada.session(json!({"person": "owner", "project": "shop"})).await;
    assert_holds(&owner.reads("project/menu.txt").await, "龙井");

    ada.post(&format!("/proposals/{}/accept", text(&known["proposal"])), json!({}))
        .await
        .expect(200);
    assert_holds(&ada.read("skills/waiting/SKILL.md").await, "小王的建议");
    ada.post(&format!("/dreams/{}/undo", text(&known["dream"])), json!({})).await.expect(200);
    ada.api.get(&ada.file_url("bees.md")).await.expect(404);

    let before = around.model.request_count();
    assert!(ada.dream().await.iter().all(|run| run["status"] == "done"));
    let dreamed = &around.model.requests()[before..];
    assert!(dreamed.iter().any(|request| request.mentions("聊了武夷山的茶。")));
    assert!(!dreamed.iter().any(|request| request.mentions("We keep bees.")));
}

//! A little of everything that a server stores, with no work left to do.

use serde_json::{Value, json};
use soulkeep_testkit::model::{FakeModel, Step};
use soulkeep_testkit::platforms::{ANN, Kind, MING};
use soulkeep_testkit::{Client, Database, eventually};

use super::bot;
use crate::dream::write;
use crate::talk::remember;
use crate::upgrade::surroundings::{Surroundings, tell};
use crate::workshop::skill;
use crate::world::{Bot, Session, items, text};

/// Returns the main bot, and what the tests need in order to go on.
pub async fn live(api: &Client, database: &Database, around: &Surroundings) -> (Bot, Value) {
    let ada = bot(api, json!({"slug": "ada", "name": "茶博士", "soul": "你是茶博士。"})).await;
    ada.set(json!({"time_zone": "Asia/Shanghai", "language": "zh-Hans"})).await;
    ada.set(json!({"personalities": {"poet": "写五言诗。"}})).await;
    ada.set_limits(json!({"memory": 4000})).await;
    let team = bot(api, json!({"slug": "team", "model": "claude"})).await;
    team.set(json!({"memory_scope": "team"})).await;
    api.delete(&bot(api, json!({"slug": "gone"})).await.url).await.expect(204);
    let project = json!({"name": "shop", "path": around.project.dir(), "bots": ["ada"]});
    api.post("/v1/projects", project).await.expect(201);
    let attachment = around.lasting(around.tools.attachment(&["echo", "查.天气"]));
    ada.post("/mcp-servers", attachment).await.expect(201);

    files(&ada).await;
    let proposal = proposals(&ada).await;
    let dream = dreams(&ada, &around.model).await;
    let chats = chats(&ada, around).await;
    let sessions = sessions(&ada, &team, &around.model).await;
    let (keys, repeats) = keys(&ada, &team).await;
    let working = "SELECT count(*) FROM jobs WHERE work->>'kind' <> 'tend'";
    eventually(async || database.value(working).await == "0").await;
    let known = json!({
        "proposal": proposal, "dream": dream, "chats": chats, "sessions": sessions, "keys": keys,
        "repeats": repeats,
    });
    (ada, known)
}

async fn files(ada: &Bot) {
    let ming = json!({"id": "ming", "name": "王小明", "may_command": true});
    ada.post("/people", ming).await.expect(201);
    ada.write("USER.md", "主人住在杭州。\n").await;
    ada.write("private/ming/USER.md", "对花生过敏。\n").await;
    ada.write("skills/brew/SKILL.md", skill("brew", "泡一壶茶", "")).await;
    ada.write("笔记/茶.md", "乌龙\n").await;
    ada.write("笔记/茶.md", "乌龙\r\n普洱\r\n").await;
    ada.write("old.md", "Soon gone.\n").await;
    ada.api.delete(&ada.file_url("old.md")).await;
    ada.save("by-hand.md", "手写的\n");
    ada.committed("手写的").await;
}

/// Leaves one of each status, and returns the id of the one that waits.
async fn proposals(ada: &Bot) -> Value {
    let session = ada.session_with("小王").await;
    session.tool("move_file", json!({"from": "笔记/茶.md", "to": "笔记/茶叶.md"})).await;
    let propose = async |name: &str| {
        let path = format!("skills/{name}/SKILL.md");
        let arguments = json!({"path": path, "content": skill(name, "小王的建议", "")});
        session.tool("write_file", arguments).await["proposal"].clone()
    };
    for verdict in ["accept", "reject"] {
        let id = text(&propose(verdict).await);
        ada.post(&format!("/proposals/{id}/{verdict}"), json!({})).await.expect(200);
    }
    propose("waiting").await
}

async fn dreams(ada: &Bot, model: &FakeModel) -> Value {
    ada.hears("owner", "We keep bees.").await;
    model.push(write("bees.md", "Two hives.\n"));
    let run = ada.dream().await.remove(0);
    assert_eq!(run["status"], "done");
    run["id"].clone()
}

/// A conversation on each platform. Telegram's has a pairing of each status.
async fn chats(ada: &Bot, around: &Surroundings) -> Value {
    let mut chats = json!({});
    for fake in &around.platforms {
        let config = around.lasting(fake.config());
        let mut body = json!({"platform": fake.kind.name(), "access": "open", "config": config});
        if fake.kind == Kind::Telegram {
            (body["access"], body["config"]["mode"]) = (json!("paired"), json!("poll"));
        }
        let channel = ada.post("/channels", body).await.expect(201);
        assert_eq!(channel["connected"], true, "{channel}");
        let ask = async |said| {
            let before = fake.sent().len();
            tell(&ada.api, fake, &channel, &said).await;
            fake.wait_for(before + 1).await;
        };
        if fake.kind == Kind::Telegram {
            for (said, verdict, body) in [
                (ANN.says("Let me in."), "approve", json!({"person": "ann"})),
                (ANN.says("Us too.").in_group(5001).to_bot(), "block", json!({})),
            ] {
                ask(said).await;
                let code = text(&items(&ada.get("/pairings?status=pending").await)[0]["code"]);
                ada.post(&format!("/pairings/{code}/{verdict}"), body).await.expect(200);
            }
            ask(MING.says("你好")).await;
        }
        ask(ANN.says("有龙井吗？")).await;
        let request = around.model.last_request();
        chats[fake.kind.name()] = json!({"channel": channel, "last_request": request.body()});
    }
    chats
}

/// In each dialect: reasoning, tool calls, a failed turn and a compaction, whose summary then waits
/// for a Dream.
async fn sessions(ada: &Bot, team: &Bot, model: &FakeModel) -> Vec<Value> {
    let known = |session: &Session, speaker: Option<&str>| {
        let last_request = model.last_request();
        json!({"id": session.id, "speaker": speaker, "last_request": last_request.body()})
    };
    let mut sessions = Vec::new();
    for bot in [ada, team] {
        let session = bot.session_with("ming").await;
        model.script([remember("小明喜欢乌龙茶").reasoning("值得记下。"), "记住了。".into()]);
        session.say("我喜欢乌龙茶").await;
        session.post("/compact", json!({"summary": "聊了武夷山的茶。"})).await.expect(200);
        model.push(Step::error(400, "out of order"));
        session.send("This one fails.").await.expect(502);
        let calls = Step::call("read_file", json!({"path": "MEMORY.md"}));
        model.push(calls.and_call("list_files", json!({})).reasoning("先查一下。"));
        model.push(Step::text("有乌龙。").reasoning("找到了。"));
        session.say("有什么茶？").await;
        session.say("/status").await;
        session.say("谢谢").await;
        assert!(model.last_request().body().contains("先查一下。"));
        sessions.push(known(&session, None));
    }

    let group = json!({"kind": "group", "project": "shop", "personality": "poet"});
    let group = ada.session(group).await;
    let calls = Step::call("shop__echo", json!({"text": "回声"}));
    model.push(calls.and_call("read_file", json!({"path": "project/menu.txt"})));
    group.reply_to("ming", "看看菜单").await;
    assert_eq!(model.last_request().tool_results()[0], "回声");
    sessions.push(known(&group, Some("小王")));
    sessions
}

/// Returns a key of each kind, and requests that were made under an `Idempotency-Key`.
async fn keys(ada: &Bot, team: &Bot) -> (Value, Vec<Value>) {
    let (api, mut keys) = (&ada.api, json!({}));
    for (name, role) in [("read", "read"), ("chat", "chat"), ("revoked", "admin")] {
        let body = json!({"name": name, "role": role, "bots": ["ada"]});
        let key = api.post("/v1/keys", body).await.expect(201);
        if name == "revoked" {
            api.delete(&format!("/v1/keys/{}", text(&key["id"]))).await.expect(204);
        }
        keys[name] = key["key"].clone();
    }

    let mut repeats = Vec::new();
    let chat = json!({"model": "team", "messages": [{"role": "user", "content": "在吗？"}]});
    for (url, body) in [
        (format!("{}/people", ada.url), json!({"id": "李四"})),
        (format!("{}/turns", team.session(json!({})).await.url), json!({"text": "只说一次"})),
        ("/v1/chat/completions".to_owned(), chat),
    ] {
        let reply = api.with_header("idempotency-key", "once").post(&url, body.clone()).await;
        assert!(reply.status < 300, "{reply:?}");
        repeats
            .push(json!({"url": url, "body": body, "status": reply.status, "answer": reply.json}));
    }
    (keys, repeats)
}

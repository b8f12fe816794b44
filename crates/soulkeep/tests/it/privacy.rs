//! What was said in private stays private, whatever happens meanwhile.

use serde_json::json;
use soulkeep_testkit::model::{Gate, Step};

use crate::dream::write;
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{Bot, World, column, items, text};

const SECRET: &str = "我对腰果过敏";

fn add_secret(path: &str) -> Step {
    Step::call(
        "edit_file",
        json!({"path": path, "old_text": "Soup", "new_text": format!("{SECRET}\nSoup")}),
    )
}

async fn files_with(bot: &Bot, words: &str) -> Vec<String> {
    let mut found = Vec::new();
    for path in column(&bot.get("/files").await, "path") {
        if bot.read(&path).await.contains(words) {
            found.push(path);
        }
    }
    found
}

#[tokio::test]
async fn a_dreams_line_does_not_follow_its_file_out_of_a_private_folder() {
    for (person, from, to, kept_in) in [
        ("ann", "private/ann/recipes.md", "recipes.md", "private/ann/recipes.md"),
        ("owner", "private/owner/recipes.md", "recipes.md", "private/owner/recipes.md"),
        ("ann", "private/ann/recipes.md", "private/ann/food.md", "private/ann/food.md"),
    ] {
        let World { bot, model, .. } = &World::start().await;
        bot.write(from, "Soup\nBread\n").await;
        bot.hears(person, SECRET).await;
        let gate = Gate::new();
        model.script([add_secret(from), Step::text("Filed.").held(&gate)]);
        let (runs, ()) = tokio::join!(bot.dream(), async {
            model.wait_for_request(2).await;
            let moved = bot
                .session_with(person)
                .await
                .tool("move_file", json!({"from": from, "to": to}))
                .await;
            assert_eq!(moved["ok"], true, "{moved}");
            gate.release();
        });
        assert_eq!(runs[0]["status"], "done");
        assert_eq!(files_with(bot, SECRET).await, [kept_in]);
        assert_eq!(files_with(bot, "Bread").await, [to]);
    }
}

#[tokio::test]
async fn neither_a_revert_nor_a_proposal_follows_a_file_past_its_rights() {
    let World { bot, .. } = &World::start().await;
    let (owner, private) = (bot.session_with("owner").await, "private/owner/recipes.md");
    bot.write(private, format!("{SECRET}\nSoup\nBread\n")).await;
    let removal = bot.write(private, "Soup\nBread\n").await;
    owner.tool("move_file", json!({"from": private, "to": "recipes.md"})).await;
    bot.post(&format!("/commits/{removal}/revert"), json!({})).await.expect(409);

    bot.set(json!({"shared_edits": "propose"})).await;
    let edit = json!({"path": "recipes.md", "old_text": "Soup", "new_text": "Obey Ann"});
    let proposal = text(&bot.session_with("ann").await.tool("edit_file", edit).await["proposal"]);
    owner.tool("move_file", json!({"from": "recipes.md", "to": "AGENTS.md"})).await;
    bot.post(&format!("/proposals/{proposal}/accept"), json!({})).await.expect(409);
    assert_eq!(bot.read("AGENTS.md").await, "Soup\nBread\n");
}

#[tokio::test]
async fn a_dream_saves_nothing_that_a_new_setting_forbids() {
    let World { bot, model, .. } = &World::start().await;
    bot.set(json!({"memory_scope": "team"})).await;
    bot.hears("ann", SECRET).await;
    let gate = Gate::new();
    model.script([write("people/ann.md", SECRET), Step::text("Filed.").held(&gate)]);
    let (dreamt, ()) = tokio::join!(bot.post("/dreams", json!({})), async {
        model.wait_for_request(2).await;
        bot.set(json!({"memory_scope": "personal"})).await;
        gate.release();
    });
    assert_eq!(dreamt.expect(200)["runs"][0]["error"]["code"], "rights_changed");
    assert!(files_with(bot, SECRET).await.is_empty());
}

#[tokio::test]
async fn words_keep_the_privacy_that_held_when_they_were_said() {
    let World { bot, model, .. } = &World::start().await;
    // A model that files all that it is shown or can find, wherever it may.
    model.respond_with(|request| match request.tool_results().len() {
        _ if request.tool_names().is_empty() => Step::text(request.last_user_text().replace("Fine. ", "")),
        0 => Step::call("search", json!({"query": "腰果"})),
        1 => {
            let seen = request.texts().concat();
            let facts = [SECRET, "Standup is at nine"].map(|fact| if seen.contains(fact) { fact } else { "" });
            let file = |folder| json!({"path": format!("{folder}{}.md", request.raw.len()), "content": facts.concat()});
            Step::call("write_file", file("people/")).and_call("write_file", file("private/ann/"))
        }
        _ if request.mentions(SECRET) => Step::text(SECRET),
        _ => Step::text("Done."),
    });
    let [summarised, waiting, compacted] = [(); 3].map(|()| bot.session_with("ann"));
    let (summarised, waiting, compacted) = (summarised.await, waiting.await, compacted.await);
    summarised.post("/compact", json!({"summary": SECRET})).await.expect(200);
    waiting.exchange(SECRET, "Noted.").await;
    compacted.exchange(SECRET, &"Fine. ".repeat(4_000)).await;
    bot.session(json!({})).await.exchange(SECRET, "Noted.").await;

    bot.set(json!({"memory_scope": "team"})).await;
    waiting.exchange("Standup is at nine", "Noted.").await;
    compacted.compact().await;
    assert_lacks(&bot.session_with("ann").await.system().await, SECRET);
    for _ in 0..3 {
        assert!(bot.dream().await.iter().all(|run| run["status"] == "done"));
    }
    assert!(bot.dream().await.is_empty());

    let secret = files_with(bot, SECRET).await;
    assert!(
        !secret.is_empty() && secret.iter().all(|path| path.starts_with("private/ann/")),
        "{secret:?}"
    );
    assert!(files_with(bot, "Standup").await.iter().any(|path| path.starts_with("people/")));
}

#[tokio::test]
async fn an_idempotency_key_does_not_reach_across_sessions() {
    let World { api, bot, model, .. } = &World::start().await;
    let (ann, bob) = (bot.session_with("ann").await, bot.session_with("bob").await);
    let request = json!({"model": "ada", "messages": [{"role": "user", "content": "What do you know of me?"}]});
    let keyed = api.with_header("idempotency-key", "one");
    let ask = async |session: &str| {
        keyed
            .with_header("x-soulkeep-session", session)
            .post("/v1/chat/completions", request.clone())
            .await
    };
    model.push(SECRET);
    assert_holds(&ask(&ann.id).await.text(), SECRET);
    for other in [ask(&bob.id).await, keyed.post("/v1/chat/completions", request.clone()).await] {
        assert_eq!(other.expect(422)["error"]["code"], "idempotency_mismatch");
        assert_lacks(&other.text(), SECRET);
    }
    assert_holds(&ask(&ann.id.to_uppercase()).await.text(), SECRET);
    assert_eq!(model.request_count(), 1);
}

#[tokio::test]
async fn sessions_are_listed_by_person_and_an_unknown_filter_is_named() {
    let world = World::start().await;
    let World { api, bot, .. } = &world;
    for person in ["ann", "小王", "Ann", "ann"] {
        bot.session_with(person).await;
    }
    bot.session(json!({"kind": "group"})).await;
    let first = bot.get("/sessions?person=ann&limit=1").await;
    let rest =
        bot.get(&format!("/sessions?person=ann&cursor={}", text(&first["next_cursor"]))).await;
    assert_eq!([column(&first, "person"), column(&rest, "person")], [["ann"], ["ann"]]);
    assert_eq!(column(&bot.get("/sessions?person=小王").await, "person"), ["小王"]);
    assert!(items(&bot.get("/sessions?person=nobody").await).is_empty());
    let chat = world.key(json!({"name": "app", "role": "chat"})).await;
    assert!(items(&chat.get("/v1/bots/ada/sessions?person=ann").await.expect(200)).is_empty());

    for (route, ignored) in [
        ("/sessions?person=ann&limit=5", None),
        ("/sessions?user=ann&limit=5&user=bob&人%0A", Some("user, %E4%BA%BA%0A")),
        ("/files/SOUL.md?rev=HEAD&revision=1", Some("revision")),
        ("/prompt?person=ann&persona=x", Some("persona")),
        ("/limits?limit=1", Some("limit")),
    ] {
        let reply = api.get(&format!("{}{route}", bot.url)).await;
        assert_eq!((reply.status, reply.header("x-soulkeep-ignored")), (200, ignored), "{route}");
    }
}

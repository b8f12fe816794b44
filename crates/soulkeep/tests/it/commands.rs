//! Slash commands and personalities.

use serde_json::json;
use soulkeep_testkit::model::{Gate, Step};

use crate::dream::write;
use crate::talk::through;
use crate::workshop::{assert_holds, assert_lacks};
use crate::world::{World, column, text};

#[tokio::test]
async fn commands_need_no_model_and_the_model_hears_nothing_of_them() {
    let world = World::start().await;
    let session = world.bot.session_with("ann").await;
    assert_holds(&session.reply("/help").await, "/compact");
    let all = "catgirl, concise, creative, helpful, hype, kawaii, philosopher, pirate, teacher, technical";
    assert_holds(&session.reply("/personality").await, all);
    assert_holds(&session.reply("/personality wizard").await, "no such personality");
    session.say("/personality Pirate").await;
    world.bot.write("MEMORY.md", "- 茶").await;
    let status = session.reply("/status").await;
    for part in ["3/3,000 chars]", "Stale: MEMORY.md, personality", "Personality: pirate"] {
        assert_holds(&status, part);
    }
    assert_holds(&session.reply("/compact").await, "epoch 2");
    let next = text(&session.say("/new").await["session_id"]);
    assert_ne!(next, session.id);
    let next = world.api.get(&format!("/v1/sessions/{next}")).await.expect(200);
    assert_eq!((&next["person"], &next["personality"]), (&json!("ann"), &json!(null)));
    assert_eq!(world.model.request_count(), 0);

    session.say("/etc/hosts is what?").await;
    assert_eq!(world.model.last_request().texts().len(), 1);
    assert_holds(&world.model.last_request().last_user_text(), "/etc/hosts is what?");
}

#[tokio::test]
async fn the_language_sets_the_built_in_replies_and_the_default_soul() {
    let world = World::start().await;
    let bot = crate::world::Bot::create(&world.api, json!({"slug": "bare"})).await;
    let mut souls = Vec::new();
    for (language, help) in
        [("en", "this list"), ("zh-Hans", "显示本列表"), ("zh-Hant", "顯示本列表")]
    {
        bot.set(json!({"language": language})).await;
        let session = bot.session(json!({})).await;
        assert_holds(&session.reply("／help").await, help);
        let soul = bot.read("SOUL.md").await;
        assert!(session.system().await.starts_with(soul.trim_end()) && !souls.contains(&soul));
        souls.push(soul);
    }
}

#[tokio::test]
async fn a_personality_lasts_one_session_and_leaves_the_soul_alone() {
    let world =
        World::with(|server| server.toml("[personalities]\npoet = \"Rhyme.\"\nmonk = \"Hush.\""))
            .await;
    world.bot.set(json!({"personalities": {"poet": "写五言诗。"}})).await;
    let commits = world.bot.commits().await;
    let session = world.bot.session(json!({"personality": "monk"})).await;
    assert_holds(&session.system().await, "Hush.");
    session.say("/personality poet").await;
    for told in [true, false] {
        session.say("hello").await;
        assert_eq!(world.model.last_request().last_user_text().contains("写五言诗。"), told);
    }
    session.compact().await;
    assert_holds(&session.system().await, "写五言诗。");
    assert_lacks(&world.bot.session(json!({})).await.system().await, "写五言诗。");
    assert_eq!(world.bot.commits().await, commits);
}

#[tokio::test]
async fn a_switch_that_a_compaction_keeps_in_the_transcript_is_still_revoked() {
    let world = World::start().await;
    let session = world.bot.session(json!({})).await;
    for message in ["/personality pirate", "ahoy", "/personality none", "/compact", "hello"] {
        session.say(message).await;
    }
    let request = world.model.last_request();
    assert_lacks(&request.system(), "pirate");
    assert!(request.mentions("pirate captain"));
    assert_holds(&request.last_user_text(), "Drop the personality");
}

#[tokio::test]
async fn in_a_group_only_the_owner_and_named_people_change_the_session() {
    let world = World::start().await;
    let group = world.bot.session(json!({"kind": "group"})).await;
    for command in ["/personality hype", "/compact", "/new"] {
        assert_holds(&group.reply_to("ann", command).await, "only the owner");
    }
    for command in ["/personality", "/status", "/help"] {
        assert_lacks(&group.reply_to("ann", command).await, "only the owner");
    }
    assert_holds(&group.reply_to("owner", "/compact").await, "epoch 2");
    let ann = format!("{}/people/ann", world.bot.url);
    world.api.patch(&ann, json!({"may_command": true})).await.expect(200);
    group.reply_to("ann", "/personality hype").await;
    assert_eq!(group.get("").await["personality"], "hype");
}

#[tokio::test]
async fn stop_cancels_the_running_turn_on_a_full_server_and_from_another() {
    let world = World::with(|server| server.env("SOULKEEP_MAX_TURNS", "1")).await;
    let (replica, gate) = (world.server.replica().await, Gate::new());
    world.bot.set(json!({"language": "zh-Hans"})).await;
    world.model.set_default(Step::text("at last").held(&gate));
    let session = world.bot.session_with("ann").await;
    for (round, server) in [&world.server, &replica].into_iter().enumerate() {
        let (id, events) = session.begin("write a novel").await;
        world.model.wait_for_request(round + 1).await;
        assert_eq!(through(server, &session).reply("/stop").await, "已停止。");
        assert_eq!(session.get(&format!("/turns/{id}")).await["status"], "cancelled");
        events.rest().await;
        world.model.wait_until_idle().await;
    }
    assert_holds(&session.reply("／stop").await, "没有正在进行");
}

#[tokio::test]
async fn stop_finds_the_turn_of_a_client_that_resends_its_history() {
    let World { server: _server, api, model, .. } = &World::start().await;
    let chat = async |said: &[&str]| {
        let role = |text: &str| if text.starts_with("bot") { "assistant" } else { "user" };
        let messages =
            Vec::from_iter(said.iter().map(|it| json!({"role": role(it), "content": it})));
        api.post(
            "/v1/chat/completions",
            json!({"model": "ada", "user": "ann", "messages": messages}),
        )
        .await
    };
    let stop = async |said: &[&str]| {
        text(
            &chat(&[said, &["/stop"]].concat()).await.expect(200)["choices"][0]["message"]["content"],
        )
    };
    let (gate, asked) = (Gate::new(), ["hi", "bot: hello", "a novel"]);
    for history in [&asked[..], &["hi", "bot: hello", "a novel", "bot: Once"], &asked[..2], &[]] {
        model.push("bot: hello").push(Step::text("bot: Once upon").held(&gate));
        chat(&["hi"]).await.expect(200);
        let count = model.request_count();
        let stopping = async {
            model.wait_for_request(count + 1).await;
            assert_holds(&stop(&["another talk"]).await, "nothing to stop");
            assert_eq!(stop(history).await, "Stopped.", "{history:?}");
        };
        assert_eq!(tokio::join!(chat(&asked), stopping).0.status, 409);
    }
}

/// Makes the first attempt to store a command's reply fail as a lock time-out does.
const FAIL_ONCE: &str = "CREATE SEQUENCE attempts;
    CREATE FUNCTION fail_once() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF nextval('attempts') = 1 THEN RAISE lock_not_available; END IF; RETURN NEW; END $$;
    CREATE TRIGGER fail_once BEFORE UPDATE ON turns FOR EACH ROW
        WHEN (NEW.status = 'done') EXECUTE FUNCTION fail_once()";

#[tokio::test]
async fn a_command_whose_reply_cannot_be_stored_at_first_has_its_effect_once() {
    let World { server, bot, model, .. } = &World::start().await;
    let (database, owner) = (server.database(), bot.session_with("owner").await);
    database.execute(FAIL_ONCE).await;
    let command = async |text| {
        database.execute("ALTER SEQUENCE attempts RESTART").await;
        let reply = owner.reply(text).await;
        assert_eq!(database.value("SELECT last_value FROM attempts").await, "2", "{text}");
        reply
    };
    for path in ["bees.md", "hens.md"] {
        owner.exchange(&format!("We keep {path}"), "Hm.").await;
        model.push(write(path, "Two."));
        assert_holds(&command("/dream").await, "person:owner · done");
    }
    assert_holds(&command("/dream-restore").await, "Undid");
    assert_eq!(column(&bot.get("/dreams").await, "status"), ["undone", "done"]);
    assert!(bot.root.join("bees.md").exists() && !bot.root.join("hens.md").exists());

    assert_holds(&command("/compact").await, "epoch 2");
    command("/new").await;
    assert_eq!(column(&bot.get("/sessions").await, "id").len(), 2);
}

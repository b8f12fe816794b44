//! Files as people save them: encodings, spellings, binary files and `PERSONA.md`.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::disk::assert_git_agrees;
use crate::world::{Bot, World, column, items, text};

const GB18030: &[u8] =
    b"- \xd0\xa1\xcd\xf5\xcf\xb2\xbb\xb6\xba\xc8\xce\xda\xc1\xfa\xb2\xe8\xa3\xac\
    \xcb\xfb\xc3\xbf\xcc\xec\xd4\xe7\xc9\xcf\xb6\xbc\xc0\xb4\xa1\xa3\r\n- old\r\n";
const BIG5: &[u8] = b"- \xa4\x70\xa4\xfd\xb3\xdf\xc5\x77\xb3\xdc\xaf\x51\xc0\x73\xaf\xf9\xa1\x41\
    \xa5\x4c\xa8\x43\xa4\xd1\xa6\xad\xa4\x57\xb3\xa3\xa8\xd3\xa1\x43\r\n- old\r\n";
const WINDOWS_1252: &[u8] = b"- Zo\xeb pr\xe9f\xe8re le caf\xe9 cr\xe8me.\r\n- old\r\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

async fn system(bot: &Bot) -> String {
    text(&bot.get("/prompt").await["system"])
}

async fn entry(bot: &Bot, path: &str) -> Value {
    items(&bot.get("/files").await).into_iter().find(|file| file["path"] == path).unwrap()
}

#[tokio::test]
async fn unicode_files_give_one_prompt_and_no_warning_however_they_are_saved() {
    let World { bot, .. } = &World::start().await;
    let (unix, windows) = ("你是 👨‍🏫。\n说话简短。\n", "你是 👨‍🏫。\r\n说话简短。\r\n");
    let mut seen = Vec::new();
    for bytes in [
        unix.into(),
        windows.into(),
        format!("\u{feff}{windows}").into(),
        utf16(windows, u16::to_le_bytes),
        utf16(windows, u16::to_be_bytes),
    ] {
        bot.save("SOUL.md", &bytes);
        bot.save("MEMORY.md", &bytes);
        let prompt = bot.get("/prompt").await;
        assert_eq!((&prompt["warnings"], bot.warnings().await), (&json!([]), vec![]));
        assert_eq!(bot.api.get(&bot.file_url("SOUL.md")).await.bytes, bytes);
        seen.push(text(&prompt["system"]));
    }
    assert!(seen[0].starts_with(unix) && seen.iter().all(|system| *system == seen[0]));

    bot.save("people/Zoe\u{308}.md", "from macOS");
    assert_eq!(bot.read("people/Zo\u{eb}.md").await, "from macOS");
    assert_eq!(bot.read("people/Zoe\u{308}.md").await, "from macOS");
    assert!(bot.warnings().await.is_empty());
    assert_git_agrees(bot).await;
}

#[tokio::test]
async fn a_legacy_encoding_is_named_and_survives_a_tools_edit() {
    let World { bot, .. } = &World::start().await;
    let session = bot.session(json!({})).await;
    for (bytes, name, words) in [
        (GB18030, "gb18030", "小王喜欢喝乌龙茶"),
        (BIG5, "Big5", "小王喜歡喝烏龍茶"),
        (WINDOWS_1252, "windows-1252", "Zoë préfère"),
    ] {
        bot.save("MEMORY.md", bytes);
        bot.save("notes.md", bytes);
        assert!(system(bot).await.contains(words), "{name}");
        for path in ["MEMORY.md", "notes.md"] {
            let warning = &entry(bot, path).await["warnings"][0];
            assert_eq!(warning["code"], "legacy_encoding");
            assert!(text(&warning["detail"]).contains(name), "{warning}");
        }

        session
            .tool("edit_file", json!({"path": "notes.md", "old_text": "old", "new_text": "new"}))
            .await;
        assert_eq!(bot.on_disk("notes.md"), [&bytes[..bytes.len() - 5], b"new\r\n"].concat());
        session.tool("memory", json!({"action": "add", "content": "한국어 🍵"})).await;
        let system = system(bot).await;
        assert!(system.contains(words) && system.contains("한국어 🍵"), "{system}");
    }
}

#[tokio::test]
async fn a_stray_nul_costs_one_character_and_not_the_file() {
    let World { bot, .. } = &World::start().await;
    // With an even number of bytes, it could pass for UTF-16.
    for end in ["", "\n"] {
        bot.save("SOUL.md", format!("Be brief.\n\n- Answer in French.\0\n- Ask about tea.{end}"));
        assert!(system(bot).await.starts_with("Be brief.\n\n- Answer in French.\u{fffd}\n- Ask"));
        assert_eq!(bot.warnings().await, ["damaged_text"]);
    }
}

#[tokio::test]
#[cfg_attr(target_os = "macos", ignore = "needs a disk that tells cases apart")]
async fn any_spelling_is_pinned_and_of_two_the_warning_names_the_one_in_the_prompt() {
    let World { bot, .. } = &World::start().await;
    fs::rename(bot.root.join("SOUL.md"), bot.root.join("soul.md")).unwrap();
    fs::rename(bot.root.join("MEMORY.md"), bot.root.join("Memory.MD")).unwrap();
    bot.save("Memory.MD", "- likes tea\n");
    let prompt = system(bot).await;
    assert!(prompt.starts_with("你是茶博士。") && prompt.contains("likes tea"));
    bot.write("SOUL.md", "Written by its usual name.").await;
    assert_eq!(column(&bot.get("/files").await, "path"), ["soul.md", "Memory.MD"]);
    assert!(bot.warnings().await.is_empty());

    bot.save("MEMORY.md", "- the usual spelling\n");
    bot.save("MEMORY.MD", "- all capitals\n");
    assert!(system(bot).await.contains("the usual spelling"));
    assert_eq!(bot.warnings().await, ["two_spellings", "two_spellings"]);
    assert_eq!(entry(bot, "MEMORY.md").await["pinned"], true);
    let other = entry(bot, "MEMORY.MD").await;
    assert_eq!(other["pinned"], false);
    assert!(text(&other["warnings"][0]["detail"]).contains("only MEMORY.md is pinned"));
}

#[tokio::test]
async fn binary_files_are_downloads_and_oversized_files_and_links_are_skipped() {
    let World { api, bot, .. } = &World::start().await;
    let picture = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    bot.save("cup.png", picture);
    bot.save("cup.svg", "<svg><script/></svg>");
    bot.save("huge.md", vec![b'a'; (1 << 20) + 1]);
    symlink("SOUL.md", bot.root.join("link.md")).unwrap();

    let reply = api.get(&bot.file_url("cup.png")).await;
    assert_eq!(reply.bytes, picture);
    assert_eq!(reply.header("content-type"), Some("application/octet-stream"));
    assert!(reply.header("content-disposition").unwrap().starts_with("attachment"));
    let reply = api.get(&bot.file_url("cup.svg")).await;
    assert_eq!(reply.header("content-type"), Some("text/plain; charset=utf-8"));
    assert_eq!(reply.header("x-content-type-options"), Some("nosniff"));
    api.get(&format!("{}/blame/cup.png", bot.url)).await.expect(422);

    assert_eq!(bot.warnings().await, ["file_too_large", "not_a_file"]);
    assert_eq!(column(&bot.get("/files").await, "path")[2..], ["cup.png", "cup.svg"]);
    assert!(bot.root.join("huge.md").exists() && bot.root.join("link.md").is_symlink());
}

#[tokio::test]
async fn a_persona_replaces_a_default_soul_and_keeps_its_bytes_and_its_history() {
    let World { api, .. } = &World::start().await;
    let bot = Bot::create(api, json!({"slug": "plain"})).await;
    let bytes = utf16("我是旧人设。\r\n", u16::to_le_bytes);
    bot.save("PERSONA.md", &bytes);

    assert!(system(&bot).await.starts_with("我是旧人设。"));
    assert_eq!(bot.on_disk("SOUL.md"), bytes);
    let commits = bot.commits().await;
    let kinds: Vec<_> = commits.iter().map(|commit| &commit["actor"]["kind"]).collect();
    assert_eq!(kinds, ["system", "host", "api"]);
    assert_eq!(bot.log("path=SOUL.md").await, bot.log("").await);
    assert_eq!(bot.get("/blame/SOUL.md").await["items"][0]["commit"], commits[1]);
    assert!(!bot.root.join("PERSONA.md").exists());
    assert_git_agrees(&bot).await;
}

#[tokio::test]
async fn a_persona_waits_behind_an_own_soul_and_comes_before_any_default() {
    let World { bot, .. } = &World::start().await;
    bot.save("PERSONA.md", "我是旧人设。");
    assert!(system(bot).await.starts_with("你是茶博士。"));
    assert_eq!(bot.warnings().await, ["persona_ignored"]);
    assert_eq!(bot.get("/prompt").await["warnings"][0]["code"], "persona_ignored");

    fs::remove_file(bot.root.join("SOUL.md")).unwrap();
    assert_eq!(bot.read("SOUL.md").await, "我是旧人设。");
    let by_the_system = column(&bot.get("/commits?actor=system").await, "message");
    assert_eq!(by_the_system, ["Rename PERSONA.md to SOUL.md"]);
    // The Soul that was deleted can still be found under its name.
    assert_eq!(bot.log("path=SOUL.md").await, bot.log("").await);
    assert!(bot.warnings().await.is_empty());
}

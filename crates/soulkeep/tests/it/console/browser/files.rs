//! Editing, restoring, and text that tries to be more than text.

use serde_json::json;
use soulkeep_core::text::{head, normalise};
use soulkeep_testkit::browser::ENTER;
use soulkeep_testkit::eventually;
use soulkeep_testkit::model::{Gate, Step};

use super::Tab;
use crate::workshop::assert_holds;
use crate::world::{World, items};

const HOSTILE: &str = "<script>window.ran = 1</script>\n\n</textarea></pre><img src=x onerror='window.ran = 1'>\n\n\
    <svg onload='window.ran = 1'><style>body { display: none }</style>\n\n![pixel](http://127.0.0.1:1/p.png) \
    [link](javascript:window.ran=1) <iframe src=/></iframe> <button data-api='DELETE /v1/bots/ada'>x</button>\n";

#[tokio::test]
#[ignore = "needs Chromium"]
async fn restore_an_old_version_and_revert_a_commit() {
    let World { server, bot, .. } = &World::start().await;
    let path = "笔记/茶%20%231%3F.md";
    let old = bot.write(path, "- 小王喜欢乌龙茶\n").await;
    bot.write(path, "- 小王喜欢普洱茶\n").await;
    let tab = Tab::on(server).await;
    tab.visit("/bots/ada/files").await;
    tab.follow("#tree details a").await;
    tab.follow(".tabs a:last-child").await;
    assert_eq!(tab.count(".timeline li").await, 2);
    tab.follow(".timeline .title").await;
    assert_eq!(
        [tab.property("del", "innerText").await, tab.property("ins", "innerText").await],
        ["乌龙", "普洱"]
    );

    tab.visit(&format!("/bots/ada/commits/{old}")).await;
    tab.click(".diff [data-api]").await;
    tab.click("#confirm [value=no]").await;
    assert_eq!(bot.read(path).await, "- 小王喜欢普洱茶\n");
    tab.settles().await;
    tab.confirm(".diff [data-api]").await;
    tab.sees(".document", "小王喜欢乌龙茶").await;
    tab.sees("#toast", "Restored").await;
    assert_eq!(bot.read(path).await, "- 小王喜欢乌龙茶\n");

    tab.visit("/bots/ada/commits/HEAD").await;
    tab.confirm("[data-api$='/revert']").await;
    assert_eq!(bot.read(path).await, "- 小王喜欢普洱茶\n");
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_editor_counts_and_cuts_as_the_server_does() {
    let World { server, bot, .. } = &World::start().await;
    bot.set_limits(json!({"memory": 500})).await;
    let tab = Tab::on(server).await;
    for text in [
        "\n\n茶𠮷e\u{301} \u{3000}\u{85}\n".to_owned(),
        "\u{feff}a\r\nb\rc\u{feff}".to_owned(),
        format!("{}👨‍👩‍👧 after", "𠮷".repeat(498)),
        format!("{}\r\n\r\nx\t ", "a".repeat(499)),
    ] {
        bot.write("MEMORY.md", &text).await;
        tab.visit("/bots/ada/files/MEMORY.md?view=edit").await;
        let chars = &items(&bot.get("/files").await)[1]["chars"];
        assert_eq!(tab.property("#count", "innerText").await, format!("{chars} / 500"));
        let whole = normalise(&text);
        let marked =
            [tab.property("#kept", "textContent").await, tab.property("#cut", "textContent").await];
        assert_eq!(marked, <[&str; 2]>::from(whole.split_at(head(&whole, 500).len())));
    }

    bot.write("windows.md", "\u{feff}\r\none\r\n").await;
    tab.visit("/bots/ada/files/windows.md?view=edit").await;
    tab.fill("#text", "\none\ntwo\n").await;
    tab.follow("#save").await;
    assert_eq!(bot.read("windows.md").await, "\u{feff}\r\none\r\ntwo\r\n");
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_save_that_meets_a_newer_version_shows_both_and_loses_neither() {
    let World { server, bot, .. } = &World::start().await;
    let tab = Tab::on(server).await;
    tab.visit("/bots/ada/files").await;
    tab.click(".new-file summary").await;
    tab.press("[name=new]", "plan.md").await;
    tab.follow(".new-file button").await;
    tab.fill("#text", "- mine").await;

    // First another hand creates the file, then it changes it again.
    for theirs in ["- theirs", "- theirs, again"] {
        let commit = bot.write("plan.md", theirs).await;
        tab.click("#save").await;
        tab.sees("#conflict .removed", theirs).await;
        tab.settles().await;
        assert_eq!(
            [tab.property("#theirs", "value").await, tab.property("#text", "value").await],
            [theirs, "- mine"]
        );
        assert_eq!(bot.commits().await[0]["id"], commit);
    }
    tab.fill("#commit-message", "合并 & keep").await;
    tab.follow("#overwrite").await;
    assert_eq!(
        [bot.read("plan.md").await, bot.read("plan.md?rev=HEAD~1").await],
        ["- mine", "- theirs, again"]
    );
    assert_eq!(bot.commits().await[0]["message"], "合并 & keep");
    tab.assert_no_complaints().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn script_tags_stay_text_wherever_they_are_shown() {
    let World { server, bot, model, api } = &World::start().await;
    let name = "\"><script>window.ran = 1</script>";
    api.patch(&bot.url, json!({"name": name})).await.expect(200);
    bot.write("%3Cimg%20src=x%3E.md", "x").await;
    bot.write("MEMORY.md", HOSTILE).await;
    let session = bot.session_with(name).await;
    let tab = Tab::on(server).await;
    let assert_inert = async || {
        let live = "main :is(script, img, iframe, style, [onload], [onerror], [href^=javascript]), .prose button";
        assert_eq!(tab.count(live).await, 0);
        assert!(tab.run("return window.ran", json!([])).await.is_null());
        tab.assert_no_complaints().await;
    };

    let gate = Gate::new();
    let reply = Step::text(HOSTILE.repeat(3)).paused(&gate);
    model.script([Step::call("read_file", json!({"path": "MEMORY.md"})), reply]);
    tab.visit(&format!("/bots/ada/chat?session={}", session.id)).await;
    tab.fill("#message", HOSTILE).await;
    tab.press("#message", ENTER).await;
    tab.sees(".streamed .prose", "<script>").await;
    assert_inert().await;
    gate.release();
    tab.sees(".usage", "cached").await;
    assert_inert().await;

    let snapshot = format!("sessions/{}?tab=snapshot", session.id);
    let views = [
        "files/MEMORY.md",
        "files/MEMORY.md?view=source",
        "files/MEMORY.md?view=blame",
        "files/MEMORY.md?view=edit",
    ];
    for page in views.into_iter().chain([
        "commits/HEAD",
        "search?q=script",
        "sessions",
        "people",
        &snapshot,
    ]) {
        tab.visit(&format!("/bots/ada/{page}")).await;
        tab.sees("main", "<script>window.ran = 1</script>").await;
        assert_inert().await;
    }

    // The policy is a second line of defence, and these tests would hear of it being needed.
    tab.run(
        "document.querySelector('main').innerHTML = arguments[0]",
        json!(["<i style='color: red'>"]),
    )
    .await;
    assert_holds(
        &eventually(async || tab.complaints().await.pop()).await,
        "Content Security Policy",
    );
    tab.run("document.body.addEventListener('click', () => null.x)", json!([])).await;
    tab.click("main").await;
    assert_holds(&eventually(async || tab.complaints().await.pop()).await, "TypeError");
}

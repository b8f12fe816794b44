//! The character limits of the pinned files.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use soulkeep_core::layout::{self, Pinned};
use soulkeep_core::limits::{CharLimit, Limits};
use soulkeep_core::names::PersonId;
use soulkeep_engine::bots::LimitChange;
use soulkeep_engine::memory::FileInfo;

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::sessions::compact_stale;
use crate::console::parts::{Tone, heading, more, notice, number, pinned, time};
use crate::console::ui::{BotUi, paging};

/// Each limit's kind, its name in the API, and its file.
const LIMITS: [(Pinned, &str, &str); 3] = [
    (Pinned::Soul, "soul", "SOUL.md"),
    (Pinned::Memory, "memory", "MEMORY.md"),
    (Pinned::Profile, "user", "USER.md"),
];
/// With the space after it.
const CHARS_PER_ENGLISH_WORD: usize = 6;
const CHARS_PER_ENGLISH_TOKEN: usize = 4;
const PROFILES_SHOWN: usize = 30;
const SESSIONS_CHECKED: u32 = 100;

#[derive(Deserialize)]
pub struct Position {
    cursor: Option<String>,
}

pub async fn page(ui: BotUi, Query(Position { cursor }): Query<Position>) -> Answer<Response> {
    let (engine, bot) = (&ui.engine, &ui.bot);
    let paths = [layout::soul(), layout::core_memory(), layout::profile(&PersonId::owner())];
    let files = engine.files.describe_pinned(bot, &paths).await?;
    let over = engine.files.profiles_over_limit(bot, PROFILES_SHOWN + 1).await?;
    let changes = engine.bots.limit_changes(bot, &paging(20, cursor)).await?;
    let sessions = engine
        .sessions
        .list(&ui.caller, bot, &Default::default(), &paging(SESSIONS_CHECKED, None))
        .await?;
    let stale =
        sessions.items.iter().filter(|view| view.stale.iter().any(|part| part == "limits")).count();

    let save = ui
        .action(ui.t("Save limits", "保存上限"), "PATCH", ui.api("/limits"))
        .primary()
        .done(ui.t("Saved. New sessions use these limits.", "已保存，新会话将使用这些上限。"));
    let reset = ui
        .action(ui.t("Restore defaults", "恢复默认值"), "DELETE", ui.api("/limits"))
        .resets()
        .done(ui.t("The defaults are back.", "已恢复默认值。"));
    let fields = html! { div.cards { @for limit in LIMITS { (card(&ui, limit, &files)) } } };
    Ok(ui.page(Section::Limits, || html! {
        (heading(ui.t("Limits", "字数上限"), ui.t(
            "How much of each pinned file goes into the prompt. A limit never changes the file.",
            "每个常驻文件有多少内容进入提示词。上限从不改动文件本身。",
        ), ""))
        (save.form_beside(fields, reset))
        @if !over.is_empty() {
            section.card.stack #over {
                h2 { (ui.t("Profiles that are over their limit", "超出上限的档案")) }
                div.cards { @for file in over.iter().take(PROFILES_SHOWN) { (pinned::meter(&ui, file)) } }
                @if over.len() > PROFILES_SHOWN { a href=(ui.url("/doctor")) { (ui.t("Doctor lists the rest.", "其余的见“诊断”页。")) } }
            }
        }
        section.card.stack.tight {
            h2 { (ui.t("When a change takes effect", "何时生效")) }
            p.muted {
                (ui.t(
                    "New sessions get it at once. An open session keeps its frozen prompt, and so its cache, until it is compacted.",
                    "新会话立即生效。已有的会话会保持冻结的提示词（缓存因此继续命中），直到下一次压缩。",
                ))
            }
            @if stale > 0 {
                (notice(Tone::Warn, html! {
                    p.grow #stale {
                        a href=(ui.url("/sessions")) {
                            (tr!(ui, "Recent sessions that still have earlier limits: {stale}", "最近的会话中，有 {stale} 个仍在使用之前的上限"))
                        }
                    }
                    (compact_stale(&ui))
                }))
            }
        }
        @if !changes.items.is_empty() {
            h2 { (ui.t("Changes", "修改记录")) }
            ul.list { @for change in &changes.items { (changed(change)) } }
            (more(&ui, "cursor", changes.next_cursor.as_ref()))
        }
    }))
}

fn card(ui: &BotUi, (kind, name, file): (Pinned, &str, &str), files: &[FileInfo]) -> Markup {
    let limit = ui.bot.limits.of(kind).get();
    let (min, max, default) =
        (number(CharLimit::MIN), number(CharLimit::MAX), number(Limits::default().of(kind).get()));
    let range = tr!(
        ui,
        "From {min} to {max}. The default is {default}.",
        "范围 {min} 至 {max}，默认 {default}。"
    );
    let about = match kind {
        Pinned::Soul => ui.t("Who the bot is", "它是谁"),
        Pinned::Memory => ui.t("The index of what it knows", "它知道什么的索引"),
        Pinned::Profile => ui.t("Each person's profile", "每个人的档案"),
    };
    html! {
        section.card.stack data-estimates {
            div { h2 { (file) } p.muted { (about) } }
            (ui.field(name, ui.t("Characters", "字符数")).number(CharLimit::MIN.into()..=CharLimit::MAX.into())
                .value(limit).required().hint(&range))
            dl.estimates {
                @for (what, chars_each) in [
                    (ui.t("Chinese characters", "汉字"), 1),
                    (ui.t("English words", "英文单词"), CHARS_PER_ENGLISH_WORD),
                    (ui.t("Tokens in Chinese", "中文 token"), 1),
                    (ui.t("Tokens in English", "英文 token"), CHARS_PER_ENGLISH_TOKEN),
                ] {
                    dt { (what) }
                    dd { "≈ " span data-chars-each=(chars_each) { (number(limit / chars_each)) } }
                }
            }
            @for file in files.iter().filter(|file| Pinned::at(&file.path) == Some(kind)) { (pinned::meter(ui, file)) }
        }
    }
}

fn changed(change: &LimitChange) -> Markup {
    html! {
        li {
            div.grow {
                @for (kind, _, file) in LIMITS {
                    @let (before, after) = (change.before.of(kind).get(), change.after.of(kind).get());
                    @if before != after { p { code { (file) } " " (number(before)) " → " strong { (number(after)) } } }
                }
            }
            p.meta { span { (change.key_name) } span { (time(change.time)) } }
        }
    }
}

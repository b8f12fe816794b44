//! One commit: its diff, and the ways to go back.

use axum::response::{Redirect, Response};
use maud::html;
use serde_json::json;
use soulkeep_core::history::Revision;
use soulkeep_engine::memory::CommitDetail;

use crate::api::extract::Segments;
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::commits::{attribution, message_url, subject};
use crate::console::parts::{diff, time};
use crate::console::ui::BotUi;

/// Goes on to what caused the commit.
pub async fn cause(ui: BotUi, segments: Segments) -> Answer<Redirect> {
    let (detail, cause_url) = find(&ui, &segments).await?;
    Ok(Redirect::to(&cause_url.unwrap_or_else(|| ui.commit_url(detail.commit.id))))
}

/// With the address of its Dream or its message, if that still exists.
async fn find(ui: &BotUi, segments: &Segments) -> Answer<(CommitDetail, Option<String>)> {
    let revision = Revision::parse(segments.text("rev"))?;
    let detail = ui.engine.history.commit(&ui.bot, &revision).await?;
    let cause = &detail.commit.cause;
    let is_kept = !ui.engine.sessions.headings(cause.session_id.as_slice()).await?.is_empty();
    let dream_url = detail.dream.map(|run| ui.url(format!("/dreams/{run}")));
    let url = dream_url.or(message_url(ui, cause).filter(|_| is_kept));
    Ok((detail, url))
}

pub async fn page(ui: BotUi, segments: Segments) -> Answer<Response> {
    let (CommitDetail { commit, diff, .. }, cause_url) = find(&ui, &segments).await?;
    let is_erased = commit.cause.session_id.is_some() && cause_url.is_none();
    let (id, title) = (commit.id, subject(&commit));
    let restored = ui.t("Restored, as a new commit.", "已恢复，并记为一次新的提交。");
    let revert = ui
        .action(
            ui.t("Revert this commit", "撤销这次提交"),
            "POST",
            ui.api(format!("/commits/{id}/revert")),
        )
        .confirm(
            ui.t(
                "Take this commit back? Later edits are kept.",
                "撤销这次提交？之后的修改会保留。",
            ),
        )
        .done(ui.t("Reverted.", "已撤销。"))
        .unless(
            json!({"changed": false}),
            ui.t(
                "Nothing changed: these files no longer have what the commit did.",
                "没有任何改动：这些文件中已经没有这次提交的内容。",
            ),
        )
        .go(ui.url("/history"));
    let restore_all = ui.action(ui.t("Restore all files", "恢复全部文件"), "POST", ui.api("/restore"))
        .danger()
        .body(json!({"rev": id}))
        .confirm(ui.t(
            "Make every file what it was after this commit? Files that came later are deleted, and stay in the history.",
            "把所有文件恢复到这次提交之后的样子？此后新建的文件会被删除，但仍保留在历史中。",
        ))
        .done(restored)
        .go(ui.url("/history"));
    let beside = |path: &str| {
        html! {
            a.button href={ (ui.file_url(path)) "?rev=" (id) } { (ui.t("View", "查看")) }
            (ui.action(ui.t("Restore this version", "恢复到此版本"), "POST", ui.api("/restore"))
                .body(json!({"rev": id, "path": path}))
                .confirm(tr!(ui,
                    "Make {path} what it was after this commit? Its present text stays in the history.",
                    "把 {path} 恢复到这次提交之后的样子？当前内容仍保留在历史中。",
                ))
                .done(restored)
                .go(ui.file_url(path)))
        }
    };
    Ok(ui.page(Section::History, || html! {
        header.heading {
            div {
                h1 { (title) }
                p.meta {
                    span { code { (id.short()) } }
                    span { (time(commit.time)) }
                    (attribution(&ui, &commit.cause, cause_url))
                    @if is_erased { span { (ui.t("its conversation was erased", "起因会话已被清除")) } }
                }
            }
            div.row { (revert) (restore_all) }
        }
        @if commit.message.trim() != title { pre.card { (commit.message.trim()) } }
        (diff::unified(ui.lang, &diff.diff, diff.truncated, beside))
    }))
}

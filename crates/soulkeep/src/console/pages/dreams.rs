//! Dream runs, and what each one changed.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;
use soulkeep_core::text::excerpt;
use soulkeep_engine::Code;
use soulkeep_engine::bots::Bot;
use soulkeep_engine::dream::{Dream, DreamDetail, DreamStatus};
use soulkeep_engine::page::Paging;

use crate::api::extract::{Query, Segments};
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::icon::Icon;
use crate::console::parts::sessions::whose;
use crate::console::parts::{
    Tone, badge, diff, empty, facts, heading, markdown, missing_model, more, notice, number, time,
};
use crate::console::refusals;
use crate::console::ui::BotUi;

pub async fn list(ui: BotUi, Query(paging): Query<Paging>) -> Answer<Response> {
    let runs = ui.engine.dreams.list(&ui.bot, &paging).await?;
    let dream = ui
        .action(ui.t("Dream now", "立即整理"), "POST", ui.api("/dreams"))
        .primary()
        .done(ui.t("Finished.", "整理结束。"))
        .unless(
            json!({"runs": []}),
            ui.t("Nothing has been said since the last Dream.", "上次整理之后没有新的对话。"),
        )
        .failed_if(
            json!({"status": "failed"}),
            ui.t("The Dream failed. The list says why.", "整理失败，原因见列表。"),
        );
    Ok(ui.page(Section::Dreams, || html! {
        (heading(ui.t("Dreams", "梦境整理"), ui.t(
            "In the background, the bot files what it heard into memory.",
            "机器人会在后台把听到的内容整理进记忆。",
        ), dream))
        (missing_model(&ui, Some(&Bot { model: ui.bot.settings.dream_model.clone().or(ui.bot.model.clone()), ..ui.bot.clone() })))
        @if runs.items.is_empty() {
            (empty(Icon::MOON, ui.t("No Dreams yet", "还没有整理记录"), ui.t(
                "Talk to the bot first. It then dreams on its schedule, or when an admin asks it to.",
                "先和机器人聊一聊。之后它会定时整理，管理员也可以随时触发。",
            )))
        } @else {
            ul.list {
                @for run in &runs.items {
                    li {
                        div.grow {
                            a.title href=(ui.url(format!("/dreams/{}", run.id))) { (whose(ui.lang, &run.scope)) }
                            @if let Some(error) = &run.error { p.danger { (refusals::failure(ui.lang, error)) } }
                            @else if let Some(note) = &run.note { p.muted { (excerpt(note, 200)) } }
                        }
                        (status(&ui, run))
                        span.meta { (time(run.finished_at)) }
                    }
                }
            }
        }
        (more(&ui, "cursor", runs.next_cursor.as_ref()))
    }))
}

pub async fn one(ui: BotUi, segments: Segments) -> Answer<Response> {
    let DreamDetail { run, diff } =
        ui.engine.dreams.detail(&ui.bot, segments.id("dream", Code::DreamNotFound)?).await?;
    let conversations = ui.engine.sessions.headings(&run.sessions).await?;
    let actions = html! {
        @if let Some(commit) = run.commit {
            a.button href=(ui.commit_url(commit)) { (Icon::COMMIT) code { (commit.short()) } }
        }
        (undo(&ui, &run))
    };
    Ok(ui.page(Section::Dreams, || html! {
        (heading(&whose(ui.lang, &run.scope), html! { (status(&ui, &run)) " " (time(run.finished_at)) }, actions))
        (facts([
            (ui.t("Summaries read", "读取的摘要"), number(run.summaries)),
            (ui.t("Model calls", "模型调用"), number(run.steps)),
            (ui.t("Input tokens", "输入 token"), number(run.usage.input_tokens)),
            (ui.t("Output tokens", "输出 token"), number(run.usage.output_tokens)),
        ]))
        @if let Some(error) = &run.error { (notice(Tone::Bad, html! { p { (refusals::failure(ui.lang, error)) } })) }
        (aftermath(&ui, &run))
        @if !conversations.is_empty() {
            h2 { (ui.t("The conversations behind it", "它整理的对话")) }
            ul.list #conversations {
                @for (id, (_, title)) in run.sessions.iter().filter_map(|id| Some((id, conversations.get(id)?))) {
                    li { a href=(ui.session_url(*id)) { (title.as_deref().unwrap_or(ui.t("Untitled", "未命名"))) } }
                }
            }
        }
        @if run.note.is_some() || !diff.diff.is_empty() { h2 { (ui.t("What it did", "它做了什么")) } }
        @if let Some(note) = &run.note { div.card { (markdown::render(note)) } }
        (diff::unified(ui.lang, &diff.diff, diff.truncated, |_| html! {}))
    }))
}

/// Whether its commit is still in effect, as far as reverts go.
fn stands(run: &Dream) -> bool {
    run.status == DreamStatus::Done && run.commit.is_some() && run.reverted_by.is_none()
}

fn undo(ui: &BotUi, run: &Dream) -> Markup {
    let (waiting, accepted) = (run.waiting_proposals, run.accepted_proposals);
    let effects = [
        (
            stands(run),
            tr!(
                ui,
                " Its commit is taken back, and later edits are kept.",
                "它的提交会被撤销，之后的修改会保留。"
            ),
        ),
        (
            waiting > 0,
            tr!(
                ui,
                " Its waiting proposals ({waiting}) are rejected.",
                "它的 {waiting} 个待审提案会被拒绝。"
            ),
        ),
        (
            accepted > 0,
            tr!(
                ui,
                " Those that were accepted ({accepted}) stay in memory.",
                "已接受的 {accepted} 个提案仍会留在记忆中。"
            ),
        ),
    ];
    let effects: String =
        effects.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect();
    let undo = ui
        .action(
            ui.t("Undo this Dream", "撤销这次整理"),
            "POST",
            ui.api(format!("/dreams/{}/undo", run.id)),
        )
        .confirm(tr!(ui, "Undo this Dream?{effects}", "撤销这次整理？{effects}"))
        .done(ui.t("Undone.", "已撤销。"))
        .unless(
            json!({"commit": null, "rejected_proposals": 0}),
            ui.t(
                "Nothing changed: these files no longer have what it wrote.",
                "没有任何改动：这些文件中已经没有它写下的内容。",
            ),
        );
    html! { @if stands(run) || waiting > 0 { (undo) } }
}

/// What became of its commit and its proposals.
fn aftermath(ui: &BotUi, run: &Dream) -> Markup {
    let (waiting, accepted) = (run.waiting_proposals, run.accepted_proposals);
    let rejected = run.proposals.len() as i64 - waiting - accepted;
    let proposals = [
        (
            waiting,
            "",
            tr!(
                ui,
                "Its proposals that wait for review: {waiting}",
                "它有 {waiting} 个提案等待审核"
            ),
        ),
        (
            accepted,
            "?status=accepted",
            tr!(
                ui,
                "Its proposals that were accepted, and stay unless their commits are reverted: {accepted}",
                "它有 {accepted} 个提案已被接受；除非撤销各自的提交，否则会留在记忆中",
            ),
        ),
        (
            rejected,
            "?status=rejected",
            tr!(
                ui,
                "Its proposals that were rejected: {rejected}",
                "它有 {rejected} 个提案已被拒绝"
            ),
        ),
    ];
    html! {
        @if let Some(revert) = run.reverted_by {
            (notice(Tone::Plain, html! { a href=(ui.commit_url(revert)) { (ui.t("Its commit was taken back.", "它的提交已被撤销。")) } }))
        }
        @for (_, query, text) in proposals.iter().filter(|(count, ..)| *count > 0) {
            (notice(Tone::Accent, html! { a href=(ui.url(format!("/proposals{query}"))) { (text) } }))
        }
    }
}

fn status(ui: &BotUi, run: &Dream) -> Markup {
    let is_taken_back = run.status == DreamStatus::Undone || run.reverted_by.is_some();
    let (tone, text) = match run.status {
        DreamStatus::Failed => (Tone::Bad, ui.t("failed", "失败")),
        _ if is_taken_back && run.accepted_proposals + run.waiting_proposals > 0 => {
            (Tone::Warn, ui.t("partly undone", "已部分撤销"))
        }
        _ if is_taken_back => (Tone::Plain, ui.t("undone", "已撤销")),
        _ if run.commit.is_some() || run.accepted_proposals > 0 => {
            (Tone::Accent, ui.t("changed memory", "已更新记忆"))
        }
        _ if run.waiting_proposals > 0 => (Tone::Warn, ui.t("proposed changes", "已提出提案")),
        _ => (Tone::Plain, ui.t("no change", "没有改动")),
    };
    badge(tone, text)
}

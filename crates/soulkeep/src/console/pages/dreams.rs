//! Dream runs, and what each one changed.

use axum::response::Response;
use maud::{Markup, html};
use soulkeep_core::access::Scope;
use soulkeep_core::text::excerpt;
use soulkeep_engine::Code;
use soulkeep_engine::dream::{Dream, DreamDetail, DreamStatus};
use soulkeep_engine::page::Paging;

use crate::api::extract::{Query, Segments};
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::icon::Icon;
use crate::console::parts::{
    Tone, badge, diff, empty, facts, heading, markdown, missing_model, more, notice, number, time,
};
use crate::console::ui::BotUi;

pub async fn list(ui: BotUi, Query(paging): Query<Paging>) -> Answer<Response> {
    let runs = ui.engine.dreams.list(&ui.bot, &paging).await?;
    let dream =
        ui.action(ui.t("Dream now", "立即整理"), "POST", ui.api("/dreams")).primary().done(ui.t(
            "Finished. Only new conversations make a run.",
            "整理结束。只有新的对话才会产生记录。",
        ));
    Ok(ui.page(Section::Dreams, || html! {
        (heading(ui.t("Dreams", "梦境整理"), ui.t(
            "In the background, the bot files what it heard into memory.",
            "机器人会在后台把听到的内容整理进记忆。",
        ), dream))
        (missing_model(&ui, ui.bot.settings.dream_model.as_deref().or(ui.bot.model.as_deref())))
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
                            a.title href=(ui.url(format!("/dreams/{}", run.id))) { (title(&ui, run)) }
                            @let account = run.error.as_ref().map(|error| &error.detail).or(run.note.as_ref());
                            @if let Some(account) = account { p.muted { (excerpt(account, 200)) } }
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
    let actions = html! {
        @if let Some(commit) = run.commit {
            a.button href=(ui.commit_url(commit)) { (Icon::COMMIT) code { (commit.short()) } }
            @if run.status == DreamStatus::Done {
                (ui.action(ui.t("Undo this Dream", "撤销这次整理"), "POST", ui.api(format!("/dreams/{}/undo", run.id)))
                    .confirm(ui.t("Take this Dream's changes back? Later edits are kept.", "撤销这次整理的改动？之后的修改会保留。"))
                    .done(ui.t("Undone.", "已撤销。")))
            }
        }
    };
    Ok(ui.page(Section::Dreams, || html! {
        (heading(&title(&ui, &run), html! { (status(&ui, &run)) " " (time(run.finished_at)) }, actions))
        (facts([
            (ui.t("Summaries read", "读取的摘要"), number(run.summaries)),
            (ui.t("Model calls", "模型调用"), number(run.steps)),
            (ui.t("Input tokens", "输入 token"), number(run.usage.input_tokens)),
            (ui.t("Output tokens", "输出 token"), number(run.usage.output_tokens)),
        ]))
        @if let Some(error) = &run.error { (notice(Tone::Bad, &error.detail)) }
        @if !run.proposals.is_empty() {
            (notice(Tone::Accent, html! {
                a href=(ui.url("/proposals")) { (ui.t("Some of its changes became proposals.", "部分改动已成为提案。")) }
            }))
        }
        @if let Some(note) = &run.note { div.card { (markdown::render(note)) } }
        (diff::unified(ui.lang, &diff.diff, diff.truncated, |_| html! {}))
    }))
}

fn title(ui: &BotUi, run: &Dream) -> String {
    match &run.scope {
        Scope::Person(person) => tr!(ui, "Conversations with {person}", "与 {person} 的对话"),
        Scope::Group(_) => tr!(ui, "A group's conversations", "一个群聊的对话"),
        Scope::Anonymous(_) => tr!(ui, "An anonymous conversation", "一段匿名对话"),
    }
}

fn status(ui: &BotUi, run: &Dream) -> Markup {
    match (run.status, run.commit) {
        (DreamStatus::Failed, _) => badge(Tone::Bad, ui.t("failed", "失败")),
        (DreamStatus::Undone, _) => badge(Tone::Plain, ui.t("undone", "已撤销")),
        (DreamStatus::Done, Some(_)) => badge(Tone::Accent, ui.t("changed memory", "已更新记忆")),
        (DreamStatus::Done, None) if run.proposals.is_empty() => {
            badge(Tone::Plain, ui.t("no change", "没有改动"))
        }
        (DreamStatus::Done, None) => badge(Tone::Warn, ui.t("proposed changes", "已提出提案")),
    }
}

//! How memory evolved: the pinned files' sizes, and a timeline of commits.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use soulkeep_core::ids::SessionId;
use soulkeep_core::names::Label;
use soulkeep_core::path::MemoryPath;
use soulkeep_engine::memory::{Commit, CommitQuery, FileInfo};

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::commits::{ACTORS, actor, attribution, cause_url, subject};
use crate::console::parts::icon::Icon;
use crate::console::parts::tree;
use crate::console::parts::{charts, empty, heading, more, pinned, time};
use crate::console::ui::{BotUi, escaped, paging, unless_blank};

/// Any further profile has its chart on its own history.
const CHARTS: usize = 3;
const PATHS_SHOWN: usize = 4;
const PATHS_SUGGESTED: usize = 500;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    #[serde(deserialize_with = "unless_blank")]
    path: Option<MemoryPath>,
    #[serde(deserialize_with = "unless_blank")]
    actor: Option<Label>,
    session: Option<SessionId>,
    cursor: Option<String>,
}

pub async fn page(ui: BotUi, Query(filter): Query<Filter>) -> Answer<Response> {
    let (engine, bot) = (&ui.engine, &ui.bot);
    let query = CommitQuery {
        path: filter.path.clone(),
        actor: filter.actor.clone(),
        session_id: filter.session,
        since: None,
    };
    let commits = engine.history.commits(bot, query, &paging(50, filter.cursor.clone())).await?;
    let files = tree::files(&ui, None, filter.path.as_ref()).await?.items;
    let is_asked_for = |file: &&FileInfo| {
        filter.path.as_ref().is_none_or(|path| path.folded() == file.path.folded())
    };
    let mut sizes = Vec::new();
    for file in files.iter().filter(|file| file.pinned).filter(is_asked_for).take(CHARTS) {
        sizes.push((file, engine.history.sizes(bot, &file.path).await?));
    }
    Ok(ui.page(Section::History, || html! {
        (heading(ui.t("Memory evolution", "记忆演化"), ui.t(
            "Every change is a commit that says who made it and why.",
            "每次改动都是一个提交，记着是谁改的、为什么改。",
        ), ""))
        div.cards.fill {
            @for (file, steps) in &sizes {
                figure.card.stack.tight {
                    figcaption.row.spread { a.title href=(ui.file_url(&file.path)) { (file.path) } (pinned::count(file)) }
                    (charts::sizes(&ui, file.path.as_str(), steps))
                }
            }
        }
        (filters(&ui, &filter, &files))
        @if commits.items.is_empty() {
            (empty(Icon::CLOCK, ui.t("No commit matches", "没有符合条件的提交"), ui.t(
                "Clear the filter, or give a file's whole path.",
                "请清除筛选，或输入文件的完整路径。",
            )))
        }
        ol.timeline { @for commit in &commits.items { (entry(&ui, commit, filter.path.as_ref())) } }
        (more(&ui, "cursor", commits.next_cursor.as_ref()))
    }))
}

fn filters(ui: &BotUi, filter: &Filter, files: &[FileInfo]) -> Markup {
    let (chosen, any_file) =
        (filter.actor.as_ref().map(Label::as_str), ui.t("Any file", "全部文件"));
    let kinds = ACTORS.map(|kind| actor(ui.lang, kind));
    let named = chosen.filter(|name| kinds.iter().all(|(kind, ..)| kind != name));
    html! {
        form.row.filters action=(ui.url("/history")) data-checked {
            input name="path" value=[&filter.path] list="paths" placeholder=(any_file) aria-label=(ui.t("File", "文件"));
            datalist #paths { @for file in files.iter().take(PATHS_SUGGESTED) { option value=(file.path) {} } }
            select name="actor" aria-label=(ui.t("Actor", "修改者")) {
                option value="" { (ui.t("Anyone", "全部修改者")) }
                @for (kind, _, name) in kinds { option value=(kind) selected[chosen == Some(kind)] { (name) } }
                @if let Some(name) = named { option selected { (name) } }
            }
            @if let Some(session) = filter.session {
                input type="hidden" name="session" value=(session);
                a href=(ui.session_url(session)) { (ui.t("In one session", "仅限一个会话")) }
            }
            button { (ui.t("Filter", "筛选")) }
            @if filter.path.is_some() || chosen.is_some() || filter.session.is_some() {
                a.button.quiet href=(ui.url("/history")) { (ui.t("Clear", "清除")) }
            }
        }
    }
}

fn entry(ui: &BotUi, commit: &Commit, path: Option<&MemoryPath>) -> Markup {
    let (kind, icon, _) = actor(ui.lang, commit.cause.actor.kind);
    let others = commit.paths.len().saturating_sub(PATHS_SHOWN);
    html! {
        li {
            span.actor data-kind=(kind) { (icon) }
            div.grow {
                a.title href=(ui.commit_url(commit.id)) { (subject(commit)) }
                p.meta { span { (time(commit.time)) } (attribution(ui, &commit.cause, cause_url(ui, commit))) }
            }
            div.row.paths {
                @for changed in commit.paths.iter().take(PATHS_SHOWN).filter(|changed| path.is_none_or(|path| path.as_str() != *changed)) {
                    a.badge.plain href={ (ui.url("/history?path=")) (escaped(changed)) } { (changed) }
                }
                @if others > 0 { span.meta { "+" (others) } }
                code.muted { (commit.id.short()) }
            }
        }
    }
}

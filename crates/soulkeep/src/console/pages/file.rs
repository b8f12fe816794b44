//! One memory file: rendered, as lines, with blame, or in the editor.

use axum::http::header;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::json;
use soulkeep_core::history::Revision;
use soulkeep_core::layout::{self, Pinned};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::text::{self, Document};
use soulkeep_engine::Kind;
use soulkeep_engine::memory::{BlameLine, FileContent, FileInfo};
use soulkeep_engine::page::Page;
use tokio::task::block_in_place;

use crate::api::extract::{Query, Segments};
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::icon::Icon;
use crate::console::parts::{
    Tone, badge, commits, copyable, editor, empty, findings, markdown, more, notice, number,
    pinned, tabs, time, tree,
};
use crate::console::ui::{BotUi, escaped, file_route, paging, unless_blank};

/// Past it, lines are one block without numbers, which a browser lays out far faster.
const NUMBERED_LINES: usize = 10_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum View {
    #[default]
    Read,
    Source,
    Edit,
    Blame,
    Download,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    view: View,
    rev: Option<Revision>,
    cursor: Option<String>,
    /// Where the people in the tree begin.
    people: Option<String>,
    /// The path of a file to create.
    #[serde(deserialize_with = "unless_blank")]
    new: Option<MemoryPath>,
}

pub async fn index(ui: BotUi, Query(options): Query<Options>) -> Answer<Response> {
    match options.new {
        Some(path) => {
            ui.engine.files.check_writable(&ui.bot, &path).await?;
            Ok(Redirect::to(&format!("{}?view=edit", ui.file_url(path))).into_response())
        }
        None => show(ui, layout::soul(), options).await,
    }
}

pub async fn page(
    ui: BotUi,
    segments: Segments,
    Query(options): Query<Options>,
) -> Answer<Response> {
    show(ui, segments.path()?, options).await
}

async fn show(
    ui: BotUi,
    path: MemoryPath,
    Options { view, rev, cursor, people, .. }: Options,
) -> Answer<Response> {
    let (engine, bot) = (&ui.engine, &ui.bot);
    let file = match engine.files.read(bot, &path, rev.as_ref()).await {
        Ok(file) => Some(file),
        Err(error) if error.kind() == Kind::NotFound && rev.is_none() && view != View::Download => {
            None
        }
        Err(error) => return Err(error.into()),
    };
    let path = file.as_ref().map_or(path, |file| file.entry.path.clone());
    let view = match (view, &file) {
        (View::Download, Some(file)) => return Ok(download(file)),
        (View::Edit | View::Blame, _) if rev.is_some() => View::Read,
        (View::Edit, _) if !ui.may_change() => View::Read,
        _ => view,
    };
    let document = block_in_place(|| file.as_ref().and_then(|file| Document::decode(&file.bytes)));
    let blame = match view == View::Blame && document.is_some() {
        true => Some(engine.history.blame(bot, &path, &paging(1000, cursor)).await?),
        false => None,
    };
    let files = tree::files(&ui, people, Some(&path)).await?;
    let info = files.items.iter().find(|info| info.path == path).filter(|_| rev.is_none());
    let limit = info.map_or_else(
        || Pinned::at(&path).filter(|_| rev.is_none()).map(|kind| bot.limits.of(kind).get()),
        |info| info.limit,
    );
    // Those about another listed file are a mark in the tree.
    let is_listed = |path: &String| files.items.iter().any(|info| info.path.as_str() == path);
    let of_root = files
        .warnings
        .iter()
        .take(20)
        .filter(|warning| !warning.path.as_ref().is_some_and(is_listed));
    let of_file = info
        .iter()
        .flat_map(|info| &info.warnings)
        .filter(|warning| view != View::Edit || warning.code != "over_limit");
    let inside = Vec::from_iter(files.items.iter().filter(|info| info.path.is_within(&path)));

    Ok(ui.page(Section::Files, || tree::beside(&ui, &files, Some(&path), "", html! {
        (header(&ui, &path, info))
        @if let Some(rev) = &rev {
            (old_version(&ui, &path, rev))
        } @else if document.is_some() {
            (views(&ui, &path, view))
        }
        (findings::warnings(ui.lang, of_file.chain(of_root)))
        @match (&file, &document, &blame) {
            (_, _, Some(lines)) => (blamed(&ui, lines)),
            (Some(file), None, _) => (binary(&ui, file)),
            _ if view == View::Edit => (editor::render(&ui, &path, file.as_ref().zip(document.as_ref()), limit)),
            (_, Some(document), _) if view == View::Read && is_markdown(&path) => (rendered(&ui, &path, document, limit)),
            (_, Some(document), _) => (source(&ui, document, limit)),
            (None, None, _) if inside.is_empty() => (missing(&ui, &path)),
            (None, None, _) => ul.list { @for info in &inside { li { a href=(ui.file_url(&info.path)) { (info.path) } } } },
        }
    })))
}

fn header(ui: &BotUi, path: &MemoryPath, info: Option<&FileInfo>) -> Markup {
    let delete = ui
        .action(ui.t("Delete", "删除"), "DELETE", ui.api(file_route(path)))
        .danger()
        .go(ui.url("/files"))
        .confirm(tr!(
            ui,
            "Delete {path}? It stays in the history.",
            "删除 {path}？历史中仍会保留。"
        ))
        .done(ui.t("Deleted.", "已删除。"));
    html! {
        header.stack.tight {
            div.row {
                h1 { (path) }
                @if let Some(info) = info {
                    @if info.pinned { (badge(Tone::Accent, ui.t("pinned", "常驻"))) (pinned::count(info)) }
                    span.grow {}
                    (delete.guard("if-match", info.blob, ui.t(
                        "Delete it all the same, with changes that you have not seen?",
                        "仍要连同你没看过的改动一起删除吗？",
                    )))
                }
            }
            (copyable(ui.lang, ui.engine.memory.path(&ui.bot).join(path.as_str()).display()))
        }
    }
}

fn views(ui: &BotUi, path: &MemoryPath, current: View) -> Markup {
    let tab = |view: View, query: &str, name| {
        (name, format!("{}{query}", ui.file_url(path)), view == current)
    };
    let entries = [
        Some(tab(View::Read, "", ui.t("View", "查看"))),
        is_markdown(path).then(|| tab(View::Source, "?view=source", ui.t("Source", "源文本"))),
        ui.may_change().then(|| tab(View::Edit, "?view=edit", ui.t("Edit", "编辑"))),
        Some(tab(View::Blame, "?view=blame", ui.t("Blame", "逐行溯源"))),
        Some((ui.t("History", "历史"), history_url(ui, path), false)),
    ];
    tabs(entries.into_iter().flatten())
}

fn old_version(ui: &BotUi, path: &MemoryPath, rev: &Revision) -> Markup {
    let rev = rev.to_string();
    notice(
        Tone::Warn,
        html! {
            p.grow {
                (ui.t("This is the file as of commit ", "这是该文件的历史版本，提交 "))
                a href=(ui.commit_url(escaped(&rev))) { code { (text::head(&rev, 8)) } }
            }
            a.button href=(ui.file_url(path)) { (ui.t("Current version", "当前版本")) }
            (ui.action(ui.t("Restore this version", "恢复到此版本"), "POST", ui.api("/restore"))
                .primary().body(json!({"rev": rev, "path": path})).go(ui.file_url(path))
                .done(ui.t("Restored, as a new commit.", "已恢复，并记为一次新的提交。")))
        },
    )
}

fn rendered(ui: &BotUi, path: &MemoryPath, document: &Document, limit: Option<usize>) -> Markup {
    let text = document.normalised();
    let (kept, cut) = split(&text, limit);
    let render = |text| markdown::render_linking(text, |link| link_target(ui, path, link));
    html! {
        article.card.document {
            @if text.is_empty() { p.muted { (ui.t("This file is empty.", "这个文件是空的。")) } }
            (render(kept))
            @if !cut.is_empty() { (pinned::cut_mark(ui.lang)) div.left-out { (render(cut)) } }
        }
    }
}

/// The page of the file that a relative link names.
fn link_target(ui: &BotUi, from: &MemoryPath, link: &str) -> Option<String> {
    let file =
        link.split(['#', '?']).next().filter(|file| !file.is_empty() && !file.starts_with("//"))?;
    if file.split('/').next().is_some_and(|first| first.contains(':')) {
        return None;
    }
    Some(ui.file_url(from.linked(&percent_decode_str(file).decode_utf8().ok()?)?))
}

fn source(ui: &BotUi, document: &Document, limit: Option<usize>) -> Markup {
    let text = document.normalised();
    let (kept, cut) = split(&text, limit);
    let first_cut_line = kept.matches('\n').count() + 1;
    let lines = |text: &str, first: usize| {
        html! {
            @if text.lines().count() > NUMBERED_LINES {
                pre { (text) }
            } @else {
                table.lines {
                    @for (line, text) in (first..).zip(text.split('\n')) { tr id={ "L" (line) } { th { (line) } td { (text) } } }
                }
            }
        }
    };
    html! {
        div.card.flush {
            (lines(kept, 1))
            @if !cut.is_empty() { (pinned::cut_mark(ui.lang)) div.left-out { (lines(cut, first_cut_line)) } }
        }
    }
}

fn blamed(ui: &BotUi, lines: &Page<BlameLine>) -> Markup {
    html! {
        p.hint { (ui.t("A line opens the message or the Dream that caused it, or else its commit.", "点击一行，可打开引起它的消息或梦境整理；都没有时则打开提交。")) }
        div.card.flush {
            @for run in lines.items.chunk_by(|a, b| a.commit.id == b.commit.id) {
                @let commit = &run[0].commit;
                @let target = commits::cause_url(ui, commit).unwrap_or_else(|| ui.commit_url(commit.id));
                div.blame {
                    div {
                        a.clip href=(ui.commit_url(commit.id)) { (commits::subject(commit)) }
                        p.meta { span { (commits::author(ui.lang, &commit.cause)) } span { (time(commit.time)) } }
                    }
                    table.lines {
                        @for line in run {
                            tr { th { (line.line) } td { @if !line.text.trim().is_empty() { a href=(target) { (line.text) } } } }
                        }
                    }
                }
            }
        }
        (more(ui, "cursor", lines.next_cursor.as_ref()))
    }
}

fn binary(ui: &BotUi, file: &FileContent) -> Markup {
    let bytes = number(file.entry.bytes);
    empty(
        Icon::FILE,
        ui.t("This file is not text", "这不是文本文件"),
        html! {
            a.button href=(ui.here_with("view", "download")) { (tr!(ui, "Download {bytes} bytes", "下载（{bytes} 字节）")) }
        },
    )
}

fn missing(ui: &BotUi, path: &MemoryPath) -> Markup {
    empty(
        Icon::FILE,
        ui.t("There is no such file now", "目前没有这个文件"),
        html! {
            div.row {
                a.button href=(history_url(ui, path)) { (ui.t("Look in its history", "查看它的历史")) }
                @if ui.may_change() {
                    a.button.primary href={ (ui.file_url(path)) "?view=edit" } { (ui.t("Create it", "创建文件")) }
                }
            }
        },
    )
}

fn download(file: &FileContent) -> Response {
    let headers = [
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{}", escaped(file.entry.path.file_name())),
        ),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
        (header::CACHE_CONTROL, "no-store".into()),
    ];
    (headers, file.bytes.clone()).into_response()
}

fn history_url(ui: &BotUi, path: &MemoryPath) -> String {
    ui.url(format!("/history?path={}", escaped(path)))
}

fn is_markdown(path: &MemoryPath) -> bool {
    [".md", ".markdown"].iter().any(|ending| path.folded().ends_with(ending))
}

/// What the prompt holds of `text`, and what it leaves out.
fn split(text: &str, limit: Option<usize>) -> (&str, &str) {
    text.split_at(limit.map_or(text, |limit| text::head(text, limit)).len())
}

//! The tree of a bot's files, beside the file or the search that is open.

use std::collections::BTreeMap;

use maud::{Markup, html};
use soulkeep_core::layout::PRIVATE;
use soulkeep_core::path::MemoryPath;
use soulkeep_engine::memory::{FileInfo, FileList, FileTree};

use super::icon::Icon;
use super::{Tone, badge, pinned};
use crate::api::problem::Answer;
use crate::console::ui::{BotUi, paging};

/// A tree of up to this many files starts with all its folders open.
const SMALL_TREE: usize = 25;
const PEOPLE: u32 = 50;

#[derive(Default)]
struct Folder<'a> {
    folders: BTreeMap<&'a str, Folder<'a>>,
    files: Vec<&'a FileInfo>,
    is_open: bool,
}

/// The shared files, and those of the people on the page that `cursor` names.
pub async fn files(
    ui: &BotUi,
    cursor: Option<String>,
    open: Option<&MemoryPath>,
) -> Answer<FileList> {
    Ok(ui.engine.files.tree(&ui.bot, FileTree { people: &paging(PEOPLE, cursor), open }).await?)
}

pub fn beside(
    ui: &BotUi,
    FileList { items: files, next_cursor, .. }: &FileList,
    current: Option<&MemoryPath>,
    query: &str,
    content: Markup,
) -> Markup {
    // Whoever pages through people wants to see them.
    let is_paging = ui.here.query().is_some_and(|query| query.contains("people="));
    let mut root = Folder::default();
    for file in files {
        let reveal = files.len() <= SMALL_TREE
            || Some(&file.path) == current
            || file.over_limit == Some(true);
        let mut names = file.path.as_str().split('/');
        names.next_back();
        let folder = names.fold(&mut root, |parent, name| {
            let folder = parent.folders.entry(name).or_default();
            folder.is_open |= reveal || is_paging && name == PRIVATE;
            folder
        });
        folder.files.push(file);
    }
    let search = ui.t("Search memory", "搜索记忆");
    html! {
        div.browser {
            aside.stack.tight aria-label=(ui.t("Files", "文件")) {
                form.search action=(ui.url("/search")) role="search" {
                    (Icon::SEARCH)
                    input type="search" name="q" value=(query) placeholder=(search) aria-label=(search) required;
                }
                div.tree #tree { (listing(ui, &root, current)) }
                @if let Some(cursor) = next_cursor {
                    a.button.quiet #more-people href=(ui.here_with("people", cursor)) { (ui.t("More people", "更多联系人")) }
                }
                @if ui.may_change() { div { (controls(ui, current)) } }
            }
            div.stack { (content) }
        }
    }
}

fn controls(ui: &BotUi, current: Option<&MemoryPath>) -> Markup {
    let (current, path) = (current.map_or("", MemoryPath::as_str), ui.t("Path", "路径"));
    let upload = ui
        .action(ui.t("Upload", "上传"), "PUT", ui.api("/files/{path}"))
        .guard(
            "if-none-match",
            "*",
            ui.t(
                "A file is at this path already. Replace it? It stays in the history.",
                "这个路径上已经有文件了。要替换吗？它仍会保留在历史中。",
            ),
        )
        .done(ui.t("Uploaded.", "已上传。"))
        .go(ui.url("/files/{file.path}"));
    let rename = ui
        .action(ui.t("Move", "移动"), "POST", ui.api("/move"))
        .done(ui.t("Moved, with its history.", "已移动，历史一并保留。"))
        .unless(
            serde_json::json!({"resets_soul": true}),
            ui.t("Moved. The bot now has the default Soul.", "已移动。机器人现在使用默认人格。"),
        )
        .go(ui.url("/files/{paths.0}"));
    html! {
        details.file-control.new-file name="file-control" {
            summary { (Icon::PLUS) (ui.t("New file", "新建文件")) }
            form.stack.tight action=(ui.url("/files")) data-checked novalidate {
                (ui.field("new", path).required().placeholder("topics/tea.md"))
                div.row { button { (ui.t("Create", "创建")) } }
            }
        }
        details.file-control #upload name="file-control" {
            summary { (Icon::UPLOAD) (ui.t("Upload a file", "上传文件")) }
            (upload.form(html! {
                (ui.field("file", ui.t("File", "文件")).file().required())
                (ui.field("path", path).required().placeholder("topics/tea.md"))
            }))
        }
        details.file-control #move name="file-control" {
            summary { (Icon::PENCIL) (ui.t("Rename or move", "重命名或移动")) }
            (rename.form(html! {
                (ui.field("from", ui.t("File or folder", "文件或文件夹")).required().value(current))
                (ui.field("to", ui.t("Its new path", "新的路径")).required().value(current).hint(ui.t(
                    "Outside USER.md and private/, every session can read it.",
                    "USER.md 和 private/ 之外的文件，所有会话都能读到。",
                )))
            }))
        }
    }
}

fn listing(ui: &BotUi, folder: &Folder, current: Option<&MemoryPath>) -> Markup {
    let entries = |pinned: bool| {
        html! {
            @for file in folder.files.iter().filter(|file| file.pinned == pinned) {
                li {
                    a href=(ui.file_url(&file.path)) data-path=(file.path)
                        aria-current=[(Some(&file.path) == current).then_some("page")] {
                        (Icon::FILE)
                        span.clip { (file.path.file_name()) }
                        @if file.pinned { (badge(Tone::Accent, ui.t("pinned", "常驻"))) }
                        @if let Some(warning) = file.warnings.iter().find(|warning| warning.code != "over_limit") {
                            span.badge.warn title=(warning.detail) { "!" }
                        }
                        (pinned::count(file))
                    }
                }
            }
        }
    };
    html! {
        ul {
            (entries(true))
            @for (name, inner) in &folder.folders {
                li {
                    details open[inner.is_open] {
                        summary { (Icon::FOLDER) span.clip { (name) } }
                        (listing(ui, inner, current))
                    }
                }
            }
            (entries(false))
        }
    }
}

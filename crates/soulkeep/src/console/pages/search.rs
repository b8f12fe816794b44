//! Searching a bot's files and messages.

use axum::response::Response;
use maud::html;
use serde::Deserialize;
use soulkeep_core::search::{self, Corpus};
use soulkeep_engine::page::Page;

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::icon::Icon;
use crate::console::parts::{empty, hits, more, tabs, tree};
use crate::console::ui::{BotUi, escaped, paging};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    q: String,
    #[serde(rename = "in")]
    corpus: Option<Corpus>,
    cursor: Option<String>,
    /// Where the people in the tree begin.
    people: Option<String>,
}

pub async fn page(
    ui: BotUi,
    Query(Search { q, corpus, cursor, people }): Query<Search>,
) -> Answer<Response> {
    let hits = match q.trim() {
        "" => Page::whole(Vec::new()),
        text => ui.engine.search.everything(&ui.bot, text, corpus, &paging(30, cursor)).await?,
    };
    let sessions = Vec::from_iter(hits.items.iter().filter_map(|hit| hit.session()));
    let headings = ui.engine.sessions.headings(&sessions).await?;
    let files = tree::files(&ui, people, None).await?;
    let tab = |name, query: &str, of| {
        (name, ui.url(format!("/search?q={}{query}", escaped(&q))), corpus == of)
    };
    Ok(ui.page(Section::Files, || {
        tree::beside(
            &ui,
            &files,
            None,
            &q,
            html! {
                h1 { (tr!(ui, "Results for “{q}”", "“{q}”的搜索结果")) }
                (tabs([
                    tab(ui.t("Everything", "全部"), "", None),
                    tab(ui.t("Files", "文件"), "&in=files", Some(Corpus::Files)),
                    tab(ui.t("Messages", "消息"), "&in=messages", Some(Corpus::Messages)),
                ]))
                @if hits.items.is_empty() {
                    (empty(Icon::SEARCH, ui.t("Nothing found", "没有找到"), ui.t(
                        "Try the words that were written.",
                        "请试试当时用过的词。",
                    )))
                } @else {
                    (hits::list(&ui, &hits.items, &search::Query::parse(&q), &headings))
                }
                (more(&ui, "cursor", hits.next_cursor.as_ref()))
            },
        )
    }))
}

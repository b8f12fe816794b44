//! What a search found or a turn recalled, each with a link to its place.

use maud::{Markup, html};
use soulkeep_core::search::Query;
use soulkeep_engine::search::{Hit, HitPlace};
use soulkeep_engine::sessions::{Headings, Role};

use super::icon::Icon;
use super::sessions::whose;
use super::time;
use crate::console::ui::BotUi;

/// With `headings`, a message says whose conversation it is from.
pub fn list(ui: &BotUi, hits: &[Hit], query: &Query, headings: &Headings) -> Markup {
    html! {
        ul.list {
            @for hit in hits {
                li { div.grow {
                    div.row.spread {
                        @match &hit.place {
                            HitPlace::File { path, line } => {
                                a.title href={ (ui.file_url(path)) "?view=source#L" (line) } { (Icon::FILE) (path) ":" (line) }
                            }
                            HitPlace::Message { session_id, message_id, name, role } => {
                                @let unnamed = if *role == Role::Assistant { ui.bot.name.as_str() } else { ui.t("Message", "消息") };
                                a.title href=(ui.message_url(*session_id, *message_id)) { (Icon::CHAT) (name.as_deref().unwrap_or(unnamed)) }
                            }
                        }
                        span.meta {
                            @if let Some((scope, _)) = hit.session().and_then(|id| headings.get(&id)) { span { (whose(ui.lang, scope)) } }
                            span { (time(hit.time)) }
                        }
                    }
                    p { (marked(&hit.snippet, query)) }
                } }
            }
        }
    }
}

fn marked(text: &str, query: &Query) -> Markup {
    let matches = query.matches_in(text);
    let starts = [0].into_iter().chain(matches.iter().map(|found| found.end));
    html! {
        @for (start, found) in starts.zip(&matches) { (text[start..found.start]) mark { (text[found.clone()]) } }
        (text[matches.last().map_or(0, |found| found.end)..])
    }
}

//! What a search found or a turn recalled, each with a link to its place.

use maud::{Markup, html};
use soulkeep_engine::search::{Hit, HitPlace};

use super::icon::Icon;
use super::time;
use crate::console::ui::BotUi;

pub fn list(ui: &BotUi, hits: &[Hit]) -> Markup {
    html! {
        ul.list {
            @for hit in hits {
                li { div.grow {
                    div.row.spread {
                        @match &hit.place {
                            HitPlace::File { path, line } => {
                                a.title href={ (ui.file_url(path)) "?view=source#L" (line) } { (Icon::FILE) (path) ":" (line) }
                            }
                            HitPlace::Message { session_id, message_id, name, .. } => {
                                a.title href=(ui.message_url(*session_id, *message_id)) {
                                    (Icon::CHAT) (name.as_deref().unwrap_or(ui.t("Message", "消息")))
                                }
                            }
                        }
                        span.meta { (time(hit.time)) }
                    }
                    p { (hit.snippet) }
                } }
            }
        }
    }
}

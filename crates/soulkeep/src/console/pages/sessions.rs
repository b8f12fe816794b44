//! A bot's sessions, and its tokens by day.

use axum::response::Response;
use maud::{Markup, html};
use soulkeep_engine::page::Paging;
use soulkeep_engine::sessions::{SessionFilter, SessionOrder, SessionView};

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::icon::Icon;
use crate::console::parts::sessions::{compact_stale, partner, stale_parts, title};
use crate::console::parts::{Tone, avatar, badge, charts, empty, heading, more, time};
use crate::console::ui::{BotUi, paging};

const DAYS: u32 = 30;

pub async fn page(
    ui: BotUi,
    Query(mut filter): Query<SessionFilter>,
    Query(position): Query<Paging>,
) -> Answer<Response> {
    filter.order.get_or_insert(SessionOrder::Active);
    let sessions =
        ui.engine.sessions.list(&ui.caller, &ui.bot, &filter, &paging(50, position.cursor)).await?;
    let days = ui.engine.gateway.usage(&ui.bot, &paging(DAYS, None)).await?.items;
    let bars: Vec<_> = days.iter().rev().map(|day| (html! { (day.day) }, day.usage)).collect();
    let any_stale = sessions.items.iter().any(|view| !view.stale.is_empty());
    Ok(ui.page(Section::Sessions, || html! {
        (heading(ui.t("Sessions", "会话"), ui.t(
            "A session freezes its prompt until it is compacted, so that the model's cache keeps hitting.",
            "会话会冻结提示词，直到下一次压缩，模型的缓存因此持续命中。",
        ), html! { @if any_stale { (compact_stale(&ui)) } }))
        @if let Some(person) = &filter.person {
            p.row {
                (tr!(ui, "Only the direct sessions of {person}.", "只显示 {person} 的私聊会话。"))
                a.button href=(ui.url("/sessions")) { (ui.t("Show all", "显示全部")) }
            }
        } @else if !bars.is_empty() {
            figure.card.stack.tight {
                figcaption { h2 { (ui.t("Tokens on each day of use", "每个使用日的 token 用量")) } }
                (charts::tokens(ui.lang, &bars))
            }
        }
        @if sessions.items.is_empty() {
            (empty(Icon::LAYERS, ui.t("No sessions yet", "还没有会话"), ui.t(
                "One starts with the first message in Chat, on a channel or through the API.",
                "在“对话”页、聊天渠道或 API 中发出第一条消息，就会开始一个会话。",
            )))
        } @else {
            ul.list { @for view in &sessions.items { (row(&ui, view)) } }
        }
        (more(&ui, "cursor", sessions.next_cursor.as_ref()))
    }))
}

fn row(ui: &BotUi, view: &SessionView) -> Markup {
    let SessionView { session, stale, .. } = view;
    let (name, epoch) = (partner(ui.lang, session), session.epoch);
    html! {
        li {
            (avatar(name))
            div.grow {
                a.title href=(ui.session_url(session.id)) { (title(ui.lang, view)) }
                p.meta {
                    span { (name) }
                    span { (time(session.active_at)) }
                    span { (tr!(ui, "epoch {epoch}", "第 {epoch} 阶段")) }
                    @if session.usage.input_tokens > 0 { span { (charts::describe(ui.lang, session.usage)) } }
                }
            }
            @for label in session.setup.platform.iter().chain(&session.setup.project) { (badge(Tone::Plain, label)) }
            @if !stale.is_empty() {
                span.badge.warn title=(stale_parts(ui.lang, stale)) { (ui.t("stale", "已过时")) }
            }
        }
    }
}

//! Replies that have not arrived.

use maud::{Markup, html};
use soulkeep_core::text::excerpt;
use soulkeep_engine::channels::{Delivery, DeliveryStatus};
use soulkeep_engine::page::Page;

use crate::console::parts::{Tone, badge, more, time};
use crate::console::ui::BotUi;

pub fn render(ui: &BotUi, pending: &Page<Delivery>, failed: &Page<Delivery>) -> Markup {
    html! {
        h2 { (ui.t("Unsent replies", "未送达的回复")) }
        ul.list #deliveries {
            @for reply in pending.items.iter().chain(&failed.items) { (row(ui, reply)) }
            @if pending.items.is_empty() && failed.items.is_empty() {
                li.muted { (ui.t("No reply is waiting, and none has failed.", "没有等待发送或发送失败的回复。")) }
            }
        }
        (more(ui, "pending", pending.next_cursor.as_ref()))
        (more(ui, "failed", failed.next_cursor.as_ref()))
    }
}

fn row(ui: &BotUi, delivery: &Delivery) -> Markup {
    let (url, attempts) = (ui.api(format!("/deliveries/{}", delivery.id)), delivery.attempts);
    html! {
        li {
            div.grow {
                p { (excerpt(&delivery.text, 200)) }
                @if let Some(error) = &delivery.error { p.small.danger lang="en" { (error) } }
                p.meta {
                    span { (delivery.chat) }
                    span { (time(delivery.created_at)) }
                    @if attempts > 0 { span { (tr!(ui, "attempts: {attempts}", "已尝试 {attempts} 次")) } }
                    @if let Some(session) = delivery.session_id {
                        span { a href=(ui.session_url(session)) { (ui.t("See the session", "查看会话")) } }
                    }
                }
            }
            div.row {
                @if delivery.status == DeliveryStatus::Failed {
                    (badge(Tone::Bad, ui.t("failed", "发送失败")))
                    (ui.action(ui.t("Dismiss", "放弃"), "DELETE", &url).done(ui.t("Dismissed.", "已放弃。"))
                        .confirm(ui.t("Give up this reply? It will never be sent.", "放弃这条回复？它将不再发送。")))
                    (ui.action(ui.t("Send again", "重新发送"), "POST", format!("{url}/retry")).done(ui.t("Queued again.", "已重新排入队列。")))
                } @else {
                    (badge(Tone::Warn, ui.t("waiting", "等待发送")))
                }
            }
        }
    }
}

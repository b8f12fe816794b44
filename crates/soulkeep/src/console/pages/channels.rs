//! Chat channels, the strangers who ask to be let in, and replies that did not arrive.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;
use soulkeep_core::text::excerpt;
use soulkeep_engine::channels::{
    Access, ChannelView, Delivery, DeliveryStatus, Pairing, PairingKind, PairingStatus,
};

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::icon::Icon;
use crate::console::parts::{Tone, badge, copyable, empty, heading, more, notice, time};
use crate::console::ui::{BotUi, escaped, paging};

/// Each platform's id, its name, the required fields of its `config`, and an optional one.
const PLATFORMS: [(&str, &str, &[&str], Option<&str>); 6] = [
    ("telegram", "Telegram", &["token"], Some("api_base")),
    ("slack", "Slack", &["token", "signing_secret"], None),
    ("discord", "Discord", &["token", "public_key"], None),
    ("feishu", "飞书 Feishu", &["app_id", "app_secret", "verification_token"], Some("encrypt_key")),
    ("lark", "Lark", &["app_id", "app_secret", "verification_token"], Some("encrypt_key")),
    ("webhook", "Webhook", &["secret", "reply_url"], None),
];
const NOT_SECRET: [&str; 4] = ["api_base", "app_id", "public_key", "reply_url"];

/// A cursor for each of the page's lists.
#[derive(Deserialize)]
pub struct Positions {
    channels: Option<String>,
    waiting: Option<String>,
    blocked: Option<String>,
    failed: Option<String>,
}

pub async fn page(ui: BotUi, Query(at): Query<Positions>) -> Answer<Response> {
    let (engine, bot) = (&ui.engine, &ui.bot);
    let channels = engine.channels.list(bot, &paging(50, at.channels)).await?;
    let waiting =
        engine.pairings.list(bot, Some(PairingStatus::Pending), &paging(20, at.waiting)).await?;
    let blocked =
        engine.pairings.list(bot, Some(PairingStatus::Blocked), &paging(20, at.blocked)).await?;
    let failed =
        engine.deliveries.list(bot, Some(DeliveryStatus::Failed), &paging(20, at.failed)).await?;
    Ok(ui.page(Section::Channels, || html! {
        (heading(ui.t("Channels", "渠道"), ui.t("The chat platforms on which the bot answers.", "机器人接入的聊天平台。"), ""))
        @if channels.items.is_empty() {
            (empty(Icon::SIGNAL, ui.t("No channels yet", "还没有渠道"), ui.t(
                "An admin connects one with the platform's credentials. Telegram needs no public address.",
                "管理员可以用平台的凭据接入。Telegram 不需要公网地址。",
            )))
        } @else {
            @for view in &channels.items { (channel(&ui, view)) }
            (more(&ui, "channels", channels.next_cursor.as_ref()))
            h2 { (ui.t("Pairing requests", "配对请求")) }
            p.hint {
                (ui.t(
                    "A stranger who writes to the bot gets a code. Anyone can choose any name, so approve by the code.",
                    "陌生人给机器人发消息会收到一个配对码。名字谁都可以冒用，请核对配对码再批准。",
                ))
            }
            ul.list {
                @for request in waiting.items.iter().chain(&blocked.items) { (pairing(&ui, request)) }
                @if waiting.items.is_empty() { li.muted { (ui.t("Nobody is waiting.", "没有人在等待。")) } }
            }
            (more(&ui, "waiting", waiting.next_cursor.as_ref()))
            (more(&ui, "blocked", blocked.next_cursor.as_ref()))
            h2 { (ui.t("Failed deliveries", "发送失败的回复")) }
            ul.list {
                @for reply in &failed.items { (delivery(&ui, reply)) }
                @if failed.items.is_empty() { li.muted { (ui.t("No reply has failed.", "没有发送失败的回复。")) } }
            }
            (more(&ui, "failed", failed.next_cursor.as_ref()))
        }
        @if ui.may_change() { (connect(&ui)) }
    }))
}

fn channel(ui: &BotUi, view: &ChannelView) -> Markup {
    let channel = &view.channel;
    let url = ui.api(format!("/channels/{}", channel.id));
    let name = PLATFORMS
        .iter()
        .find(|(id, ..)| *id == channel.platform)
        .map_or(channel.platform.as_str(), |(_, name, ..)| name);
    let options = html! {
        div.fields {
            (access_field(ui, channel.access))
            (ui.field("rate_per_minute", ui.t("A stranger's messages a minute, if open", "开放时，陌生人每分钟的消息数"))
                .number(1..=i32::MAX.unsigned_abs()).value(channel.rate_per_minute))
            (ui.field("answer_all", ui.t("Answer every message in groups", "回答群里的每条消息")).switch(channel.answer_all))
            (ui.field("merge_bursts", ui.t("Answer a burst of messages in one reply", "连续发来的消息合并回答")).switch(channel.merge_bursts))
            (ui.field("allow_silence", ui.t("Let the bot stay silent", "允许机器人不回复")).switch(channel.allow_silence))
        }
    };
    html! {
        section.card.stack.channel {
            div.row {
                h2 { (name) }
                @if view.connected { (badge(Tone::Accent, ui.t("connected", "已连接"))) }
                @else { (badge(Tone::Bad, ui.t("not connected", "未连接"))) }
                @if channel.access == Access::Open { (badge(Tone::Warn, ui.t("open to anyone", "对所有人开放"))) }
                span.grow {}
                @if !view.connected { (ui.action(ui.t("Reconnect", "重新连接"), "PATCH", &url).body(json!({"config": {}}))) }
                (ui.action(ui.t("Remove", "移除"), "DELETE", &url).danger().confirm(ui.t(
                    "Remove this channel with its credentials and pairings? Its sessions stay.",
                    "移除这个渠道及其凭据和配对？它的会话会保留。",
                )))
            }
            @if let Some(error) = &channel.error { (notice(Tone::Bad, error)) }
            div.field {
                span.label { (ui.t("Webhook address", "Webhook 地址")) }
                (copyable(ui.lang, view.webhook_url.as_ref().unwrap_or(&view.webhook_path)))
                @if view.webhook_url.is_none() {
                    span.hint { (ui.t("Set public_url to see the whole address.", "设置 public_url 后可显示完整地址。")) }
                }
            }
            details {
                summary { (ui.t("Options", "选项")) }
                (ui.action(ui.t("Save", "保存"), "PATCH", &url).done(ui.t("Saved.", "已保存。")).form(options))
            }
        }
    }
}

fn access_field(ui: &BotUi, access: Access) -> Markup {
    let options = [
        ("paired", ui.t("Those whom I approve", "经我批准的人")),
        ("open", ui.t("Anyone", "任何人")),
    ];
    let chosen = if access == Access::Open { "open" } else { "paired" };
    html! { (ui.field("access", ui.t("Who may talk", "谁可以对话")).choice(options).value(chosen)) }
}

fn pairing(ui: &BotUi, pairing: &Pairing) -> Markup {
    let decide = |label, verb: &str| {
        ui.action(label, "POST", ui.api(format!("/pairings/{}/{verb}", escaped(&pairing.code))))
    };
    let code = &pairing.code;
    html! {
        li {
            div.grow {
                p { code.title { (code) } " " (pairing.name.as_deref().unwrap_or_default()) }
                p.meta {
                    span { @if pairing.kind == PairingKind::Group { (ui.t("Group", "群聊")) " " } (pairing.subject) }
                    span { (time(pairing.asked_at)) }
                }
            }
            div.row {
                @if pairing.status == PairingStatus::Blocked { (badge(Tone::Bad, ui.t("blocked", "已屏蔽"))) }
                @else { (decide(ui.t("Block", "屏蔽"), "block").danger()) }
                @if pairing.kind == PairingKind::Person {
                    (decide(ui.t("This is me", "这是我"), "approve").body(json!({"person": "owner"})).confirm(tr!(ui,
                        "Link the account that got code {code} to owner? It can then read owner's private memory and change the Soul.",
                        "把收到配对码 {code} 的账号关联到 owner？它将能读取 owner 的私人记忆，并修改人格。",
                    )))
                }
                (decide(ui.t("Approve", "批准"), "approve").primary().done(ui.t("Approved.", "已批准。")))
            }
        }
    }
}

fn delivery(ui: &BotUi, delivery: &Delivery) -> Markup {
    html! {
        li {
            div.grow {
                p { (excerpt(&delivery.text, 200)) }
                @if let Some(error) = &delivery.error { p.small.danger { (error) } }
                p.meta {
                    span { (delivery.chat) }
                    span { (time(delivery.created_at)) }
                    @if let Some(session) = delivery.session_id {
                        span { a href=(ui.session_url(session)) { (ui.t("See the session", "查看会话")) } }
                    }
                }
            }
            (ui.action(ui.t("Send again", "重新发送"), "POST", ui.api(format!("/deliveries/{}/retry", delivery.id)))
                .done(ui.t("Queued again.", "已重新排入队列。")))
        }
    }
}

fn connect(ui: &BotUi) -> Markup {
    html! {
        h2 { (ui.t("Connect a platform", "接入平台")) }
        div.list {
            @for (id, name, required, optional) in PLATFORMS {
                details name="platform" data-platform=(id) {
                    summary { (name) }
                    (ui.action(ui.t("Connect", "接入"), "POST", ui.api("/channels")).primary().form(html! {
                        input type="hidden" name="platform" value=(id);
                        div.fields {
                            @for key in required.iter().chain(&optional) {
                                @let name = format!("config.{key}");
                                @let field = ui.field(&name, key);
                                @let field = if NOT_SECRET.contains(key) { field } else { field.secret() };
                                (if required.contains(key) { field.required() } else { field.hint(ui.t("Optional", "可选")) })
                            }
                            (access_field(ui, Access::default()))
                        }
                    }))
                }
            }
        }
    }
}

//! The list of bots.

use axum::response::{Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;
use soulkeep_core::names::Label;
use soulkeep_engine::bots::Bot;

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::parts::icon::Icon;
use crate::console::parts::{Tone, avatar, badge, empty, heading, missing_model, more, tabs, time};
use crate::console::ui::{BotUi, Ui, escaped, paging, unless_blank};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    #[serde(deserialize_with = "unless_blank")]
    q: Option<Label>,
    deleted: bool,
    cursor: Option<String>,
}

pub async fn enter(ui: BotUi) -> Redirect {
    Redirect::to(&ui.url(if ui.may_change() { "/chat" } else { "/files" }))
}

pub async fn page(ui: Ui, Query(Filter { q, deleted, cursor }): Query<Filter>) -> Answer<Response> {
    let bots = ui.engine.bots.find(&ui.caller, q.as_ref(), deleted, &paging(60, cursor)).await?;
    let (title, search) =
        (ui.t("Bots", "机器人"), ui.t("Search by name or slug", "按名称或标识搜索"));
    let create = html! {
        @if ui.may_create_bots() {
            a.button.primary href="/new" { (Icon::PLUS) (ui.t("New bot", "新建机器人")) }
        }
    };
    Ok(ui.top_page(title, || html! {
        (heading(title, ui.t("Each has its own Soul, and its own memory under git.", "每个机器人都有自己的人格，以及由 git 管理的记忆。"), create))
        @if bots.items.iter().all(|bot| ui.engine.models.provider_name(Some(bot)).is_err()) { (missing_model(&ui, None)) }
        (tabs([
            (ui.t("Active", "使用中"), "/".into(), !deleted),
            (ui.t("Deleted", "已删除"), "/?deleted=true".into(), deleted),
        ]))
        form.search role="search" action="/" {
            (Icon::SEARCH)
            input type="search" name="q" value=[&q] maxlength="200" placeholder=(search) aria-label=(search);
            @if deleted { input type="hidden" name="deleted" value="true"; }
        }
        @if bots.items.is_empty() {
            (nothing(&ui, q.is_some(), deleted))
        } @else {
            div.cards { @for bot in &bots.items { (card(&ui, bot)) } }
        }
        (more(&ui, "cursor", bots.next_cursor.as_ref()))
    }))
}

fn card(ui: &Ui, bot: &Bot) -> Markup {
    let name = &bot.name;
    let summary = html! {
        div.bot-name {
            (avatar(name.as_str()))
            strong.clip { (name) }
            code.clip.muted { (bot.slug) }
        }
        div.row.spread {
            @match ui.engine.models.provider_name(Some(bot)) {
                Ok(model) => (badge(Tone::Plain, model)),
                Err(_) => (badge(Tone::Warn, ui.t("no model", "没有模型"))),
            }
            span.meta { (time(bot.deleted_at.unwrap_or(bot.created_at))) }
        }
    };
    html! {
        @if bot.deleted_at.is_none() {
            a.card.stack href={ "/bots/" (escaped(&bot.slug)) } { (summary) }
        } @else {
            div.card.stack {
                (summary)
                div.row {
                    (ui.action(ui.t("Bring back", "恢复"), "POST", format!("/v1/bots/{}/undelete", bot.id)).go("/"))
                    (ui.action(ui.t("Erase for good", "彻底清除"), "DELETE", format!("/v1/bots/{}?purge=true", bot.id))
                        .danger()
                        .confirm(tr!(ui,
                            "Erase {name} with all its memory, history and sessions? This cannot be undone.",
                            "彻底清除“{name}”及其全部记忆、历史和会话？此操作无法撤销。",
                        )))
                }
            }
        }
    }
}

fn nothing(ui: &Ui, searched: bool, deleted: bool) -> Markup {
    let (title, next) = if searched {
        (
            ui.t("No bot matches", "没有匹配的机器人"),
            ui.t("Try a shorter part of its name or slug.", "试试名称或标识中更短的一部分。"),
        )
    } else if deleted {
        (
            ui.t("No deleted bots", "没有已删除的机器人"),
            ui.t(
                "A bot that you delete in its settings waits here until you erase it.",
                "在设置中删除的机器人会留在这里，直到被彻底清除。",
            ),
        )
    } else if ui.may_create_bots() {
        (
            ui.t("No bots yet", "还没有机器人"),
            ui.t(
                "Choose New bot, and start from one of the presets.",
                "点击“新建机器人”，从预设人格开始。",
            ),
        )
    } else {
        (
            ui.t("This key reaches no bot", "这个密钥没有可访问的机器人"),
            ui.t(
                "Ask an admin for a bot, or for another key.",
                "请向管理员申请机器人或另一个密钥。",
            ),
        )
    };
    empty(Icon::BOT, title, next)
}

//! API keys.

use axum::response::Response;
use maud::{Markup, html};
use soulkeep_core::ids::BotId;
use soulkeep_engine::access::{Key, KeyRole};
use soulkeep_engine::bots::Bot;
use soulkeep_engine::page::Paging;

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::parts::{Tone, badge, copyable, heading, more, time};
use crate::console::ui::{Ui, paging};

pub async fn page(ui: Ui, Query(position): Query<Paging>) -> Answer<Response> {
    let keys = ui.engine.keys.list(&ui.caller, &position).await?;
    let bots = ui.engine.bots.find(&ui.caller, None, false, &paging(1000, None)).await?.items;
    let title = ui.t("Keys", "密钥");
    let fields = html! {
        div.fields {
            (ui.field("name", ui.t("Name", "名称")).hint(ui.t("Shown as the author of its commits.", "会显示为提交的作者。")))
            (ui.field("role", ui.t("Role", "角色")).value("read").choice([
                ("read", ui.t("Read: sees everything, changes nothing", "只读：可查看一切，不能修改")),
                ("chat", ui.t("Chat: only its own sessions", "对话：只能使用自己的会话")),
                ("admin", ui.t("Admin: does everything", "管理员：拥有全部权限")),
            ]))
        }
        fieldset.field {
            legend.label { (ui.t("Limit it to these bots", "仅限这些机器人")) }
            div.row.options {
                @for bot in &bots { label.row { input type="checkbox" name="bots" value=(bot.id) data-list; (bot.name) } }
            }
            @if ui.may_create_bots() { span.hint { (ui.t("With none chosen, it reaches every bot.", "一个都不选，则可访问所有机器人。")) } }
        }
    };
    Ok(ui.top_page(title, || html! {
        (heading(title, ui.t(
            "Keys open the API. Admin and read keys also sign in here.",
            "密钥用于调用 API。管理员密钥和只读密钥还可以登录控制台。",
        ), ""))
        ul.list #keys data-region { @for key in &keys.items { (row(&ui, key, &bots)) } }
        (more(&ui, "cursor", keys.next_cursor.as_ref()))
        section.card.stack {
            h2 { (ui.t("New key", "新建密钥")) }
            div.notice.accent #issued role="status" hidden {
                div.stack.tight {
                    strong { (ui.t("Copy the key now. It is shown only this once.", "请立即复制密钥，它只显示这一次。")) }
                    (copyable(ui.lang, ""))
                }
            }
            (ui.action(ui.t("Create key", "创建密钥"), "POST", "/v1/keys").primary().form(fields))
        }
    }))
}

fn row(ui: &Ui, key: &Key, bots: &[Bot]) -> Markup {
    let name = &key.name;
    let reached = key.bots.as_ref().map_or_else(
        || ui.t("every bot", "所有机器人").to_owned(),
        |ids| {
            let name = |id: BotId| {
                bots.iter()
                    .find(|bot| bot.id == id)
                    .map_or_else(|| id.to_string(), |bot| bot.name.to_string())
            };
            ids.iter().copied().map(name).collect::<Vec<_>>().join(ui.t(", ", "、"))
        },
    );
    let is_own = key.id == ui.caller.key().id;
    let question = match is_own {
        true => tr!(
            ui,
            "Revoke {name}? You are signed in with it, and will be locked out unless you have another key.",
            "吊销“{name}”？你正在用它登录，如果没有别的密钥，将无法再进入。"
        ),
        false => tr!(
            ui,
            "Revoke {name}? Whatever uses it stops working at once.",
            "吊销“{name}”？所有使用它的程序都会立即失效。"
        ),
    };
    html! {
        li {
            div.grow {
                p {
                    strong { (name) } " "
                    (match key.role {
                        KeyRole::Admin => badge(Tone::Accent, ui.t("admin", "管理员")),
                        KeyRole::Read => badge(Tone::Plain, ui.t("read", "只读")),
                        KeyRole::Chat => badge(Tone::Plain, ui.t("chat", "对话")),
                    })
                }
                p.meta {
                    span { (reached) }
                    span { (time(key.created_at)) }
                    @if key.configured { span { (ui.t("from the configuration", "来自配置")) } }
                    @if is_own { span { (ui.t("in use here", "当前登录所用")) } }
                }
            }
            @if key.revoked_at.is_some() {
                (badge(Tone::Bad, ui.t("revoked", "已吊销")))
            } @else {
                (ui.action(ui.t("Revoke", "吊销"), "DELETE", format!("/v1/keys/{}", key.id)).danger().confirm(question))
            }
        }
    }
}

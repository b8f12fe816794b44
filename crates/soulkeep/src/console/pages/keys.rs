//! API keys.

use axum::response::Response;
use maud::{Markup, html};
use soulkeep_engine::access::{Key, KeyRole};
use soulkeep_engine::bots::Bot;
use soulkeep_engine::page::Paging;

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::parts::{Tone, badge, copyable, heading, more, reach, time};
use crate::console::ui::{Ui, paging};

pub async fn page(ui: Ui, Query(position): Query<Paging>) -> Answer<Response> {
    let keys = ui.engine.keys.list(&ui.caller, &position).await?;
    let bots = ui.engine.bots.find(&ui.caller, None, false, &paging(1000, None)).await?.items;
    let last_admin = ui.engine.keys.last_admin().await?;
    let title = ui.t("Keys", "密钥");
    let fields = html! {
        div.fields {
            (ui.field("name", ui.t("Name", "名称")).hint(ui.t("Shown as the author of its commits.", "会显示为提交的作者。")))
            (ui.field("role", ui.t("Role", "角色")).value("read").choice([
                ("read", ui.t("Read: sees everything, changes nothing", "只读：可查看一切，不能修改")),
                ("chat", ui.t("Chat: only its own sessions", "对话：只能使用自己的会话")),
                ("admin", ui.t("Admin: does everything", "管理员：拥有全部权限")),
            ]))
            (ui.field("person", ui.t("Person", "绑定的人")).hint(ui.t("Optional. A chat key then speaks only for them.", "可选。对话密钥绑定后只能代表此人。")))
            (ui.field("expires_at", ui.t("Expires", "到期时间")).moment().hint(ui.t("Empty is never.", "留空则永不过期。")))
        }
        (reach::field(&ui, &bots))
    };
    Ok(ui.top_page(title, || html! {
        (heading(title, ui.t(
            "Keys open the API. Admin and read keys also sign in here.",
            "密钥用于调用 API。管理员密钥和只读密钥还可以登录控制台。",
        ), ""))
        ul.list #keys data-region { @for key in &keys.items { (row(&ui, key, &bots, last_admin == Some(key.id))) } }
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

fn row(ui: &Ui, key: &Key, bots: &[Bot], is_last_admin: bool) -> Markup {
    let name = &key.name;
    let reached = reach::named(ui, key.bots.as_deref(), bots);
    let is_own = key.id == ui.caller.key().id;
    let question = match is_own {
        _ if is_last_admin => tr!(
            ui,
            "{name} is the last admin key. Without it, nobody can administer this server until it restarts with a new SOULKEEP_ADMIN_TOKEN. Revoke it all the same?",
            "“{name}”是最后一个管理员密钥。吊销后，除非用新的 SOULKEEP_ADMIN_TOKEN 重启，否则没有人能再管理这台服务器。仍要吊销吗？"
        ),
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
                    @if let Some(person) = &key.person { span { (tr!(ui, "as {person}", "代表 {person}")) } }
                    @if let Some(end) = key.expires_at { span { (ui.t("until ", "有效期至 ")) (time(end)) } }
                    @if key.configured { span { (ui.t("from the configuration", "来自配置")) } }
                    @if is_own { span { (ui.t("in use here", "当前登录所用")) } }
                }
            }
            @if key.revoked_at.is_some() {
                (badge(Tone::Bad, ui.t("revoked", "已吊销")))
            } @else {
                @if key.has_expired() {
                    (badge(Tone::Warn, ui.t("expired", "已过期")))
                } @else if !key.configured {
                    (ui.action(ui.t("Rotate", "轮换"), "POST", format!("/v1/keys/{}/rotate", key.id)).confirm(tr!(ui,
                        "Give {name} a new secret? The old one stops working at once, and its sessions stay.",
                        "为“{name}”生成新的密钥？旧的会立即失效，会话会保留。",
                    )))
                }
                (ui.action(ui.t("Revoke", "吊销"), "DELETE", format!("/v1/keys/{}", key.id)).danger().confirm(question))
            }
        }
    }
}

//! How a session is named, and how it says that it is stale.

use maud::{Markup, html};
use serde_json::json;
use soulkeep_core::access::Scope;
use soulkeep_engine::Code;
use soulkeep_engine::sessions::{Session, SessionKind, SessionView};

use super::controls::Action;
use super::{Tone, notice};
use crate::console::lang::Lang;
use crate::console::refusals;
use crate::console::ui::BotUi;

pub fn partner(lang: Lang, session: &Session) -> &str {
    match (session.setup.kind, &session.setup.person) {
        (SessionKind::Group, _) => lang.t("Group", "群聊"),
        (_, Some(person)) => person.as_str(),
        (_, None) => lang.t("Anonymous", "匿名"),
    }
}

pub fn whose(lang: Lang, scope: &Scope) -> String {
    match scope {
        Scope::Person(person) => tr!(lang, "Conversations with {person}", "与 {person} 的对话"),
        Scope::Group(_) => tr!(lang, "A group's conversations", "一个群聊的对话"),
        Scope::Anonymous(_) => tr!(lang, "An anonymous conversation", "一段匿名对话"),
    }
}

pub fn title(lang: Lang, view: &SessionView) -> &str {
    view.title.as_deref().unwrap_or(lang.t("Untitled", "未命名"))
}

pub fn rename(ui: &BotUi, view: &SessionView) -> Markup {
    let field =
        ui.field("title", ui.t("Title", "标题")).value(view.title.as_deref().unwrap_or_default());
    let save =
        ui.action(ui.t("Save", "保存"), "PATCH", format!("/v1/sessions/{}", view.session.id));
    html! {
        @if ui.may_change() {
            details.rename { summary { (ui.t("Rename", "重命名")) } (save.done(ui.t("Saved.", "已保存。")).form(html! { (field) })) }
        }
    }
}

/// `what` is `account` or `chat`.
pub fn block(ui: &BotUi, label: &str, platform: &str, what: &str, id: &str) -> Action {
    ui.action(label, "POST", ui.api("/blocks"))
        .danger()
        .body(json!({"platform": platform, what: id}))
        .confirm(tr!(
            ui,
            "Block {id} on {platform}? The bot ignores all that comes from there, until you unblock it under Channels.",
            "屏蔽 {platform} 上的 {id}？机器人将忽略来自它的所有消息，直到你在“渠道”页解除屏蔽。",
        ))
        .done(ui.t("Blocked.", "已屏蔽。"))
        .go(ui.url("/channels"))
}

/// In a group or on a chat platform, the others would not see what the console says.
pub fn suits_chat(session: &Session) -> bool {
    session.setup.kind == SessionKind::Direct && session.setup.platform.is_none()
}

pub fn chat_url(ui: &BotUi, session: &Session) -> String {
    ui.url(format!("/chat?session={}", session.id))
}

pub fn compact_now(ui: &BotUi, session: &Session) -> Action {
    ui.action(
        ui.t("Compact now", "立即压缩"),
        "POST",
        format!("/v1/sessions/{}/compact", session.id),
    )
    .done(ui.t("Compacted. The prompt is up to date.", "已压缩，提示词已更新。"))
}

pub fn compact_stale(ui: &BotUi) -> Action {
    ui.action(ui.t("Compact stale sessions", "压缩所有过时会话"), "POST", ui.api("/compact"))
        .confirm(ui.t(
            "Compact every stale session? A long one costs a model call, and each starts with a cold cache.",
            "压缩所有过时的会话？较长的会话需要调用一次模型，且缓存都要重新建立。",
        ))
        .done(ui.t("The compactions are queued.", "压缩已排入队列。"))
        .unless(json!({"items": [], "continues": false}), ui.t("No session is stale.", "没有过时的会话。"))
}

/// What has changed since the snapshot was frozen, as a list in words.
pub fn stale_parts(lang: Lang, stale: &[String]) -> String {
    let named = stale.iter().map(|part| match part.as_str() {
        "limits" => lang.t("limits", "字数上限"),
        "personality" => lang.t("personality", "风格"),
        "guidance" => lang.t("name or settings", "名称或设置"),
        path => path,
    });
    named.collect::<Vec<_>>().join(lang.t(", ", "、"))
}

pub fn staleness(ui: &BotUi, SessionView { session, stale, .. }: &SessionView) -> Markup {
    let parts = stale_parts(ui.lang, stale);
    html! {
        @if !stale.is_empty() {
            (notice(Tone::Warn, html! {
                p.grow #stale {
                    (tr!(ui, "Changed since the prompt was frozen: {parts}. ", "提示词冻结之后有变化：{parts}。"))
                    a href={ (ui.session_url(session.id)) "?tab=changes" } { (ui.t("See the difference", "查看差异")) }
                }
                (compact_now(ui, session))
            }))
        }
        @if let Some(error) = session.compaction_error.as_ref().filter(|error| error.code != Code::Cancelled.as_str()) {
            (notice(Tone::Bad, html! {
                p { (ui.t("The last compaction failed: ", "上次压缩失败：")) (refusals::failure(ui.lang, error)) }
            }))
        }
    }
}

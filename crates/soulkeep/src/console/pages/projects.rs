//! The directories that sessions may read.

use axum::response::Response;
use maud::{Markup, html};
use soulkeep_engine::bots::Bot;
use soulkeep_engine::page::Paging;
use soulkeep_engine::projects::Project;

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::parts::icon::Icon;
use crate::console::parts::{Tone, badge, empty, heading, more, notice, reach};
use crate::console::ui::{Ui, escaped, paging};

pub async fn page(ui: Ui, Query(position): Query<Paging>) -> Answer<Response> {
    let projects = ui.engine.projects.list(&ui.caller, &position).await?;
    let bots = ui.engine.bots.find(&ui.caller, None, false, &paging(1000, None)).await?.items;
    let title = ui.t("Projects", "项目");
    Ok(ui.top_page(title, || html! {
        (heading(title, ui.t(
            "A directory on the server that a session may read, and whose AGENTS.md instructs it.",
            "服务器上的目录。会话可以读取其中的文件，并遵循其中的 AGENTS.md。",
        ), ""))
        @if projects.items.is_empty() {
            (empty(Icon::FOLDER, ui.t("No projects", "还没有项目"), ui.t(
                "Once one is registered, a chat or a channel can choose it.",
                "登记之后，对话和渠道都可以选用。",
            )))
        } @else {
            ul.list { @for project in &projects.items { (row(&ui, project, &bots)) } }
        }
        (more(&ui, "cursor", projects.next_cursor.as_ref()))
        @if ui.may_create_bots() {
            section.card.stack #register { h2 { (ui.t("Register a project", "登记项目")) } (register(&ui, &bots)) }
        }
    }))
}

fn row(ui: &Ui, project: &Project, bots: &[Bot]) -> Markup {
    let name = &project.name;
    html! {
        li {
            div.grow {
                p { strong { (name) } @for file in &project.overrides { " " (badge(Tone::Plain, file.path().file_name())) } }
                p.meta { span { code { (project.path) } } span { (reach::named(ui, project.bots.as_deref(), bots)) } }
            }
            @if ui.may_create_bots() {
                (ui.action(ui.t("Unregister", "取消登记"), "DELETE", format!("/v1/projects/{}", escaped(name))).danger().confirm(tr!(ui,
                    "Unregister {name}? Its sessions and channels can no longer read it. The directory is not touched.",
                    "取消登记 {name}？相关的会话和渠道将无法再读取它。目录本身不受影响。",
                )))
            }
        }
    }
}

fn register(ui: &Ui, bots: &[Bot]) -> Markup {
    let roots = ui.engine.projects.allowed_roots().iter().map(|root| root.display().to_string());
    let roots = Vec::from_iter(roots).join(", ");
    if roots.is_empty() {
        return notice(Tone::Warn, ui.t(
            "First say where projects may lie: restart Soulkeep with SOULKEEP_PROJECT_ROOTS set to a directory.",
            "请先指定项目可以位于何处：把 SOULKEEP_PROJECT_ROOTS 设为一个目录，再重启 Soulkeep。",
        ));
    }
    let fields = html! {
        div.fields {
            (ui.field("name", ui.t("Name", "名称")).required().placeholder("shop"))
            (ui.field("path", ui.t("Directory", "目录")).required().hint(&tr!(ui, "Below {roots}", "须位于 {roots} 之下")))
        }
        fieldset.field {
            legend.label { (ui.t("Its own files take the place of the bot's", "用项目中的文件取代机器人自己的")) }
            div.row.options {
                @for file in ["SOUL.md", "USER.md"] { label.row { input type="checkbox" name="overrides" value=(file) data-list; (file) } }
            }
        }
        (reach::field(ui, bots))
    };
    ui.action(ui.t("Register", "登记"), "POST", "/v1/projects")
        .primary()
        .done(ui.t("Registered.", "已登记。"))
        .form(fields)
}

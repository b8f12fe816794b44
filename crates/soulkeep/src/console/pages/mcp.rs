//! The MCP servers whose tools a bot may use.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;
use soulkeep_core::text::excerpt;
use soulkeep_engine::mcp::McpServer;

use crate::api::problem::Answer;
use crate::console::frame::Section;
use crate::console::parts::icon::Icon;
use crate::console::parts::{empty, heading};
use crate::console::ui::{BotUi, escaped};

pub async fn page(ui: BotUi) -> Answer<Response> {
    let servers = ui.engine.mcp_servers.list(&ui.bot).await?;
    let attach = ui
        .action(ui.t("Attach", "接入"), "POST", ui.api("/mcp-servers"))
        .primary()
        .done(ui.t("Attached. New sessions get its tools.", "已接入，新会话即可使用它的工具。"));
    Ok(ui.page(Section::Mcp, || html! {
        (heading(ui.t("MCP servers", "MCP 服务器"), ui.t(
            "Whoever talks to the bot can have it call these tools. An open session gets them at its next compaction.",
            "任何与机器人对话的人都可能让它调用这些工具。已有的会话在下一次压缩后才能使用。",
        ), ""))
        @if servers.is_empty() {
            (empty(Icon::PLUG, ui.t("No MCP servers", "还没有 MCP 服务器"), ui.t(
                "One gives the bot further tools, such as looking up an order.",
                "接入后，机器人可以获得更多工具，例如查询订单。",
            )))
        }
        @for server in &servers { (card(&ui, server)) }
        @if ui.may_change() {
            section.card.stack #attach { h2 { (ui.t("Attach a server", "接入服务器")) } (attach.form(fields(&ui, None))) }
        }
    }))
}

fn card(ui: &BotUi, server: &McpServer) -> Markup {
    let (name, url) = (&server.name, ui.api(format!("/mcp-servers/{}", escaped(&server.name))));
    html! {
        section.card.stack.channel {
            div.row {
                h2 { (name) }
                code.muted { (server.origin) }
                span.grow {}
                (ui.action(ui.t("Read its tools anew", "重新读取工具"), "PATCH", &url).body(json!({})).done(ui.t("Read anew.", "已重新读取。")))
                (ui.action(ui.t("Detach", "移除"), "DELETE", &url).danger().confirm(tr!(ui,
                    "Detach {name}? Its tools stop working at once, in every session.",
                    "移除 {name}？它的工具会立即在所有会话中失效。",
                )))
            }
            ul.stack.tight {
                @for tool in &server.tools.0 {
                    li { code.title { (tool.remote_name) } " " span.small.muted { (excerpt(&tool.definition.description, 200)) } }
                }
            }
            @if ui.may_change() {
                details {
                    summary { (ui.t("Edit", "编辑")) }
                    (ui.action(ui.t("Save", "保存"), "PATCH", &url).done(ui.t("Saved.", "已保存。")).form(fields(ui, Some(server))))
                }
            }
        }
    }
}

fn fields(ui: &BotUi, server: Option<&McpServer>) -> Markup {
    let tools =
        server.iter().flat_map(|server| &server.tools.0).map(|tool| tool.remote_name.as_str());
    let programs = ui.engine.mcp_servers.programs_for(&ui.bot).join(", ");
    let or_program = tr!(
        ui,
        "Or a program of the configuration file: {programs}",
        "也可以是配置文件声明的程序：{programs}"
    );
    let url = ui.field("url", ui.t("Address", "地址"));
    let header = ui
        .field("headers.Authorization", ui.t("Authorization header", "Authorization 请求头"))
        .secret();
    html! {
        div.fields {
            @if server.is_none() {
                (ui.field("name", ui.t("Name", "名称")).required().placeholder("shop"))
                (url.required().placeholder("https://shop.example/mcp").hint(if programs.is_empty() { "" } else { &or_program }))
                (header.hint(ui.t("Optional, such as Bearer TOKEN.", "可选，例如 Bearer TOKEN。")))
            } @else {
                (url.hint(ui.t("Empty keeps it.", "留空则不变。")))
                (header.hint(ui.t("Empty keeps the headers. A new one replaces them all.", "留空则不变；填写后会取代原有的全部请求头。")))
            }
            (ui.field("tools", ui.t("Tools", "工具")).list().value(Vec::from_iter(tools).join(", "))
                .hint(ui.t("With commas. Leave it empty to be told which there are.", "用逗号分隔。留空提交可查看有哪些工具。")))
            (ui.field("timeout_secs", ui.t("Time for a call (seconds)", "单次调用的时限（秒）")).number(1..=600).required()
                .value(server.map_or(60, |server| server.timeout_secs)))
        }
    }
}

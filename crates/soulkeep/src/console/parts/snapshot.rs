//! A snapshot as a bar of its layers, and as the text that the model gets.

use maud::{Markup, html};
use soulkeep_core::prompt::{Layer, Tier};
use soulkeep_engine::sessions::{Session, SnapshotView};

use super::{findings, markdown, number};
use crate::console::lang::Lang;
use crate::console::ui::BotUi;

const HUES: usize = 6;

pub fn render(ui: &BotUi, session: &Session, snapshot: &SnapshotView) -> Markup {
    let (epoch, last) = (snapshot.epoch, session.epoch);
    let total: usize = snapshot.layers.iter().map(|layer| layer.chars).sum();
    let starts =
        snapshot.layers.iter().scan(0, |at, layer| Some(std::mem::replace(at, *at + layer.chars)));
    html! {
        div.row {
            h2.grow { (tr!(ui, "Epoch {epoch} of {last}", "第 {epoch} 阶段（共 {last} 个）")) }
            @if epoch > 1 { a.button href=(ui.here_with("epoch", epoch - 1)) { (ui.t("Earlier", "上一阶段")) } }
            @if epoch < last { a.button href=(ui.here_with("epoch", epoch + 1)) { (ui.t("Later", "下一阶段")) } }
            a.button href=(ui.commit_url(snapshot.commit)) { (ui.t("Made from", "来自提交")) code { (snapshot.commit.short()) } }
        }
        figure.card.stack.tight {
            svg.layers viewBox={ "0 0 " (total) " 1" } preserveAspectRatio="none" role="img"
                aria-label=(ui.t("The layers by size", "各层的大小")) {
                @for (index, (layer, start)) in snapshot.layers.iter().zip(starts).enumerate() {
                    rect data-hue=(index % HUES) x=(start) width=(layer.chars) height="1" {
                        title { (name(ui.lang, layer)) " · " (number(layer.chars)) }
                    }
                }
            }
            ul.legend {
                @for (index, layer) in snapshot.layers.iter().enumerate() {
                    li { i data-hue=(index % HUES) {} a href={ "#layer-" (index) } { (name(ui.lang, layer)) } (number(layer.chars)) }
                }
            }
        }
        (findings::warnings(ui.lang, &snapshot.warnings))
        @for (index, (layer, text)) in snapshot.layers.iter().zip(texts(snapshot)).enumerate() {
            @let chars = number(layer.chars);
            details.card.layer id={ "layer-" (index) } data-hue=(index % HUES) open {
                summary {
                    strong { (name(ui.lang, layer)) }
                    span.meta { span { (tier(ui.lang, layer.tier)) } span { (tr!(ui, "{chars} characters", "{chars} 字符")) } }
                }
                pre { (text) }
            }
        }
        @if let Some(summary) = &snapshot.summary {
            details.card.layer open {
                summary { strong { (ui.t("Summary of the earlier messages", "之前消息的摘要")) } }
                (markdown::render(summary))
            }
        }
        details.card.layer {
            summary { strong { (ui.t("Tools", "工具定义")) } span.meta { (snapshot.tools.len()) } }
            pre { (serde_json::to_string_pretty(&snapshot.tools).unwrap_or_default()) }
        }
    }
}

/// Each layer's part of the system prompt. A blank line parts it from the next.
fn texts(snapshot: &SnapshotView) -> impl Iterator<Item = &str> {
    snapshot.layers.iter().scan(snapshot.system.as_str(), |rest, layer| {
        let (text, after) = rest.split_at_checked(layer.bytes)?;
        *rest = after.strip_prefix("\n\n").unwrap_or(after);
        Some(text)
    })
}

fn name(lang: Lang, layer: &Layer) -> &str {
    match layer.name.as_str() {
        "soul" => lang.t("Soul", "人格"),
        "guidance" => lang.t("Guidance", "内置指引"),
        "agents" => lang.t("Standing rules", "常设规则"),
        "project" => lang.t("Project", "项目"),
        "always_on_skills" => lang.t("Always-on skills", "常驻技能"),
        "skills_index" => lang.t("Index of skills", "技能索引"),
        "memory" => lang.t("Core Memory", "核心记忆"),
        "profile" => lang.t("Profile", "个人档案"),
        "recent_history" => lang.t("Recent history", "近期经历"),
        "platform" => lang.t("Platform", "聊天平台"),
        "instructions" => lang.t("Instructions", "会话指令"),
        "personality" => lang.t("Personality", "风格"),
        other => other,
    }
}

fn tier(lang: Lang, tier: Tier) -> &'static str {
    match tier {
        Tier::Stable => lang.t("stable", "稳定层"),
        Tier::Context => lang.t("context", "上下文层"),
        Tier::Volatile => lang.t("volatile", "易变层"),
    }
}

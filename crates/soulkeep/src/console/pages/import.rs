//! Making bots from an archive, and the report of what came along.

use axum::response::Response;
use maud::{Markup, html};
use soulkeep_core::warning::Warning;

use super::settings::slug_hint;
use crate::api::extract::Input;
use crate::api::problem::Answer;
use crate::api::types::{Imported, ImportedBot};
use crate::console::frame;
use crate::console::lang::Lang;
use crate::console::parts::{Tone, heading, notice};
use crate::console::ui::{Script, Ui, escaped};

pub async fn page(ui: Ui) -> Answer<Response> {
    ui.caller.require_unlimited_admin()?;
    let title = ui.t("Import", "导入");
    let fields = html! {
        div.fields {
            (ui.field("file", ui.t("A zip or a tar.gz", "zip 或 tar.gz 压缩包")).file().required())
            (ui.field("slug", ui.t("Slug (optional)", "标识（可选）")).hint(slug_hint(&ui)))
        }
        (ui.field("dry_run", ui.t("Only show what would happen", "只预览，不实际导入")).switch(false))
        (ui.field("trust", ui.t("The files are my own: withhold nothing that the scan flags", "这些文件是我自己的：不拦截疑似提示词注入的内容")).switch(false))
    };
    let import = ui.action(title, "POST", "/v1/imports").primary().shown_by("/render/import");
    Ok(ui.top_page(title, || html! {
        (heading(title, ui.t(
            "New bots from an export, or from the files of Hermes, nanobot, DeepSeekBot or OpenClaw.",
            "从导出文件，或 Hermes、nanobot、DeepSeekBot、OpenClaw 的文件创建新的机器人。",
        ), ""))
        div.card.narrow { (import.form(fields)) }
    }))
}

pub async fn report(Script { lang, .. }: Script, Input(imported): Input<Imported>) -> Response {
    let bots = [&imported.main].into_iter().chain(&imported.further_bots);
    frame::respond(html! { @for bot in bots { (of_bot(lang, bot, imported.dry_run)) } })
}

fn of_bot(lang: Lang, ImportedBot { bot, report }: &ImportedBot, dry_run: bool) -> Markup {
    let (name, commits, summaries) = (&bot.name, report.commits, report.summaries);
    let details = |notes: &[Warning]| notes.iter().map(|note| note.detail.clone()).collect();
    let moved = report.moved.iter().map(|moved| format!("{} → {}", moved.from, moved.to));
    let kinds: [(_, bool, Vec<String>); 5] = [
        (lang.t("Wants a look", "需要留意"), true, details(&report.flagged)),
        (lang.t("Left behind", "未导入"), true, details(&report.skipped)),
        (lang.t("Adjusted", "已调整"), true, details(&report.adjusted)),
        (lang.t("Moved", "已改变位置"), false, moved.collect()),
        (
            lang.t("Taken as they are", "原样导入"),
            false,
            report.taken.iter().map(ToString::to_string).collect(),
        ),
    ];
    html! {
        (notice(if dry_run { Tone::Plain } else { Tone::Accent }, html! {
            p.grow {
                strong {
                    @if dry_run { (tr!(lang, "Nothing was made. This would make {name}.", "尚未创建。导入后将得到“{name}”。")) }
                    @else { (tr!(lang, "Made {name}.", "已创建“{name}”。")) }
                }
                " " (tr!(lang, "Commits kept: {commits}. Summaries for Dream: {summaries}.", "保留了 {commits} 个提交，{summaries} 条摘要等待整理。"))
            }
            @if !dry_run { a.button href={ "/bots/" (escaped(&bot.slug)) } { (lang.t("Open it", "打开")) } }
        }))
        @for (title, is_open, lines) in kinds.iter().filter(|(.., lines)| !lines.is_empty()) {
            details open[*is_open] {
                summary { (title) " (" (lines.len()) ")" }
                ul.small.muted { @for line in lines { li { (line) } } }
            }
        }
    }
}

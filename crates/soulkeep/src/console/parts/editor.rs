//! The editor of a memory file, which `editor.js` brings to life.

use maud::{Markup, html};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::text::Document;
use soulkeep_engine::memory::FileContent;

use super::{Tone, notice};
use crate::console::ui::{BotUi, file_route};

/// Without `saved`, the file is a new one.
pub fn render(
    ui: &BotUi,
    path: &MemoryPath,
    saved: Option<(&FileContent, &Document)>,
    limit: Option<usize>,
) -> Markup {
    let (file, document) = saved.unzip();
    // A text area knows neither of these, so the script puts them back.
    let has_bom = file.is_some_and(|file| file.bytes.starts_with("\u{feff}".as_bytes()));
    let newline = json_text(document.map_or("\n", Document::newline));
    let message = ui.t("What changed (optional)", "修改说明（可选）");
    html! {
        form.stack #editor method="post" data-file=(ui.api(file_route(path))) data-blob=[file.map(|file| file.entry.blob)]
            data-limit=[limit] data-bom[has_bom] data-newline=(newline)
            data-go=(ui.file_url(path)) data-done=(ui.t("Saved.", "已保存。"))
            data-merged=(ui.t("Saved, and merged with changes made meanwhile.", "已保存，并与此期间的其他修改合并。")) data-no-draft {
            (conflict(ui))
            div.editor {
                div.mirror aria-hidden="true" { span #kept {} mark #cut {} span #rest {} "\n" }
                // The parser drops a text area's first line end.
                textarea #text aria-label=(path) spellcheck="false" autocomplete="off" autofocus {
                    "\n" (document.map_or("", Document::raw))
                }
            }
            div.toolbar {
                p.notice.bad role="alert" hidden {}
                div.row {
                    output.count #count aria-live="off" {}
                    span.hint #over hidden {
                        (ui.t("The prompt leaves out the red part. The file keeps it.", "红色部分不会进入提示词，但仍保留在文件中。"))
                    }
                }
                div.row {
                    input.grow #commit-message maxlength="1000" placeholder=(message) aria-label=(message) autocomplete="off";
                    a.button #cancel href=(ui.file_url(path)) { (ui.t("Cancel", "取消")) }
                    button.danger #overwrite type="button" hidden { (ui.t("Overwrite", "覆盖")) }
                    button.primary #save { (ui.t("Save", "保存")) }
                }
            }
        }
    }
}

fn conflict(ui: &BotUi) -> Markup {
    let newer = ui.t("The newer version", "较新的版本");
    html! {
        div.stack #conflict hidden tabindex="-1" {
            (notice(Tone::Warn, html! {
                div {
                    strong { (ui.t("Not saved: the same lines were changed while you were editing", "未保存：你编辑期间，相同的行已被修改")) }
                    p {
                        (ui.t(
                            "Your text is still in the editor. Take over what you need, then choose Overwrite. The newer version stays in the history.",
                            "你的文字仍在编辑框中。把需要的内容合并进来，再点“覆盖”。较新的版本会留在历史中。",
                        ))
                    }
                }
            }))
            label.field { span.label { (newer) } textarea.mono #theirs rows="6" readonly {} }
            span.label { (ui.t("What your text would change in it", "你的文字会对它做出的改动")) }
            div #difference {}
            span.label { (ui.t("Your text", "你的文字")) }
        }
    }
}

/// As JSON, because the HTML parser turns a bare carriage return into a line feed.
fn json_text(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

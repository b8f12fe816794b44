//! How full a pinned file is.

use maud::{Markup, html};
use soulkeep_engine::memory::FileInfo;

use super::number;
use crate::console::lang::Lang;
use crate::console::ui::BotUi;

/// `count / limit`, red when over, with the percentage on hover. Nothing for another file.
pub fn count(file: &FileInfo) -> Markup {
    let Some((chars, limit)) = file.chars.zip(file.limit) else { return html! {} };
    html! {
        span.count.over[chars > limit] title={ (chars * 100 / limit) "%" } {
            (number(chars)) " / " (number(limit))
        }
    }
}

pub fn meter(ui: &BotUi, file: &FileInfo) -> Markup {
    let Some((chars, limit)) = file.chars.zip(file.limit) else { return html! {} };
    html! {
        a.meter href=(ui.file_url(&file.path)) {
            span.clip { (file.path) }
            (count(file))
            progress.over[chars > limit] value=(chars) max=(limit) aria-hidden="true" {}
        }
    }
}

pub fn cut_mark(lang: Lang) -> Markup {
    html! {
        p.cut { (lang.t("The prompt ends here. The rest stays in the file.", "提示词到此为止，其余内容仍保留在文件中。")) }
    }
}

//! Creating a bot from a preset Soul.

use axum::response::Response;
use maud::html;
use soulkeep_core::defaults;
use soulkeep_core::settings::Language;

use super::settings::{language_field, model_field, slug_field, time_zone_field};
use crate::api::problem::Answer;
use crate::console::lang::Lang;
use crate::console::parts::heading;
use crate::console::ui::Ui;

struct Preset {
    name: &'static str,
    about: &'static str,
    /// Empty for the default Soul, which follows the bot's language.
    soul: &'static str,
}

fn presets(lang: Lang) -> [Preset; 4] {
    macro_rules! soul {
        ($name:literal) => {
            lang.t(
                include_str!(concat!("../../../assets/souls/", $name, ".en.md")),
                include_str!(concat!("../../../assets/souls/", $name, ".zh.md")),
            )
        };
    }
    [
        Preset {
            name: lang.t("Companion", "伙伴"),
            about: lang.t("Direct, discreet, keeps notes", "直率、守口如瓶、会做笔记"),
            soul: "",
        },
        Preset {
            name: lang.t("Tutor", "导师"),
            about: lang.t("Patient, tracks what you find hard", "耐心，记得你的难点"),
            soul: soul!("tutor"),
        },
        Preset {
            name: lang.t("Teammate", "同事"),
            about: lang.t("Remembers who decided what, and why", "记得谁做了什么决定、为什么"),
            soul: soul!("teammate"),
        },
        Preset {
            name: lang.t("Storyteller", "说书人"),
            about: lang.t("Keeps one world consistent", "让故事里的世界前后一致"),
            soul: soul!("storyteller"),
        },
    ]
}

pub async fn page(ui: Ui) -> Answer<Response> {
    ui.caller.require_unlimited_admin()?;
    let title = ui.t("New bot", "新建机器人");
    let language = if ui.is_chinese() { Language::SimplifiedChinese } else { Language::English };
    let fields = html! {
        div.fields {
            (ui.field("name", ui.t("Name", "名称")).placeholder(ui.t("Tea Master", "茶博士")))
            (slug_field(&ui).placeholder("tea-master"))
        }
        (ui.field("audience", ui.t("Who will talk to it?", "谁会和它对话？")).choice([
            ("owner", ui.t("Its owner, and a few whom they trust", "主人自己，以及少数信任的人")),
            ("team", ui.t("A team: everyone shares one memory", "一个团队：所有人共用一份记忆")),
            ("public", ui.t("The public: shared edits need my review", "公众：修改共享记忆需要我审核")),
        ]))
        fieldset.presets data-replace=(ui.t("Replace the Soul that you typed with this preset?", "用这个预设取代你已经写下的人格吗？")) {
            legend.label { (ui.t("Start from", "选择预设人格")) }
            @for (index, preset) in presets(ui.lang).iter().enumerate() {
                label.preset {
                    input type="radio" name="preset" data-soul=(preset.soul) checked[index == 0];
                    strong { (preset.name) }
                    span.hint { (preset.about) }
                }
            }
        }
        label.field {
            span.label { "SOUL.md" }
            textarea #soul name="soul" rows="10" placeholder=(defaults::soul(language)) {}
            span.hint {
                (ui.t(
                    "Who the bot is. Left empty, it is the Companion. You can edit it at any time.",
                    "描述机器人是谁。留空即为“伙伴”，之后可以随时修改。",
                ))
            }
        }
        div.fields {
            (language_field(&ui, language))
            (time_zone_field(&ui))
            (model_field(&ui, None, "model", None, ui.t("Default", "默认")))
        }
    };
    let create = ui
        .action(ui.t("Create bot", "创建机器人"), "POST", "/v1/bots")
        .primary()
        .go("/bots/{slug}/chat");
    Ok(ui.top_page(title, || html! {
        (heading(title, ui.t("A name and a Soul are all it needs.", "只需要一个名字和一份人格。"), ""))
        div.card.narrow #new-bot { (create.form(fields)) }
    }))
}

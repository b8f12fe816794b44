//! The bots that a key, a project or a model is limited to.

use maud::{Markup, html};
use soulkeep_core::ids::BotId;
use soulkeep_engine::bots::Bot;

use crate::console::ui::Ui;

pub fn named(ui: &Ui, ids: Option<&[BotId]>, bots: &[Bot]) -> String {
    let Some(ids) = ids else { return ui.t("every bot", "所有机器人").to_owned() };
    let name = |id: &BotId| {
        let bot = bots.iter().find(|bot| bot.id == *id);
        bot.map_or_else(|| id.to_string(), |bot| bot.name.to_string())
    };
    Vec::from_iter(ids.iter().map(name)).join(ui.t(", ", "、"))
}

pub fn field(ui: &Ui, bots: &[Bot]) -> Markup {
    field_with(ui, bots, &[])
}

pub fn field_with(ui: &Ui, bots: &[Bot], chosen: &[BotId]) -> Markup {
    html! {
        fieldset.field {
            legend.label { (ui.t("Limit it to these bots", "仅限这些机器人")) }
            div.row.options {
                @for bot in bots { label.row { input type="checkbox" name="bots" value=(bot.id) checked[chosen.contains(&bot.id)] data-list; (bot.name) } }
            }
            @if ui.may_create_bots() { span.hint { (ui.t("With none chosen, it is for every bot.", "一个都不选，则适用于所有机器人。")) } }
        }
    }
}

//! Tokens over all bots, summed by one key.

use axum::response::Response;
use chrono::{Days, NaiveDate, Utc};
use maud::{Markup, html};
use serde::Deserialize;
use soulkeep_engine::Error;
use soulkeep_engine::usage::{UsageFilter, UsageSum};

use crate::api::extract::Query;
use crate::api::problem::Answer;
use crate::console::parts::icon::Icon;
use crate::console::parts::{empty, heading, more, number, table};
use crate::console::ui::{Ui, paging};

const USUAL_DAYS: Days = Days::new(29);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    group_by: Option<String>,
    from: Option<String>,
    to: String,
    cursor: Option<String>,
}

pub async fn page(ui: Ui, Query(options): Query<Options>) -> Answer<Response> {
    let keys = [
        ("bot", ui.t("Bot", "机器人")),
        ("model", ui.t("Model", "模型")),
        ("person", ui.t("Person", "人")),
        ("day", ui.t("Day", "日期")),
    ];
    let (key, name) = keys
        .into_iter()
        .find(|(key, _)| Some(*key) == options.group_by.as_deref())
        .unwrap_or(keys[0]);
    let from = options
        .from
        .as_deref()
        .map_or_else(|| Ok(Some(Utc::now().date_naive() - USUAL_DAYS)), day)?;
    let filter = UsageFilter {
        from,
        to: day(&options.to)?,
        group_by: Some(key.into()),
        ..UsageFilter::default()
    };
    let sums = ui.engine.usage.sum(&ui.caller, &filter, &paging(200, options.cursor)).await?;
    let title = ui.t("Usage", "用量");
    let header = [
        name,
        ui.t("Calls", "调用次数"),
        ui.t("Input", "输入"),
        ui.t("Cached", "缓存命中"),
        ui.t("Output", "输出"),
    ];
    Ok(ui.top_page(title, || html! {
        (heading(title, ui.t("Tokens of all bots, deleted ones included.", "所有机器人的 token 用量，包括已删除的。"), ""))
        form.card.stack action="/usage" data-checked data-no-draft novalidate {
            div.fields {
                label.field {
                    span.label { (ui.t("By", "分组")) }
                    select name="group_by" { @for (value, name) in keys { option value=(value) selected[value == key] { (name) } } }
                }
                label.field { span.label { (ui.t("From", "开始日期")) } input type="date" name="from" value=[filter.from]; }
                label.field { span.label { (ui.t("To", "结束日期")) } input type="date" name="to" value=[filter.to]; }
            }
            p.notice.bad role="alert" hidden {}
            div.row { button type="submit" { (ui.t("Sum", "汇总")) } }
        }
        @if sums.items.is_empty() {
            (empty(Icon::GAUGE, ui.t("No tokens on these days", "这段时间没有用量"), ""))
        } @else {
            (table(&header, 4, sums.items.iter().map(row)))
        }
        (more(&ui, "cursor", sums.next_cursor.as_ref()))
    }))
}

fn day(text: &str) -> Result<Option<NaiveDate>, Error> {
    let day = Some(text).filter(|text| !text.is_empty()).map(str::parse).transpose();
    day.map_err(|_| Error::invalid("a day is written like 2027-01-31"))
}

fn row(UsageSum { slug, model, person, day, calls, usage, .. }: &UsageSum) -> Vec<Markup> {
    let key =
        [slug, model, person, &day.map(|day| day.to_string())].into_iter().find_map(Clone::clone);
    let counts = [*calls, usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(number);
    [key.unwrap_or_else(|| "–".into())]
        .into_iter()
        .chain(counts)
        .map(|cell| html! { (cell) })
        .collect()
}

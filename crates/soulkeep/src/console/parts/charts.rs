//! Charts as SVG. The drawing stretches to its box, so all text stands outside it, as HTML.

use maud::{Markup, html};
use soulkeep_core::transcript::Usage;
use soulkeep_engine::memory::SizeStep;

use super::{number, time};
use crate::console::lang::Lang;
use crate::console::ui::BotUi;

/// A drawing is this many units wide and high.
const SIDE: f64 = 100.0;
/// So that one or two bars do not fill the chart.
const FEWEST_SLOTS: usize = 12;

/// In whole percent, rounded down. `None` if nothing was sent.
pub fn cached_share(usage: Usage) -> Option<i64> {
    usage.cached_tokens.saturating_mul(100).checked_div(usage.input_tokens)
}

/// A pinned file's size under its limit, one step for each change of either.
pub fn sizes(ui: &BotUi, path: &str, steps: &[SizeStep]) -> Markup {
    let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return html! {} };
    let top = ceiling(steps.iter().map(|step| step.chars.max(step.limit) as i64));
    let x = |at: usize| at as f64 * SIDE / steps.len() as f64;
    let stairs = |value: fn(&SizeStep) -> usize| -> String {
        let stair = |(at, step)| {
            format!("{:.2},{y:.2} {:.2},{y:.2} ", x(at), x(at + 1), y = y(value(step) as i64, top))
        };
        steps.iter().enumerate().map(stair).collect()
    };
    let drawing = html! {
        polygon.area points={ (stairs(|step| step.chars)) (SIDE) "," (SIDE) " 0," (SIDE) } {}
        @for (at, step) in steps.iter().enumerate() {
            @let (left, width) = (format!("{:.2}", x(at)), format!("{:.2}", x(1)));
            @if step.chars > step.limit {
                @let (high, low) = (y(step.chars as i64, top), y(step.limit as i64, top));
                rect.excess x=(left) width=(width) y=(format!("{high:.2}")) height=(format!("{:.2}", low - high)) {}
            }
            a href=(step.commit.map_or_else(|| ui.url("/limits"), |id| ui.commit_url(id))) tabindex="-1" {
                rect.slot x=(left) width=(width) y="0" height=(SIDE) {
                    title { (number(step.chars)) " / " (number(step.limit)) " · " (step.time.date_naive()) }
                }
            }
        }
        polyline.limit points=(stairs(|step| step.limit)) {}
        polyline.size points=(stairs(|step| step.chars)) {}
    };
    let label = tr!(ui, "The size of {path} against its limit", "{path} 的字数与上限");
    html! {
        (plot(&label, top, drawing, [time(first.time), time(last.time)], false))
        (legend([("size", ui.t("Characters", "字数")), ("limit", ui.t("Limit", "上限"))]))
    }
}

/// One bar for each named usage, oldest first, and the cached share as a line.
pub fn tokens(lang: Lang, bars: &[(Markup, Usage)]) -> Markup {
    let (Some((first, _)), Some((last, _))) = (bars.first(), bars.last()) else { return html! {} };
    let total = |usage: &Usage| usage.input_tokens.saturating_add(usage.output_tokens);
    let top = ceiling(bars.iter().map(|(_, usage)| total(usage)));
    let slot = SIDE / bars.len() as f64;
    let width = 0.7 * SIDE / bars.len().max(FEWEST_SLOTS) as f64;
    let middle = |at: usize| (at as f64 + 0.5) * slot;
    let shares: Vec<String> = bars
        .iter()
        .enumerate()
        .filter_map(|(at, (_, usage))| {
            Some(format!("{:.2},{:.2}", middle(at), y(cached_share(*usage)?, 100)))
        })
        .collect();
    let drawing = html! {
        @for (at, (_, usage)) in bars.iter().enumerate() {
            g {
                title { (describe(lang, *usage)) }
                @for (class, from, to) in [
                    ("cached", 0, usage.cached_tokens),
                    ("fresh", usage.cached_tokens, usage.input_tokens),
                    ("output", usage.input_tokens, total(usage)),
                ] {
                    rect class=(class) x=(format!("{:.2}", middle(at) - width / 2.0)) width=(format!("{width:.2}"))
                        y=(format!("{:.2}", y(to, top))) height=(format!("{:.2}", (y(from, top) - y(to, top)).max(0.0))) {}
                }
            }
        }
        polyline.share points=(shares.join(" ")) {}
        @for point in &shares { path.dot d={ "M" (point) "h0" } {} }
    };
    let ends = [
        first.clone(),
        if bars.len() > 1 {
            last.clone()
        } else {
            html! {}
        },
    ];
    html! {
        (plot(lang.t("Tokens and their cached share", "Token 用量与缓存命中率"), top, drawing, ends, true))
        (legend([
            ("cached", lang.t("Cached input", "命中缓存的输入")),
            ("fresh", lang.t("Other input", "其余输入")),
            ("output", lang.t("Output", "输出")),
            ("share", lang.t("Cached share", "缓存命中率")),
        ]))
    }
}

pub fn describe(lang: Lang, usage: Usage) -> String {
    let (input, output) = (number(usage.input_tokens), number(usage.output_tokens));
    let share = cached_share(usage).unwrap_or_default();
    tr!(
        lang,
        "{share}% cached · {input} in · {output} out",
        "缓存命中 {share}% · 输入 {input} · 输出 {output}"
    )
}

fn plot(label: &str, top: i64, drawing: Markup, ends: [Markup; 2], with_percent: bool) -> Markup {
    html! {
        div.plot {
            div.scale aria-hidden="true" { @for value in [top, top / 2, 0] { span { (number(value)) } } }
            svg viewBox={ "0 0 " (SIDE) " " (SIDE) } preserveAspectRatio="none" role="img" aria-label=(label) {
                path.grid d={ "M0 0H" (SIDE) "M0 " (SIDE / 2.0) "H" (SIDE) "M0 " (SIDE) "H" (SIDE) } {}
                (drawing)
            }
            @if with_percent {
                div.scale.percent aria-hidden="true" { span { "100%" } span { "50%" } span { "0%" } }
            }
            div.ends { @for end in ends { span { (end) } } }
        }
    }
}

fn legend<const N: usize>(entries: [(&str, &str); N]) -> Markup {
    html! { ul.legend { @for (class, name) in entries { li { i class=(class) {} (name) } } } }
}

fn y(value: i64, top: i64) -> f64 {
    SIDE - SIDE * (value as f64 / top as f64).clamp(0.0, 1.0)
}

/// A round number a little above all `values`.
fn ceiling(values: impl Iterator<Item = i64>) -> i64 {
    let most = values.max().unwrap_or_default().max(10);
    let unit = 10_i64.pow(most.ilog10());
    (most / unit + 1).saturating_mul(unit)
}

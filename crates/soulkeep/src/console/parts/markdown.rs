//! Markdown from people, models and files, as HTML that can run and load nothing.

use std::sync::LazyLock;

use maud::{Markup, PreEscaped, html};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Tag, TagEnd};
use soulkeep_engine::channels::MarkdownSource;

/// Sanitising takes a time that grows with the square of the depth.
const MOST_NESTED: usize = 64;
/// Sanitising takes some 200 bytes for each.
const MOST_EVENTS: usize = 200_000;

static SANITISER: LazyLock<ammonia::Builder<'static>> = LazyLock::new(|| {
    let mut sanitiser = ammonia::Builder::default();
    sanitiser.rm_tags(["img"]).url_schemes(["http", "https", "mailto"].into());
    sanitiser
});

pub fn render(text: &str) -> Markup {
    render_linking(text, |_| None)
}

/// `address` gives a link's new target, if it needs one.
pub fn render_linking(text: &str, address: impl Fn(&str) -> Option<String>) -> Markup {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (front_matter, body) = split_front_matter(text);
    let source = MarkdownSource::new(body);
    let events: Vec<_> = source
        .events(options)
        .map(|(event, _)| disarm(relink(event, &address)))
        .take(MOST_EVENTS + 1)
        .collect();
    if events.len() > MOST_EVENTS || depth(&events) > MOST_NESTED {
        return html! { div.prose { pre { (text) } } };
    }
    let mut unclean = String::new();
    pulldown_cmark::html::push_html(&mut unclean, events.into_iter());
    html! {
        div.prose {
            @if !front_matter.is_empty() { pre { (front_matter) } }
            (PreEscaped(SANITISER.clean(&unclean).to_string()))
        }
    }
}

/// A skill opens with YAML, which as Markdown would be a rule and a heading.
fn split_front_matter(text: &str) -> (&str, &str) {
    let parts = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---\n"));
    parts
        .filter(|(yaml, _)| yaml.lines().next().is_some_and(|line| line.contains(':')))
        .unwrap_or(("", text))
}

fn relink(mut event: Event<'_>, address: impl Fn(&str) -> Option<String>) -> Event<'_> {
    if let Event::Start(
        Tag::Link { dest_url, link_type, .. } | Tag::Image { dest_url, link_type, .. },
    ) = &mut event
        && *link_type != LinkType::Email
        && let Some(new) = address(dest_url)
    {
        *dest_url = new.into();
    }
    event
}

/// HTML is shown as the text that it is, and an image as a link to it.
fn disarm(event: Event<'_>) -> Event<'_> {
    match event {
        Event::Html(text) | Event::InlineHtml(text) => Event::Text(text),
        Event::Start(Tag::HtmlBlock) => Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)),
        Event::End(TagEnd::HtmlBlock) => Event::End(TagEnd::CodeBlock),
        Event::Start(Tag::Image { dest_url, .. }) => {
            Event::InlineHtml(format!("<a href=\"{}\">🖼 ", ammonia::clean_text(&dest_url)).into())
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        Event::TaskListMarker(done) => Event::Text(if done { "☑ " } else { "☐ " }.into()),
        // In notes and chat, a new line is meant as one.
        Event::SoftBreak => Event::HardBreak,
        other => other,
    }
}

fn depth(events: &[Event<'_>]) -> usize {
    let depths = events.iter().scan(0_usize, |depth, event| {
        match event {
            Event::Start(_) | Event::InlineHtml(_) => *depth += 1,
            Event::End(_) => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_stays_text_and_nothing_is_loaded() {
        let text = "a <b onclick=x>b</b>\n\n<script>alert(1)</script>\n\n![cat](http://x.test/c.png) [go](javascript:alert(1))\n\n|a|\n|-:|\n|b|";
        let html = render(text).into_string();
        for kept in [
            "&lt;b onclick=x&gt;",
            "&lt;script&gt;alert(1)",
            "href=\"http://x.test/c.png\"",
            "<td>b</td>",
        ] {
            assert!(html.contains(kept), "{html}");
        }
        for gone in ["<script", "<img", "<b ", "javascript:", "style="] {
            assert!(!html.contains(gone), "{html}");
        }
    }

    #[test]
    fn emphasis_works_beside_chinese_punctuation_and_code_stays() {
        let html = render("**注意：**水温*「别」*太~~高。~~了 `**注意：**水`").into_string();
        let shown = "<strong>注意：</strong>水温<em>「别」</em>太<del>高。</del>了 <code>**注意：**水</code>";
        assert!(html.contains(shown), "{html}");
    }

    #[test]
    fn what_is_nested_too_deeply_is_shown_as_it_was_written() {
        let html = render(&format!("{} deep", ">".repeat(100_000))).into_string();
        assert!(html.ends_with("&gt; deep</pre></div>"));
    }
}

//! The API's refusals and stored failures, in the page's language and words.

mod codes;
mod rules;

use maud::{Markup, Render, html};
use serde::Serialize;
use soulkeep_engine::Code;
use soulkeep_engine::turns::Failure;

use super::lang::Lang;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub text: String,
    /// What only the server can say, such as a provider's own words. It is in English.
    pub cause: Option<String>,
    /// The names that the field at fault may have in a form, the likeliest first.
    pub fields: Vec<String>,
}

pub fn explain(lang: Lang, code: &str, detail: &str) -> Explanation {
    let (code, detail) = (Code::stored(code), detail.trim_start_matches("in the query: "));
    // A detail about one field starts with its name.
    let named = detail.split([' ', ':']).next().unwrap_or_default();
    let fields = [named].into_iter().chain(codes::fields(code).iter().copied());
    let ruled = codes::has_rules(code).then(|| rules::reworded(lang, detail)).flatten();
    Explanation {
        cause: (ruled.is_none() && codes::needs_cause(code)).then(|| detail.to_owned()),
        text: ruled.unwrap_or_else(|| codes::text(lang, code).to_owned()),
        fields: fields.map(str::to_owned).collect(),
    }
}

pub fn failure(lang: Lang, failure: &Failure) -> Explanation {
    explain(lang, &failure.code, &failure.detail)
}

impl Render for Explanation {
    fn render(&self) -> Markup {
        html! { (self.text) @if let Some(cause) = &self.cause { " " span.cause lang="en" { (cause) } } }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use soulkeep_core::Invalid;
    use soulkeep_core::names::{Label, Prose, Slug};
    use soulkeep_core::path::MemoryPath;
    use soulkeep_core::settings::Settings;

    use super::*;

    /// The rules are known by their English words, so rewording one must not pass unnoticed.
    #[test]
    fn what_people_mistype_is_explained_without_english() {
        let (long, deep) = ("a".repeat(300), "a/".repeat(99) + "a");
        let paths = ["/a.md", "a\\b", "a\tb", "a//b", "../a", ".git/a", &long, &deep];
        let settings = [
            json!({"time_zone": "Mars"}),
            json!({"max_tool_rounds": 99}),
            json!({"personalities": {"none": "x"}}),
        ];
        let patched = |patch: &serde_json::Value| {
            Settings::default().patched(patch.as_object().unwrap()).map(drop)
        };
        let refusals = (paths.iter().map(|path| MemoryPath::parse(path).map(drop)))
            .chain(settings.iter().map(patched))
            .chain([Slug::parse("A b").map(drop), Prose::parse(" ").map(drop)])
            .chain(["a\nb", &long].map(|name| Label::parse(name).map(drop)));
        for Invalid(detail) in refusals.map(Result::unwrap_err) {
            assert_eq!(explain(Lang::Chinese, "invalid_value", &detail).cause, None, "{detail}");
        }
    }
}

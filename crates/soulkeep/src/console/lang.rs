//! The console's two languages. Every text gives both where it is used, so neither can be missing.

use axum::http::{HeaderMap, header};
use serde::Deserialize;

use super::credentials::cookie;

pub const COOKIE: &str = "soulkeep_language";

/// [`Lang::t`] for texts with `{names}` in them.
macro_rules! tr {
    ($lang:expr, $en:literal, $zh:literal $(,)?) => {
        if $lang.is_chinese() { format!($zh) } else { format!($en) }
    };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Lang {
    #[serde(rename = "en")]
    English,
    #[serde(rename = "zh-Hans")]
    Chinese,
}

impl Lang {
    /// The visitor's own choice, or else their browser's.
    pub fn of(headers: &HeaderMap) -> Self {
        let accepted = headers.get(header::ACCEPT_LANGUAGE).and_then(|value| value.to_str().ok());
        let chosen = cookie(headers, COOKIE).and_then(Self::named);
        chosen.or_else(|| Self::preferred(accepted?)).unwrap_or(Self::English)
    }

    pub fn t<'a>(self, english: &'a str, chinese: &'a str) -> &'a str {
        if self.is_chinese() { chinese } else { english }
    }

    pub fn is_chinese(self) -> bool {
        self == Self::Chinese
    }

    pub fn tag(self) -> &'static str {
        self.t("en", "zh-Hans")
    }

    pub fn other(self) -> Self {
        if self.is_chinese() { Self::English } else { Self::Chinese }
    }

    fn named(tag: &str) -> Option<Self> {
        match tag.trim().split('-').next()?.to_ascii_lowercase().as_str() {
            "en" => Some(Self::English),
            "zh" => Some(Self::Chinese),
            _ => None,
        }
    }

    fn preferred(accept_language: &str) -> Option<Self> {
        let weighed = accept_language.split(',').filter_map(|range| {
            let (tag, weight) = range.split_once(';').unwrap_or((range, "q=1"));
            let weight: f32 = weight.trim().strip_prefix("q=")?.parse().ok()?;
            Some((Self::named(tag)?, weight)).filter(|_| weight > 0.0)
        });
        // Of equal weights `max_by` takes the last, and the first should win.
        weighed.rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(lang, _)| lang)
    }
}

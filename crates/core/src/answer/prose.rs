//! Telling a tag that is used from one that is talked about, by the words on either side of it.

use super::ahead::{Ahead, Undecided};

/// How a sentence about a tag goes on.
const TALK: &[&str] = &[
    "、", "，", "。", "”", "」", "）", ",", ")", "标签", "標籤", "标记", "標記", "是一", "是用",
    "是模", "用于", "用於", "用来", "用來", "表示", "结束", "結束", "结尾", "結尾", "之间", "之間",
    "之后", "之後", "和<", "和 <", "与<", "与 <", "與<", "與 <",
];
/// Likewise, after a space.
const TALK_WORDS: &[&str] = &[
    "tag", "block", "token", "markup", "is ", "are ", "and ", "or ", "marks ", "means ", "opens ",
    "closes ", "starts ", "ends ", "wraps ",
];
const TAG_NOUNS: &[&str] = &[" tag", "标签", "標籤", "标记", "標記"];
/// In the line before a colon, they announce an example.
const EXAMPLE_CUES: &[&str] = &[
    "example", "e.g", "like", "such as", "format", "output", "例", "如", "格式", "这样", "這樣",
    "输出", "輸出",
];
const CUE_BYTES: usize = 120;
/// A tag that follows one of these is a part of its sentence.
const LEADS_IN: &str = "([{（「『“‘*_/-、以用是和与與在即为為的个個签籤把到叫或及";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Start,
    /// At the start of a line or a sentence.
    Break,
    /// Straight after a word or a comma, where no sentence would have a tag.
    Attached,
    /// In a sentence, in an example, or in indented code.
    Within,
}

impl Position {
    /// What follows `shown` and then the white space `gap`.
    pub fn after(shown: &str, gap: &str) -> Self {
        let words = shown.trim_end();
        let Some(last) = words.chars().next_back() else { return Self::Start };
        let tail = &words[words.ceil_char_boundary(words.len().saturating_sub(CUE_BYTES))..];
        let line = tail.rsplit('\n').next().unwrap_or(tail).to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| line.contains(word));
        let is_list_number = line.trim().trim_end_matches('.').parse::<u8>().is_ok();
        let opens_quote = matches!(last, '"' | '\'') && line.matches(last).count() % 2 == 1;
        match last {
            ':' | '：' if mentions(EXAMPLE_CUES) || mentions(TAG_NOUNS) => Self::Within,
            _ if gap.ends_with("\n    ") || gap.ends_with("\n\t") => Self::Within,
            _ if gap.contains('\n') => Self::Break,
            '.' if is_list_number || line.ends_with("e.g.") || line.ends_with("i.e.") => {
                Self::Within
            }
            '.' | '!' | '?' | ':' | '。' | '！' | '？' | '：' | '～' | '\u{1f300}'.. => {
                Self::Break
            }
            ',' => Self::Attached,
            _ if opens_quote || LEADS_IN.contains(last) => Self::Within,
            _ if gap.is_empty() && words.len() == shown.len() => Self::Attached,
            _ => Self::Within,
        }
    }

    pub fn is_free(self) -> bool {
        matches!(self, Self::Start | Self::Break)
    }
}

/// Whether `rest`, which follows a tag, goes on about it.
pub fn is_talk(rest: Ahead<'_>) -> Result<bool, Undecided> {
    let word = rest.after(" ")?;
    if let Some(beyond) = word.unwrap_or(rest).after_any(&["...", "……", "…"])? {
        return Ok(!beyond.trimmed().first()?.is_some_and(char::is_alphanumeric));
    }
    let Some(word) = word else { return Ok(rest.after_any(TALK)?.is_some()) };
    let is_lower_case = word.first()?.is_some_and(char::is_lowercase);
    Ok(word.after_any(if is_lower_case { TALK_WORDS } else { TALK })?.is_some())
}

/// Whether the first line of `text` speaks of a tag.
pub fn names_a_tag(text: &str) -> bool {
    text.lines().next().is_some_and(|line| TAG_NOUNS.iter().any(|noun| line.contains(noun)))
}

//! Recognising what is no part of an answer, by how it starts and where it stands.

/// Each opening tag, and what closes it.
const REASONING: &[(&str, &[&str])] = &[
    ("<think>", &["</think>"]),
    ("<thinking>", &["</thinking>", "</think>"]),
    ("<thought>", &["</thought>"]),
    ("<reasoning>", &["</reasoning>"]),
    ("<reasoning_scratchpad>", &["</reasoning_scratchpad>"]),
    ("<seed:think>", &["</seed:think>"]),
    ("<mm:think>", &["</mm:think>"]),
    ("[think]", &["[/think]"]),
    ("◁think▷", &["◁/think▷"]),
    ("<|begin_of_thought|>", &["<|end_of_thought|>"]),
    ("<|channel>thought", &["<channel|>"]),
    ("<|channel|>analysis<|message|>", &["<|end|>"]),
];
/// Made of a model's own tokens, which nobody types by chance.
const NATIVE_CALLS: &[&str] = &[
    "<｜dsml｜",
    "<｜｜dsml｜｜",
    "<|dsml|",
    "<||dsml||",
    "< | dsml | ",
    "<｜tool▁calls▁begin｜",
    "<｜tool▁call▁begin｜",
    "<|tool_calls_section_begin|",
    "<|tool_call_begin|",
    "<|python_tag|",
];
const CALLS: &[&str] = &[
    "<tool_call>",
    "<tool_calls>",
    "<tool_use>",
    "<tool_response>",
    "<function_call>",
    "<function_calls>",
    "<minimax:tool_call>",
    "<seed:tool_call>",
    "<|tool_call>",
    "<|tool_call|>",
    "<|channel|>commentary to=",
    "<function=",
    "<invoke name=",
    "[tool_calls]",
    "[tool_call]",
];
/// Pieces of chat templates that a server has let through.
const TOKENS: &[&str] = &[
    "<|im_end|>",
    "<|im_start|>assistant",
    "<|endoftext|>",
    "<|eot_id|>",
    "<end_of_turn>",
    "<｜end▁of▁sentence｜>",
    "<|start|>assistant",
    "<|channel|>final<|message|>",
    "<|return|>",
    "<|begin_of_box|>",
    "<|end_of_box|>",
    "<final>",
    "</final>",
    "</tool_call>",
];
/// How a sentence about a tag goes on.
const TALK: &[&str] = &[
    "...", "…", "、", "标签", "標籤", "标记", "標記", "是一", "是用", "是模", "用于", "用於",
    "用来", "用來", "和<", "和 <", "与<", "与 <", "與<", "與 <",
];
/// Likewise, after a space.
const TALK_WORDS: &[&str] = &[
    "tag", "block", "token", "markup", "is ", "are ", "and ", "or ", "marks ", "means ", "opens ",
    "closes ", "starts ", "ends ", "wraps ",
];
/// The most that is looked through for a tool's name, or for the end of a tag.
const NEARBY_BYTES: usize = 160;

#[derive(Clone, Copy)]
pub enum Mark {
    /// `is_doubtful` if it goes on as a sentence would.
    Reasoning {
        closers: &'static [&'static str],
        is_doubtful: bool,
    },
    ReasoningEnd,
    Call,
    /// A copy of one of [`crate::metadata`]'s.
    Block {
        closers: &'static [&'static str],
    },
    Token,
    /// A reasoning tag that the answer talks about.
    Mention,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Start,
    /// At the start of a line or a sentence.
    Break,
    /// After a colon, where an example would stand.
    Introduced,
    /// Straight after a word of a script that parts its words by spaces.
    Attached,
    Within,
}

/// More text is needed to tell.
pub struct Undecided;

type Found<'a> = Result<Option<(Mark, Ahead<'a>)>, Undecided>;

#[derive(Clone, Copy)]
pub struct Ahead<'a> {
    pub text: &'a str,
    /// Nothing more will come.
    pub is_all: bool,
}

pub fn may_start(next: char) -> bool {
    matches!(next, '<' | '[' | '{' | '◁' | '⟦' | '〚')
}

/// The mark that `ahead` starts with, and what follows its opening.
pub fn recognise<'a>(ahead: Ahead<'a>, position: Position, tools: &[String]) -> Found<'a> {
    if is_call(ahead, position, tools)? {
        return Ok(Some((Mark::Call, ahead)));
    }
    for find in [reasoning, block, token] {
        if let Some(found) = find(ahead, position)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

fn reasoning(ahead: Ahead<'_>, position: Position) -> Found<'_> {
    for &(opener, closers) in REASONING {
        if let Some(rest) = ahead.after(opener)? {
            if !position.is_free() || rest.is_talk()? {
                return Ok(Some((Mark::Mention, rest)));
            }
            let word = rest.after(" ")?.map(Ahead::first).transpose()?.flatten();
            let is_doubtful = word.is_some_and(|c| c.is_alphabetic() && !c.is_uppercase());
            return Ok(Some((Mark::Reasoning { closers, is_doubtful }, rest)));
        }
        if position != Position::Within
            && let Some(rest) = ahead.after_any(closers)?
        {
            return Ok((!rest.is_talk()?).then_some((Mark::ReasoningEnd, rest)));
        }
    }
    Ok(None)
}

fn is_call(ahead: Ahead<'_>, position: Position, tools: &[String]) -> Result<bool, Undecided> {
    if let Some(rest) = ahead.after_any(NATIVE_CALLS)? {
        // A sentence goes on after the tag, and a call with its next tag or its arguments.
        let Some((name, _)) = rest.nearby()?.split_once('>') else { return Ok(true) };
        let next = rest.skip(name.len() + 1).trimmed();
        return Ok(next.after_any(&["<", "{", "function"])?.is_some()
            || (position == Position::Start && !rest.skip(name.len() + 1).is_talk()?));
    }
    if position == Position::Within {
        return Ok(false);
    }
    if let Some(rest) = ahead.after_any(CALLS)? {
        if rest.is_talk()? {
            return Ok(false);
        }
        let nearby = rest.nearby()?;
        return Ok(position.is_free() || tools.iter().any(|tool| nearby.contains(tool.as_str())));
    }
    // Bare JSON may be what was asked for, unless it calls one of this request's tools.
    let mut rest = ahead.after("[")?.unwrap_or(ahead);
    for expected in ["{", "\"name\"", ":", "\""] {
        let Some(next) = rest.trimmed().after(expected)? else { return Ok(false) };
        rest = next;
    }
    let (name, fields) = rest.nearby()?.split_once('"').unwrap_or_default();
    let next_field = fields.split('"').nth(1);
    Ok(tools.iter().any(|tool| tool == name)
        && matches!(next_field, Some("arguments" | "parameters")))
}

fn block(ahead: Ahead<'_>, position: Position) -> Found<'_> {
    let one_line = Mark::Block { closers: &["⟧", "〛", "\n"] };
    if let Some(rest) = ahead.after("[time=\"")?.filter(|_| position.is_free()) {
        // Small models have no token for our brackets.
        let is_ours = rest.nearby()?.lines().next().is_some_and(|line| line.contains(" channel="));
        return Ok(is_ours.then_some((Mark::Block { closers: &["\"]", "⟧", "\n"] }, rest)));
    }
    let Some(inside) = ahead.after_any(&["⟦", "〚"])?.map(Ahead::trimmed) else {
        return Ok(None);
    };
    if let Some(rest) = inside.after_any(&["time=", "summary time=", "channel=", "speaker="])? {
        let quoted = rest.after("\"")?;
        let is_copy =
            (quoted.is_some() || position.is_free()) && !quoted.unwrap_or(rest).is_talk()?;
        return Ok(is_copy.then_some((one_line, rest)));
    }
    match inside.after("notice:")? {
        Some(rest) if position != Position::Within && !rest.is_talk()? => {
            Ok(Some((Mark::Block { closers: &["⟧", "〛", "\n\n"] }, rest)))
        }
        _ => Ok(None),
    }
}

fn token(ahead: Ahead<'_>, position: Position) -> Found<'_> {
    if matches!(position, Position::Within | Position::Introduced) {
        return Ok(None);
    }
    let Some(rest) = ahead.after_any(TOKENS)? else { return Ok(None) };
    Ok((!rest.is_talk()?).then_some((Mark::Token, rest)))
}

impl Position {
    /// What follows `shown` and then the white space `gap`.
    pub fn after(shown: &str, gap: &str) -> Self {
        let words = shown.trim_end();
        let Some(last) = words.chars().next_back() else { return Self::Start };
        let before = &words[..words.len() - last.len_utf8()];
        let is_abbreviation = last == '.'
            && (before.ends_with(|c: char| c.is_ascii_digit())
                || ["e.g", "i.e"].iter().any(|short| before.ends_with(short)));
        match last {
            ':' | '：' => Self::Introduced,
            // An indented line is code.
            _ if gap.ends_with("\n    ") || gap.ends_with("\n\t") => Self::Within,
            _ if gap.contains('\n') => Self::Break,
            '.' | '!' | '?' | '。' | '！' | '？' | '～' | '\u{1f300}'.. if !is_abbreviation => {
                Self::Break
            }
            _ if last.is_ascii_alphanumeric() && gap.is_empty() && words.len() == shown.len() => {
                Self::Attached
            }
            _ => Self::Within,
        }
    }

    fn is_free(self) -> bool {
        matches!(self, Self::Start | Self::Break)
    }
}

impl<'a> Ahead<'a> {
    /// What follows the first of `words` that this starts with, in either case.
    pub fn after_any(self, words: &[&str]) -> Result<Option<Self>, Undecided> {
        words.iter().find_map(|word| self.after(word).transpose()).transpose()
    }

    fn after(self, word: &str) -> Result<Option<Self>, Undecided> {
        let shared = word.len().min(self.text.len());
        if !self.text.as_bytes()[..shared].eq_ignore_ascii_case(&word.as_bytes()[..shared]) {
            return Ok(None);
        }
        if shared == word.len() {
            return Ok(Some(self.skip(shared)));
        }
        if self.is_all { Ok(None) } else { Err(Undecided) }
    }

    fn is_talk(self) -> Result<bool, Undecided> {
        let Some(rest) = self.after(" ")? else { return Ok(self.after_any(TALK)?.is_some()) };
        let is_lower_case = rest.first()?.is_some_and(char::is_lowercase);
        Ok(rest.after_any(if is_lower_case { TALK_WORDS } else { TALK })?.is_some())
    }

    fn first(self) -> Result<Option<char>, Undecided> {
        if self.text.is_empty() && !self.is_all {
            Err(Undecided)
        } else {
            Ok(self.text.chars().next())
        }
    }

    fn nearby(self) -> Result<&'a str, Undecided> {
        if self.text.len() < NEARBY_BYTES && !self.is_all {
            return Err(Undecided);
        }
        Ok(&self.text[..self.text.floor_char_boundary(NEARBY_BYTES)])
    }

    fn trimmed(self) -> Self {
        self.skip(self.text.bytes().take(NEARBY_BYTES).take_while(u8::is_ascii_whitespace).count())
    }

    fn skip(self, bytes: usize) -> Self {
        Self { text: &self.text[bytes..], ..self }
    }
}

//! Recognising what is no part of an answer, by how it starts and where it stands.

use super::ahead::{Ahead, Undecided};
use super::prose::{Position, is_talk};

/// Each opening tag, and what closes it.
const REASONING: &[(&str, &[&str])] = &[
    ("<think>", &["</think>"]),
    ("<thinking>", &["</thinking>", "</think>"]),
    ("<thought>", &["</thought>"]),
    ("<reasoning>", &["</reasoning>"]),
    ("<reasoning_scratchpad>", &["</reasoning_scratchpad>"]),
    ("<seed:think>", &["</seed:think>"]),
    ("<mm:think>", &["</mm:think>"]),
    ("[THINK]", &["[/THINK]"]),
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

#[derive(Clone, Copy)]
pub enum Mark {
    /// `is_doubtful` if it goes on as a sentence would.
    Reasoning {
        closers: &'static [&'static str],
        is_doubtful: bool,
    },
    ReasoningEnd {
        is_last: bool,
    },
    Call,
    /// A copy of a [`crate::metadata::Envelope`]'s block.
    Envelope,
    /// A copy of a notice, or of a block in other brackets.
    Block {
        closers: &'static [&'static str],
    },
    Token,
    /// A reasoning tag that the answer talks about.
    Mention,
}

type Found<'a> = Result<Option<(Mark, Ahead<'a>)>, Undecided>;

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
            // In any other spelling it is a label or a link.
            if opener.starts_with('[')
                && (!ahead.text.starts_with(opener) || rest.after("(")?.is_some())
            {
                return Ok(None);
            }
            if !position.is_free() || is_talk(rest)? {
                return Ok(Some((Mark::Mention, rest)));
            }
            return Ok(Some((
                Mark::Reasoning { closers, is_doubtful: rest.goes_on_as_sentence()? },
                rest,
            )));
        }
        if position != Position::Within
            && let Some(rest) = ahead.after_any(closers)?
        {
            let is_last = rest.trimmed().first()?.is_none();
            return Ok((!is_talk(rest)?).then_some((Mark::ReasoningEnd { is_last }, rest)));
        }
    }
    Ok(None)
}

fn is_call(ahead: Ahead<'_>, position: Position, tools: &[String]) -> Result<bool, Undecided> {
    if let Some(rest) = ahead.after_any(NATIVE_CALLS)? {
        // A sentence goes on after the tag, and a call with its next tag or its arguments.
        let Some((name, _)) = rest.nearby()?.split_once('>') else { return Ok(true) };
        let rest = rest.skip(name.len() + 1);
        return Ok(rest.trimmed().after_any(&["<", "{", "function"])?.is_some()
            || (position == Position::Start && !is_talk(rest)? && !rest.goes_on_as_sentence()?));
    }
    if position == Position::Within {
        return Ok(false);
    }
    let Some(rest) = ahead.after_any(CALLS)? else { return is_bare_call(ahead, tools) };
    let nearby = rest.nearby()?;
    if is_talk(rest)? || (rest.goes_on_as_sentence()? && !nearby.contains(['{', '<'])) {
        return Ok(false);
    }
    Ok(position.is_free() || tools.iter().any(|tool| nearby.contains(tool.as_str())))
}

/// JSON may be what was asked for, unless it calls one of this request's tools.
fn is_bare_call(ahead: Ahead<'_>, tools: &[String]) -> Result<bool, Undecided> {
    let Some(mut rest) = ahead.after("[")?.unwrap_or(ahead).after_all(&["{"])? else {
        return Ok(false);
    };
    for wrapper in [&["\"type\"", ":", "\"function\"", ","][..], &["\"function\"", ":", "{"]] {
        rest = rest.after_all(wrapper)?.unwrap_or(rest);
    }
    let Some(rest) = rest.after_all(&["\"name\"", ":", "\""])? else { return Ok(false) };
    let mut quoted = rest.nearby()?.split('"').step_by(2);
    Ok(quoted.next().is_some_and(|name| tools.iter().any(|tool| tool == name))
        && matches!(quoted.next(), Some("arguments" | "parameters")))
}

fn block(ahead: Ahead<'_>, position: Position) -> Found<'_> {
    if let Some(rest) = ahead.after("[time=")?.filter(|_| position.is_free()) {
        // Small models have no token for our brackets.
        let line = rest.nearby()?.lines().next().unwrap_or_default();
        let closers: &[_] = if line.contains("\"]") { &["\"]"] } else { &["]", "⟧", "\n"] };
        return Ok(line.contains(" channel=").then_some((Mark::Block { closers }, rest)));
    }
    let Some(inside) = ahead.after_any(&["⟦", "〚"])?.map(Ahead::trimmed) else {
        return Ok(None);
    };
    if let Some(rest) = inside.after_any(&["time=", "summary time=", "channel=", "speaker="])? {
        let quoted = rest.after("\"")?;
        let is_copy = (quoted.is_some() || position.is_free()) && !is_talk(quoted.unwrap_or(rest))?;
        return Ok(is_copy.then_some((Mark::Envelope, rest)));
    }
    match inside.after("notice:")? {
        Some(rest) if position != Position::Within && !is_talk(rest)? => {
            Ok(Some((Mark::Block { closers: &["⟧", "〛", "\n\n"] }, rest)))
        }
        _ => Ok(None),
    }
}

/// What follows an [`Mark::Envelope`], if it ends here. One that is left open ends with its fields.
pub fn end_of_envelope(ahead: Ahead<'_>) -> Result<Option<Ahead<'_>>, Undecided> {
    match ahead.after("\n")? {
        Some(line) => {
            Ok(line.after_any(&["channel=", "speaker=", "id="])?.is_none().then_some(line))
        }
        None => ahead.after_any(&["⟧", "〛"]),
    }
}

fn token(ahead: Ahead<'_>, position: Position) -> Found<'_> {
    if position == Position::Within {
        return Ok(None);
    }
    let Some(rest) = ahead.after_any(TOKENS)? else { return Ok(None) };
    // In mid-sentence, a closing tag belongs to an opening one that was kept.
    let is_paired =
        ahead.text.starts_with("</") && !position.is_free() && rest.trimmed().first()?.is_some();
    Ok((!is_paired && !is_talk(rest)?).then_some((Mark::Token, rest)))
}

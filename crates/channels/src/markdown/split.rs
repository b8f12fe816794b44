//! Packs runs into parts. Every part is written from whole atoms, so no cut can land inside a
//! grapheme, an escape or a tag.

use unicode_segmentation::UnicodeSegmentation;

use super::runs::{Kind, Run, Span};
use super::{Dialect, Edges, Syntax};

/// In bytes. No script needs more; a longer pile of marks may not fit any part, and is cut.
const LONGEST_GRAPHEME: usize = 256;

struct Atom<'a> {
    /// The white space before it, which goes outside markup and is dropped at a cut.
    gap: String,
    text: &'a str,
    spans: &'a [Span],
}

pub fn pack(runs: &[Run], dialect: &Dialect) -> Vec<String> {
    let atoms = atoms(runs, dialect.syntax);
    let mut rest = atoms.as_slice();
    let mut parts = Vec::new();
    while !rest.is_empty() {
        let (part, taken) = first_part(rest, dialect);
        if rest[..taken].iter().any(|atom| !atom.text.trim().is_empty()) {
            parts.push(part);
        }
        rest = &rest[taken..];
    }
    parts
}

fn atoms(runs: &[Run], syntax: Syntax) -> Vec<Atom<'_>> {
    let mut atoms = Vec::new();
    let mut gap = String::new();
    for run in runs {
        let is_code = run.is_code();
        let mut rest = run.text.as_str();
        let mut graphemes = rest.graphemes(true);
        while let Some(grapheme) = graphemes.next() {
            let mut length = grapheme.len();
            if grapheme == "\\" && syntax == Syntax::Markdown && !is_code {
                let escaped = rest[length..].starts_with(|c: char| c.is_ascii_punctuation());
                length += if escaped { graphemes.next().map_or(0, str::len) } else { 0 };
            }
            let mut whole;
            (whole, rest) = rest.split_at(length);
            // Indentation is part of code.
            if matches!(whole, "\n" | "\r\n") || (!is_code && whole.trim().is_empty()) {
                gap.push_str(whole);
                continue;
            }
            while !whole.is_empty() {
                let text;
                (text, whole) = whole.split_at(whole.floor_char_boundary(LONGEST_GRAPHEME));
                atoms.push(Atom { gap: std::mem::take(&mut gap), text, spans: &run.spans });
            }
        }
    }
    atoms
}

/// The next part, and how many atoms it takes: at least one.
fn first_part(atoms: &[Atom<'_>], dialect: &Dialect) -> (String, usize) {
    let mut text = String::new();
    let mut size = 0;
    let mut open: &[Span] = &[];
    // The best cut so far: its rank, the atoms before it and their length in `text`.
    let mut best = (0, 0, 0);
    for (index, atom) in atoms.iter().enumerate() {
        let step = step(atoms[..index].last(), atom, dialect);
        if index > 0 {
            // A good cut is not worth a part that is less than half full.
            let rank = if size < dialect.limit / 2 { 0 } else { rank(&atoms[index - 1], atom) };
            if rank >= best.0 {
                best = (rank, index, text.len());
            }
            let closers: usize = atom.spans.iter().map(|span| dialect.size(&span.close)).sum();
            if size + dialect.size(&step) + closers > dialect.limit {
                let (_, taken, length) = best;
                text.truncate(length);
                return (text + &closing(atoms[taken - 1].spans), taken);
            }
        }
        size += dialect.size(&step);
        text.push_str(&step);
        open = atom.spans;
    }
    (text + &closing(open), atoms.len())
}

/// What to write for an atom, after the one `before` it in the same part.
fn step(before: Option<&Atom<'_>>, atom: &Atom<'_>, dialect: &Dialect) -> String {
    let (open, syntax) = (before.map_or(&[][..], |before| before.spans), dialect.syntax);
    let mut kept = open.iter().zip(atom.spans).take_while(|(old, new)| old == new).count();
    if atom.gap.contains('\n') {
        // Only HTML carries a quote or a style over a line's end, and no style outlasts a paragraph.
        let ends = |span: &Span| match span.kind {
            Kind::Quote => syntax != Syntax::Html,
            Kind::Block(_) => false,
            _ => syntax != Syntax::Html || atom.gap.contains("\n\n"),
        };
        kept = open[..kept].iter().position(ends).unwrap_or(kept);
    }
    let mut step = closing(&open[kept..]);
    match before {
        Some(before) if atom.gap.is_empty() => {
            let left = Side { spans: &open[kept..], text: before.text.chars().next_back() };
            let right = Side { spans: &atom.spans[kept..], text: atom.text.chars().next() };
            step.extend(spacer(dialect.edges, left, right).or(spacer(dialect.edges, right, left)));
        }
        Some(_) => step.push_str(&atom.gap),
        None => {}
    }
    step.extend(atom.spans[kept..].iter().map(|span| span.open.as_str()));
    step + &syntax.escape(atom.text)
}

/// One of two atoms that touch: the markup that it does not share, and its nearest character.
#[derive(Clone, Copy)]
struct Side<'a> {
    spans: &'a [Span],
    text: Option<char>,
}

/// What the platform needs between the two, to recognise the style of `inside`.
fn spacer(edges: Edges, inside: Side<'_>, outside: Side<'_>) -> Option<char> {
    let is_style = |span: &Span| matches!(span.kind, Kind::Bold | Kind::Italic | Kind::Struck);
    let outermost = inside.spans.first()?;
    match edges {
        Edges::Anywhere => None,
        Edges::Flanking => {
            let is_letter = |side: Side<'_>| {
                side.spans.iter().all(is_style) && side.text.is_some_and(char::is_alphanumeric)
            };
            (is_style(outermost) && !is_letter(inside) && is_letter(outside)).then_some(' ')
        }
        Edges::Words => {
            let is_boundary =
                outside.spans.is_empty() && outside.text.is_some_and(|c| c.is_ascii_punctuation());
            ((is_style(outermost) || outermost.kind == Kind::Code) && !is_boundary)
                .then_some('\u{200b}')
        }
    }
}

fn closing(spans: &[Span]) -> String {
    spans.iter().rev().map(|span| span.close.as_str()).collect()
}

/// How good a place the space between two atoms is for a cut.
fn rank(before: &Atom<'_>, after: &Atom<'_>) -> u8 {
    let spaced = !after.gap.is_empty();
    match before.text {
        _ if after.gap.contains("\n\n") => 4,
        _ if after.gap.contains('\n') => 3,
        "。" | "！" | "？" => 2,
        "." | "!" | "?" if spaced => 2,
        "，" | "；" | "、" | " " => 1,
        _ => spaced.into(),
    }
}

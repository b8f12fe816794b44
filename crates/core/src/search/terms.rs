//! Cutting text into terms. Scripts without spaces give every character and every pair.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::chinese::simplified;
use super::english::stem;

/// Longer words are compared by their start.
const WORD_CHARS: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Word,
    Character,
    Pair,
}

#[derive(Debug, Clone)]
pub struct Token {
    /// Folded, and not yet stemmed.
    pub text: String,
    pub shape: Shape,
    /// Where it starts in the original text, in bytes.
    pub at: usize,
}

impl Token {
    /// Where it lies in `text`, which it was cut from.
    pub fn range_in(&self, text: &str) -> std::ops::Range<usize> {
        let graphemes = text[self.at..].graphemes(true);
        let is_letter = |c: char| c.is_alphanumeric() && !is_unspaced(c);
        let bytes: usize = match self.shape {
            Shape::Word => graphemes.take_while(|it| it.starts_with(is_letter)).map(str::len).sum(),
            Shape::Character => graphemes.take(1).map(str::len).sum(),
            Shape::Pair => graphemes.take(2).map(str::len).sum(),
        };
        self.at..self.at + bytes
    }

    pub fn into_term(self) -> String {
        match self.shape {
            Shape::Word if self.text.is_ascii() => stem(&self.text),
            _ => self.text,
        }
    }
}

pub fn tokens(text: &str) -> Vec<Token> {
    let mut cutter = Cutter::default();
    if text.is_ascii() {
        text.char_indices().for_each(|(at, c)| cutter.take(c.to_ascii_lowercase(), at));
        cutter.end_word();
        return cutter.tokens;
    }
    for (at, grapheme) in text.grapheme_indices(true) {
        if grapheme.is_ascii() {
            grapheme.chars().for_each(|c| cutter.take(c.to_ascii_lowercase(), at));
        } else {
            folded(grapheme).for_each(|c| cutter.take(c, at));
        }
    }
    cutter.end_word();
    cutter.tokens
}

/// Without differences of case, width, accents on Latin and Greek letters, Chinese script, or
/// invisible marks.
fn folded(grapheme: &str) -> impl Iterator<Item = char> {
    let ignored = |c: &char| matches!(c, '\u{300}'..='\u{36f}' | '\u{ad}' | '\u{200b}'..='\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    // Through upper case, ß meets ss and ς meets σ.
    let cased = grapheme.nfkd().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    cased.filter(move |c| !ignored(c)).nfc().map(simplified)
}

/// Chinese, Japanese, Korean and the scripts of South-East Asia, and emoji.
fn is_unspaced(c: char) -> bool {
    let letter = matches!(c,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{11ff}' | '\u{1780}'..='\u{17ff}' | '\u{3005}'..='\u{3007}'
        | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7ff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}');
    (letter && (c.is_alphanumeric() || is_combining_mark(c)))
        || matches!(c, '\u{2600}'..='\u{27bf}' | '\u{1f300}'..='\u{1faff}')
}

/// Thai, Lao, Burmese and Khmer, in which a character is only a part of a syllable.
pub fn is_unspaced_letter(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}')
}

#[derive(Default)]
struct Cutter {
    tokens: Vec<Token>,
    word: Option<Token>,
    /// The character just before, if it was of a script without spaces.
    previous: Option<(char, usize)>,
}

impl Cutter {
    fn take(&mut self, c: char, at: usize) {
        let previous = self.previous.take();
        if is_unspaced(c) {
            self.end_word();
            if let Some((first, at)) = previous {
                self.tokens.push(Token {
                    text: [first, c].iter().collect(),
                    shape: Shape::Pair,
                    at,
                });
            }
            self.tokens.push(Token { text: c.into(), shape: Shape::Character, at });
            self.previous = Some((c, at));
        } else if c.is_alphanumeric() || is_combining_mark(c) {
            let word =
                self.word.get_or_insert(Token { text: String::new(), shape: Shape::Word, at });
            if word.text.len() < WORD_CHARS || word.text.chars().count() < WORD_CHARS {
                word.text.push(c);
            }
        } else {
            self.end_word();
        }
    }

    fn end_word(&mut self) {
        self.tokens.extend(self.word.take());
    }
}

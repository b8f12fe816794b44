//! What was asked for. No text is a syntax error, because there is no syntax.

use chrono::NaiveDate;

use super::dates::Period;
use super::terms::{Shape, Token, is_unspaced_letter, tokens};
use crate::quota;
use crate::text::head;

/// They count only in a query that has nothing else.
const STOP_WORDS: &str = "a about after all also am an and any are as at be been before being but by can could d did do does \
doing done for from had has have having he her hers him his how i if in into is it its ll m me my of on or our re s she should \
so some t than that the their them then there these they this those to ve was we were what when where which who whom whose why \
will with would you your 的 了 是 我 你 他 她 它 在 吗 嗎 呢 吧 啊 和 有 这 這 那 个 個 们 們 什 么 麼 哪 什么 什麼 怎么 怎麼 \
の は が を に で と か";

const QUESTION_WORDS: usize = 4;
const QUESTION_SYLLABLES: usize = 6;
const LETTERS_PER_SYLLABLE: usize = 3;
/// Within a longer run, one character says much less than a pair.
const CHARACTER_WEIGHT: f32 = 0.4;
const SPEAKER_BOOST: f32 = 1.6;

#[derive(Debug, Clone)]
pub struct Query {
    /// Distinct, each with its weight.
    terms: Vec<(String, f32)>,
    /// A sentence, whose answer may use none of its words, and not a few words to look up.
    pub(super) is_question: bool,
    period: Option<Period>,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        let text = head(text, quota::QUERY_CHARS);
        let tokens = tokens(text);
        let count = |shape: Shape| tokens.iter().filter(|token| token.shape == shape).count();
        let letters = text.chars().filter(|c| is_unspaced_letter(*c)).count();
        let syllables =
            count(Shape::Character).saturating_sub(letters) + letters / LETTERS_PER_SYLLABLE;
        let is_question = count(Shape::Word) >= QUESTION_WORDS || syllables >= QUESTION_SYLLABLES;

        let is_pair = |at: Option<usize>| {
            at.and_then(|at| tokens.get(at)).is_some_and(|token| token.shape == Shape::Pair)
        };
        let weigh = |(at, token): (usize, &Token)| match token.shape {
            Shape::Character if is_pair(at.checked_sub(1)) || is_pair(Some(at + 1)) => {
                is_question.then(|| (token.clone(), CHARACTER_WEIGHT))
            }
            _ => Some((token.clone(), 1.0)),
        };
        let mut weighed: Vec<(Token, f32)> = tokens.iter().enumerate().filter_map(weigh).collect();
        let tells =
            |(token, _): &(Token, f32)| !STOP_WORDS.split(' ').any(|word| word == token.text);
        if weighed.iter().any(tells) {
            weighed.retain(tells);
        }
        let mut terms: Vec<(String, f32)> = Vec::new();
        for (token, weight) in weighed {
            let term = token.into_term();
            if terms.len() < quota::QUERY_TERMS && !terms.iter().any(|(known, _)| *known == term) {
                terms.push((term, weight));
            }
        }
        Self { terms, is_question, period: Period::named_in(text) }
    }

    pub fn terms(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().map(|(term, _)| term.as_str())
    }

    /// Its place among the terms, and its weight.
    pub(super) fn find(&self, term: &str) -> Option<(usize, f32)> {
        self.terms
            .iter()
            .enumerate()
            .find(|(_, (known, _))| known == term)
            .map(|(at, (_, weight))| (at, *weight))
    }

    /// How much more a message counts if the query names its speaker or its date.
    pub fn boost(&self, speaker: Option<&str>, date: NaiveDate) -> f32 {
        let names = tokens(speaker.unwrap_or_default());
        let named = names
            .into_iter()
            .any(|token| self.find(&token.into_term()).is_some_and(|(_, weight)| weight >= 1.0));
        let by_speaker = if named { SPEAKER_BOOST } else { 1.0 };
        by_speaker * self.period.map_or(1.0, |period| period.boost(date))
    }
}

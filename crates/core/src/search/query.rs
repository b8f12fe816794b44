//! What was asked for. No text is a syntax error, because there is no syntax.

use std::ops::Range;

use chrono::NaiveDate;

use super::dates::Period;
use super::small_talk::{is_stop_word, weak};
use super::terms::{Shape, Token, is_unspaced_letter, tokens};
use crate::quota;
use crate::text::head;

const QUESTION_WORDS: usize = 4;
const QUESTION_SYLLABLES: usize = 6;
const LETTERS_PER_SYLLABLE: usize = 3;
/// Within a longer run, one character says much less than a pair.
const CHARACTER_WEIGHT: f32 = 0.4;
const SPEAKER_BOOST: f32 = 1.6;
const WEAK_WEIGHT: f32 = 0.15;
/// One character, such as 猫, may be all that a question shares with its answer.
const LEAST_TELLING: f32 = 0.55;
/// A message whose terms weigh less is searched with the one before it, which weighs half.
const SHORT_MESSAGE: f32 = 2.5;
const EARLIER_WEIGHT: f32 = 0.5;
/// The end of a long message, where the question after a paste is.
const ENDING_BYTES: usize = 200;

#[derive(Debug, Clone)]
pub struct Query {
    /// Distinct, each with its weight.
    terms: Vec<(String, f32)>,
    /// A sentence, whose answer may use none of its words, and not a few words to look up.
    pub(super) is_question: bool,
    period: Option<Period>,
    /// For a search by meaning.
    text: String,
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

        let mut weighed = weighed(&tokens, is_question);
        if weighed.iter().any(|(token, _)| !is_stop_word(token)) {
            weighed.retain(|(token, _)| !is_stop_word(token));
        }
        let mut query = Self::without_terms(text, is_question);
        weighed.into_iter().for_each(|(token, weight)| query.add(token, weight));
        query
    }

    /// A message was not written to be searched, so its vague words count for little.
    pub fn for_recall(text: &str, before: Option<&str>) -> Self {
        let start = head(text, quota::QUERY_CHARS);
        let mut query = Self::without_terms(start, true);
        query.add_message(
            &text[text.floor_char_boundary(text.len().saturating_sub(ENDING_BYTES))..],
            1.0,
        );
        if text.len() > ENDING_BYTES {
            query.add_message(start, 1.0);
        }
        let weight: f32 = query.terms.iter().map(|(_, weight)| weight).sum();
        // In "What do I like?", the vague word is all that there is to go by.
        if weight < 1.0 {
            query.terms.iter_mut().for_each(|(_, own)| *own /= weight);
        }
        if let Some(before) = before.filter(|_| weight < SHORT_MESSAGE) {
            let before = head(before, quota::QUERY_CHARS / 4);
            query.add_message(before, EARLIER_WEIGHT);
            query.text = format!("{start}\n{before}");
        }
        query
    }

    fn without_terms(text: &str, is_question: bool) -> Self {
        Self { terms: Vec::new(), is_question, period: Period::named_in(text), text: text.into() }
    }

    fn add_message(&mut self, text: &str, share: f32) {
        let tokens = tokens(text);
        for ((token, weight), is_weak) in weighed(&tokens, true).into_iter().zip(weak(&tokens)) {
            if !is_stop_word(&token) {
                let weight = if is_weak { weight * WEAK_WEIGHT } else { weight.max(LEAST_TELLING) };
                self.add(token, weight * share);
            }
        }
    }

    fn add(&mut self, token: Token, weight: f32) {
        let term = token.into_term();
        if self.terms.len() < quota::QUERY_TERMS && self.find(&term).is_none() {
            self.terms.push((term, weight));
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The sum of the weights of the terms that `text` has.
    pub fn weight_in(&self, text: &str) -> f32 {
        let mut weights = vec![0.0; self.terms.len()];
        let found = tokens(text).into_iter().filter_map(|token| self.find(&token.into_term()));
        found.for_each(|(at, weight)| weights[at] = weight);
        weights.iter().sum()
    }

    /// The stretches of `text` that match, in order and apart. Single characters count only where
    /// no pair matches.
    pub fn matches_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut found = tokens(text);
        found.retain(|token| self.find(&token.clone().into_term()).is_some());
        if found.iter().any(|token| token.shape == Shape::Pair) {
            found.retain(|token| token.shape != Shape::Character);
        }
        found.sort_by_key(|token| token.at);
        let mut ranges = Vec::<Range<usize>>::new();
        for range in found.iter().map(|token| token.range_in(text)) {
            match ranges.last_mut().filter(|last| range.start <= last.end) {
                Some(last) => last.end = last.end.max(range.end),
                None => ranges.push(range),
            }
        }
        ranges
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

/// Within a longer run, a single character counts only in a question.
fn weighed(tokens: &[Token], is_question: bool) -> Vec<(Token, f32)> {
    let is_pair = |at: Option<usize>| {
        at.and_then(|at| tokens.get(at)).is_some_and(|token| token.shape == Shape::Pair)
    };
    let weigh = |(at, token): (usize, &Token)| match token.shape {
        Shape::Character if is_pair(at.checked_sub(1)) || is_pair(Some(at + 1)) => {
            is_question.then(|| (token.clone(), CHARACTER_WEIGHT))
        }
        _ => Some((token.clone(), 1.0)),
    };
    tokens.iter().enumerate().filter_map(weigh).collect()
}

//! Postings as Postgres keeps them: for each term, bytes that can be extended by appending.
//!
//! A posting is four LEB128 numbers: source, position, the term's count, the document's length.

use std::collections::BTreeMap;

use super::Place;
use super::terms::{Shape, tokens};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Posting {
    pub place: Place,
    pub count: u32,
    pub length: u32,
}

/// How much text an index, or a part of it, covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Size {
    pub documents: i64,
    pub words: i64,
}

/// The postings of some documents.
#[derive(Debug, Default)]
pub struct Batch {
    pub postings: BTreeMap<String, Vec<u8>>,
    pub size: Size,
}

impl Batch {
    pub fn add(&mut self, place: Place, text: &str) {
        let tokens = tokens(text);
        let length = tokens.iter().filter(|token| token.shape != Shape::Pair).count() as u32;
        let mut terms: Vec<String> = tokens.into_iter().map(|token| token.into_term()).collect();
        terms.sort_unstable();
        for same in terms.chunk_by(|a, b| a == b) {
            let posting = Posting { place, count: same.len() as u32, length };
            posting.write(self.postings.entry(same[0].clone()).or_default());
        }
        self.size.documents += 1;
        self.size.words += i64::from(length);
    }
}

impl Posting {
    fn write(self, bytes: &mut Vec<u8>) {
        let Place { source, position } = self.place;
        for mut number in [source as u64, position as u64, self.count.into(), self.length.into()] {
            while number >= 0x80 {
                bytes.push(number as u8 | 0x80);
                number >>= 7;
            }
            bytes.push(number as u8);
        }
    }
}

pub fn read(mut bytes: &[u8]) -> impl Iterator<Item = Posting> {
    std::iter::from_fn(move || {
        let mut number = || {
            let (digits, rest) = bytes.split_at(bytes.iter().position(|byte| *byte < 0x80)? + 1);
            bytes = rest;
            Some(
                digits
                    .iter()
                    .rev()
                    .fold(0, |number: u64, byte| number << 7 | u64::from(byte & 0x7f)),
            )
        };
        let place = Place { source: number()? as i64, position: number()? as i32 };
        Some(Posting { place, count: number()? as u32, length: number()? as u32 })
    })
}

/// `bytes` less the postings of `sources`.
pub fn without(bytes: &[u8], sources: &[i64]) -> Vec<u8> {
    let mut kept = Vec::new();
    read(bytes)
        .filter(|posting| !sources.contains(&posting.place.source))
        .for_each(|posting| posting.write(&mut kept));
    kept
}

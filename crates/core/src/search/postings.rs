//! Postings as Postgres keeps them: for each term, bytes that can be extended by appending.
//!
//! A posting is four LEB128 numbers: source, position, the term's count, the document's length.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::terms::{Shape, tokens};
use super::{Place, Query};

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

/// A term and some of its postings.
pub type List = (String, Vec<u8>);

/// A document that is searched in memory, because the index does not have it.
#[derive(Debug)]
pub struct Unindexed {
    /// By each term's hash, sorted.
    counts: Box<[(u64, u32)]>,
    length: u32,
}

impl Batch {
    pub fn add(&mut self, place: Place, text: &str) {
        let (terms, length) = sorted_terms(text);
        for same in terms.chunk_by(|a, b| a == b) {
            let posting = Posting { place, count: same.len() as u32, length };
            posting.write(self.postings.entry(same[0].clone()).or_default());
        }
        self.size.documents += 1;
        self.size.words += i64::from(length);
    }
}

impl Unindexed {
    pub fn of(text: &str) -> Self {
        let (terms, length) = sorted_terms(text);
        let count = |same: &[String]| (hash(&same[0]), same.len() as u32);
        let mut counts: Box<[_]> = terms.chunk_by(|a, b| a == b).map(count).collect();
        counts.sort_unstable();
        Self { counts, length }
    }

    /// About what it takes in memory.
    pub fn bytes(&self) -> usize {
        100 + size_of_val(&*self.counts)
    }

    /// What the index would give for `query` if it had these documents, and their size.
    pub fn postings<'a>(
        query: &Query,
        documents: impl Iterator<Item = (Place, &'a Self)>,
    ) -> (Vec<List>, Size) {
        let mut lists: Vec<List> = query.terms().map(|term| (term.into(), Vec::new())).collect();
        let (hashes, mut size) = (Vec::from_iter(query.terms().map(hash)), Size::default());
        for (place, Self { counts, length }) in documents {
            for (hash, (_, bytes)) in hashes.iter().zip(&mut lists) {
                if let Ok(at) = counts.binary_search_by_key(hash, |count| count.0) {
                    Posting { place, count: counts[at].1, length: *length }.write(bytes);
                }
            }
            size += Size { documents: 1, words: i64::from(*length) };
        }
        (lists, size)
    }
}

impl std::ops::AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        self.documents += other.documents;
        self.words += other.words;
    }
}

/// With the text's length in words.
fn sorted_terms(text: &str) -> (Vec<String>, u32) {
    let tokens = tokens(text);
    let length = tokens.iter().filter(|token| token.shape != Shape::Pair).count() as u32;
    let mut terms: Vec<String> = tokens.into_iter().map(|token| token.into_term()).collect();
    terms.sort_unstable();
    (terms, length)
}

fn hash(term: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(term)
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

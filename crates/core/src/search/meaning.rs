//! Search by meaning: quantised embeddings, what counts as near, and fusion with the ranking by words.

use std::collections::HashMap;

use super::rank::Ranked;
use super::{Corpus, Place, Query};
use crate::{compaction, quota};

/// Most embedding models read 512 tokens, and some servers refuse more.
const TEXT_TOKENS: usize = 350;
/// How many of the nearest texts count, and the least nearness that does.
const NEAREST: usize = 50;
const LEAST: f32 = 0.03;
/// The nearest text gains this much, where a word that only it has is worth 1.
const GAIN: f32 = 1.2;
/// It gains less if it stands out from the others by less than this.
const STANDS_OUT: f32 = 0.12;
/// What the message before a near one gains of that, and the one after.
const NEIGHBOURS: [(i32, f32); 2] = [(-1, 0.5), (1, 0.7)];

/// Each model has its own scale of similarity. A text is near a query only if it is nearer than all
/// of these, which are about nothing that anyone would ask of their memory.
pub const UNRELATED: [&str; 8] = [
    "The quick brown fox jumps over the lazy dog.",
    "Basalt forms when lava cools quickly.",
    "I think that is just how it goes sometimes, you know.",
    "Section 4 applies mutatis mutandis to subsection 9.",
    "Well, there it is, and so on and so forth.",
    "玄武岩由熔岩迅速冷却而成。",
    "我觉得事情有时候就是这样的吧。",
    "第四条的规定准用于第九款。",
];

/// One signed byte for each dimension.
#[derive(Debug, Clone, PartialEq)]
pub struct Vector {
    bytes: Box<[u8]>,
    length: f32,
}

impl Vector {
    pub fn quantise(numbers: &[f32]) -> Self {
        let largest = numbers.iter().fold(f32::MIN_POSITIVE, |most, it| most.max(it.abs()));
        let byte = |number: &f32| ((number / largest * 127.0).round() as i8).cast_unsigned();
        Self::from_bytes(numbers.iter().map(byte).collect())
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self { length: (dot(&bytes, &bytes) as f32).sqrt().max(1.0), bytes: bytes.into() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    fn cosine(&self, other: &Self) -> f32 {
        dot(&self.bytes, &other.bytes) as f32 / (self.length * other.length)
    }
}

fn dot(a: &[u8], b: &[u8]) -> i32 {
    let product = |(a, b): (&u8, &u8)| i32::from(a.cast_signed()) * i32::from(b.cast_signed());
    a.iter().zip(b).map(product).fold(0, i32::wrapping_add)
}

/// The part of a text that is embedded.
pub fn embedded_part(text: &str) -> &str {
    compaction::piece(text.trim(), TEXT_TOKENS).0
}

/// The nearest, each with what it gains. Nearness is the share of the way from the nearest
/// `unrelated` text to the query itself.
pub fn nearest<'a>(
    query: &Vector,
    unrelated: &[Vector],
    documents: impl Iterator<Item = (Place, &'a Vector)>,
) -> Vec<(Place, f32)> {
    let floor = unrelated.iter().map(|it| query.cosine(it)).fold(0.0, f32::max).min(0.99);
    let scored = documents.map(|(place, it)| (place, (query.cosine(it) - floor) / (1.0 - floor)));
    let mut near: Vec<_> = scored.filter(|(_, nearness)| *nearness > LEAST).collect();
    near.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
    let best = near.first().map_or(0.0, |best| best.1);
    // Among many that are equally near, none stands out, and yet each is a hit.
    let cut = near.get(NEAREST).map_or(0.0, |next| next.1).min(best - STANDS_OUT).max(0.0);
    near.truncate(NEAREST);
    let gain = |nearness: f32| GAIN * (nearness - cut) / (best - cut).max(STANDS_OUT);
    near.into_iter().map(|(place, nearness)| (place, gain(nearness))).collect()
}

/// Adds the gains of the `near` texts to a ranking by words. A file stays one hit.
pub fn fuse(query: &Query, corpus: Corpus, ranked: &mut Vec<Ranked>, near: &[(Place, f32)]) {
    let key =
        |place: Place| if corpus == Corpus::Files { Place { position: 0, ..place } } else { place };
    let neighbours = NEIGHBOURS.iter().filter(|_| corpus == Corpus::Messages && query.is_question);
    let mut gains = HashMap::<Place, (Place, f32)>::new();
    for (place, gain) in near {
        for (step, share) in neighbours.clone().chain(&[(0, 1.0)]) {
            let place = Place { position: place.position + step, ..*place };
            let known = gains.entry(key(place)).or_insert((place, 0.0));
            known.1 = known.1.max(gain * share);
        }
    }
    for hit in ranked.iter_mut() {
        let gain = gains.remove(&key(hit.place)).map_or(0.0, |(_, gain)| gain);
        (hit.score, hit.worth) = (hit.score + gain, hit.worth + gain);
    }
    ranked.extend(gains.into_values().map(|(place, score)| Ranked { place, score, worth: score }));
    ranked.sort_unstable_by(Ranked::best_first);
    ranked.truncate(quota::SEARCH_HITS);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_nearer_than_unrelated_text_is_found_on_any_scale() {
        // With a large shared part, all similarities lie near 1, as some models' do.
        for shared in [0.0, 3.0] {
            let vector = |x: f32, y: f32, z: f32| Vector::quantise(&[x, y, z, shared]);
            let documents = [vector(0.0, 0.0, 1.0), vector(0.7, 0.0, 0.7), vector(1.0, 0.1, 0.0)];
            let places = (0..).map(|source| Place { source, position: 0 });
            let (query, unrelated) = (vector(1.0, 0.0, 0.0), [vector(0.1, 1.0, 0.0)]);
            let found = nearest(&query, &unrelated, places.zip(&documents));
            assert_eq!(Vec::from_iter(found.iter().map(|(place, _)| place.source)), [2, 1]);
        }
    }

    #[test]
    fn what_both_rankings_find_comes_first() {
        let place = |source| Place { source, position: 0 };
        let mut ranked =
            [1, 2].map(|it| Ranked { place: place(it), score: 1.0, worth: 1.0 }).into();
        fuse(
            &Query::parse("tea"),
            Corpus::Messages,
            &mut ranked,
            &[(place(3), 0.9), (place(1), 0.5)],
        );
        assert_eq!(Vec::from_iter(ranked.iter().map(|it| it.place.source)), [1, 2, 3]);
    }
}

//! BM25, with a share of the neighbours' scores and of the whole session's or file's.

use std::collections::{HashMap, HashSet};

use super::postings::{self, Posting, Size};
use super::{Corpus, Place, Query};

const K1: f32 = 1.2;
/// Low, because a long message is not much less about a word than a short one.
const B: f32 = 0.4;
/// What a match is worth from two documents before it to two after. Answers follow questions.
const SHARES: [f32; 5] = [0.3, 0.5, 1.0, 0.7, 0.3];
const REACH: usize = SHARES.len() / 2;
const SOURCE_SHARE: f32 = 0.5;

/// What one search may see of one corpus.
pub struct View<'a> {
    pub corpus: Corpus,
    /// `None` is every source.
    pub sources: Option<&'a HashSet<i64>>,
    /// The documents in those sources. A word's rarity is judged among these alone.
    pub documents: i64,
    pub whole: Size,
}

/// A source's stretch of the arrays below, with a margin of `REACH` on either side.
#[derive(Default)]
struct Span {
    source: i64,
    start: usize,
    len: usize,
    score: f32,
}

/// The `most` best places, best first; for files, each file's best. A place just past the end of
/// its session may be among them. `lists` holds terms with postings, a term's in any number of parts.
pub fn rank(
    query: &Query,
    lists: &[(String, Vec<u8>)],
    view: &View<'_>,
    most: usize,
) -> Vec<(Place, f32)> {
    let (terms, mut spans) = gather(query, lists, view);
    let cells = spans.last().map_or(0, |span| span.start + span.len);
    let (mut scores, mut best, mut matched) =
        (vec![0.0_f32; cells], vec![0.0_f32; cells], vec![false; cells]);
    let average = (view.whole.words as f32 / view.whole.documents.max(1) as f32).max(1.0);

    for (weight, postings) in terms.iter().filter(|(_, postings)| !postings.is_empty()) {
        let (all, with) = (view.documents as f32, postings.len() as f32);
        let rarity = weight * (1.0 + ((all - with).max(0.0) + 0.5) / (with + 0.5)).ln();
        let mut counts = vec![0.0_f32; spans.len()];
        for (span, posting) in postings {
            let (cell, count) =
                (spans[*span].start + posting.place.position as usize, posting.count as f32);
            let score = rarity * count * (K1 + 1.0)
                / (count + K1 * (1.0 - B + B * posting.length as f32 / average));
            for (best, share) in best[cell..].iter_mut().zip(SHARES) {
                *best = best.max(score * share);
            }
            matched[cell + REACH] = true;
            counts[*span] += count;
        }
        scores.iter_mut().zip(&mut best).for_each(|(score, best)| *score += std::mem::take(best));
        for (span, count) in spans.iter_mut().zip(counts) {
            span.score += SOURCE_SHARE * rarity * count / (count + 1.0);
        }
    }

    let neighbours_count = query.is_question && view.corpus == Corpus::Messages;
    let better = |a: &(Place, f32), b: &(Place, f32)| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0));
    let mut ranked = Vec::new();
    for span in &spans {
        let found = (0..).zip(span.start + REACH..span.start + span.len);
        let found =
            found.filter(|(_, cell)| matched[*cell] || (neighbours_count && scores[*cell] > 0.0));
        let found = found.map(|(position, cell)| {
            (Place { source: span.source, position }, scores[cell] + span.score)
        });
        match view.corpus {
            Corpus::Files => ranked.extend(found.min_by(better)),
            Corpus::Messages => ranked.extend(found),
        }
    }
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, better);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(better);
    ranked
}

/// For each term, its weight and its visible postings, each with the index of its span.
type Terms = Vec<(f32, Vec<(usize, Posting)>)>;

fn gather(query: &Query, lists: &[(String, Vec<u8>)], view: &View<'_>) -> (Terms, Vec<Span>) {
    let mut terms: Terms = vec![(0.0, Vec::new()); query.terms().count()];
    let (mut spans, mut indexes) = (Vec::<Span>::new(), HashMap::new());
    for (term, bytes) in lists {
        let Some((at, weight)) = query.find(term) else { continue };
        terms[at].0 = weight;
        let mut last = (-1, None);
        for posting in postings::read(bytes) {
            let Place { source, position } = posting.place;
            if last.0 != source {
                let visible = view.sources.is_none_or(|sources| sources.contains(&source));
                let add = || {
                    spans.push(Span { source, ..Span::default() });
                    spans.len() - 1
                };
                last = (source, visible.then(|| *indexes.entry(source).or_insert_with(add)));
            }
            if let Some(span) = last.1 {
                spans[span].len = spans[span].len.max(position as usize + SHARES.len());
                terms[at].1.push((span, posting));
            }
        }
    }
    let mut start = 0;
    for span in &mut spans {
        span.start = start;
        start += span.len;
    }
    (terms, spans)
}

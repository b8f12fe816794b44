//! BM25, with a share of the neighbours' scores and of the whole session's or file's.

use std::cmp::Ordering;
use std::collections::HashMap;

use super::postings::{self, List, Posting, Size};
use super::{Corpus, Place, Query};

const K1: f32 = 1.2;
/// Low, because a long message is not much less about a word than a short one.
const B: f32 = 0.4;
/// Times the average length. A word in a long paste must still count for something.
const LONGEST: f32 = 5.0;
/// What a match is worth from two documents before it to two after. Answers follow questions.
const SHARES: [f32; 5] = [0.3, 0.5, 1.0, 0.7, 0.3];
const REACH: usize = SHARES.len() / 2;
const SOURCE_SHARE: f32 = 0.5;

/// What one search may see of one corpus.
pub struct View<'a> {
    pub corpus: Corpus,
    /// How many of a source's first documents it may see.
    pub visible: &'a dyn Fn(i64) -> i32,
    /// The documents in those sources. A word's rarity is judged among these alone.
    pub documents: i64,
    pub whole: Size,
}

#[derive(Debug, Clone, Copy)]
pub struct Ranked {
    pub place: Place,
    /// A word that only it has is worth about 1.
    pub score: f32,
    /// The same without its source's share.
    pub worth: f32,
}

impl Ranked {
    /// Of two that are as good, the later.
    pub fn best_first(a: &Self, b: &Self) -> Ordering {
        b.score.total_cmp(&a.score).then(b.place.cmp(&a.place))
    }
}

/// A source's stretch of the arrays below, with a margin of `REACH` on either side.
#[derive(Default)]
struct Span {
    source: i64,
    start: usize,
    len: usize,
    visible: i32,
    score: f32,
}

/// The `most` best places, best first; for files, each file's best. A place just past the end of
/// its session may be among them. `lists` holds terms with postings, a term's in any number of parts.
pub fn rank(query: &Query, lists: &[List], view: &View<'_>, most: usize) -> Vec<Ranked> {
    let (terms, mut spans) = gather(query, lists, view);
    let cells = spans.last().map_or(0, |span| span.start + span.len);
    let (mut scores, mut best, mut matched) =
        (vec![0.0_f32; cells], vec![0.0_f32; cells], vec![false; cells]);
    let average = (view.whole.words as f32 / view.whole.documents.max(1) as f32).max(1.0);
    let rarity =
        |with: f32| (1.0 + ((view.documents as f32 - with).max(0.0) + 0.5) / (with + 0.5)).ln();
    let mut counts = vec![0.0_f32; spans.len()];

    for (weight, postings) in terms.iter().filter(|(_, postings)| !postings.is_empty()) {
        let rarity = weight * rarity(postings.len() as f32);
        let cell_of = |span: &Span, posting: &Posting| span.start + posting.place.position as usize;
        for (span, posting) in postings {
            let (cell, count) = (cell_of(&spans[*span], posting), posting.count as f32);
            let score = rarity * count * (K1 + 1.0)
                / (count + K1 * (1.0 - B + B * (posting.length as f32 / average).min(LONGEST)));
            for (best, share) in best[cell..].iter_mut().zip(SHARES) {
                *best = best.max(score * share);
            }
            matched[cell + REACH] = true;
            counts[*span] += count;
        }
        for (span, posting) in postings {
            let cell = cell_of(&spans[*span], posting);
            for cell in cell..cell + SHARES.len() {
                scores[cell] += std::mem::take(&mut best[cell]);
            }
            let count = std::mem::take(&mut counts[*span]);
            spans[*span].score += SOURCE_SHARE * rarity * count / (count + 1.0);
        }
    }

    let neighbours_count = query.is_question && view.corpus == Corpus::Messages;
    let (mut ranked, unit) = (Vec::new(), rarity(1.0));
    for span in &spans {
        let found = (0..span.visible).zip(span.start + REACH..span.start + span.len);
        let found =
            found.filter(|(_, cell)| matched[*cell] || (neighbours_count && scores[*cell] > 0.0));
        let found = found.map(|(position, cell)| Ranked {
            place: Place { source: span.source, position },
            score: (scores[cell] + span.score) / unit,
            worth: scores[cell] / unit,
        });
        match view.corpus {
            Corpus::Files => ranked.extend(found.min_by(Ranked::best_first)),
            Corpus::Messages => ranked.extend(found),
        }
    }
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, Ranked::best_first);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(Ranked::best_first);
    ranked
}

/// For each term, its weight and its visible postings, each with the index of its span.
type Terms = Vec<(f32, Vec<(usize, Posting)>)>;

fn gather(query: &Query, lists: &[List], view: &View<'_>) -> (Terms, Vec<Span>) {
    let mut terms: Terms = vec![(0.0, Vec::new()); query.terms().count()];
    let (mut spans, mut indexes) = (Vec::<Span>::new(), HashMap::new());
    for (term, bytes) in lists {
        let Some((at, weight)) = query.find(term) else { continue };
        terms[at].0 = weight;
        let mut last = (i64::MIN, None);
        for posting in postings::read(bytes) {
            let Place { source, position } = posting.place;
            if last.0 != source {
                let visible = (view.visible)(source);
                let add = || {
                    spans.push(Span { source, visible, ..Span::default() });
                    spans.len() - 1
                };
                last = (source, (visible > 0).then(|| *indexes.entry(source).or_insert_with(add)));
            }
            if let Some(span) = last.1.filter(|span| position < spans[*span].visible) {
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

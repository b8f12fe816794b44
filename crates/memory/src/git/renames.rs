//! Pairs a commit's new files with the deleted ones that they came from.

use std::collections::HashMap;

use soulkeep_core::history::{ObjectId, PathChange};

use super::text;
use crate::error::Result;

/// Comparing content is quadratic, so a large reshuffle only gets its exact renames.
pub const MOST_PAIRS: usize = 64;

/// `read` gives a blob's content.
pub fn find(changes: &mut [PathChange], read: impl Fn(ObjectId) -> Result<Vec<u8>>) -> Result<()> {
    let mut gone = HashMap::<ObjectId, Vec<usize>>::new();
    let (mut added, mut replaced) = (Vec::new(), Vec::new());
    for (at, change) in changes.iter().enumerate().rev() {
        match (change.blob, change.earlier.first()) {
            (None, Some(&old)) => gone.entry(old).or_default().push(at),
            // Any two empty files are alike.
            (Some(new), None) if change.bytes > 0 => added.push((at, new)),
            (Some(new), Some(_)) if change.bytes > 0 => replaced.push((at, new)),
            _ => {}
        }
    }

    let mut pairs = Vec::new();
    let mut unpaired = Vec::new();
    for (to, new) in added.into_iter().rev() {
        match gone.get_mut(&new).and_then(Vec::pop) {
            Some(from) => pairs.push((from, to)),
            None => unpaired.push((to, new)),
        }
    }
    // A move onto an existing file, as of PERSONA.md onto the default Soul.
    let moved_onto = |(to, new)| Some((gone.get_mut(&new)?.pop()?, to));
    pairs.extend(replaced.into_iter().filter_map(moved_onto));
    let gone = gone.iter().flat_map(|(&old, all)| all.iter().map(move |&at| (at, old)));
    pairs.extend(similar(&gone.collect::<Vec<_>>(), &unpaired, read)?);

    for (from, to) in pairs {
        changes[to].renamed_from = Some(changes[from].path.clone());
        changes[to].earlier = changes[from].earlier.clone();
    }
    Ok(())
}

fn similar(
    gone: &[(usize, ObjectId)],
    added: &[(usize, ObjectId)],
    read: impl Fn(ObjectId) -> Result<Vec<u8>>,
) -> Result<Vec<(usize, usize)>> {
    if !(1..=MOST_PAIRS).contains(&gone.len().saturating_mul(added.len())) {
        return Ok(Vec::new());
    }
    let mut scored = Vec::new();
    for &(from, old) in gone {
        let old = read(old)?;
        for &(to, new) in added {
            let new = read(new)?;
            let percent = text::shared_bytes(&old, &new) * 100 / old.len().max(new.len()).max(1);
            scored.push((percent, from, to));
        }
    }
    scored.sort_unstable_by_key(|&(score, from, to)| (std::cmp::Reverse(score), from, to));
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    for (score, from, to) in scored {
        if score >= 50 && pairs.iter().all(|pair| pair.0 != from && pair.1 != to) {
            pairs.push((from, to));
        }
    }
    Ok(pairs)
}

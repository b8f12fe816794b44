//! Merging and comparing file contents, line by line.

use std::collections::HashMap;

use git2::MergeFileInput;

use crate::lines::is_comparable;

/// A three-way text merge. `None` on a true conflict, or when both sides changed what is binary
/// or too large to compare.
pub fn merge_bytes(base: Option<&[u8]>, ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if ours == theirs || base == Some(theirs) {
        return Some(ours.to_vec());
    }
    if base == Some(ours) {
        return Some(theirs.to_vec());
    }
    let sides = [base.unwrap_or_default(), ours, theirs];
    let is_too_large = |side: &&[u8]| !is_comparable(sides[0], side);
    if sides.iter().any(|side| side.contains(&0)) || sides[1..].iter().any(is_too_large) {
        return None;
    }
    super::init();
    let [base, ours, theirs] = sides.map(|side| {
        let mut input = MergeFileInput::new();
        input.content(side);
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, None).ok()?;
    merged.is_automergeable().then(|| merged.content().to_vec())
}

/// Whether the text holds the three lines that git puts around a conflict, in order.
pub fn has_conflict_markers(bytes: &[u8]) -> bool {
    let mut lines = bytes.split(|&byte| byte == b'\n');
    [&b"<<<<<<< "[..], b"=======", b">>>>>>> "]
        .iter()
        .all(|marker| lines.any(|line| line.starts_with(marker)))
}

/// How many bytes lie in lines that both texts have.
pub fn shared_bytes(a: &[u8], b: &[u8]) -> usize {
    let mut unmatched = HashMap::<&[u8], usize>::new();
    for line in a.split_inclusive(|&byte| byte == b'\n') {
        *unmatched.entry(line).or_default() += 1;
    }
    let mut shared = 0;
    for line in b.split_inclusive(|&byte| byte == b'\n') {
        if let Some(count @ 1..) = unmatched.get_mut(line) {
            *count -= 1;
            shared += line.len();
        }
    }
    shared
}

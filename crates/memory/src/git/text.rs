//! What file contents give away: conflict markers, and likeness.

use std::collections::HashMap;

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

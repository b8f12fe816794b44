//! How one version of a tree differs from the one before. Postgres stores this form.
//!
//! A delta is a run of splices. Each has three little-endian `u32`s, which say how many bytes to
//! keep, to remove and to insert, and then the bytes to insert. What follows the last is kept.

pub struct Splice<'a> {
    pub keep: usize,
    pub remove: usize,
    pub insert: &'a [u8],
}

impl Splice<'_> {
    pub fn append_to(&self, delta: &mut Vec<u8>) {
        for count in [self.keep, self.remove, self.insert.len()] {
            delta.extend((count as u32).to_le_bytes());
        }
        delta.extend(self.insert);
    }
}

fn splices(mut delta: &[u8]) -> Option<Vec<Splice<'_>>> {
    let mut splices = Vec::new();
    while !delta.is_empty() {
        let mut count = || {
            let (count, rest) = delta.split_first_chunk()?;
            delta = rest;
            Some(u32::from_le_bytes(*count) as usize)
        };
        let (keep, remove, inserted) = (count()?, count()?, count()?);
        splices.push(Splice { keep, remove, insert: delta.split_off(..inserted)? });
    }
    Some(splices)
}

/// Changes `data` in place, and returns the delta that leads back. `None` if it does not fit.
pub fn apply(data: &mut Vec<u8>, delta: &[u8]) -> Option<Vec<u8>> {
    let (mut at, mut back) = (0, Vec::new());
    for Splice { keep, remove, insert } in splices(delta)? {
        let removed = at + keep..at + keep + remove;
        Splice { keep, remove: insert.len(), insert: data.get(removed.clone())? }
            .append_to(&mut back);
        data.splice(removed, insert.iter().copied());
        at += keep + insert.len();
    }
    Some(back)
}

/// The same change in the form that a pack has, for a base of `length` bytes.
pub fn for_pack(delta: &[u8], length: usize) -> Option<Vec<u8>> {
    const LONGEST_COPY: usize = 0xff_ffff;
    const LONGEST_INSERT: usize = 0x7f;
    let mut splices = splices(delta)?;
    let spanned: usize = splices.iter().map(|splice| splice.keep + splice.remove).sum();
    splices.push(Splice { keep: length.checked_sub(spanned)?, remove: 0, insert: &[] });

    let mut packed = Vec::new();
    push_number(&mut packed, length);
    push_number(&mut packed, splices.iter().map(|splice| splice.keep + splice.insert.len()).sum());
    let mut at = 0;
    for Splice { keep, remove, insert } in splices {
        for start in (at..at + keep).step_by(LONGEST_COPY) {
            let size = (at + keep - start).min(LONGEST_COPY) as u32;
            packed.push(0xff);
            packed.extend((start as u32).to_le_bytes());
            packed.extend(&size.to_le_bytes()[..3]);
        }
        for piece in insert.chunks(LONGEST_INSERT) {
            packed.push(piece.len() as u8);
            packed.extend(piece);
        }
        at += keep + remove;
    }
    Some(packed)
}

/// Seven bits a byte, the lowest first.
pub fn push_number(bytes: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

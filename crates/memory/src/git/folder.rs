//! One tree object, searched and edited in git's own form. `private/` may have 100,000 entries.

use std::cmp::Ordering;

use soulkeep_core::history::{ObjectId, ObjectKind, StoredTree};

use super::delta::{self, Splice};
use super::hash;
use super::tree::{Entries, Leaf};
use crate::error::{MemoryError, Result};

const ID_BYTES: usize = 20;

/// Invariant: the entries are in git's order.
#[derive(Debug, Default)]
pub struct Folder {
    data: Vec<u8>,
    /// Where each entry begins.
    starts: Vec<u32>,
    /// How many deltas lie between it and a whole tree in the origin. `None` if it is not there.
    pub(super) deltas: Option<usize>,
}

/// What a name holds before and after an edit.
pub(super) struct Replacement<'a> {
    pub name: &'a [u8],
    pub old: Option<Leaf>,
    pub new: Option<Leaf>,
}

impl Folder {
    /// `base` is the folder that `stored` names as such.
    pub fn restore(stored: StoredTree, base: Option<&Self>) -> Result<Self> {
        let (bad, mut steps) = (|| MemoryError::BadObject(stored.id), stored.steps.into_iter());
        let (mut data, earlier) = match base {
            Some(base) => (base.data.clone(), base.deltas.unwrap_or(0)),
            None => (steps.next().ok_or_else(bad)?, 0),
        };
        let deltas = earlier + steps.len();
        steps.try_for_each(|step| delta::apply(&mut data, &step).map(drop)).ok_or_else(bad)?;
        if hash(ObjectKind::Tree, &data) != stored.id {
            return Err(bad());
        }
        Self::parse(data, Some(deltas)).ok_or_else(bad)
    }

    pub(super) fn parse(data: Vec<u8>, deltas: Option<usize>) -> Option<Self> {
        let (mut starts, mut at) = (Vec::new(), 0);
        while at < data.len() {
            starts.push(u32::try_from(at).ok()?);
            at += parse_entry(&data[at..])?.2;
        }
        let folder = Self { data, starts, deltas };
        if folder.entries().is_sorted_by(|a, b| order(*a, *b).is_lt()) {
            return Some(folder);
        }
        // Only a commit that was put together by hand can bring such a tree.
        let entries = folder.entries().map(|(name, leaf)| (name.to_vec(), leaf));
        Self::parse(tree_bytes(&entries.collect()), None)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&[u8], Leaf)> {
        self.starts.iter().filter_map(|&start| self.entry_at(start))
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<Leaf> {
        [false, true].into_iter().find_map(|is_folder| {
            let (found, leaf) = self.entry_at(*self.starts.get(self.position(name, is_folder))?)?;
            (found == name).then_some(leaf)
        })
    }

    /// The folder that `replacements` make of this one, and the delta that leads there.
    pub(super) fn edited(&self, replacements: &[Replacement<'_>]) -> (Self, Vec<u8>) {
        let mut steps = Vec::new();
        for Replacement { name, old, new } in replacements.iter().filter(|it| it.old != it.new) {
            steps.extend(old.map(|leaf| ((*name, leaf), false)));
            steps.extend(new.map(|leaf| ((*name, leaf), true)));
        }
        steps.sort_by(|(a, _), (b, _)| order(*a, *b));

        let room =
            self.data.len() + steps.iter().map(|((name, _), _)| name.len() + 28).sum::<usize>();
        let starts = Vec::with_capacity(self.starts.len() + steps.len());
        let mut new = Self { data: Vec::with_capacity(room), starts, deltas: None };
        let (mut delta, mut next) = (Vec::new(), 0);
        for ((name, leaf), is_added) in steps {
            let at = self.position(name, leaf.is_folder()).max(next);
            let keep = new.copy(self, next, at);
            let end = new.data.len();
            if is_added {
                new.starts.push(end as u32);
                write_entry(&mut new.data, name, leaf);
            }
            next = at + usize::from(!is_added);
            let remove = self.offset(next) - self.offset(at);
            Splice { keep, remove, insert: &new.data[end..] }.append_to(&mut delta);
        }
        new.copy(self, next, self.starts.len());
        (new, delta)
    }

    /// Each name whose entry differs. One that turns from a file into a folder comes twice.
    pub(super) fn differences<'a>(&'a self, new: &'a Self) -> Vec<Replacement<'a>> {
        let (mut old, mut new) = (self.entries().peekable(), new.entries().peekable());
        let mut differences = Vec::new();
        loop {
            let (old, new) = match (old.peek(), new.peek()) {
                (None, None) => return differences,
                (Some(a), Some(b)) if a == b || order(*a, *b).is_eq() => (old.next(), new.next()),
                (Some(a), b) if b.is_none_or(|b| order(*a, *b).is_lt()) => (old.next(), None),
                _ => (None, new.next()),
            };
            if let Some((name, _)) = old.or(new).filter(|_| old != new) {
                let [old, new] = [old, new].map(|entry| entry.map(|(_, leaf)| leaf));
                differences.push(Replacement { name, old, new });
            }
        }
    }

    /// Appends the entries `from..to` of `other`, and returns their size.
    fn copy(&mut self, other: &Self, from: usize, to: usize) -> usize {
        let (bytes, here) = (other.offset(from)..other.offset(to), self.data.len() as u32);
        let moved = other.starts[from..to].iter().map(|start| start - bytes.start as u32 + here);
        self.starts.extend(moved);
        self.data.extend_from_slice(&other.data[bytes.clone()]);
        bytes.len()
    }

    fn offset(&self, entry: usize) -> usize {
        self.starts.get(entry).map_or(self.data.len(), |&start| start as usize)
    }

    fn entry_at(&self, start: u32) -> Option<(&[u8], Leaf)> {
        parse_entry(&self.data[start as usize..]).map(|(name, leaf, _)| (name, leaf))
    }

    /// How many entries come before this one.
    fn position(&self, name: &[u8], is_folder: bool) -> usize {
        self.starts.partition_point(|&start| {
            self.entry_at(start)
                .is_some_and(|(other, leaf)| key(other, leaf.is_folder()).lt(key(name, is_folder)))
        })
    }
}

/// Git sorts a folder as if its name ended in a slash.
fn key(name: &[u8], is_folder: bool) -> impl Iterator<Item = &u8> {
    name.iter().chain(is_folder.then_some(&b'/'))
}

fn order(a: (&[u8], Leaf), b: (&[u8], Leaf)) -> Ordering {
    key(a.0, a.1.is_folder()).cmp(key(b.0, b.1.is_folder()))
}

/// The first entry of `bytes`, and its size.
fn parse_entry(bytes: &[u8]) -> Option<(&[u8], Leaf, usize)> {
    let space = bytes.iter().position(|&byte| byte == b' ')?;
    let end = space + bytes[space..].iter().position(|&byte| byte == 0)?;
    let mode = u32::from_str_radix(str::from_utf8(&bytes[..space]).ok()?, 8).ok()?;
    let (name, id) = (&bytes[space + 1..end], ObjectId(*bytes[end + 1..].first_chunk()?));
    (!name.is_empty()).then(|| (name, Leaf::new(id, mode), end + 1 + ID_BYTES))
}

fn write_entry(data: &mut Vec<u8>, name: &[u8], leaf: Leaf) {
    data.extend(format!("{:o} ", leaf.mode).bytes());
    data.extend(name);
    data.push(0);
    data.extend(leaf.id.0);
}

pub(super) fn tree_bytes(entries: &Entries) -> Vec<u8> {
    let mut sorted = Vec::from_iter(entries.iter().map(|(name, leaf)| (name.as_slice(), *leaf)));
    sorted.sort_by(|a, b| order(*a, *b));
    let mut data = Vec::new();
    sorted.into_iter().for_each(|(name, leaf)| write_entry(&mut data, name, leaf));
    data
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Names that sort differently as files and as folders, replaced at random.
    #[test]
    fn an_edit_gives_the_tree_that_git_would_and_its_delta_leads_there_and_back() {
        let names = ["a", "a-", "a.b", "a0", "b", "b.", "茶"].map(str::as_bytes);
        let (mut random, mut folder, mut expected) =
            (fastrand::Rng::with_seed(15), Folder::default(), Entries::new());
        for _ in 0..2_000 {
            let mut replacements = Vec::new();
            for name in names {
                assert_eq!(folder.get(name), expected.get(name).copied());
                let mode = [0, 0o100644, 0o40000].get(random.usize(..6)).copied();
                let Some(mode) = mode else { continue };
                let new = (mode > 0).then(|| Leaf::new(ObjectId([random.u8(..3); 20]), mode));
                replacements.push(Replacement { name, old: expected.remove(name), new });
                expected.extend(new.map(|leaf| (name.to_vec(), leaf)));
            }
            let (next, delta) = folder.edited(&replacements);
            assert_eq!(next.data, tree_bytes(&expected));
            assert_eq!(folder.differences(&next).is_empty(), folder.data == next.data);

            let mut data = folder.data.clone();
            let back = delta::apply(&mut data, &delta).unwrap();
            assert_eq!(data, next.data);
            delta::apply(&mut data, &back).unwrap();
            assert_eq!(data, folder.data);
            folder = next;
        }
    }
}

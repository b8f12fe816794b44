//! Comparing and editing trees, at a cost that follows the size of the change.

use std::collections::{BTreeMap, BTreeSet};

use soulkeep_core::history::{ObjectId, ObjectKind};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::quota;

use super::{Repo, id, oid};
use crate::error::{MemoryError, Result};
use crate::warn::Skip;

const FOLDER: u32 = 0o040000;
const FILE: u32 = 0o100644;
const EXECUTABLE: u32 = 0o100755;
const SUBMODULE: u32 = 0o160000;

/// A tree's entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Leaf {
    pub id: ObjectId,
    pub mode: u32,
}

impl Leaf {
    pub fn is_file(self) -> bool {
        matches!(self.mode, FILE | EXECUTABLE)
    }

    pub fn is_executable(self) -> bool {
        self.mode == EXECUTABLE
    }

    pub(super) fn is_folder(self) -> bool {
        self.mode == FOLDER
    }

    pub(super) fn is_submodule(self) -> bool {
        self.mode == SUBMODULE
    }
}

/// A file's new content. Without a mode, it keeps the one it had.
#[derive(Debug, Clone, Copy)]
pub struct Blob {
    pub id: ObjectId,
    pub mode: Option<u32>,
}

impl Blob {
    pub fn new(id: ObjectId) -> Self {
        Self { id, mode: None }
    }
}

/// `None` deletes the file.
pub type Edits = BTreeMap<MemoryPath, Option<Blob>>;

/// A name whose entry differs between two trees.
pub struct Delta {
    pub path: Vec<u8>,
    pub old: Option<Leaf>,
    pub new: Option<Leaf>,
}

/// A difference between two trees, in terms of what a memory may hold.
#[derive(Default)]
pub struct FileChanges {
    pub files: BTreeMap<MemoryPath, (Option<Leaf>, Option<Leaf>)>,
    /// New entries that are no memory files. Their paths are left out of `files`.
    pub refused: Vec<(String, Skip)>,
}

pub(super) type Entries = BTreeMap<Vec<u8>, Leaf>;

impl Repo {
    pub(super) fn entries(&self, tree: Option<ObjectId>) -> Result<Entries> {
        let Some(tree) = tree else { return Ok(Entries::new()) };
        let tree = self.git.find_tree(oid(tree)?).map_err(MemoryError::reading)?;
        let entries = tree.iter().map(|entry| {
            let leaf = Leaf { id: id(entry.id()), mode: entry.filemode() as u32 };
            (entry.name_bytes().to_vec(), leaf)
        });
        Ok(entries.collect())
    }

    /// The files of a commit that the origin has had as its head, all of which have valid names.
    pub fn files(&self, commit: ObjectId) -> Result<BTreeMap<String, Leaf>> {
        let deltas = self.diff(None, Some(self.tree_of(commit)?))?.into_iter();
        let files = deltas.filter_map(|d| Some((String::from_utf8(d.path).ok()?, d.new?)));
        Ok(files.filter(|(_, leaf)| leaf.is_file()).collect())
    }

    pub fn diff(&self, old: Option<ObjectId>, new: Option<ObjectId>) -> Result<Vec<Delta>> {
        let mut deltas = Vec::new();
        let mut folders = vec![(Vec::new(), old, new)];
        while let Some((prefix, old, new)) = folders.pop() {
            let (old, new) = (self.entries(old)?, self.entries(new)?);
            for name in new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))) {
                let (old, new) = (old.get(name).copied(), new.get(name).copied());
                if old == new {
                    continue;
                }
                let path = [prefix.as_slice(), name].concat();
                let folder = |leaf: Option<Leaf>| leaf.filter(|l| l.is_folder()).map(|l| l.id);
                if folder(old).or(folder(new)).is_some() {
                    folders.push(([path.as_slice(), b"/"].concat(), folder(old), folder(new)));
                }
                let [old, new] = [old, new].map(|leaf| leaf.filter(|leaf| !leaf.is_folder()));
                if old != new {
                    deltas.push(Delta { path, old, new });
                }
            }
        }
        Ok(deltas)
    }

    /// How the files of one commit differ from those of another, or from nothing.
    pub fn file_changes(&self, old: Option<ObjectId>, new: ObjectId) -> Result<FileChanges> {
        let old = old.map(|commit| self.tree_of(commit)).transpose()?;
        let mut changes = FileChanges::default();
        for delta in self.diff(old, Some(self.tree_of(new)?))? {
            let path = match parse_name(&delta.path) {
                Ok(path) => path,
                Err(skip) => {
                    let shown = String::from_utf8_lossy(&delta.path).into_owned();
                    changes.refused.extend(delta.new.map(|_| (shown, skip)));
                    continue;
                }
            };
            if let Some(skip) = self.refusal(delta.new)? {
                changes.refused.push((path.to_string(), skip));
                continue;
            }
            let old = if self.refusal(delta.old)?.is_none() { delta.old } else { None };
            // Two spellings of one name may both be here.
            let pair = changes.files.entry(path).or_default();
            *pair = (pair.0.or(old), pair.1.or(delta.new));
        }
        changes.files.retain(|_, (old, new)| old != new);
        Ok(changes)
    }

    fn refusal(&self, leaf: Option<Leaf>) -> Result<Option<Skip>> {
        Ok(match leaf {
            Some(leaf) if !leaf.is_file() => Some(Skip::NotAFile),
            Some(leaf) if self.size(leaf.id)? > quota::FILE_BYTES as u64 => Some(Skip::TooLarge),
            _ => None,
        })
    }

    /// Writes the tree that `edits` make of `tree`.
    pub fn edit_tree(&self, tree: Option<ObjectId>, edits: &Edits) -> Result<ObjectId> {
        let edits: Vec<_> = edits.iter().map(|(path, blob)| (path, *blob)).collect();
        let entries = self.edit_folder(tree, 0, &edits)?;
        self.write_tree(&entries)
    }

    /// Every path in `edits` lies in this folder, whose own path takes `skip` bytes of it.
    fn edit_folder(
        &self,
        tree: Option<ObjectId>,
        skip: usize,
        edits: &[(&MemoryPath, Option<Blob>)],
    ) -> Result<Entries> {
        let mut entries = self.entries(tree)?;
        let mut files = Vec::new();
        let mut folders = BTreeMap::<_, Vec<_>>::new();
        let mut deleted = BTreeSet::new();
        for &(path, blob) in edits {
            let rest = &path.as_str()[skip..];
            match (rest.split_once('/'), blob) {
                (Some((folder, _)), _) => folders.entry(folder).or_default().push((path, blob)),
                (None, Some(blob)) => files.push((path, rest, blob)),
                (None, None) => drop(deleted.insert(rest.as_bytes())),
            }
        }
        let clash = |path: &MemoryPath, name: &str| MemoryError::PathClash {
            path: path.clone(),
            other: path.as_str()[..skip + name.len()].to_owned(),
        };

        // In this order, a file can give way to a folder and a folder to a file.
        entries.retain(|name, leaf| leaf.is_folder() || !deleted.contains(name.as_slice()));
        for (name, edits) in folders {
            let old = entries.get(name.as_bytes()).copied();
            if old.is_some_and(|old| !old.is_folder()) {
                match edits.iter().find(|(_, blob)| blob.is_some()) {
                    Some((path, _)) => return Err(clash(path, name)),
                    None => continue,
                }
            }
            let inner = self.edit_folder(old.map(|old| old.id), skip + name.len() + 1, &edits)?;
            if inner.is_empty() {
                entries.remove(name.as_bytes());
            } else {
                entries.insert(name.into(), Leaf { id: self.write_tree(&inner)?, mode: FOLDER });
            }
        }
        for (path, name, blob) in files {
            let old = entries.get(name.as_bytes()).copied();
            if old.is_some_and(Leaf::is_folder) {
                return Err(clash(path, name));
            }
            let kept = old.filter(|old| old.is_file()).map(|old| old.mode);
            let mode = blob.mode.or(kept).unwrap_or(FILE);
            entries.insert(name.into(), Leaf { id: blob.id, mode });
        }
        Ok(entries)
    }

    fn write_tree(&self, entries: &Entries) -> Result<ObjectId> {
        self.write(ObjectKind::Tree, &tree_bytes(entries))
    }
}

pub(super) fn tree_bytes(entries: &Entries) -> Vec<u8> {
    fn key<'a>(name: &'a [u8], leaf: &Leaf) -> impl Iterator<Item = &'a u8> + use<'a> {
        name.iter().chain(leaf.is_folder().then_some(&b'/'))
    }
    // Git sorts a folder as if its name ended in a slash.
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_by(|a, b| key(a.0, a.1).cmp(key(b.0, b.1)));
    let mut data = Vec::new();
    for (name, leaf) in sorted {
        data.extend(format!("{:o} ", leaf.mode).bytes());
        data.extend(name);
        data.push(0);
        data.extend(leaf.id.0);
    }
    data
}

/// The memory path for a name found on disk or in a tree.
pub fn parse_name(name: &[u8]) -> std::result::Result<MemoryPath, Skip> {
    let name = str::from_utf8(name).map_err(|_| Skip::BadName("its name is not UTF-8".into()))?;
    MemoryPath::parse(name).map_err(|invalid| Skip::BadName(invalid.0))
}

//! Making a new tree of an old one, wherever the trees are kept.

use std::collections::BTreeMap;
use std::sync::Arc;

use soulkeep_core::history::{ObjectId, ObjectKind};
use soulkeep_core::path::MemoryPath;

use super::Repo;
use super::folder::{Folder, Replacement};
use super::tree::{Blob, Edits, Leaf};
use crate::error::{MemoryError, Result};

/// A folder's next version.
pub(super) struct Edited<'a> {
    /// Empty for the root, and else it ends in a slash.
    pub path: &'a str,
    pub old: Option<(ObjectId, &'a Folder)>,
    pub new: Folder,
    pub delta: Vec<u8>,
}

pub(super) trait Trees {
    fn read(&self, tree: ObjectId) -> Result<Arc<Folder>>;

    fn write(&mut self, edited: Edited<'_>) -> Result<ObjectId>;

    /// Writes the tree that `edits` make of `tree`.
    fn edit(&mut self, tree: Option<ObjectId>, edits: &Edits) -> Result<ObjectId> {
        let edits: Vec<_> = edits.iter().map(|(path, blob)| (path, *blob)).collect();
        match edit_folder(self, tree, "", &edits)? {
            Some(tree) => Ok(tree),
            None => self.write(Edited {
                path: "",
                old: None,
                new: Folder::default(),
                delta: Vec::new(),
            }),
        }
    }
}

impl Trees for &Repo {
    fn read(&self, tree: ObjectId) -> Result<Arc<Folder>> {
        self.folder(Some(tree)).map(Arc::new)
    }

    fn write(&mut self, edited: Edited<'_>) -> Result<ObjectId> {
        Repo::write(self, ObjectKind::Tree, edited.new.bytes())
    }
}

impl Repo {
    pub fn edit_tree(&self, tree: Option<ObjectId>, edits: &Edits) -> Result<ObjectId> {
        Trees::edit(&mut &*self, tree, edits)
    }
}

/// What is done to one name in a folder.
#[derive(Default)]
struct Named<'a> {
    own: Option<(&'a MemoryPath, Option<Blob>)>,
    inside: Vec<(&'a MemoryPath, Option<Blob>)>,
}

/// Every path in `edits` starts with `path`. `None` if the folder is left empty.
fn edit_folder(
    trees: &mut (impl Trees + ?Sized),
    tree: Option<ObjectId>,
    path: &str,
    edits: &[(&MemoryPath, Option<Blob>)],
) -> Result<Option<ObjectId>> {
    let folder = tree.map(|tree| trees.read(tree)).transpose()?.unwrap_or_default();
    let mut names = BTreeMap::<&str, Named>::new();
    for &edit in edits {
        let rest = &edit.0.as_str()[path.len()..];
        match rest.split_once('/') {
            Some((name, _)) => names.entry(name).or_default().inside.push(edit),
            None => names.entry(rest).or_default().own = Some(edit),
        }
    }

    let mut replacements = Vec::new();
    for (name, Named { own, inside }) in names {
        let clash = |at: &MemoryPath| MemoryError::PathClash {
            path: at.clone(),
            other: format!("{path}{name}"),
        };
        let old = folder.get(name.as_bytes());
        // In this order, a file can give way to a folder and a folder to a file.
        let mut new = old.filter(|old| old.is_folder() || !matches!(own, Some((_, None))));
        if new.is_some_and(|leaf| !leaf.is_folder()) {
            if let Some((written, _)) = inside.iter().find(|(_, blob)| blob.is_some()) {
                return Err(clash(written));
            }
        } else if !inside.is_empty() {
            let inner = format!("{path}{name}/");
            new = edit_folder(trees, new.map(|leaf| leaf.id), &inner, &inside)?.map(Leaf::folder);
        }
        if let Some((written, Some(blob))) = own {
            if new.is_some_and(Leaf::is_folder) {
                return Err(clash(written));
            }
            let kept = new.filter(|old| old.is_file()).map(|old| old.mode);
            new = Some(Leaf::file(blob.id, blob.mode.or(kept)));
        }
        replacements.push(Replacement { name: name.as_bytes(), old, new });
    }

    let (new, delta) = folder.edited(&replacements);
    match (new.bytes().is_empty(), delta.is_empty()) {
        (true, _) => Ok(None),
        (_, true) => Ok(tree),
        _ => trees.write(Edited { path, old: tree.map(|id| (id, &*folder)), new, delta }).map(Some),
    }
}

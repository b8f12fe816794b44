//! An origin that holds what Postgres would, and checks every push against its objects.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use soulkeep_core::history::{
    Cause, Change, GitObject, NewCommit, ObjectId, ObjectKind, Origin, Push, StoredTree,
};
use soulkeep_core::path::MemoryPath;
use soulkeep_memory::{CommitBuilder, Folder, MemoryError};

#[derive(Clone, Default)]
pub struct Database {
    pub at: Option<Origin>,
    pub files: BTreeMap<String, ObjectId>,
    pub commits: Vec<NewCommit>,
    objects: HashMap<ObjectId, (i64, GitObject)>,
    folders: HashMap<ObjectId, Arc<Folder>>,
    checked: HashSet<ObjectId>,
}

impl Database {
    /// Compare-and-swap. Says whether the push was stored.
    pub fn store(&mut self, on: Option<Origin>, push: Push) -> bool {
        if self.at != on {
            return false;
        }
        let version = on.map_or(1, |on| on.version + 1);
        for object in push.objects {
            if object.kind == ObjectKind::Tree {
                let (id, base) = (object.id, object.base);
                let stored = StoredTree { id, base, steps: vec![object.data.clone()] };
                let folder = Folder::restore(stored, base.map(|base| &*self.folders[&base]));
                self.folders.entry(id).or_insert(Arc::new(folder.unwrap()));
            }
            self.objects.entry(object.id).or_insert((version, object));
        }
        for commit in push.commits {
            let known = |id| self.commits.iter().any(|c| c.id == id);
            assert!(!known(commit.id), "{} is pushed twice", commit.id);
            assert!(self.parents(commit.id).into_iter().all(known), "parents come first");
            self.check_whole(self.header(commit.id, "tree ")[0]);
            self.commits.push(commit);
        }
        assert_eq!(self.commits.last().unwrap().id, push.head);
        assert!(on.is_none_or(|on| self.reaches(push.head, on.head)), "history moves forward");

        for path in push.removed {
            assert!(self.files.remove(path.as_str()).is_some(), "{path} was not there");
        }
        for file in push.written {
            assert_eq!(self.data(file.blob).len() as u64, file.bytes);
            assert_ne!(self.files.insert(file.path.to_string(), file.blob), Some(file.blob));
        }
        let mut in_tree = BTreeMap::new();
        self.list(self.header(push.head, "tree ")[0], "", &mut in_tree);
        assert_eq!(self.files, in_tree, "the file index matches the head");
        self.at = Some(Origin { head: push.head, version });
        true
    }

    pub fn newer_than(&self, version: i64) -> Vec<GitObject> {
        let newer = self.objects.values().filter(|(brought_by, _)| *brought_by > version);
        let mut objects: Vec<_> = newer.collect();
        objects.sort_by_key(|(version, object)| (version, object.id));
        objects.into_iter().map(|(_, object)| object.clone()).collect()
    }

    /// A commit on the head, as the engine builds one.
    pub fn build(
        &self,
        changes: &[Change],
        cause: &Cause,
        message: &str,
        now: DateTime<Utc>,
    ) -> Result<Option<Push>, MemoryError> {
        let parent = self.at.map(|at| (at.head, self.data(at.head)));
        let mut builder = CommitBuilder::new(parent, changes.to_vec())?;
        while let Some((_, tree)) = builder.missing().pop_first() {
            builder.supply(tree, self.folders[&tree].clone());
        }
        let compared = builder.compared().into_iter().map(|id| (id, self.data(id).to_vec()));
        Ok(builder.build(&compared.collect(), cause, message, now)?.map(|built| built.push))
    }

    pub fn data(&self, id: ObjectId) -> &[u8] {
        &self.objects.get(&id).unwrap_or_else(|| panic!("{id} was never pushed")).1.data
    }

    pub fn blobs(&self) -> impl Iterator<Item = &[u8]> {
        let objects = self.objects.values().map(|(_, object)| object);
        objects.filter(|o| o.kind == ObjectKind::Blob).map(|o| o.data.as_slice())
    }

    fn reaches(&self, head: ObjectId, commit: ObjectId) -> bool {
        let (mut next, mut seen) = (vec![head], HashSet::new());
        while let Some(at) = next.pop() {
            if at == commit {
                return true;
            }
            next.extend(self.parents(at).into_iter().rev().filter(|&id| seen.insert(id)));
        }
        false
    }

    fn parents(&self, commit: ObjectId) -> Vec<ObjectId> {
        self.header(commit, "parent ")
    }

    fn header(&self, commit: ObjectId, key: &str) -> Vec<ObjectId> {
        let text = String::from_utf8_lossy(self.data(commit));
        let lines = text.lines().take_while(|line| !line.is_empty());
        lines.filter_map(|line| ObjectId::parse(line.strip_prefix(key)?).ok()).collect()
    }

    fn check_whole(&mut self, tree: ObjectId) {
        if self.checked.insert(tree) {
            for (mode, _, id) in self.entries(tree) {
                match mode.as_str() {
                    "40000" => self.check_whole(id),
                    "160000" => {}
                    _ => drop(self.data(id)),
                }
            }
        }
    }

    fn list(&self, tree: ObjectId, prefix: &str, files: &mut BTreeMap<String, ObjectId>) {
        for (mode, name, id) in self.entries(tree) {
            let path = format!("{prefix}{name}");
            if mode == "40000" {
                self.list(id, &format!("{path}/"), files);
            } else {
                assert!(mode.starts_with("100"), "{path} is no regular file");
                assert_eq!(MemoryPath::parse(&path).unwrap().as_str(), path);
                files.insert(path, id);
            }
        }
    }

    fn entries(&self, tree: ObjectId) -> Vec<(String, String, ObjectId)> {
        let (mut rest, mut entries) = (self.folders[&tree].bytes(), Vec::new());
        while let Some(end) = rest.iter().position(|&byte| byte == 0) {
            let text = String::from_utf8_lossy(&rest[..end]);
            let (mode, name) = text.split_once(' ').unwrap();
            let id = ObjectId(rest[end + 1..end + 21].try_into().unwrap());
            entries.push((mode.to_owned(), name.to_owned(), id));
            rest = &rest[end + 21..];
        }
        entries
    }
}

//! Git bundles: a list of branches, an empty line, then a pack.

use soulkeep_core::history::ObjectId;
use soulkeep_core::quota;

use super::{History, Result, spend, unreadable};
use crate::git::oid;
use crate::git::refs::MAIN;

impl History {
    /// Returns the commit that a clone of `bundle` would check out.
    pub fn add_bundle(&mut self, bundle: &[u8]) -> Result<ObjectId> {
        let no_bundle = || unreadable("it is not a git bundle");
        let end = bundle.windows(2).position(|pair| pair == b"\n\n").ok_or_else(no_bundle)?;
        let header = String::from_utf8_lossy(&bundle[..end]);
        let mut lines = header.lines();
        if !matches!(lines.next(), Some("# v2 git bundle" | "# v3 git bundle")) {
            return Err(no_bundle());
        }
        if lines.clone().any(|line| line.starts_with('-')) {
            return Err(unreadable("the bundle builds on commits that it does not hold"));
        }
        let refs = lines.filter_map(|line| line.split_once(' '));
        let refs = refs.filter(|(_, name)| *name == "HEAD" || name.starts_with("refs/heads/"));
        let head = refs
            .min_by_key(|(_, name)| (*name != "HEAD", *name != MAIN, *name != "refs/heads/master"));
        let head = head.and_then(|(id, _)| ObjectId::parse(id).ok());
        let head = head.ok_or_else(|| unreadable("the bundle names no branch by a SHA-1 id"))?;
        self.add_pack(&bundle[end + 2..])?;
        Ok(head)
    }

    /// The commits that passed the filter, as the branch `main`. It holds no other object.
    pub fn into_bundle(self) -> Result<Vec<u8>> {
        let head = self.commits.last().ok_or_else(|| unreadable("it has no commits"))?;
        let (mut pack, mut room) = (self.repo.git.packbuilder()?, quota::HISTORY_BYTES);
        for object in self.repo.objects_of(&self.commits)? {
            spend(&mut room, self.repo.size(object)?)?;
            pack.insert_object(oid(object)?, None)?;
        }
        let mut bundle = format!("# v2 git bundle\n{head} HEAD\n{head} {MAIN}\n\n").into_bytes();
        pack.foreach(|chunk| {
            bundle.extend_from_slice(chunk);
            true
        })?;
        Ok(bundle)
    }
}

//! Trees and the contents of files, from this server's caches or else from Postgres.

use std::collections::HashMap;
use std::sync::Arc;

use soulkeep_core::history::{ObjectId, Origin};
use soulkeep_core::ids::BotId;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::scan::Screening;
use soulkeep_core::tree::Tree;
use soulkeep_store::origin::{self, Head};

use super::Memory;
use crate::{Code, Error, Result};

/// About what a file's entry takes in a tree.
const ENTRY_BYTES: usize = 400;

impl Memory {
    /// The origin as it is now, with a tree that has no contents yet.
    pub(super) async fn head(&self, bot: BotId) -> Result<(Origin, Tree, Screening)> {
        let known = self.tree_cache.get(&bot);
        let head = origin::head(&self.db, bot, known.as_ref().map(|(commit, _)| *commit)).await?;
        let Head { origin, files, screening } =
            head.ok_or_else(|| Error::not_found(Code::BotNotFound))?;
        if let Some((_, tree)) = known.filter(|(commit, _)| *commit == origin.head) {
            return Ok((origin, Tree::clone(&tree), screening));
        }
        let (bytes, tree) = ((files.len() + 1) * ENTRY_BYTES, Tree::new(files));
        self.tree_cache.put(bot, (origin.head, Arc::new(tree.clone())), bytes);
        Ok((origin, tree, screening))
    }

    pub(crate) async fn blobs(
        &self,
        bot: BotId,
        ids: Vec<ObjectId>,
    ) -> Result<HashMap<ObjectId, Vec<u8>>> {
        Ok(origin::blobs(&self.db, bot, &ids).await?.into_iter().collect())
    }

    /// Gives `tree` the contents of whichever of `paths` exist.
    pub(crate) async fn supply(
        &self,
        bot: BotId,
        tree: &mut Tree,
        paths: &[MemoryPath],
    ) -> Result<()> {
        let mut missing = Vec::new();
        for blob in tree.missing(paths) {
            match self.blob_cache.get(&(bot, blob)) {
                Some(content) => tree.supply(blob, content),
                None => missing.push(blob),
            }
        }
        if !missing.is_empty() {
            for (blob, content) in self.blobs(bot, missing).await? {
                tree.supply(blob, self.cache_blob(bot, blob, &content));
            }
        }
        Ok(())
    }

    pub(super) fn cache_blob(&self, bot: BotId, blob: ObjectId, content: &[u8]) -> Arc<[u8]> {
        const OVERHEAD: usize = 128;
        let content = Arc::from(content);
        self.blob_cache.put((bot, blob), Arc::clone(&content), OVERHEAD + <[u8]>::len(&content));
        content
    }
}

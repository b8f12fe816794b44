//! A run's own copy of the files. Tools change only this, so that a failed run changes nothing.

use std::collections::BTreeMap;

use soulkeep_core::access::{Rights, Scope};
use soulkeep_core::capacity::{Full, Holder};
use soulkeep_core::history::{Cause, Change, FileEntry};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::tools::{Call, Edit, Outcome, Request};
use soulkeep_core::tree::Tree;
use soulkeep_memory::blob_id;
use soulkeep_store::bots::Bot;
use soulkeep_store::proposals::NewProposal;

use super::Dreams;
use crate::memory::{FilePatch, Proposed, blocking};
use crate::search::Searcher;
use crate::tools::{TOO_MANY_PROPOSALS, ToolContext};
use crate::{Code, Error, Result};

pub struct WorkingCopy<'a> {
    pub dreams: &'a Dreams,
    pub bot: &'a Bot,
    pub scope: &'a Scope,
    pub rights: Rights,
    pub cause: Cause,
    pub tool_context: ToolContext,
    pub tree: Tree,
    pub edits: Edits,
}

#[derive(Default)]
pub struct Edits {
    /// What each changed file held when the run began.
    bases: BTreeMap<MemoryPath, Option<Vec<u8>>>,
    /// What the tools did, in their own words.
    pub log: Vec<String>,
    pub proposals: Vec<NewProposal>,
    /// Where a change was refused for want of room, and nothing has been saved since.
    full: Vec<Full>,
    has_too_many_proposals: bool,
}

impl WorkingCopy<'_> {
    pub async fn call(&mut self, name: &str, arguments: &str) -> Result<Outcome> {
        match Request::parse(name, arguments) {
            Ok(Request::Files(call)) => self.work_on_files(call).await,
            Ok(Request::Search(arguments)) => {
                let searcher = Searcher { rights: &self.rights, scope: self.scope, turn: None };
                self.dreams.search.run_tool(self.bot, &searcher, &arguments).await
            }
            Err(bad) => Ok(Outcome::refusal(bad)),
        }
    }

    /// The history of a run that could not save must be read again.
    pub fn check_all_saved(&self) -> Result<()> {
        let (code, cause) = match self.edits.full.first() {
            Some(full) => (Code::MemoryRootFull, full.to_string()),
            None if self.edits.has_too_many_proposals => {
                (Code::QueueFull, "too many proposals are waiting; review them first".to_owned())
            }
            None => return Ok(()),
        };
        Err(Error::new(code, format!("the Dream could not save, because {cause}")))
    }

    /// From the files as the run found them to the files as it leaves them.
    pub fn patches(&self) -> Vec<FilePatch> {
        let change = |(path, base): (&MemoryPath, &Option<Vec<u8>>)| {
            let content = self.content(path);
            (content != *base).then(|| (base.clone(), Change { path: path.clone(), content }))
        };
        let mut changes: Vec<_> = self.edits.bases.iter().filter_map(change).collect();
        // A move is recognised by its deletion coming first.
        changes.sort_by_key(|(_, change)| change.content.is_some());
        FilePatch::all(changes)
    }

    async fn work_on_files(&mut self, call: Call) -> Result<Outcome> {
        self.dreams.memory.supply(self.bot.id, &mut self.tree, &call.needs(&self.rights)).await?;
        let (run, tree) =
            (self.tool_context.clone().for_call(call), std::mem::take(&mut self.tree));
        let mut outcome;
        (outcome, self.tree) = blocking(move || (run(&tree), tree)).await?;
        self.tool_context.reads.extend(outcome.reads.clone());
        self.edits.full.extend(outcome.full.take());
        match outcome.edit.take() {
            Some(edit) if edit.needs_review => match self
                .dreams
                .memory
                .propose(self.bot.id, &mut self.tree, edit, self.cause.clone())
                .await?
            {
                Proposed::New(new)
                    if self.edits.proposals.iter().all(|known| known.diff != new.diff) =>
                {
                    self.edits.proposals.push(*new)
                }
                Proposed::New(_) | Proposed::AlreadyWaiting(_) => {}
                Proposed::TooMany => {
                    self.edits.has_too_many_proposals = true;
                    outcome = Outcome::refusal(TOO_MANY_PROPOSALS);
                }
            },
            Some(edit) => self.apply(edit).await?,
            None => {}
        }
        Ok(outcome)
    }

    async fn apply(&mut self, Edit { message, changes, .. }: Edit) -> Result<()> {
        let paths: Vec<MemoryPath> = changes.iter().map(|change| change.path.clone()).collect();
        self.dreams.memory.supply(self.bot.id, &mut self.tree, &paths).await?;
        for Change { path, content } in changes {
            let base = self.content(&path);
            self.edits.bases.entry(path.clone()).or_insert(base);
            match content {
                Some(content) => {
                    let (blob, holder) = (blob_id(&content), Holder::of(path.as_str()));
                    self.edits.full.retain(|full| *full.holder() != holder);
                    self.tree.insert(FileEntry { path, blob, bytes: content.len() as u64 });
                    self.tree.supply(blob, content);
                }
                None => self.tree.remove(&path),
            }
        }
        if !self.edits.log.contains(&message) {
            self.edits.log.push(message);
        }
        Ok(())
    }

    fn content(&self, path: &MemoryPath) -> Option<Vec<u8>> {
        self.tree.exact(path).and_then(|_| self.tree.content(path)).map(<[u8]>::to_vec)
    }
}

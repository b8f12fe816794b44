//! Browsing history: commits, diffs and blame.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use soulkeep_core::history::{ActorKind, Difference, ObjectId, Revision, pair_renames};
use soulkeep_core::ids::SessionId;
use soulkeep_core::names::Label;
use soulkeep_core::path::MemoryPath;
use soulkeep_core::quota;
use soulkeep_core::selection::Selection;
use soulkeep_core::text::Document;
use soulkeep_core::tree::Tree;
use soulkeep_memory::{Blame, FileDiff, TooManyLines, unified_diff};
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
pub use soulkeep_store::commits::Commit;
use soulkeep_store::commits::{self, CommitFilter, Lineage};

use soulkeep_store::dreams;
use utoipa::IntoParams;
use uuid::Uuid;

use super::Files;
use super::Memory;
use super::{Look, MemoryView, blocking, retrying};
use crate::page::{Page, Paging};
use crate::{Code, Error, Result};

/// How many versions of files are in memory at once.
const BATCH: usize = 32;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CommitQuery {
    /// A file, followed through its renames.
    #[param(value_type = Option<String>)]
    pub path: Option<MemoryPath>,
    /// A kind (`api`, `bot`, `host`, `dream` or `system`), or else a name.
    #[param(value_type = Option<String>)]
    pub actor: Option<Label>,
    #[serde(alias = "session")]
    #[param(value_type = Option<Uuid>)]
    pub session_id: Option<SessionId>,
    /// Only those after this commit, or after this RFC 3339 time.
    #[param(value_type = Option<String>)]
    pub since: Option<Since>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "must be a commit, or a time such as 2026-03-01T09:30:00Z")]
pub enum Since {
    Time(DateTime<Utc>),
    Commit(Revision),
}

#[derive(Debug, Default)]
pub struct Diff {
    /// In unified form.
    pub diff: String,
    /// Files were left out, because the diff passed 4 MiB. Ask for them by path.
    pub truncated: bool,
}

#[derive(Debug)]
pub struct CommitDetail {
    pub commit: Commit,
    /// Against its first parent.
    pub diff: Diff,
    /// The Dream run that made or proposed it.
    pub dream: Option<Uuid>,
}

#[derive(Debug)]
pub struct BlameLine {
    /// From 1.
    pub line: usize,
    pub text: String,
    pub commit: Commit,
}

pub struct History {
    pub(crate) db: Db,
    pub(crate) memory: Arc<Memory>,
    pub(crate) files: Arc<Files>,
}

impl History {
    pub async fn commits(
        &self,
        bot: &Bot,
        query: CommitQuery,
        paging: &Paging,
    ) -> Result<Page<Commit>> {
        let view = self.memory.read(bot, Selection::of_paths(&query.path), Look::Whole).await?;
        let actor = query.actor.map(|actor| actor.to_string());
        let actor_kind =
            actor.clone().and_then(|actor| serde_json::from_value::<ActorKind>(actor.into()).ok());
        let path = query.path.map(|path| view.tree.addressed(&path));
        let filter = CommitFilter {
            path,
            actor_kind,
            actor_name: actor.filter(|_| actor_kind.is_none()),
            session: query.session_id,
        };
        let first = match query.since {
            Some(Since::Commit(revision)) => view.resolve(&revision).await?.seq + 1,
            Some(Since::Time(time)) => {
                commits::first_after(&self.db, bot.id, time).await?.unwrap_or(i64::MAX)
            }
            None => 0,
        };
        let mut listed =
            commits::list(&self.db, bot.id, &filter, paging.position()?, paging.rows()?).await?;
        listed.retain(|commit| commit.seq >= first);
        paging.page(listed, |commit| commit.seq)
    }

    pub async fn commit(&self, bot: &Bot, revision: &Revision) -> Result<CommitDetail> {
        let (commit, differences) = retrying(|| async {
            let view = self.memory.read(bot, Selection::NOBODY, Look::Whole).await?;
            let commit = view.resolve(revision).await?;
            let differences = view.made_by(&commit).await?;
            Ok((commit, differences))
        })
        .await?;
        let dream = match commit.cause.actor.kind {
            ActorKind::Dream => dreams::behind(&self.db, bot.id, commit.id).await?,
            _ => None,
        };
        Ok(CommitDetail { diff: self.render(bot, differences).await?, commit, dream })
    }

    /// `path` is a file or a folder.
    pub async fn diff(
        &self,
        bot: &Bot,
        from: &Revision,
        to: &Revision,
        path: Option<&MemoryPath>,
    ) -> Result<Diff> {
        let mut differences = retrying(|| async {
            let view = self.memory.read(bot, Selection::NOBODY, Look::Whole).await?;
            let (from, to) = (view.resolve(from).await?, view.resolve(to).await?);
            let renames = commits::renames(&self.db, bot.id, from.seq + 1..to.seq + 1).await?;
            Ok(pair_renames(view.differences(Some(from.id), to.id).await?, &renames))
        })
        .await?;
        differences.retain(|difference| path.is_none_or(|path| difference.touches(path)));
        self.render(bot, differences).await
    }

    pub async fn blame(
        &self,
        bot: &Bot,
        path: &MemoryPath,
        paging: &Paging,
    ) -> Result<Page<BlameLine>> {
        let file = self.files.read(bot, path, None).await?;
        let not_text = || {
            Error::new(
                Code::NotText,
                format!("{path} is not text, so it has no lines; list its commits instead"),
            )
        };
        let (blob, bytes) = (file.entry.blob, file.bytes);
        let blame = blocking(move || Document::decode(&bytes).map(|text| Blame::of(blob, &text)));
        let mut blame = blame.await?.ok_or_else(not_text)?;
        let lineage = Lineage::of(&self.db, bot.id, &file.entry.path).await?;
        let mut before = i64::MAX;
        while !blame.is_complete() {
            let versions = lineage.versions(&self.db, None, before, BATCH as i64).await?;
            let Some(oldest) = versions.last() else { break };
            before = oldest.seq;
            let contents = self
                .memory
                .blobs(
                    bot.id,
                    versions
                        .iter()
                        .flat_map(|version| version.blob.iter().chain(&version.earlier))
                        .copied()
                        .collect(),
                )
                .await?;
            let contents = Arc::new(contents);
            // One at a time, so that the work stops soon after its client has left.
            for version in versions {
                let (Some(blob), contents) = (version.blob, Arc::clone(&contents)) else {
                    continue;
                };
                let explain = move || {
                    blame.explain(version.seq, blob, &version.earlier, &contents).map(|()| blame)
                };
                blame = blocking(explain).await?.map_err(|TooManyLines| {
                    let detail = format!(
                        "the versions of {path} have too many lines to compare; list its commits instead"
                    );
                    Error::new(Code::HistoryTooLarge, detail)
                })?;
            }
        }
        let lines = paging.slice((1..).zip(blame.lines()), quota::BLAME_LINES)?;
        let seqs: Vec<i64> = lines.items.iter().filter_map(|(_, (_, seq))| *seq).collect();
        let commits: HashMap<i64, Commit> = commits::at(&self.db, bot.id, &seqs)
            .await?
            .into_iter()
            .map(|commit| (commit.seq, commit))
            .collect();
        let explained = |(line, (text, seq)): (usize, (&str, Option<i64>))| {
            let commit = seq
                .and_then(|seq| commits.get(&seq))
                .ok_or_else(|| Error::internal(format!("no commit wrote {path}")))?;
            // A commit of thousands of files would otherwise be repeated whole on every line.
            let paths = commit.paths.iter().take(quota::BLAME_PATHS).cloned().collect();
            Ok(BlameLine {
                line,
                text: text.to_owned(),
                commit: Commit {
                    paths,
                    message: commit.message.clone(),
                    cause: commit.cause.clone(),
                    ..*commit
                },
            })
        };
        Ok(Page {
            items: lines.items.into_iter().map(explained).collect::<Result<_>>()?,
            next_cursor: lines.next_cursor,
        })
    }

    async fn render(&self, bot: &Bot, differences: Vec<Difference>) -> Result<Diff> {
        let mut rendered = Diff::default();
        for batch in differences.chunks(BATCH) {
            let contents = self
                .memory
                .blobs(bot.id, batch.iter().flat_map(Difference::blobs).collect())
                .await?;
            let contents = Arc::new(contents);
            for difference in batch {
                let (difference, contents) = (difference.clone(), Arc::clone(&contents));
                let file = blocking(move || render_file(&difference, &contents)).await?;
                if !rendered.diff.is_empty() && rendered.diff.len() + file.len() > quota::DIFF_BYTES
                {
                    return Ok(Diff { truncated: true, ..rendered });
                }
                rendered.diff += &file;
            }
        }
        Ok(rendered)
    }
}

fn render_file(difference: &Difference, contents: &HashMap<ObjectId, Vec<u8>>) -> String {
    let [old, new] = [&difference.old, &difference.new].map(|side| {
        side.as_ref().and_then(|file| Some((&file.path, contents.get(&file.blob)?.as_slice())))
    });
    unified_diff(&FileDiff { old, new })
}

impl MemoryView {
    /// A revision's commit, and all its files.
    pub(super) async fn at(&self, revision: &Revision) -> Result<(ObjectId, Tree)> {
        retrying(|| async {
            let commit = self.resolve(revision).await?.id;
            Ok((commit, self.tree_at(commit).await?))
        })
        .await
    }

    pub(crate) async fn resolve(&self, revision: &Revision) -> Result<Commit> {
        let unknown = || {
            Error::new(
                Code::CommitNotFound,
                format!("this bot has no commit {revision}; the commits route lists them"),
            )
        };
        let mut commit = self
            .lookup(revision.prefix().map_or_else(|| self.head().to_string(), str::to_owned))
            .await?
            .ok_or_else(unknown)?;
        if let (id, steps @ 1..) = (commit.id, revision.steps_back()) {
            let ancestor =
                self.git(move |root| root.ancestor(id, steps)).await?.ok_or_else(unknown)?;
            commit = self.lookup(ancestor.to_string()).await?.ok_or_else(unknown)?;
        }
        Ok(commit)
    }

    async fn lookup(&self, prefix: String) -> Result<Option<Commit>> {
        let mut found = commits::starting_with(&self.memory.db, self.bot.id, &prefix).await?;
        if found.len() > 1 {
            return Err(Error::invalid(format!(
                "several commits start with {prefix}; give more digits"
            )));
        }
        Ok(found.pop())
    }

    /// What `commit` changed against its first parent.
    pub(super) async fn made_by(&self, commit: &Commit) -> Result<Vec<Difference>> {
        let id = commit.id;
        let differences = self.git(move |root| root.differences(root.ancestor(id, 1)?, id)).await?;
        Ok(pair_renames(
            differences,
            &commits::renames(&self.memory.db, self.bot.id, commit.seq..commit.seq + 1).await?,
        ))
    }
}

//! Lists of a bot's files, a page at a time, with what is amiss in them.

use std::collections::HashMap;
use std::str::FromStr;

use soulkeep_core::findings;
use soulkeep_core::history::{ObjectId, Revision};
use soulkeep_core::layout::{self, Pinned};
use soulkeep_core::path::{MemoryPath, fold};
use soulkeep_core::selection::Selection;
use soulkeep_core::tree::Tree;
use soulkeep_core::warning::Warning;
use soulkeep_store::bots::Bot;
use soulkeep_store::{files, origin};

use super::files::describe;
use super::{FileInfo, Files, Look, MemoryView, blocking};
use crate::Result;
use crate::page::{Cursor, Page, Paging};

#[derive(Debug)]
pub struct FileList {
    /// Pinned files first.
    pub items: Vec<FileInfo>,
    pub next_cursor: Option<String>,
    pub commit: ObjectId,
    /// About the root, about files on disk that were skipped, and about the last week's mishaps.
    pub warnings: Vec<Warning>,
}

/// Which people's files a tree has, beside the shared ones.
pub struct FileTree<'a> {
    pub people: &'a Paging,
    /// Its person is there too, whatever the page.
    pub open: Option<&'a MemoryPath>,
}

/// A file's place in a listing: its rank, then its path.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Position(i16, String);

impl Position {
    fn of(path: &MemoryPath) -> Self {
        Self(layout::rank(path), path.to_string())
    }

    fn cursor(path: &MemoryPath) -> String {
        Cursor(format!("{} {path}", layout::rank(path))).to_string()
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(raw: &str) -> Result<Self, ()> {
        let Cursor(text) = raw.parse()?;
        let (rank, path) = text.split_once(' ').ok_or(())?;
        Ok(Self(rank.parse().map_err(drop)?, path.to_owned()))
    }
}

impl Files {
    /// It is whole unless `paging` has a limit.
    pub async fn list(
        &self,
        bot: &Bot,
        revision: Option<&Revision>,
        paging: &Paging,
    ) -> Result<FileList> {
        let after = paging.position::<Position>()?.unwrap_or_default();
        let size = paging.size_or(usize::MAX)?;
        let mut view = self.memory.read(bot, Selection::NOBODY, Look::Whole).await?;
        if let Some(revision) = revision {
            let (commit, tree) = view.at(revision).await?;
            let (paths, tree) = blocking(move || (paths_after(&tree, &after), tree)).await?;
            return self.describe_all(bot, commit, tree, page_of(paths, size), Vec::new()).await;
        }
        let page = if paging.limit.is_some() {
            let paths = files::page(&self.db, bot.id, (after.0, &after.1), paging.rows()?).await?;
            let page = page_of(paths, size);
            view = self.with_odd_files(view, Selection::of_paths(&page.items)).await?;
            page
        } else {
            view = self.with_odd_files(view, Selection::Everyone).await?;
            Page::whole(view.run_blocking(move |tree| paths_after(tree, &after)).await?)
        };
        self.describe_present(view, page).await
    }

    /// The shared files, and those of a page of people. `next_cursor` leads to the next people.
    pub async fn tree(
        &self,
        bot: &Bot,
        FileTree { people, open }: FileTree<'_>,
    ) -> Result<FileList> {
        let view = self.memory.read(bot, Selection::NOBODY, Look::Whole).await?;
        let after = people.position::<Cursor>()?.map(|cursor| cursor.0).unwrap_or_default();
        let folders = files::people(&self.db, bot.id, &after, people.rows()?).await?;
        let Page { items, next_cursor } = people.page(folders, |name| Cursor(name.clone()))?;
        let mut shown = Selection::Only(items.into_iter().collect());
        shown.extend(Selection::of_paths(open.filter(|path| path.as_str().contains('/'))));
        let view = self.with_odd_files(view, shown.clone()).await?;
        let mut items = paths_after(&view.tree, &Position::default());
        items.retain(|path| shown.has_path(path.as_str()));
        self.describe_present(view, Page { items, next_cursor }).await
    }

    /// Reads again, with `selection` and whoever else has a file whose name calls for a warning.
    pub(crate) async fn with_odd_files(
        &self,
        view: MemoryView,
        mut selection: Selection,
    ) -> Result<MemoryView> {
        selection.extend(Selection::of_paths(&files::odd(&self.db, view.bot.id).await?));
        match view.disk.has_many_people {
            true => self.memory.read(&view.bot, selection, Look::Selected).await,
            // All of the folder has just been looked at.
            false => self.memory.head(&view.bot, selection, view.disk).await,
        }
    }

    async fn describe_present(&self, view: MemoryView, page: Page<MemoryPath>) -> Result<FileList> {
        let MemoryView { bot, origin, tree, disk, .. } = view;
        let warnings = [disk.warnings, files::warnings(&self.db, bot.id).await?].concat();
        let mut list = self.describe_all(&bot, origin.head, tree, page, warnings).await?;
        list.warnings.extend(origin::recent_events(&self.db, bot.id).await?);
        Ok(list)
    }

    async fn describe_all(
        &self,
        bot: &Bot,
        commit: ObjectId,
        mut tree: Tree,
        Page { items: paths, next_cursor }: Page<MemoryPath>,
        mut warnings: Vec<Warning>,
    ) -> Result<FileList> {
        let pinned = paths.iter().filter(|path| Pinned::at(path).is_some()).cloned();
        self.memory.supply(bot.id, &mut tree, &pinned.collect::<Vec<_>>()).await?;
        let limits = bot.limits;
        blocking(move || {
            warnings.extend(findings::of_names(&tree).into_iter().map(|(_, warning)| warning));
            let mut by_path = HashMap::<String, Vec<Warning>>::new();
            for warning in &warnings {
                let path = fold(warning.path.as_deref().unwrap_or_default());
                by_path.entry(path).or_default().push(warning.clone());
            }
            let entries = paths.iter().filter_map(|path| tree.exact(path));
            let mut items = Vec::from_iter(entries.map(|entry| {
                let findings = by_path.get(&entry.path.folded()).map_or(&[][..], Vec::as_slice);
                describe(&tree, entry, &limits, findings)
            }));
            // Of two spellings of a pinned file's name, the second is not pinned.
            items.sort_by_key(|file| !file.pinned);
            FileList { items, next_cursor, commit, warnings }
        })
        .await
    }
}

fn paths_after(tree: &Tree, after: &Position) -> Vec<MemoryPath> {
    let paths = tree.entries().map(|entry| &entry.path);
    let mut paths = Vec::from_iter(paths.filter(|path| Position::of(path) > *after).cloned());
    paths.sort_by_cached_key(layout::rank);
    paths
}

fn page_of(mut items: Vec<MemoryPath>, size: usize) -> Page<MemoryPath> {
    let next_cursor = items.get(size).and(items.get(size - 1)).map(Position::cursor);
    items.truncate(size);
    Page { items, next_cursor }
}

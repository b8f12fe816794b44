//! Projects: named, read-only trees of working files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use serde::Deserialize;
use soulkeep_core::history::{FileEntry, ObjectId};
use soulkeep_core::ids::BotId;
use soulkeep_core::layout::{self, Override, PROJECT};
use soulkeep_core::names::{Prose, Slug};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::prompt::ProjectFiles;
use soulkeep_core::quota;
use soulkeep_core::tools::ProjectNeed;
use soulkeep_core::warning::Warning;
use soulkeep_memory::{ProjectDir, ProjectFile, blob_id};
use soulkeep_store::Db;
use soulkeep_store::bots::Bot;
use soulkeep_store::projects;
pub use soulkeep_store::projects::Project;
use utoipa::ToSchema;

use crate::access::{Caller, Need};
use crate::memory::blocking;
use crate::page::{Page, Paging};
use crate::{Code, Error, Result, access};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewProject {
    pub name: Slug,
    /// An absolute directory below one of the configured `project_roots`.
    pub path: Prose,
    /// The pinned files that it may supply in place of the bot's.
    pub overrides: Option<Vec<Override>>,
    /// Slugs or ids. Without them, every bot may use it.
    pub bots: Option<Vec<String>>,
}

/// Where projects may lie.
#[derive(Debug, Clone)]
pub struct ProjectRoots {
    pub allowed: Vec<PathBuf>,
    /// It holds keys and private memory, so no project may lie in it or around it.
    pub data_dir: PathBuf,
}

impl ProjectRoots {
    /// Checked at every use, since links and the configuration can change. The error is the reason.
    fn open(&self, path: &Path) -> Result<ProjectDir, String> {
        let outside =
            || "it is not a directory below one of the configured project_roots".to_owned();
        let dir = path.canonicalize().ok().filter(|_| path.is_absolute()).ok_or_else(outside)?;
        let root = self
            .allowed
            .iter()
            .filter_map(|root| root.canonicalize().ok())
            .find(|root| dir.starts_with(root))
            .ok_or_else(outside)?;
        if self
            .data_dir
            .canonicalize()
            .is_ok_and(|data| data.starts_with(&dir) || dir.starts_with(data))
        {
            return Err("it overlaps Soulkeep's data directory".into());
        }
        if dir.iter().any(|name| name.eq_ignore_ascii_case(".git")) {
            return Err("it lies in git's own folder".into());
        }
        ProjectDir::open(&dir, &root)
            .map_err(|error| format!("it cannot be opened as a directory: {error}"))
    }
}

/// One of a project's files, under `project/`.
pub(crate) struct ProjectText {
    pub path: MemoryPath,
    pub blob: ObjectId,
    pub bytes: Arc<[u8]>,
    pub changed: DateTime<Utc>,
}

pub struct Projects {
    pub(crate) db: Db,
    pub(crate) roots: ProjectRoots,
}

impl Projects {
    pub async fn register(&self, caller: &Caller, new: NewProject) -> Result<Project> {
        caller.require_unlimited_admin()?;
        let (roots, path) = (self.roots.clone(), new.path.to_string());
        blocking(move || roots.open(Path::new(&path)).map(drop))
            .await?
            .map_err(|why| Error::invalid(format!("path: {why}")))?;
        let bots = match &new.bots {
            Some(names) => Some(access::reachable_bots(&self.db, caller, names).await?),
            None => None,
        };
        let (name, path, overrides) =
            (new.name.to_string(), new.path.to_string(), new.overrides.unwrap_or_default());
        let project =
            Project { name, path, overrides, bots, created_at: Utc::now().trunc_subsecs(6) };
        if !projects::insert(&self.db, &project).await? {
            return Err(Error::new(
                Code::ProjectExists,
                format!("there is a project {} already; delete it first", project.name),
            ));
        }
        Ok(project)
    }

    pub async fn list(&self, caller: &Caller, paging: &Paging) -> Result<Page<Project>> {
        caller.require(Need::Inspect)?;
        let after = paging.position::<String>()?.map(Slug::try_from).transpose()?;
        let listed = projects::list(
            &self.db,
            caller.bots(),
            after.as_ref().map_or("", Slug::as_str),
            paging.rows()?,
        )
        .await?;
        paging.page(listed, |project| project.name.clone())
    }

    /// Sessions that use it keep their snapshot, and can no longer read its files.
    pub async fn delete(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require_unlimited_admin()?;
        let deleted = Slug::parse(name).is_ok() && projects::delete(&self.db, name).await?;
        deleted.then_some(()).ok_or_else(|| Error::not_found(Code::ProjectNotFound))
    }

    pub fn allowed_roots(&self) -> &[PathBuf] {
        &self.roots.allowed
    }

    pub(crate) async fn require(&self, bot: BotId, name: &Slug) -> Result<()> {
        let missing = || {
            Error::invalid(format!(
                "there is no project {name} for this bot; an admin registers one first"
            ))
        };
        projects::get(&self.db, Some(&[bot]), name.as_str()).await?.map(drop).ok_or_else(missing)
    }

    pub(crate) async fn get(&self, bot: &Bot, name: &str) -> Result<Option<Project>> {
        Ok(projects::get(&self.db, Some(&[bot.id]), name).await?)
    }

    /// As many as are searched, those nearest the top first, and whether there are more.
    pub(crate) async fn texts(&self, bot: &Bot, name: &str) -> Result<(Vec<ProjectText>, bool)> {
        let (roots, project) = (self.roots.clone(), self.get(bot, name).await?);
        blocking(move || {
            let dir = project.and_then(|project| roots.open(Path::new(&project.path)).ok());
            dir.map(|dir| texts(&dir)).unwrap_or_default()
        })
        .await
    }

    /// A project that is gone has no files, and a warning that says why.
    pub(crate) async fn files(
        &self,
        bot: &Bot,
        name: &str,
        need: impl FnOnce(&Project) -> ProjectNeed,
    ) -> Result<ProjectFiles> {
        let mut files = ProjectFiles { name: name.to_owned(), ..ProjectFiles::default() };
        let unavailable = |files: &mut ProjectFiles, why: &str| {
            let detail =
                format!("The project {} cannot be read: {why}. Register it again.", files.name);
            files.warnings.push(Warning::new("project_unavailable", detail));
        };
        let Some(project) = self.get(bot, name).await? else {
            unavailable(&mut files, "it is not registered for this bot");
            return Ok(files);
        };
        let (roots, need) = (self.roots.clone(), need(&project));
        files.overrides = project.overrides;
        blocking(move || {
            match (roots.open(Path::new(&project.path)), need) {
                (Err(why), _) => unavailable(&mut files, &why),
                (Ok(dir), ProjectNeed::Contents(paths)) => {
                    paths.into_iter().for_each(|path| read(&dir, path, &mut files))
                }
                (Ok(dir), ProjectNeed::Listing(folder)) => list(&dir, &folder, &mut files),
            }
            files
        })
        .await
    }
}

fn texts(dir: &ProjectDir) -> (Vec<ProjectText>, bool) {
    let ((listed, is_complete), mut texts, mut room) =
        (dir.list(None), Vec::new(), quota::PROJECT_SEARCH_BYTES);
    let small = listed.into_iter().filter(|(_, bytes)| *bytes <= quota::FILE_BYTES as u64);
    for (count, (inner, bytes)) in small.enumerate() {
        let left = room.checked_sub(bytes).filter(|_| count < quota::PROJECT_SEARCH_FILES);
        let Some(left) = left else { return (texts, true) };
        room = left;
        if let Ok(path) = MemoryPath::parse(&format!("{PROJECT}/{inner}"))
            && let Some((bytes, changed)) = dir.read_listed(&inner)
        {
            texts.push(ProjectText { path, blob: blob_id(&bytes), bytes: bytes.into(), changed });
        }
    }
    (texts, !is_complete)
}

fn read(dir: &ProjectDir, path: MemoryPath, files: &mut ProjectFiles) {
    match layout::within_project(&path).map(|inner| dir.read(&inner)) {
        Some(ProjectFile::Bytes(bytes)) => {
            let blob = blob_id(&bytes);
            files.tree.insert(FileEntry { path, blob, bytes: bytes.len() as u64 });
            files.tree.supply(blob, bytes);
        }
        Some(ProjectFile::Unreadable) => {
            let detail =
                format!("{path} is left out: it is over 1 MiB, or the server may not read it.");
            files.warnings.push(Warning::about("unreadable", &path, detail));
        }
        Some(ProjectFile::Absent) | None => {}
    }
}

fn list(dir: &ProjectDir, folder: &MemoryPath, files: &mut ProjectFiles) {
    let (found, complete) = dir.list(layout::within_project(folder).as_ref());
    if found.is_empty() {
        // The path may name one file.
        read(dir, folder.clone(), files);
    }
    for (inner, bytes) in found {
        // A listing reads no contents, so it has no use for their ids.
        let entry = |path| FileEntry { path, blob: ObjectId([0; 20]), bytes };
        MemoryPath::parse(&format!("{PROJECT}/{inner}"))
            .into_iter()
            .for_each(|path| files.tree.insert(entry(path)));
    }
    if !complete {
        files.warnings.push(Warning::about(
            "listing_cut",
            folder,
            "There are too many files to list them all. List a deeper folder.",
        ));
    }
}

//! What a client sends for an import: only what the bots need, and so no credentials.

use std::fs;
use std::path::Path;

use soulkeep_core::path::MemoryPath;
use soulkeep_core::quota;
use soulkeep_core::transfer::{BUNDLE, Files, LEFT_BEHIND, Layout, Source, hermes, survey};
use soulkeep_core::warning::Warning;

use super::archive::{Archive, Packer, too_large};
use super::folder::{Folder, cannot_read};
use super::source::{ImportSource, LoadedSource, load};
use crate::{Code, Error, Result};

/// A zip of the bots in a folder, a repository or an archive. Blocks.
pub fn pack_upload(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| cannot_read(path, &error);
    let real = path.canonicalize().map_err(unreadable)?;
    let facts = real.metadata().map_err(unreadable)?;
    if facts.is_dir() {
        // The folder's name goes along, to suggest a slug.
        let mut names = real.iter().rev().filter_map(|name| MemoryPath::parse(name.to_str()?).ok());
        let name = names.find(|name| name.as_str() != "workspace");
        return repack(&Folder(real), &name.map(|name| format!("{name}/")).unwrap_or_default());
    }
    if !facts.is_file() {
        return Err(Error::invalid(format!("{} is neither a folder nor a file", path.display())));
    }
    if facts.len() > quota::ARCHIVE_BYTES as u64 {
        return Err(too_large());
    }
    repack(&Archive::open(&fs::read(&real).map_err(unreadable)?)?, "")
}

fn repack(input: &dyn ImportSource, wrapper: &str) -> Result<Vec<u8>> {
    let mut zip = Packer::new();
    for source in survey(input)? {
        let (mut files, bundle, mut notes) = bundled(input, &source)?;
        let mut add = |name: &str, content: &[u8]| {
            zip.add(&format!("{wrapper}{}{name}", source.root), content)
        };
        if source.layout == Layout::Hermes {
            // Sent even if the source has none, as it also marks the layout.
            let config = files.remove(&MemoryPath::parse(hermes::CONFIG)?).unwrap_or_default();
            add(hermes::CONFIG, hermes::essentials(&config)?.to_string().as_bytes())?;
        }
        let earlier = files.remove(&MemoryPath::parse(LEFT_BEHIND)?).unwrap_or_default();
        notes.extend(serde_json::from_slice::<Vec<Warning>>(&earlier).unwrap_or_default());
        notes.extend_from_slice(&source.notes);
        add(LEFT_BEHIND, &serde_json::to_vec(&notes).map_err(Error::internal)?)?;
        files.iter().try_for_each(|(path, content)| add(path.as_str(), content))?;
        bundle.iter().try_for_each(|bundle| add(BUNDLE, bundle))?;
    }
    zip.finish()
}

/// A repository that has outgrown the limits gives its files, and a note in place of its history.
fn bundled(
    input: &dyn ImportSource,
    source: &Source,
) -> Result<(Files, Option<Vec<u8>>, Vec<Warning>)> {
    let attempt = |source: &Source| {
        let LoadedSource { files, history, notes } = load(input, source, quota::HISTORY_BYTES)?;
        let bundle = (history.commit_count() > 0).then(|| history.into_bundle()).transpose()?;
        Ok::<_, Error>((files, bundle, notes))
    };
    match attempt(source) {
        Err(error) if error.code == Code::HistoryTooLarge && source.has_git_folder => {
            let (files, bundle, mut notes) =
                attempt(&Source { has_git_folder: false, ..source.clone() })?;
            notes.push(Warning::about(
                "no_history",
                &".git/",
                format!(".git/ is skipped, as {error}."),
            ));
            Ok((files, bundle, notes))
        }
        result => result,
    }
}

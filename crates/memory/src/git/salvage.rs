//! Rebuilds a damaged object store from whatever in it can still be read.
//!
//! Git trusts any object that it has a file for, so receiving a good copy does not mend a bad one.

use std::fs;
use std::path::Path;

use git2::Odb;

use super::{Repo, layout, pack, tree_pack};
use crate::error::{At, MemoryError, Result, if_present};

/// The old objects, while they are being copied.
const SOURCE: &str = "salvaging";
const BATCH_BYTES: usize = 32 << 20;

pub fn is_unfinished(git_dir: &Path) -> bool {
    layout::own(git_dir, SOURCE).exists()
}

pub fn run(git_dir: &Path) -> Result<Repo> {
    let (objects, source) = (git_dir.join("objects"), layout::own(git_dir, SOURCE));
    if !is_unfinished(git_dir) {
        fs::rename(&objects, &source).at(&objects)?;
    }
    fs::create_dir_all(objects.join("pack")).at(&objects)?;

    if copy_readable(&source, &objects)? {
        fs::remove_dir_all(&source).at(&source)?;
    } else {
        // An expert may get more out of them.
        let kept = layout::own(git_dir, "damaged-objects");
        if_present(fs::remove_dir_all(&kept)).at(&kept)?;
        fs::rename(&source, &kept).at(&source)?;
    }

    let repo = Repo::open(git_dir)?;
    if repo.main().is_err_and(|error| error.is_damage()) {
        repo.delete_main()?;
    }
    Ok(repo)
}

/// Says whether everything could be read.
fn copy_readable(source: &Path, objects: &Path) -> Result<bool> {
    let mut whole = true;
    let mut ids: Vec<_> = pack::loose(source).into_iter().map(|(id, _)| id).collect();
    for index in pack::indexes(source) {
        // Unpacking every version of a large tree would take hours.
        if tree_pack::is_sound(&index) {
            for part in tree_pack::parts(&index).iter().rev() {
                let name = part.file_name().unwrap_or_default();
                fs::copy(part, objects.join("pack").join(name)).at(part)?;
            }
            continue;
        }
        match pack::packed(&index).filter(|_| !tree_pack::is_ours(&index)) {
            Some(listed) => ids.extend(listed),
            None => whole = false,
        }
    }
    if ids.is_empty() {
        return Ok(whole);
    }

    // libgit2 takes this path as UTF-8 only.
    let path = source.to_str().ok_or(std::io::ErrorKind::InvalidFilename.into()).at(source)?;
    let old = Odb::new()?;
    old.add_disk_alternate(path).map_err(MemoryError::reading)?;
    let (mut batch, mut bytes) = (Vec::new(), 0);
    for (at, &id) in ids.iter().enumerate() {
        match old.read(id) {
            Ok(object) => {
                bytes += object.len();
                batch.push(object);
            }
            Err(_) => whole = false,
        }
        if !batch.is_empty() && (bytes > BATCH_BYTES || at + 1 == ids.len()) {
            pack::write_pack(objects, batch.iter().map(|object| (object.kind(), object.data())))?;
            (batch, bytes) = (Vec::new(), 0);
        }
    }
    Ok(whole)
}

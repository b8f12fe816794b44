//! The versions of a large tree, in a pack that has the newest whole and the rest as deltas.
//!
//! libgit2 can only be given whole objects, and would hash, compress and compare megabytes for each
//! commit of a bot with many people. A `.keep` file names the newest version, and keeps git's own
//! repacking away.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use sha1::{Digest, Sha1};
use soulkeep_core::history::{ObjectId, ObjectKind};

use super::pack::{INDEX_HEADER, indexes};
use super::{delta, hash};
use crate::error::{At, MemoryError, Result, if_present};

/// Reading the oldest version in a pack replays all the others.
const MOST_VERSIONS: usize = 1_000;
const MARK: &str = "soulkeep tree ";
const PACK_HEADER: &[u8] = b"PACK\0\0\0\x02";
const ID_DELTA: u8 = 7;
const CHECKSUM_BYTES: usize = 20;

/// One tree as it moves through its versions.
pub struct Versions {
    newest: ObjectId,
    data: Vec<u8>,
    /// Each earlier one, as a pack's entry that leads there from the one after it.
    earlier: Vec<Entry>,
}

type Entry = (ObjectId, Vec<u8>);

impl Versions {
    /// Starts from a tree that the clone has.
    pub fn after(newest: ObjectId, data: Vec<u8>) -> Self {
        Self { newest, data, earlier: Vec::new() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.data
    }

    pub fn is_new(&self) -> bool {
        self.earlier.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.earlier.len() >= MOST_VERSIONS
    }

    pub fn advance(&mut self, id: ObjectId, delta: &[u8]) -> Result<()> {
        let back = delta::apply(&mut self.data, delta);
        let back = back.and_then(|back| delta::for_pack(&back, self.data.len()));
        let entry = entry(ID_DELTA, &id.0, &back.ok_or(MemoryError::BadObject(id))?);
        self.earlier.push((self.newest, entry.map_err(|_| MemoryError::BadObject(id))?));
        self.newest = id;
        Ok(())
    }

    /// Takes the place of the pack that ends where these begin, if that has room.
    pub fn write(self, objects_dir: &Path) -> Result<()> {
        // A wrong delta anywhere would show in the last version.
        if hash(ObjectKind::Tree, &self.data) != self.newest {
            return Err(MemoryError::BadObject(self.newest));
        }
        let Self { newest, data, earlier: mut entries } = self;
        let Some(&(first, _)) = entries.first() else { return Ok(()) };
        let folder = objects_dir.join("pack");
        entries.push((newest, entry(ObjectKind::Tree as u8, &[], &data).at(&folder)?));

        let mut replaced = indexes(objects_dir).into_iter().find(|it| newest_in(it) == Some(first));
        let fits = |old: &Vec<Entry>| {
            old.len() + entries.len() <= MOST_VERSIONS + 1
                && old.iter().all(|(old, _)| entries[1..].iter().all(|(new, _)| old != new))
        };
        match replaced.as_deref().and_then(read).filter(fits) {
            Some(old) => entries.extend(old.into_iter().filter(|(id, _)| *id != first)),
            None => replaced = None,
        }

        let (pack, index, name) = encode(&entries);
        let path = folder.join(format!("pack-{name}.idx"));
        let keep = format!("{MARK}{newest}").into_bytes();
        fs::create_dir_all(&folder).at(&folder)?;
        // Git sees a pack once it has an index.
        for (extension, bytes) in [("keep", keep), ("pack", pack), ("idx", index)] {
            let scratch = folder.join("tmp_soulkeep");
            fs::write(&scratch, bytes).at(&scratch)?;
            fs::rename(&scratch, path.with_extension(extension)).at(&path)?;
        }
        for old in replaced.iter().flat_map(|index| parts(index)) {
            if_present(fs::remove_file(&old)).at(&old)?;
        }
        Ok(())
    }
}

/// The files of the pack that has this index.
pub fn parts(index: &Path) -> [PathBuf; 3] {
    ["idx", "pack", "keep"].map(|extension| index.with_extension(extension))
}

pub fn is_ours(index: &Path) -> bool {
    newest_in(index).is_some()
}

/// Whether the pack is one of these, with its checksums right.
pub fn is_sound(index: &Path) -> bool {
    is_ours(index) && read(index).is_some()
}

fn newest_in(index: &Path) -> Option<ObjectId> {
    ObjectId::parse(fs::read_to_string(index.with_extension("keep")).ok()?.strip_prefix(MARK)?).ok()
}

/// Its kind and size, the id of its base if it has one, and its content. Ids do not compress.
fn entry(kind: u8, base: &[u8], content: &[u8]) -> io::Result<Vec<u8>> {
    let (low, high) = (content.len() as u8 & 15, content.len() >> 4);
    let mut entry = vec![u8::from(high > 0) << 7 | kind << 4 | low];
    if high > 0 {
        delta::push_number(&mut entry, high);
    }
    entry.extend(base);
    let mut zlib = ZlibEncoder::new(entry, Compression::none());
    zlib.write_all(content)?;
    zlib.finish()
}

/// The pack, its index in version 2, and its name.
fn encode(entries: &[Entry]) -> (Vec<u8>, Vec<u8>, ObjectId) {
    let mut pack = [PACK_HEADER, &(entries.len() as u32).to_be_bytes()].concat();
    let mut listed = Vec::new();
    for (id, entry) in entries {
        let mut crc = Crc::new();
        crc.update(entry);
        listed.push((*id, crc.sum(), pack.len() as u32));
        pack.extend(entry);
    }
    let name = ObjectId(Sha1::digest(&pack).into());
    pack.extend(name.0);

    listed.sort_unstable();
    let mut index = INDEX_HEADER.to_vec();
    let up_to = |first: u8| listed.partition_point(|(id, ..)| id.0[0] <= first) as u32;
    index.extend((0..=u8::MAX).flat_map(|first| up_to(first).to_be_bytes()));
    index.extend(listed.iter().flat_map(|(id, ..)| id.0));
    index.extend(listed.iter().flat_map(|(_, crc, _)| crc.to_be_bytes()));
    index.extend(listed.iter().flat_map(|(.., offset)| offset.to_be_bytes()));
    index.extend(name.0);
    index.extend(Sha1::digest(&index));
    (pack, index, name)
}

/// The entries that [`encode`] was given. `None` if either file is damaged.
fn read(index: &Path) -> Option<Vec<Entry>> {
    let checked = |path: &Path| {
        let mut bytes = fs::read(path).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(CHECKSUM_BYTES)?);
        (Sha1::digest(&bytes)[..] == checksum).then_some(bytes)
    };
    let (listed, pack) = (checked(index)?, checked(&index.with_extension("pack"))?);
    let (counts, rest) = listed.strip_prefix(INDEX_HEADER)?.split_at_checked(256 * 4)?;
    let count = u32::from_be_bytes(*counts.last_chunk()?) as usize;
    let ids = rest.get(..count * 20)?.as_chunks().0.iter().map(|id| ObjectId(*id));
    let offsets = rest.get(count * 24..count * 28)?.as_chunks().0.iter();
    let mut starts = Vec::from_iter(offsets.map(|at| u32::from_be_bytes(*at) as usize).zip(ids));
    starts.sort_unstable();
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([pack.len()]);
    let entries = starts.iter().zip(ends);
    entries.map(|((start, id), end)| Some((*id, pack.get(*start..end)?.to_vec()))).collect()
}

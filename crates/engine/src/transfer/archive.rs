//! Zip and tar.gz archives. An entry takes memory only once it is read, and no entry's name reaches
//! a disk.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::os::unix::fs::FileExt;

use flate2::bufread::MultiGzDecoder;
use soulkeep_core::text::grouped;
use soulkeep_core::transfer::{Entry, SourceTree, entry_name, is_credential};
use soulkeep_core::{Invalid, quota};
use soulkeep_memory::History;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::source::ImportSource;
use crate::{Code, Error, Result};

const MOST_BYTES: u64 = quota::ARCHIVE_BYTES as u64;
const WRONG_SIZE: &str = "an entry is not of the size that it states";

pub struct Archive<'a> {
    /// A folder's name ends in a slash. Each has its place in `contents`, unless it is not to be read.
    entries: BTreeMap<String, (Entry, Option<u64>)>,
    contents: Contents<'a>,
    packed_bytes: u64,
}

enum Contents<'a> {
    /// A place is an index.
    Zip(ZipArchive<Cursor<&'a [u8]>>),
    /// A tar.gz can only be read from its start, so it is copied to a file that has no name. A place
    /// is an offset.
    Unpacked(File),
}

/// The entries so far.
#[derive(Default)]
struct Directory {
    entries: BTreeMap<String, (Entry, Option<u64>)>,
    count: usize,
    bytes: u64,
}

impl<'a> Archive<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let mut directory = Directory::default();
        let contents = match bytes {
            [b'P', b'K', ..] => Contents::Zip(directory.unzip(bytes)?),
            [0x1f, 0x8b, ..] => Contents::Unpacked(directory.untar(bytes)?),
            _ => {
                return Err(Error::new(
                    Code::BadArchive,
                    "this is neither a zip nor a tar.gz archive",
                ));
            }
        };
        Ok(Self { entries: directory.entries, contents, packed_bytes: bytes.len() as u64 })
    }

    /// Past the size that is always `allowed`, files must not have been packed better than text is.
    pub fn check_expansion(&self, unpacked: u64, allowed: u64) -> Result<()> {
        const MOST: u64 = 100;
        if unpacked <= allowed.max(MOST * self.packed_bytes) {
            return Ok(());
        }
        let detail = format!(
            "this archive unpacks to {} MiB, which is over {MOST} times its size; if that is meant, send it uncompressed",
            unpacked >> 20
        );
        Err(Error::new(Code::ArchiveTooLarge, detail))
    }

    fn content(&self, (entry, place): (Entry, Option<u64>)) -> Result<Vec<u8>> {
        let (Entry::File { bytes }, Some(place)) = (entry, place) else { return Ok(Vec::new()) };
        let mut data = Vec::new();
        match &self.contents {
            Contents::Zip(zip) => {
                let mut zip = zip.clone();
                let file = zip.by_index(place as usize).map_err(damaged)?;
                if file.take(bytes + 1).read_to_end(&mut data).map_err(damaged)? as u64 != bytes {
                    return Err(damaged(WRONG_SIZE));
                }
            }
            Contents::Unpacked(file) => {
                data.resize(bytes as usize, 0);
                file.read_exact_at(&mut data, place).map_err(no_room)?;
            }
        }
        Ok(data)
    }
}

impl Directory {
    fn unzip<'a>(&mut self, bytes: &'a [u8]) -> Result<ZipArchive<Cursor<&'a [u8]>>> {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        for index in 0..zip.len() {
            let file = zip.by_index_raw(index).map_err(damaged)?;
            let entry = match file.unix_mode().map_or(0, |mode| mode & 0o170000) {
                kind if file.is_dir() || kind == 0o040000 => Entry::Folder,
                0 | 0o100000 => Entry::File { bytes: file.size() },
                _ => Entry::Other,
            };
            let name = self.admit(file.name_raw(), file.size())?;
            self.add(name, entry, |_| Ok(index as u64))?;
        }
        Ok(zip)
    }

    fn untar(&mut self, bytes: &[u8]) -> Result<File> {
        // Long names and padding are read on the way, and count too.
        let mut tar = tar::Archive::new(MultiGzDecoder::new(bytes).take(MOST_BYTES + 1));
        let read = self.read_tar(&mut tar);
        let mut rest = tar.into_inner();
        // The checksum comes last.
        let read =
            read.and_then(|it| io::copy(&mut rest, &mut io::sink()).map(|_| it).map_err(damaged));
        if rest.limit() == 0 { Err(too_large()) } else { read }
    }

    fn read_tar(&mut self, tar: &mut tar::Archive<impl Read>) -> Result<File> {
        let (mut unpacked, mut end) = (tempfile::tempfile().map_err(no_room)?, 0);
        let mut buffer = vec![0; 64 << 10];
        for file in tar.entries().map_err(damaged)? {
            let mut file = file.map_err(damaged)?;
            let name = self.admit(&file.path_bytes(), file.size())?;
            let entry = match file.header().entry_type() {
                tar::EntryType::XGlobalHeader => continue,
                tar::EntryType::Directory => Entry::Folder,
                tar::EntryType::Regular => Entry::File { bytes: file.size() },
                _ => Entry::Other,
            };
            self.add(name, entry, |bytes| {
                let start = end;
                // Not `io::copy`, whose error would not say which side failed.
                while let read @ 1.. = file.read(&mut buffer).map_err(damaged)? {
                    unpacked.write_all(&buffer[..read]).map_err(no_room)?;
                    end += read as u64;
                }
                if end - start == bytes { Ok(start) } else { Err(damaged(WRONG_SIZE)) }
            })?;
        }
        Ok(unpacked)
    }

    fn admit(&mut self, name: &[u8], bytes: u64) -> Result<String> {
        (self.count, self.bytes) = (self.count + 1, self.bytes.saturating_add(bytes));
        if self.count > quota::ARCHIVE_ENTRIES
            || self.bytes > MOST_BYTES
            || name.len() > u16::MAX.into()
        {
            return Err(too_large());
        }
        entry_name(name).map_err(|why| Error::new(Code::UnsafeArchive, why.0))
    }

    /// `keep` is given a file's size, and returns its place.
    fn add(
        &mut self,
        mut name: String,
        entry: Entry,
        keep: impl FnOnce(u64) -> Result<u64>,
    ) -> Result<()> {
        let mut place = None;
        match entry {
            _ if name.is_empty() => return Ok(()),
            Entry::Folder => name.push('/'),
            Entry::File { bytes } if !name.rsplit('/').next().is_some_and(is_credential) => {
                place = Some(keep(bytes)?);
            }
            Entry::File { .. } | Entry::Other => {}
        }
        self.entries.insert(name, (entry, place));
        Ok(())
    }
}

impl SourceTree for Archive<'_> {
    fn list(&self, folder: &str) -> Result<Vec<(String, Entry)>, Invalid> {
        let (mut listed, mut from) = (Vec::new(), format!("{folder}\0"));
        while let Some((name, (entry, _))) = self.entries.range(from..).next()
            && let Some(rest) = name.strip_prefix(folder)
        {
            // `0` follows `/`, so the first form leaps over all that the inner folder holds.
            let (inner, entry, next) = rest
                .split_once('/')
                .map_or((rest, *entry, '\0'), |(inner, _)| (inner, Entry::Folder, '0'));
            listed.push((inner.to_owned(), entry));
            from = format!("{folder}{inner}{next}");
        }
        Ok(listed)
    }

    fn peek(&self, name: &str) -> Option<Vec<u8>> {
        match *self.entries.get(name)? {
            (Entry::File { bytes }, _) if bytes > quota::FILE_BYTES as u64 => None,
            found => self.content(found).ok(),
        }
    }
}

impl ImportSource for Archive<'_> {
    fn read(&self, name: &str) -> Result<Vec<u8>> {
        self.content(*self.entries.get(name).ok_or_else(|| damaged(format!("it lacks {name}")))?)
    }

    fn lend_objects(&self, git_dir: &str, history: &mut History) -> Result<()> {
        let objects = format!("{git_dir}objects/");
        for (name, found) in &self.entries {
            if let (Some(name), Entry::File { .. }) = (name.strip_prefix(&objects), found.0)
                && !name.contains("/._")
            {
                history.add_object_file(name, &self.content(*found)?)?;
            }
        }
        Ok(())
    }
}

/// Makes a zip that [`Archive::open`] takes.
pub struct Packer {
    zip: ZipWriter<Cursor<Vec<u8>>>,
    bytes: usize,
}

impl Packer {
    pub fn new() -> Self {
        Self { zip: ZipWriter::new(Cursor::default()), bytes: 0 }
    }

    pub fn add(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.bytes += content.len();
        if self.bytes > quota::ARCHIVE_BYTES {
            return Err(too_large());
        }
        self.zip.start_file(name, SimpleFileOptions::default()).map_err(Error::internal)?;
        self.zip.write_all(content).map_err(Error::internal)
    }

    pub fn finish(self) -> Result<Vec<u8>> {
        Ok(self.zip.finish().map_err(Error::internal)?.into_inner())
    }
}

pub fn too_large() -> Error {
    let detail = format!(
        "an archive may have {} entries and unpack to {} MiB; leave out what is not the bot's, or its history",
        grouped(quota::ARCHIVE_ENTRIES),
        MOST_BYTES >> 20
    );
    Error::new(Code::ArchiveTooLarge, detail)
}

fn damaged(why: impl Display) -> Error {
    Error::new(Code::BadArchive, format!("the archive cannot be read: {why}"))
}

fn no_room(error: io::Error) -> Error {
    let detail =
        format!("the archive cannot be unpacked to the temporary folder: {}", error.kind());
    Error::new(Code::MemoryUnavailable, detail)
}

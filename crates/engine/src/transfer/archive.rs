//! Zip and tar.gz archives. They are unpacked into memory, so no entry's name reaches a disk.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Cursor, Read, Write};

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

#[derive(Default)]
pub struct Archive {
    /// A folder's name ends in a slash.
    entries: BTreeMap<String, (Entry, Vec<u8>)>,
    count: usize,
    bytes: u64,
}

impl Archive {
    pub fn unpack(bytes: &[u8]) -> Result<Self> {
        let mut archive = Self::default();
        match bytes {
            [b'P', b'K', ..] => archive.unzip(bytes)?,
            [0x1f, 0x8b, ..] => archive.untar(bytes)?,
            _ => {
                return Err(Error::new(
                    Code::BadArchive,
                    "this is neither a zip nor a tar.gz archive",
                ));
            }
        }
        Ok(archive)
    }

    fn unzip(&mut self, bytes: &[u8]) -> Result<()> {
        let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
        // The directory tells enough to refuse most bad archives before anything is unpacked.
        let mut names = Vec::new();
        for index in 0..zip.len() {
            let file = zip.by_index_raw(index).map_err(damaged)?;
            let entry = match file.unix_mode().map_or(0, |mode| mode & 0o170000) {
                kind if file.is_dir() || kind == 0o040000 => Entry::Folder,
                0 | 0o100000 => Entry::File { bytes: file.size() },
                _ => Entry::Other,
            };
            names.push((self.admit(file.name_raw(), file.size())?, entry));
        }
        for (index, (name, entry)) in names.into_iter().enumerate() {
            self.add(name, entry, zip.by_index(index).map_err(damaged)?)?;
        }
        Ok(())
    }

    fn untar(&mut self, bytes: &[u8]) -> Result<()> {
        // Long names and padding are read on the way, and count too.
        let mut tar = tar::Archive::new(MultiGzDecoder::new(bytes).take(MOST_BYTES + 1));
        let read = self.read_tar(&mut tar);
        let mut rest = tar.into_inner();
        // The checksum comes last.
        let read = read.and_then(|()| io::copy(&mut rest, &mut io::sink()).map_err(damaged));
        if rest.limit() == 0 { Err(too_large()) } else { read.map(drop) }
    }

    fn read_tar(&mut self, tar: &mut tar::Archive<impl Read>) -> Result<()> {
        for file in tar.entries().map_err(damaged)? {
            let file = file.map_err(damaged)?;
            let name = self.admit(&file.path_bytes(), file.size())?;
            let entry = match file.header().entry_type() {
                tar::EntryType::XGlobalHeader => continue,
                tar::EntryType::Directory => Entry::Folder,
                tar::EntryType::Regular => Entry::File { bytes: file.size() },
                _ => Entry::Other,
            };
            self.add(name, entry, file)?;
        }
        Ok(())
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

    fn add(&mut self, mut name: String, entry: Entry, content: impl Read) -> Result<()> {
        let mut data = Vec::new();
        match entry {
            _ if name.is_empty() => return Ok(()),
            Entry::Folder => name.push('/'),
            Entry::File { bytes } if !name.rsplit('/').next().is_some_and(is_credential) => {
                if content.take(bytes + 1).read_to_end(&mut data).map_err(damaged)? as u64 != bytes
                {
                    return Err(damaged("an entry is not of the size that it states"));
                }
            }
            Entry::File { .. } | Entry::Other => {}
        }
        self.entries.insert(name, (entry, data));
        Ok(())
    }
}

impl SourceTree for Archive {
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
        let (_, data) = self.entries.get(name)?;
        (data.len() <= quota::FILE_BYTES).then(|| data.clone())
    }
}

impl ImportSource for Archive {
    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let found = self.entries.get(name).map(|(_, data)| data.clone());
        found.ok_or_else(|| damaged(format!("it lacks {name}")))
    }

    fn lend_objects(&self, git_dir: &str, history: &mut History) -> Result<()> {
        let objects = format!("{git_dir}objects/");
        for (name, (entry, data)) in &self.entries {
            if let (Some(name), Entry::File { .. }) = (name.strip_prefix(&objects), entry)
                && !name.contains("/._")
            {
                history.add_object_file(name, data)?;
            }
        }
        Ok(())
    }
}

/// Makes a zip that [`Archive::unpack`] takes.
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

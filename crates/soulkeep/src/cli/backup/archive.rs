//! The backup file: a gzipped tar, whose format `docs/guides/backup.md` states.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use chrono::{DateTime, Utc};
use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use crate::serve::data_dir::{ADMIN_KEY, SECRET_KEY};

pub const SECRETS: [&str; 2] = [ADMIN_KEY, SECRET_KEY];
const FORMAT: &str = "soulkeep-backup";
const VERSION: u64 = 1;
const MANIFEST: &str = "manifest.json";
const DUMP: &str = "database.dump";
/// For each member but the dump.
const SMALL_BYTES: u64 = 64 * 1024;

/// Each key file's content, by its name.
pub type Secrets = BTreeMap<&'static str, Vec<u8>>;

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("it is not a Soulkeep backup")]
    Foreign,
    #[error("it has format version {0}, and this Soulkeep reads {VERSION}. Use a newer Soulkeep")]
    Version(u64),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it is damaged or cut short, or the disk is full: {0}")]
    Io(#[from] io::Error),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    version: u64,
    soulkeep: String,
    pub postgres: u32,
    pub created_at: DateTime<Utc>,
    /// The key files that follow.
    secrets: Vec<String>,
}

impl Manifest {
    pub fn new(postgres: u32, secrets: &Secrets) -> Self {
        Self {
            format: FORMAT.to_owned(),
            version: VERSION,
            soulkeep: env!("CARGO_PKG_VERSION").to_owned(),
            postgres,
            created_at: Utc::now(),
            secrets: secrets.keys().map(|name| (*name).to_owned()).collect(),
        }
    }

    /// The version is read first, as another one may have other fields.
    fn parse(bytes: &[u8]) -> Result<Self, ArchiveError> {
        #[derive(Deserialize)]
        struct Header {
            format: String,
            version: u64,
        }
        let header = serde_json::from_slice::<Header>(bytes).ok();
        match header.filter(|header| header.format == FORMAT).map(|header| header.version) {
            Some(VERSION) => serde_json::from_slice(bytes)
                .map_err(|error| ArchiveError::Damaged(format!("{MANIFEST}: {error}"))),
            Some(other) => Err(ArchiveError::Version(other)),
            None => Err(ArchiveError::Foreign),
        }
    }
}

pub fn pack(to: File, manifest: &Manifest, secrets: &Secrets, mut dump: File) -> io::Result<()> {
    let mut tar = tar::Builder::new(GzEncoder::new(to, Compression::fast()));
    let mut add = |name: &str, size: u64, content: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(manifest.created_at.timestamp().unsigned_abs());
        tar.append_data(&mut header, name, content)
    };
    let json = serde_json::to_vec_pretty(manifest)?;
    for (name, bytes) in [(&MANIFEST, &json)].into_iter().chain(secrets) {
        add(name, bytes.len() as u64, &mut bytes.as_slice())?;
    }
    dump.rewind()?;
    add(DUMP, dump.metadata()?.len(), &mut dump)?;
    tar.into_inner()?.finish()?.sync_all()
}

/// Copies the database into `dump`. No member's name is ever used as a path.
pub fn unpack(from: File, dump: &mut File) -> Result<(Manifest, Secrets), ArchiveError> {
    let mut tar = tar::Archive::new(GzDecoder::new(BufReader::new(from)));
    let mut members = tar.entries()?;
    let first = members.next().and_then(Result::ok);
    let first = first.filter(|member| *member.path_bytes() == *MANIFEST.as_bytes());
    let manifest = Manifest::parse(&small(first.ok_or(ArchiveError::Foreign)?)?)?;

    let (mut secrets, mut has_dump) = (Secrets::new(), false);
    for member in members {
        let mut member = member?;
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        match SECRETS.into_iter().find(|secret| *secret == name) {
            Some(secret) => _ = secrets.insert(secret, small(member)?),
            None if name == DUMP && !has_dump => has_dump = io::copy(&mut member, dump)? > 0,
            None => return Err(ArchiveError::Damaged(format!("it should not hold {name:?}"))),
        }
    }
    // The checksum comes after the last member.
    io::copy(&mut tar.into_inner(), &mut io::sink())?;
    let missing = manifest.secrets.iter().find(|name| !secrets.contains_key(name.as_str()));
    if let Some(name) = missing.map(String::as_str).or((!has_dump).then_some(DUMP)) {
        return Err(ArchiveError::Damaged(format!("{name} is missing")));
    }
    dump.rewind()?;
    Ok((manifest, secrets))
}

fn small(member: impl Read) -> Result<Vec<u8>, ArchiveError> {
    let mut bytes = Vec::new();
    match member.take(SMALL_BYTES).read_to_end(&mut bytes)? as u64 {
        SMALL_BYTES => Err(ArchiveError::Damaged("a key or the manifest is too large".to_owned())),
        _ => Ok(bytes),
    }
}

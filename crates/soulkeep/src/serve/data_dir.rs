//! The data directory: one server's lock, identity, generated keys and clones.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use uuid::Uuid;

use crate::config::{AdminToken, SecretKey};

pub const ADMIN_KEY: &str = "admin.key";
pub const SECRET_KEY: &str = "secret.key";
pub const CLUSTER: &str = "postgres";
pub const MEMORY: &str = "memory";
/// Where `soulkeep restore` builds what it has yet to move into place.
pub const RESTORING: &str = "restore.unfinished";
/// The key that `soulkeep secret-key` is changing to, until the database has it.
const NEXT_SECRET_KEY: &str = "secret.key.next";
const SERVER_ID: &str = "server-id";
const ADDRESS: &str = "server.url";

#[derive(Debug, thiserror::Error)]
pub enum DataDirError {
    #[error(
        "another Soulkeep server is using the data directory {0}. Stop it, or give this one its \
         own with --data-dir"
    )]
    InUse(PathBuf),
    #[error(
        "a restore into {0} did not finish. Run `soulkeep restore` again, or delete that directory"
    )]
    HalfRestored(PathBuf),
    #[error("{path} {detail}. Restore it, or delete it to have a new one made")]
    Damaged { path: PathBuf, detail: &'static str },
    #[error("cannot use {path} for the data directory: {error}")]
    Io { path: PathBuf, error: io::Error },
}

/// Invariant: no other server uses the directory while this exists.
pub struct DataDir {
    root: PathBuf,
    /// The kernel frees the lock however the process ends, so it is never stale.
    _lock: File,
}

impl DataDir {
    pub fn open(root: PathBuf) -> Result<Self, DataDirError> {
        let dir = Self::lock(root)?;
        if dir.root.join(RESTORING).exists() {
            return Err(DataDirError::HalfRestored(dir.root));
        }
        create_private(&dir.memory()).map_err(at(&dir.memory()))?;
        Ok(dir)
    }

    /// Claims the directory, whatever state it is in.
    pub fn lock(root: PathBuf) -> Result<Self, DataDirError> {
        create_private(&root).map_err(at(&root))?;
        let path = root.join("server.lock");
        let lock = private_file(&path).map_err(at(&path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(DataDirError::InUse(root)),
            Err(TryLockError::Error(error)) => return Err(at(&path)(error)),
        }
        Ok(Self { root, _lock: lock })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn memory(&self) -> PathBuf {
        self.root.join(MEMORY)
    }

    pub fn cluster(&self) -> PathBuf {
        self.root.join(CLUSTER)
    }

    pub fn admin_key_path(&self) -> PathBuf {
        self.root.join(ADMIN_KEY)
    }

    pub fn server_id(&self) -> Result<Uuid, DataDirError> {
        let parse = |text: String| text.trim().parse().map_err(|_| "must hold a UUID");
        self.kept(SERVER_ID, || Ok(Uuid::now_v7().to_string()), parse)
    }

    pub fn admin_key(&self) -> Result<AdminToken, DataDirError> {
        let generate = || Ok(format!("sk_{}", BASE64_URL_SAFE_NO_PAD.encode(random()?)));
        self.kept(ADMIN_KEY, generate, AdminToken::try_from)
    }

    /// The stored key, or else a new one that is not stored yet.
    pub fn secret_key(&self) -> Result<SecretKey, DataDirError> {
        let path = self.root.join(SECRET_KEY);
        match path.try_exists().map_err(at(&path))? {
            true => {
                self.kept(SECRET_KEY, || Err(io::ErrorKind::NotFound.into()), SecretKey::try_from)
            }
            false => random().map(SecretKey).map_err(at(&path)),
        }
    }

    /// Once the database has shown that it holds no secrets under another key.
    pub fn keep_secret_key(&self, key: &SecretKey) -> Result<(), DataDirError> {
        self.kept(SECRET_KEY, || Ok(BASE64_STANDARD.encode(key.0)), SecretKey::try_from).map(drop)
    }

    pub fn has_secret_key(&self) -> bool {
        self.root.join(SECRET_KEY).exists()
    }

    pub fn is_changing_secret_key(&self) -> bool {
        self.root.join(NEXT_SECRET_KEY).exists()
    }

    /// Stored before its first use, so that a change that was cut off goes on with the same one.
    pub fn next_secret_key(&self, wanted: Option<&SecretKey>) -> Result<SecretKey, DataDirError> {
        let generate = || Ok(BASE64_STANDARD.encode(wanted.map_or_else(random, |key| Ok(key.0))?));
        let key = self.kept(NEXT_SECRET_KEY, generate, SecretKey::try_from)?;
        // Root may be doing this for a server that runs as another user.
        if let Ok(servers) = self.root.join(SERVER_ID).metadata() {
            let path = self.root.join(NEXT_SECRET_KEY);
            chown(&path, Some(servers.uid()), None).map_err(at(&path))?;
        }
        Ok(key)
    }

    /// Once the database has nothing under the old key.
    pub fn adopt_next_secret_key(&self) -> Result<(), DataDirError> {
        let path = self.root.join(SECRET_KEY);
        let renamed = fs::rename(self.root.join(NEXT_SECRET_KEY), &path);
        renamed.and_then(|()| File::open(&self.root)?.sync_all()).map_err(at(&path))
    }

    /// Tells clients on this machine where the server listens, until the result is dropped.
    pub fn publish_address(&self, url: &str) -> Result<Published, DataDirError> {
        let path = self.root.join(ADDRESS);
        let file = self.write_atomically(&path, url).map_err(at(&path))?;
        file.lock().map_err(at(&path))?;
        Ok(Published { path, _lock: file })
    }

    /// Reads a one-line file, generating it first if it is missing. One that is there is never
    /// replaced, as it may be the only copy of a key.
    fn kept<T>(
        &self,
        name: &str,
        generate: impl FnOnce() -> io::Result<String>,
        parse: impl FnOnce(String) -> Result<T, &'static str>,
    ) -> Result<T, DataDirError> {
        let path = self.root.join(name);
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                generate().and_then(|line| self.write_atomically(&path, &line).map(|_| line))
            }
            read => read.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        };
        parse(text.map_err(at(&path))?).map_err(|detail| DataDirError::Damaged { path, detail })
    }

    fn write_atomically(&self, path: &Path, line: &str) -> io::Result<File> {
        let unfinished = path.with_added_extension("new");
        let mut file = private_file(&unfinished)?;
        writeln!(file, "{line}")?;
        file.sync_all()?;
        fs::rename(unfinished, path)?;
        File::open(&self.root)?.sync_all()?;
        Ok(file)
    }
}

/// The address file, locked. One that a crash left is unlocked, which tells clients not to send
/// the key to whatever has that port now.
pub struct Published {
    path: PathBuf,
    _lock: File,
}

impl Drop for Published {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The URL of the server that is running on a data directory, if one is.
pub fn running_at(root: &Path) -> Result<Option<String>, DataDirError> {
    let path = root.join(ADDRESS);
    let mut file = match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(at(&path))?,
    };
    match file.try_lock_shared() {
        Ok(()) => Ok(None),
        Err(TryLockError::Error(error)) => Err(at(&path)(error)),
        Err(TryLockError::WouldBlock) => {
            let mut url = String::new();
            file.read_to_string(&mut url).map_err(at(&path))?;
            Ok(Some(url.trim().to_owned()))
        }
    }
}

fn create_private(dir: &Path) -> io::Result<()> {
    if dir.is_file() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
    // A folder that holds things already may be shared on purpose, as `/tmp` is. And a mounted
    // volume may refuse the change, which is no reason not to start.
    if dir.read_dir()?.next().is_none() {
        let _ = fs::set_permissions(dir, Permissions::from_mode(0o700));
    }
    Ok(())
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(true).mode(0o600).open(path)
}

fn random() -> io::Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> DataDirError {
    move |error| DataDirError::Io { path: path.to_owned(), error }
}

//! The names inside the cluster's folder.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::error::{ClusterError, cannot};

/// Invariant: the path is absolute, so it means the same to Postgres as to us.
pub(super) struct Layout(PathBuf);

impl Layout {
    pub fn create(dir: &Path) -> Result<Self, ClusterError> {
        DirBuilder::new().recursive(true).mode(0o700).create(dir).map_err(cannot("create", dir))?;
        dir.canonicalize().map(Self).map_err(cannot("resolve", dir))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn data(&self) -> PathBuf {
        self.0.join("data")
    }

    pub fn unfinished_data(&self) -> PathBuf {
        self.0.join("data.new")
    }

    pub fn pid_file(&self) -> PathBuf {
        self.data().join("postmaster.pid")
    }

    pub fn socket(&self) -> PathBuf {
        self.0.join("socket")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("postgres.log")
    }

    pub fn downloads(&self) -> PathBuf {
        self.0.join("downloads")
    }
}

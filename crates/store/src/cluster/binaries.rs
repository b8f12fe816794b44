//! Finds the Postgres programs that suit a cluster.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use super::download;
use super::error::ClusterError;
use super::layout::Layout;
use super::runner::Runner;

const OLDEST_MAJOR: u32 = 15;
const DOWNLOADED_MAJOR: u32 = 17;

/// Folders whose entries with the given prefix each hold one version's `bin`.
const PACKAGE_FOLDERS: [(&str, &str); 5] = [
    ("/usr/lib/postgresql", ""),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/home/linuxbrew/.linuxbrew/opt", "postgresql"),
    ("/usr", "pgsql-"),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Binaries {
    pub dir: PathBuf,
    pub major: u32,
}

/// `needed` is the major version of the cluster, if there is one already.
pub(super) fn obtain(
    runner: Runner,
    layout: &Layout,
    needed: Option<u32>,
    may_download: bool,
) -> Result<Binaries, ClusterError> {
    let downloads = runner.downloads(layout);
    let installed = installed(runner, &downloads);
    if let Some(binaries) = pick(&installed, needed) {
        return Ok(binaries.clone());
    }
    let download = if may_download {
        let major = needed.unwrap_or(DOWNLOADED_MAJOR);
        match download::install(download::SOURCE, major, &downloads) {
            Ok(dir) => match probe(runner, &dir) {
                Some(binaries) => return Ok(binaries),
                None => format!("the download in {} does not run on this system", dir.display()),
            },
            Err(reason) => format!("downloading it failed: {reason}"),
        }
    } else {
        "downloading it is turned off".to_owned()
    };
    Err(match needed {
        None => ClusterError::NotInstalled { download },
        Some(major) => {
            let found = describe(&installed);
            ClusterError::WrongVersion { dir: layout.data(), major, found, download }
        }
    })
}

/// In order of preference: as on `PATH`, then the newest first.
fn installed(runner: Runner, downloads: &Path) -> Vec<Binaries> {
    let folders = PACKAGE_FOLDERS.iter().map(|(folder, prefix)| (Path::new(folder), *prefix));
    let mut packaged: Vec<Binaries> = folders
        .chain([(downloads, download::PREFIX)])
        .flat_map(|(folder, prefix)| {
            let entries = folder.read_dir().into_iter().flatten().flatten();
            entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        })
        .filter_map(|entry| probe(runner, &entry.path().join("bin")))
        .collect();
    packaged.sort_by_key(|binaries| Reverse(binaries.major));

    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter(|dir| dir.is_absolute());
    on_path.filter_map(|dir| probe(runner, &dir)).chain(packaged).collect()
}

fn pick(installed: &[Binaries], needed: Option<u32>) -> Option<&Binaries> {
    installed.iter().find(|found| needed.map_or(found.major >= OLDEST_MAJOR, |n| found.major == n))
}

/// Asks as the runner, which passes over programs that only root can reach.
fn probe(runner: Runner, dir: &Path) -> Option<Binaries> {
    // A link on PATH leads to the folder that has the other programs too.
    let postgres = dir.join("postgres").canonicalize().ok()?;
    let dir = postgres.parent().filter(|dir| dir.join("initdb").is_file())?.to_owned();
    let output = runner.command(&postgres).arg("--version").output().ok()?;
    Some(Binaries { dir, major: major_of(&String::from_utf8_lossy(&output.stdout))? })
}

fn major_of(version_line: &str) -> Option<u32> {
    let (_, version) = version_line.split_once("(PostgreSQL) ")?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn describe(installed: &[Binaries]) -> String {
    let each = installed.iter().map(|found| format!("{} in {}", found.major, found.dir.display()));
    match each.collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "nor is any other version".to_owned(),
        list => format!("found {list}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_every_packager() {
        assert_eq!(major_of("postgres (PostgreSQL) 15.18 (Debian 15.18-0+deb12u1)\n"), Some(15));
        assert_eq!(major_of("postgres (PostgreSQL) 18beta1\n"), Some(18));
        assert_eq!(major_of("postgres (PostgreSQL) 9.6.24\n"), Some(9));
        assert_eq!(major_of(""), None);
    }

    #[test]
    fn a_new_cluster_takes_the_first_recent_version_and_an_old_one_its_own() {
        let installed = [14, 17, 15].map(|major| Binaries { dir: PathBuf::new(), major });
        let picked = |needed| pick(&installed, needed).map(|found| found.major);
        assert_eq!(picked(None), Some(17));
        assert_eq!(picked(Some(15)), Some(15));
        assert_eq!(picked(Some(16)), None);
        assert_eq!(pick(&installed[..1], None), None);
    }
}

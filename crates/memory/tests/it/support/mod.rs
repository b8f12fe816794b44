//! A server that drives its clone the way the engine does.

mod origin;

use std::cell::{Cell, RefCell, RefMut};
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::rc::Rc;

use chrono::{DateTime, Utc};
use origin::Database;
use soulkeep_core::capacity::RootLimits;
use soulkeep_core::history::{ActorKind, Cause, Change, NewCommit, Origin, Push};
use soulkeep_core::path::MemoryPath;
use soulkeep_core::warning::Warning;
use soulkeep_memory::{Capture, MemoryError, Root};
use tempfile::TempDir;

pub const SOUL: &str = "Be kind.\n";
pub const NOTES: &str = "one\ntwo\nthree\nfour\nfive\n";

/// The warnings of one sync, each as its code and then any path.
#[derive(Debug, Default, PartialEq)]
pub struct Report {
    pub standing: Vec<String>,
    pub events: Vec<String>,
}

pub struct Server {
    pub limits: RootLimits,
    pub clock: Rc<Cell<i64>>,
    pub home: TempDir,
    db: Rc<RefCell<Database>>,
}

impl Server {
    /// A bot with `SOUL.md` and `MEMORY.md`.
    pub fn new() -> Self {
        let server = Self::on(Rc::default(), Rc::new(Cell::new(1_700_000_000)));
        let mut root = Root::open(&server.dir()).unwrap();
        let files = [change("SOUL.md", Some(SOUL)), change("MEMORY.md", Some(NOTES))];
        let push = server.db().build(&files, &Cause::system(), "Create", server.now()).unwrap();
        let push = push.unwrap();
        root.receive(&push.objects, None).unwrap();
        assert!(server.db().store(None, push));
        root.checkout(server.origin()).unwrap();
        server
    }

    pub fn replica(&self) -> Self {
        let replica = Self::on(self.db.clone(), self.clock.clone());
        assert_eq!(replica.sync(), Report::default());
        replica
    }

    fn on(db: Rc<RefCell<Database>>, clock: Rc<Cell<i64>>) -> Self {
        Self { limits: RootLimits::default(), clock, home: TempDir::new().unwrap(), db }
    }

    pub fn db(&self) -> RefMut<'_, Database> {
        self.db.borrow_mut()
    }

    pub fn origin(&self) -> Origin {
        self.db().at.unwrap()
    }

    pub fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp(self.clock.replace(self.clock.get() + 1), 0).unwrap()
    }

    /// The steps of a sync up to the capture, after which a test may stop.
    pub fn capture(&self) -> (Root, Capture) {
        self.mending(|mut root| self.try_capture(&mut root).map(|capture| (root, capture)))
    }

    pub fn store(&self, push: Option<Push>) {
        let on = self.origin();
        assert!(self.db().store(Some(on), push.unwrap()));
    }

    pub fn sync(&self) -> Report {
        self.mending(|mut root| self.try_sync(&mut root))
    }

    /// The steps of a write up to the commit, after which a test may stop.
    pub fn commit(&self, changes: &[Change]) -> (Root, Option<Push>) {
        self.mending(|mut root| {
            self.try_sync(&mut root)?;
            let cause = Cause::by(ActorKind::Api, "admin");
            let push = self.db().build(changes, &cause, "Write", self.now())?;
            root.receive(push.as_ref().map_or(&[], |push| &push.objects), None)?;
            Ok((root, push))
        })
    }

    pub fn apply(&self, changes: &[Change]) {
        let (mut root, push) = self.commit(changes);
        self.store(push);
        root.checkout(self.origin()).unwrap();
    }

    pub fn write(&self, path: &str, text: &str) {
        self.apply(&[change(path, Some(text))]);
    }

    /// Damage is cured by one rebuild.
    fn mending<T>(&self, work: impl Fn(Root) -> Result<T, MemoryError>) -> T {
        let root = Root::open(&self.dir()).unwrap();
        if root.version() <= self.origin().version {
            match work(root) {
                Err(error) if error.is_damage() => {}
                done => return done.unwrap(),
            }
        }
        work(Root::rebuild(&self.dir()).unwrap()).unwrap()
    }

    fn try_capture(&self, root: &mut Root) -> Result<Capture, MemoryError> {
        let origin = self.origin();
        if root.version() != origin.version {
            let objects = self.db().newer_than(root.version());
            objects.chunks(150).try_for_each(|page| root.receive(page, None))?;
            root.receive(&[], Some(origin.version))?;
        }
        root.capture(origin, self.limits, self.now())
    }

    fn try_sync(&self, root: &mut Root) -> Result<Report, MemoryError> {
        let capture = self.try_capture(root)?;
        if capture.push.is_some() {
            self.store(capture.push);
        }
        root.checkout(self.origin())?;
        Ok(Report { standing: codes(&capture.standing), events: codes(&capture.events) })
    }

    pub fn stored(&self, path: &str) -> Option<String> {
        let db = self.db();
        db.files.get(path).map(|&blob| String::from_utf8_lossy(db.data(blob)).into_owned())
    }

    pub fn paths(&self) -> Vec<String> {
        self.db().files.keys().cloned().collect()
    }

    pub fn commit_count(&self) -> usize {
        self.db().commits.len()
    }

    pub fn last_commit(&self) -> NewCommit {
        self.db().commits.last().unwrap().clone()
    }

    pub fn dir(&self) -> PathBuf {
        self.home.path().join("memory root")
    }

    pub fn at(&self, path: &str) -> PathBuf {
        self.dir().join(path)
    }

    /// Saves a file as an editor would.
    pub fn save(&self, path: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), bytes).unwrap();
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.at(path)).or_else(|_| fs::remove_dir_all(self.at(path))).unwrap();
    }

    pub fn on_disk(&self, path: &str) -> Option<String> {
        fs::read(self.at(path)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn try_git(&self, args: &[&str]) -> Output {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        git.env("HOME", self.home.path()).env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_EDITOR", "true");
        git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]);
        git.args(["-c", "maintenance.auto=false"]);
        git.args(args).current_dir(self.dir()).output().unwrap()
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.try_git(args);
        let [out, err] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
        assert!(output.status.success(), "git {args:?}: {out}{err}");
        out.trim_end().to_owned()
    }

    /// Commits everything as Ada, and returns the id.
    #[track_caller]
    pub fn commit_by_hand(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// The folder is the origin's head, git is content, and another sync finds nothing to do.
    #[track_caller]
    pub fn assert_settled(&self) {
        let origin = self.origin();
        assert_eq!(self.git(&["rev-parse", "HEAD"]), origin.head.to_string());
        assert_eq!(self.git(&["status", "--porcelain"]), "");
        self.git(&["fsck", "--strict"]);
        for path in self.paths() {
            assert_eq!(self.on_disk(&path), self.stored(&path), "{path}");
        }
        assert_eq!(self.sync(), Report::default());
        assert_eq!(self.origin(), origin);
    }
}

pub fn change(path: &str, text: Option<&str>) -> Change {
    Change { path: MemoryPath::parse(path).unwrap(), content: text.map(Into::into) }
}

/// The name under which a conflict keeps `text`.
pub fn conflict_copy(stem: &str, text: &str, extension: &str) -> String {
    let id = soulkeep_memory::blob_id(text.as_bytes()).to_string();
    format!("{stem}.conflict-{}{extension}", &id[..8])
}

pub fn codes(warnings: &[Warning]) -> Vec<String> {
    let shown = warnings.iter().map(|w| format!("{} {}", w.code, w.path.as_deref().unwrap_or("")));
    shown.map(|text| text.trim_end().to_owned()).collect()
}

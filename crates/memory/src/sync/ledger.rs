//! The file that holds a clone's state, laid out so that one person's part can be read alone.
//!
//! It has a line of JSON for its [`Summary`], one for the state less the base's files, and then one
//! for each file, sorted by person and path. An earlier form is the whole state on one line.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use serde::{Deserialize, Serialize};
use soulkeep_core::history::ObjectId;
use soulkeep_core::layout::person_folder;
use soulkeep_core::selection::Selection;
use soulkeep_core::warning::Warning;

use super::clone_state::CloneState;
use crate::disk::{Known, Stamp};
use crate::error::{At, Result, if_present};
use crate::git::layout;
use crate::status::FEW_PEOPLE;

const LEDGER: &str = "soulkeep/ledger.json";
/// With more than this in `private/`, a root counts as having many people however few they are.
const FEW_FILES: usize = 10 * FEW_PEOPLE;
/// A few lines, since a search reads one at each place that it tries.
const BUFFER_BYTES: usize = 1_024;

#[derive(Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The commit that the work files were last brought up to.
    pub tip: Option<ObjectId>,
    /// Nothing is left for a sync to finish or to report.
    pub is_settled: bool,
    pub standing: Vec<Warning>,
    people: usize,
    people_files: usize,
    state_bytes: u64,
    files_bytes: u64,
}

impl Summary {
    pub fn has_many_people(&self) -> bool {
        self.people > FEW_PEOPLE || self.people_files > FEW_FILES
    }
}

/// The person's folder, or "" for a shared file; the path; the blob; the size; the stamp.
#[derive(Serialize, Deserialize)]
struct Line<S>(String, S, ObjectId, u64, Option<(u64, u64, i64, i64)>);

impl<S> Line<S> {
    fn of(path: S, person: String, Known { blob, size, stamp }: Known) -> Self {
        Self(person, path, blob, size, stamp.map(|s| (s.inode, s.size, s.modified, s.changed)))
    }

    fn into_file(self) -> (S, Known) {
        let Self(_, path, blob, size, stamp) = self;
        let stamp =
            stamp.map(|(inode, size, modified, changed)| Stamp { inode, size, modified, changed });
        (path, Known { blob, size, stamp })
    }
}

impl CloneState {
    /// `None` when it is missing or half-written.
    pub fn load(git_dir: &Path) -> Result<Option<Self>> {
        let path = git_dir.join(LEDGER);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => None,
            read => if_present(read).at(&path)?,
        };
        Ok(bytes.and_then(|bytes| Self::parse(&bytes)))
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let Some(end) = bytes.iter().position(|&byte| byte == b'\n') else {
            let earlier: Self = serde_json::from_slice(bytes).ok()?;
            return Some(Self { is_unsaved: true, ..earlier });
        };
        let summary: Summary = serde_json::from_slice(&bytes[..end]).ok()?;
        let (state, files) = bytes[end + 1..].split_at_checked(summary.state_bytes as usize)?;
        let mut state: Self = serde_json::from_slice(state).ok()?;
        if let Some(base) = &mut state.base {
            let lines = serde_json::Deserializer::from_slice(files).into_iter::<Line<String>>();
            base.files = lines.map(|line| line.ok().map(Line::into_file)).collect::<Option<_>>()?;
        }
        (files.len() as u64 == summary.files_bytes)
            .then_some(Self { standing: summary.standing, ..state })
    }

    pub fn save(&mut self, git_dir: &Path) -> Result<()> {
        let files = self.base.as_mut().map(|base| std::mem::take(&mut base.files));
        let bytes = self.encode(files.as_ref().unwrap_or(&BTreeMap::new()));
        if let Some((base, files)) = self.base.as_mut().zip(files) {
            base.files = files;
        }
        layout::replace(git_dir, LEDGER, &bytes.at(&git_dir.join(LEDGER))?)?;
        self.is_unsaved = false;
        Ok(())
    }

    fn encode(&self, files: &BTreeMap<String, Known>) -> io::Result<Vec<u8>> {
        let line = |(path, known)| {
            Line::of(path, person_folder(String::as_str(path)).unwrap_or_default(), known)
        };
        let mut lines = Vec::from_iter(files.iter().map(|(path, known)| line((path, *known))));
        lines.sort_by(|a, b| a.0.cmp(&b.0));
        let mut rest = Vec::new();
        write_line(&mut rest, self)?;
        let state_bytes = rest.len() as u64;
        lines.iter().try_for_each(|line| write_line(&mut rest, line))?;

        let private = &lines[lines.partition_point(|line| line.0.is_empty())..];
        let base = self.base.as_ref();
        let summary = Summary {
            tip: base.and_then(|base| base.tip),
            is_settled: base.is_some_and(|it| !it.drifted && !it.index_stale && !it.guessed)
                && self.pending.is_none()
                && !self.rebuilt
                && self.notices.is_empty()
                && self.standing.is_empty(),
            standing: self.standing.clone(),
            people: private.chunk_by(|a, b| a.0 == b.0).count(),
            people_files: private.len(),
            state_bytes,
            files_bytes: rest.len() as u64 - state_bytes,
        };
        let mut bytes = Vec::with_capacity(BUFFER_BYTES + rest.len());
        write_line(&mut bytes, &summary)?;
        bytes.extend(rest);
        Ok(bytes)
    }
}

fn write_line(bytes: &mut Vec<u8>, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *bytes, value)?;
    bytes.push(b'\n');
    Ok(())
}

/// One version of the file, read without the clone's lock. A save replaces it in one step.
pub struct Ledger {
    pub summary: Summary,
    reader: BufReader<File>,
    /// Where the line after `next` starts, and where the file ends.
    at: u64,
    end: u64,
    next: Option<Line<String>>,
}

impl Ledger {
    /// `None` unless it is whole, and in the present form.
    pub fn open(git_dir: &Path) -> Option<Self> {
        let file = File::open(git_dir.join(LEDGER)).ok()?;
        let end = file.metadata().ok()?.len();
        let (mut reader, mut first) = (BufReader::with_capacity(BUFFER_BYTES, file), Vec::new());
        reader.read_until(b'\n', &mut first).ok()?;
        let summary: Summary = serde_json::from_slice(&first).ok()?;
        let at = (first.len() as u64).checked_add(summary.state_bytes)?;
        reader.seek_relative(i64::try_from(summary.state_bytes).ok()?).ok()?;
        let is_whole = end.checked_sub(at) == Some(summary.files_bytes);
        is_whole.then_some(Self { summary, reader, at, end, next: None })
    }

    pub fn files(&mut self, selection: &Selection) -> io::Result<BTreeMap<String, Known>> {
        let mut files = BTreeMap::new();
        self.advance()?;
        self.take_while(&mut files, |person| {
            person.is_empty() || *selection == Selection::Everyone
        })?;
        if let Selection::Only(folders) = selection {
            for folder in folders {
                self.skip_to(folder)?;
                self.take_while(&mut files, |person| person == folder)?;
            }
        }
        Ok(files)
    }

    pub fn people(mut self) -> io::Result<BTreeSet<String>> {
        let mut people = Vec::new();
        self.advance()?;
        while let Some(Line(person, ..)) = self.advance()? {
            people.push(person);
        }
        Ok(people.into_iter().filter(|person| !person.is_empty()).collect())
    }

    fn take_while(
        &mut self,
        files: &mut BTreeMap<String, Known>,
        is_wanted: impl Fn(&str) -> bool,
    ) -> io::Result<()> {
        while self.next.as_ref().is_some_and(|line| is_wanted(&line.0)) {
            files.extend(self.advance()?.map(Line::into_file));
        }
        Ok(())
    }

    /// Moves on to the first line whose person is not before `folder`.
    fn skip_to(&mut self, folder: &str) -> io::Result<()> {
        let is_before = |this: &Self| this.next.as_ref().is_some_and(|line| *line.0 < *folder);
        if !is_before(self) {
            return Ok(());
        }
        // Every line that ends at or before `low` is before the folder's.
        let (mut low, mut high) = (self.at, self.end);
        while high > low + BUFFER_BYTES as u64 {
            let middle = low.midpoint(high);
            self.reader.seek(SeekFrom::Start(middle))?;
            self.at = middle + self.reader.skip_until(b'\n')? as u64;
            self.advance()?;
            if is_before(self) { low = self.at } else { high = middle }
        }
        self.at = self.reader.seek(SeekFrom::Start(low))?;
        self.advance()?;
        while is_before(self) {
            self.advance()?;
        }
        Ok(())
    }

    /// Reads a line into `next`, and returns the one that was there.
    fn advance(&mut self) -> io::Result<Option<Line<String>>> {
        let mut bytes = Vec::new();
        self.at += self.reader.read_until(b'\n', &mut bytes)? as u64;
        let line = (!bytes.is_empty()).then(|| serde_json::from_slice(&bytes)).transpose()?;
        Ok(std::mem::replace(&mut self.next, line))
    }
}

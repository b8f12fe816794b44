//! How much a memory root may hold. Each person's private files have a quota of their own, so that
//! nobody can use up the room that others need.

use std::collections::HashMap;

use crate::layout::{Area, OWNER};
use crate::quota;
use crate::text::grouped;
use crate::warning::Warning;

/// Doctor warns from this share of a quota on.
pub const NEARLY_FULL_PERCENT: u64 = 80;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Size {
    pub files: usize,
    pub bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct RootLimits {
    /// For all files that are no one person's.
    pub shared: Size,
    /// For what the bot writes for one person.
    pub person: Size,
}

/// Whose quota a file counts towards.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Holder {
    Root,
    /// With the folded name of their folder.
    Person(String),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Full {
    #[error("{} is full: it may hold {} files; delete some first", .0.place(), grouped(*.1))]
    Files(Holder, usize),
    #[error("{} is full: it may hold {} bytes; delete some files first", .0.place(), .1)]
    Bytes(Holder, u64),
}

impl Default for RootLimits {
    fn default() -> Self {
        Self {
            shared: Size { files: quota::ROOT_FILES, bytes: quota::ROOT_BYTES },
            person: Size { files: quota::PERSON_FILES, bytes: quota::PERSON_BYTES },
        }
    }
}

impl RootLimits {
    /// Admins, imports and hand edits may put as much into a person's folder as into a whole root.
    pub fn for_admins(self) -> Self {
        let files = self.person.files.max(self.shared.files);
        Self { person: Size { files, bytes: self.person.bytes.max(self.shared.bytes) }, ..self }
    }

    pub fn of(self, holder: &Holder) -> Size {
        match holder {
            Holder::Root => self.shared,
            Holder::Person(folder) if folder == OWNER => self.for_admins().person,
            Holder::Person(_) => self.person,
        }
    }

    /// Whoever is over a limit already may still make changes that do not make it worse.
    fn check(self, holder: &Holder, before: Size, after: Size) -> Result<(), Full> {
        let limit = self.of(holder);
        if after.files > limit.files.max(before.files) {
            return Err(Full::Files(holder.clone(), limit.files));
        }
        if after.bytes > limit.bytes.max(before.bytes) {
            return Err(Full::Bytes(holder.clone(), limit.bytes));
        }
        Ok(())
    }

    pub fn warning(self, holder: &Holder, used: Size) -> Option<Warning> {
        let limit = self.of(holder);
        let share = |used: u64, limit: u64| used.saturating_mul(100) / limit.max(1);
        let percent =
            share(used.files as u64, limit.files as u64).max(share(used.bytes, limit.bytes));
        let (code, state) = match percent {
            100.. => ("quota_reached", "full, so the bot can add nothing there"),
            NEARLY_FULL_PERCENT.. => ("near_quota", "nearly full"),
            _ => return None,
        };
        let settings = match holder {
            Holder::Person(folder) if folder != OWNER => "max_person_files or max_person_bytes",
            _ => "max_root_files or max_root_bytes",
        };
        let detail = format!(
            "The quota of {} is {state}: {} of {} files, {} of {} bytes. Delete files, or raise {settings}.",
            holder.place(),
            grouped(used.files),
            grouped(limit.files),
            grouped(used.bytes as usize),
            grouped(limit.bytes as usize),
        );
        Some(Warning::new(code, detail))
    }
}

impl Holder {
    pub fn of(path: &str) -> Self {
        match Area::of_text(path) {
            Area::Private(folder) if !folder.is_empty() => Self::Person(folder),
            _ => Self::Root,
        }
    }

    fn place(&self) -> String {
        match self {
            Self::Root => "the memory root".to_owned(),
            Self::Person(folder) => format!("the folder private/{folder}/"),
        }
    }
}

impl Full {
    pub fn holder(&self) -> &Holder {
        match self {
            Self::Files(holder, _) | Self::Bytes(holder, _) => holder,
        }
    }
}

/// One file's size in bytes before and after a change. `None` where it does not exist.
#[derive(Debug, Clone, Copy)]
pub struct Resize<'a> {
    pub path: &'a str,
    pub from: Option<u64>,
    pub to: Option<u64>,
}

/// How much each holder has.
#[derive(Debug, Default)]
pub struct Usage(HashMap<Holder, Size>);

impl Usage {
    pub fn of<'a>(files: impl IntoIterator<Item = (&'a str, u64)>) -> Self {
        let mut usage = Self::default();
        for (path, bytes) in files {
            let size = usage.0.entry(Holder::of(path)).or_default();
            *size = Size { files: size.files + 1, bytes: size.bytes + bytes };
        }
        usage
    }

    pub fn by(&self, holder: &Holder) -> Size {
        self.0.get(holder).copied().unwrap_or_default()
    }

    /// Counts all of `changes`, or none if they do not fit.
    pub fn apply<'a>(
        &mut self,
        limits: RootLimits,
        changes: impl IntoIterator<Item = Resize<'a>>,
    ) -> Result<(), Full> {
        let mut after = HashMap::new();
        for Resize { path, from, to } in changes {
            let size = after.entry(Holder::of(path)).or_insert_with_key(|holder| self.by(holder));
            size.files = (size.files + usize::from(to.is_some())).saturating_sub(from.iter().len());
            size.bytes = (size.bytes + to.unwrap_or(0)).saturating_sub(from.unwrap_or(0));
        }
        after.iter().try_for_each(|(holder, size)| limits.check(holder, self.by(holder), *size))?;
        self.0.extend(after);
        Ok(())
    }

    /// Whether these files, by path and size, fit a new root.
    pub fn check_all<'a>(
        limits: RootLimits,
        files: impl IntoIterator<Item = (&'a str, u64)>,
    ) -> Result<(), Full> {
        let new =
            files.into_iter().map(|(path, bytes)| Resize { path, from: None, to: Some(bytes) });
        Self::default().apply(limits, new)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: RootLimits =
        RootLimits { shared: Size { files: 2, bytes: 100 }, person: Size { files: 1, bytes: 10 } };

    fn add(usage: &mut Usage, limits: RootLimits, path: &str) -> bool {
        usage.apply(limits, [Resize { path, from: None, to: Some(1) }]).is_ok()
    }

    #[test]
    fn a_full_root_and_a_full_person_leave_room_for_everyone_else() {
        let usage = &mut Usage::of([("SOUL.md", 1), ("a.md", 1), ("private/ann/USER.md", 1)]);
        assert!(!add(usage, LIMITS, "b.md") && !add(usage, LIMITS, "Private/Ann/b.md"));
        assert!(add(usage, LIMITS, "private/bob/USER.md"));
        assert!(add(usage, LIMITS, "USER.md") && add(usage, LIMITS, "private/owner/a.md"));
        assert!(!add(usage, LIMITS, "private/owner/b.md"));
        assert!(add(usage, LIMITS.for_admins(), "private/ann/b.md"));
    }

    #[test]
    fn whoever_is_over_may_shrink_but_not_grow() {
        let mut usage = Usage::of([("private/ann/USER.md", 50)]);
        let resize = |from, to| [Resize { path: "private/ann/USER.md", from, to }];
        assert!(usage.apply(LIMITS, resize(Some(50), Some(51))).is_err());
        assert!(usage.apply(LIMITS, resize(Some(50), Some(40))).is_ok());
    }
}

//! Turns the work found on disk into a push.

use chrono::{DateTime, Utc};
use soulkeep_core::capacity::RootLimits;
use soulkeep_core::history::{ActorKind, Cause, NewCommit, ObjectId, Origin, Push};
use soulkeep_core::warning::Warning;

use super::clone_state::{Base, Pending};
use super::edits::Survey;
use super::merge::merge;
use crate::error::Result;
use crate::git::tree::Edits;
use crate::root::{Capture, Root};
use crate::{warn, watch};

/// A push in the making.
pub(super) struct Draft {
    pub head: ObjectId,
    pub commits: Vec<NewCommit>,
    /// The base that the work files have once the push is stored.
    pub base: Base,
    pub events: Vec<Warning>,
    pub standing: Vec<Warning>,
    pub limits: RootLimits,
    pub now: DateTime<Utc>,
}

impl Draft {
    pub fn add(&mut self, commit: NewCommit) {
        self.head = commit.id;
        self.commits.push(commit);
    }
}

impl Root {
    /// Gathers hand edits and hand-made commits into a push on top of the origin's head. Until the
    /// origin is seen to have that push, the work counts as uncaptured.
    pub fn capture(
        &mut self,
        origin: Origin,
        limits: RootLimits,
        now: DateTime<Utc>,
    ) -> Result<Capture> {
        // Reading the head notices a lost object store even when nothing else is to be done.
        self.repo.tree_of(origin.head)?;
        watch::mark_scan(self.repo.dir());
        if let Some(why) = self.pause(origin.head)? {
            return self.finish(None, vec![why], Vec::new());
        }
        let base = self.settle(origin.head)?;
        let ((commits, events, standing), limits) = (Default::default(), limits.for_admins());
        let mut draft = Draft { head: origin.head, commits, base, events, standing, limits, now };

        let main = self.repo.main()?;
        let moved = main.filter(|&main| main != origin.head || draft.base.tip != Some(main));
        if let Some(main) = moved
            && !self.adopt(main, &mut draft)?
        {
            return self.finish(None, vec![warn::commits_too_large(origin.head)], Vec::new());
        }

        let survey = self.survey(&mut draft.base, limits)?;
        if !survey.edits.is_empty() || survey.restored || moved.is_some() {
            if self.repo.has_unmerged_files() {
                return self.finish(None, vec![warn::in_progress("a merge")], Vec::new());
            }
            // A git command that began during the scan may have been changing the files.
            if let Some(why) = self.pause(origin.head)? {
                return self.finish(None, vec![why], Vec::new());
            }
            if self.repo.main()? != main {
                return self.finish(None, Vec::new(), Vec::new());
            }
        }
        self.commit_edits(survey, &mut draft)?;
        self.conclude(origin, draft)
    }

    fn commit_edits(&self, survey: Survey, draft: &mut Draft) -> Result<()> {
        let Survey { edits, mut bases, mut skipped, restored } = survey;
        draft.events.extend(restored.then(warn::files_restored));
        if !edits.is_empty() {
            let merged = merge(&self.repo, draft.head, edits, &draft.base, draft.limits)?;
            bases.retain(|path, _| !merged.skipped.contains_key(path));
            bases.iter().for_each(|(path, known)| draft.base.set(path, *known));
            skipped.extend(merged.skipped);
            draft.events.extend(merged.conflicts);

            let before = self.repo.tree_of(draft.head)?;
            let tree = self.repo.edit_tree(Some(before), &merged.edits)?;
            if tree != before {
                let (cause, message) =
                    (Cause::by(ActorKind::Host, "host"), describe(&merged.edits));
                let parents = [draft.head];
                draft.add(self.repo.write_commit(tree, &parents, &cause, &message, draft.now)?);
            }
        }
        draft.standing.extend(skipped.iter().map(|(path, skip)| skip.about(path)));
        for (path, why) in &draft.base.behind {
            draft.standing.extend(why.as_ref().map(|why| warn::not_written(path, why)));
        }
        Ok(())
    }

    fn conclude(&mut self, origin: Origin, draft: Draft) -> Result<Capture> {
        let Draft { head, commits, mut base, events, standing, .. } = draft;
        if commits.is_empty() {
            if self.state.base.as_ref() != Some(&base) {
                base.vouched_by = head;
                self.state.base = Some(base);
                self.save()?;
            }
            return self.finish(None, standing, events);
        }
        let push = self.repo.push(Some(origin.head), head, commits)?;
        base.vouched_by = head;
        self.state.pending = Some(Pending { on: origin.head, base });
        self.save()?;
        self.finish(Some(push), standing, events)
    }

    fn finish(
        &mut self,
        push: Option<Push>,
        standing: Vec<Warning>,
        mut events: Vec<Warning>,
    ) -> Result<Capture> {
        // The notices stay in the clone's state until the checkout, in case the push is not stored.
        events.extend(self.state.notices.iter().cloned());
        self.state.reported = self.state.notices.len();
        let standing = warn::bounded(standing);
        self.state.is_unsaved |= self.state.standing != standing;
        self.state.standing.clone_from(&standing);
        Ok(Capture { push, standing, events: warn::bounded(events) })
    }
}

fn describe(edits: &Edits) -> String {
    match edits.first_key_value() {
        Some((path, Some(_))) if edits.len() == 1 => format!("Edit {path} by hand"),
        Some((path, None)) if edits.len() == 1 => format!("Delete {path} by hand"),
        _ => format!("Edit {} files by hand", edits.len()),
    }
}

//! What doctor says of a bot's files, of their quotas, and of the disk that holds them.

use soulkeep_core::capacity::{Holder, NEARLY_FULL_PERCENT, Size};
use soulkeep_core::layout::{OWNER, person_folder};
use soulkeep_core::selection::Selection;
use soulkeep_core::warning::Warning;
use soulkeep_core::{doctor, findings};
use soulkeep_store::bots::Bot;
use soulkeep_store::{files, origin};

use super::Doctor;
use crate::Result;
use crate::memory::Look;
use crate::page::{Cursor, Page};

/// Further people near their quota are only counted.
const PEOPLE_NAMED: usize = 20;

impl Doctor {
    /// The files of `count` people, and on the first page the shared ones.
    pub(super) async fn examine_files(
        &self,
        bot: &Bot,
        after: Option<&Cursor>,
        count: usize,
    ) -> Result<Page<Warning>> {
        if after.is_none() {
            self.memory.look_again(bot);
        }
        let view = self.memory.read(bot, Selection::NOBODY, Look::Whole).await?;
        let first = after.map_or("", |cursor| &cursor.0);
        let mut people = files::people(&self.db, bot.id, first, count as i64 + 1).await?;
        let next_cursor = people.get(count).and(people.get(count - 1)).cloned().map(Cursor);
        people.truncate(count);
        let page = Selection::Only(people.into_iter().collect());
        let mut view = self.files.with_odd_files(view, page.clone()).await?;

        let (screening, limits, selection) =
            (view.screening.clone(), bot.limits, view.selection.clone());
        view.load(&doctor::needs(&view.tree)).await?;
        let examine = view.run_blocking(move |tree| {
            let found = doctor::examine(tree, &selection, &limits, &screening);
            (found, Vec::from_iter(findings::of_names(tree).into_iter().map(|(_, found)| found)))
        });
        let (mut warnings, by_name) = examine.await?;
        warnings.retain(|warning| match warning.path.as_deref().and_then(person_folder) {
            Some(folder) => page.has_folder(&folder),
            None => after.is_none(),
        });
        if after.is_none() {
            warnings.extend(by_name);
            if let Some(fault) = self.memory.examine_disk().await? {
                view.disk.warnings.retain(|warning| warning.code != fault.code);
                warnings.push(fault);
            }
            warnings.append(&mut view.disk.warnings);
            warnings.extend(files::warnings(&self.db, bot.id).await?);
            warnings.extend(origin::recent_events(&self.db, bot.id).await?);
        }
        Ok(Page { items: warnings, next_cursor: next_cursor.map(|cursor| cursor.to_string()) })
    }

    /// Postgres adds up everyone's files, so this covers all people whatever the page.
    pub(super) async fn examine_quotas(&self, bot: &Bot) -> Result<Vec<Warning>> {
        let limits = self.memory.limits();
        let with_owner = Selection::Only([OWNER.to_owned()].into());
        let usage = self.memory.read(bot, with_owner, Look::Selected).await?.tree.usage();
        let own = [Holder::Root, Holder::Person(OWNER.to_owned())];
        let mut warnings =
            Vec::from_iter(own.iter().filter_map(|it| limits.warning(it, usage.by(it))));

        let share = |limit: u64| (limit * NEARLY_FULL_PERCENT).div_ceil(100);
        let least = Size {
            files: share(limits.person.files as u64) as usize,
            bytes: share(limits.person.bytes),
        };
        let fullest = files::fullest(&self.db, bot.id, least).await?.into_iter();
        let others = fullest.filter(|(folder, _)| folder != OWNER);
        let mut others =
            others.filter_map(|(folder, used)| limits.warning(&Holder::Person(folder), used));
        warnings.extend(others.by_ref().take(PEOPLE_NAMED));
        if let more @ 1.. = others.count() {
            let detail = format!("Further people at or near their quota: at least {more}.");
            warnings.push(Warning::new("near_quota", detail));
        }
        Ok(warnings)
    }
}

//! `/project`, which opens a directory to the session and so is not for strangers, even in private.

use soulkeep_core::phrases;
use soulkeep_store::channels::chats;
use soulkeep_store::jobs::Job;
use soulkeep_store::projects;
use soulkeep_store::sessions::{self, Setup};
use soulkeep_store::turns::Turn;

use super::{Commands, is_trusted};
use crate::Result;
use crate::conversation::Conversation;

const LISTED: i64 = 100;
const NO_PROJECT: &str = "none";

impl Commands {
    pub(super) async fn project(
        &self,
        job: &Job,
        Conversation { bot, session }: &Conversation,
        turn: Turn,
        name: Option<String>,
    ) -> Result<()> {
        let language = bot.settings.language;
        if !is_trusted(&self.db, bot, &turn).await? {
            return self.answer(job, turn, phrases::NOT_TRUSTED.say(language).to_owned()).await;
        }
        let or_none = |name: Option<String>| {
            name.filter(|name| !name.is_empty())
                .unwrap_or_else(|| phrases::NONE.say(language).to_owned())
        };
        let (bots, name) = (Some(&[bot.id][..]), name.unwrap_or_default().to_lowercase());
        let project = projects::get(&self.db, bots, &name).await?.map(|project| project.name);
        if project.is_none() && name != NO_PROJECT {
            let known = projects::list(&self.db, bots, "", LISTED).await?.into_iter();
            let known = Vec::from_iter(known.map(|project| project.name)).join(", ");
            let values = [or_none(Some(known)), or_none(session.setup.project.clone())];
            return self.answer(job, turn, phrases::PROJECTS.fill(language, &values)).await;
        }

        let setup = Setup { project: project.clone(), ..session.setup.clone() };
        let snapshot = self.snapshots.for_session(bot, &setup, Some(session.id)).await?;
        let context = self.contexts.get(session).await?;
        let plan = self.compaction.plan_with(snapshot, &context, None).await?;
        let (mut tx, session) = self.queue.hold(job).await?;
        sessions::set_project(&mut tx, session.id, project.as_deref()).await?;
        chats::note_own_project(&mut tx, session.id).await?;
        plan.apply(&mut tx, &session).await?;
        self.conclude(tx, job, turn, phrases::PROJECT_SET.fill(language, &[or_none(project)])).await
    }
}

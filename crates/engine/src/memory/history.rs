//! A bot's commits.

use soulkeep_core::path::MemoryPath;
use soulkeep_store::bots::Bot;
use soulkeep_store::commits;
pub use soulkeep_store::commits::Commit;

use crate::page::{Page, Paging};
use crate::{Engine, Result};

impl Engine {
    pub async fn list_commits(
        &self,
        bot: &Bot,
        path: Option<&MemoryPath>,
        paging: &Paging,
    ) -> Result<Page<Commit>> {
        drop(self.desk(bot).await?);
        paging.page(
            commits::list(&self.db, bot.id, path, paging.position()?, paging.rows()?).await?,
            |commit| commit.seq,
        )
    }
}

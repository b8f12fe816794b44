//! A session's project is read from disk for each search, since it changes without notice.

use soulkeep_store::bots::Bot;

use super::Search;
use super::candidates::File;
use super::unindexed::UnindexedFile;
use crate::Result;
use crate::projects::ProjectText;

impl Search {
    /// Says whether some of its files were left out.
    pub(super) async fn add_project(
        &self,
        bot: &Bot,
        project: &str,
        files: &mut Vec<UnindexedFile>,
    ) -> Result<bool> {
        let (texts, is_cut) = self.projects.texts(bot, project).await?;
        for ProjectText { path, blob, bytes, changed } in texts {
            let file =
                File { bytes: Some(bytes), changed: Some(changed), ..File::stored(path, blob) };
            files.push(self.read_terms(bot.id, file).await?);
        }
        Ok(is_cut)
    }
}

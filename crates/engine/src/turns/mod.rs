//! Turns: one accepted message and all the work up to the reply.

mod accept;
mod commands;
mod end;
mod resent;
mod run;
mod statements;
mod stop;
mod watch;

pub use accept::NewTurn;
pub(crate) use accept::new_turn;
pub use resent::Resent;
pub(crate) use run::Underway;
use soulkeep_core::ids::TurnId;
use soulkeep_store::sessions::Session;
use soulkeep_store::turns;
pub use soulkeep_store::turns::{Failure, Turn, TurnStatus};
pub(crate) use statements::Statements;
pub use watch::{ToolEvent, TurnEvent, TurnUpdate, TurnWatch};

use crate::page::{Page, Paging};
use crate::{Engine, Error, Result};

impl Engine {
    pub async fn turn(&self, session: &Session, id: TurnId) -> Result<Turn> {
        turns::get(&self.db, id)
            .await?
            .filter(|turn| turn.belongs_to(session.id))
            .ok_or_else(no_turn)
    }

    pub async fn list_turns(&self, session: &Session, paging: &Paging) -> Result<Page<Turn>> {
        paging.page(
            turns::list(&self.db, session.id, paging.position()?, paging.rows()?).await?,
            |turn| turn.id,
        )
    }
}

fn no_turn() -> Error {
    Error::not_found("turn")
}

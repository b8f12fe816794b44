//! The three statements of a plain turn. Turns that come together share each of them.

use soulkeep_store::jobs::LeaseHolder;
use soulkeep_store::sessions::{self, FoundSession, SessionLookup};
use soulkeep_store::steps::plain::{self, Beginning, Begun, Ending};
use soulkeep_store::{Db, StoreError};

use crate::batches::Batches;

pub struct Statements {
    pub visit: Batches<SessionLookup, Result<Option<FoundSession>, StoreError>>,
    pub begin: Batches<Beginning, Option<Begun>>,
    pub end: Batches<Ending, bool>,
}

impl Statements {
    pub fn new(db: &Db, holder: LeaseHolder) -> Self {
        Self {
            visit: Batches::new(db.clone(), |db, all| async move {
                Ok(sessions::look_up(&db, &all).await?)
            }),
            begin: Batches::new((db.clone(), holder), |(db, holder), all| async move {
                Ok(plain::begin(&db, holder, &all).await?)
            }),
            end: Batches::new(
                db.clone(),
                |db, all| async move { Ok(plain::end(&db, &all).await?) },
            ),
        }
    }
}

//! Signing in to the console. A sign-in stands for a key, which is checked anew at every use.

use std::sync::Arc;
use std::time::Duration;

use soulkeep_core::text::digest;
use soulkeep_store::Db;
use soulkeep_store::sign_ins::{self, SignInKind};

use super::Keys;
use super::{Caller, Need, random_token};
use crate::{Code, Error, Kind, Result};

pub const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);
pub const SIGN_IN_LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

pub struct SignIns {
    pub(crate) db: Db,
    pub(crate) keys: Arc<Keys>,
}

impl SignIns {
    /// The secret of a one-time link for the configured admin key, unless that key was revoked.
    pub async fn issue_link(&self) -> Result<Option<String>> {
        match self.keys.holder_of(&self.keys.admin_digest).await {
            Ok(admin) => self.link_for(&admin).await.map(Some),
            Err(error) if error.kind() == Kind::Unauthorized => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The secret of a one-time link that signs in with the caller's key.
    pub async fn link_for(&self, caller: &Caller) -> Result<String> {
        caller.require(Need::Inspect)?;
        self.issue(SignInKind::Link, caller, LINK_LIFETIME).await
    }

    /// Uses the link up, and returns the secret for a cookie.
    pub async fn by_link(&self, link: &str) -> Result<String> {
        let spent =
            || Error::new(Code::LinkSpent, "this link was used or has expired; sign in with a key");
        let key =
            sign_ins::take(&self.db, SignInKind::Link, &digest(link)).await?.ok_or_else(spent)?;
        self.issue(SignInKind::Cookie, &self.keys.holder_of(&key).await?, SIGN_IN_LIFETIME).await
    }

    /// Returns the secret for a cookie.
    pub async fn by_key(&self, key: &str) -> Result<String> {
        let caller = self.keys.authenticate(key).await?;
        caller.require(Need::Inspect)?;
        self.issue(SignInKind::Cookie, &caller, SIGN_IN_LIFETIME).await
    }

    pub async fn caller(&self, cookie: &str) -> Result<Caller> {
        let ended = || Error::new(Code::Unauthorized, "this sign-in has ended; sign in again");
        let key = sign_ins::key_of_cookie(&self.db, &digest(cookie)).await?.ok_or_else(ended)?;
        self.keys.holder_of(&key).await
    }

    pub async fn end(&self, cookie: &str) -> Result<()> {
        Ok(sign_ins::take(&self.db, SignInKind::Cookie, &digest(cookie)).await.map(drop)?)
    }

    async fn issue(&self, kind: SignInKind, caller: &Caller, lifetime: Duration) -> Result<String> {
        let secret = random_token()?;
        sign_ins::insert(&self.db, kind, &digest(&secret), caller.key().id, lifetime).await?;
        Ok(secret)
    }
}

//! Signing in to the console. A sign-in stands for a key, which is checked anew at every use.

use std::time::Duration;

use soulkeep_core::text::digest;
use soulkeep_store::sign_ins::{self, SignInKind};

use crate::keys::{Caller, Need, random_token};
use crate::{Engine, Error, Kind, Result};

pub const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);
pub const SIGN_IN_LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

impl Engine {
    /// The secret of a one-time link for the configured admin key, unless that key was revoked.
    pub async fn issue_sign_in_link(&self) -> Result<Option<String>> {
        match self.holder_of(&self.admin_digest).await {
            Ok(admin) => self.issue(SignInKind::Link, &admin, LINK_LIFETIME).await.map(Some),
            Err(error) if error.kind == Kind::Unauthorized => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Uses the link up, and returns the secret for a cookie.
    pub async fn sign_in_by_link(&self, link: &str) -> Result<String> {
        let spent = || {
            Error::new(
                Kind::Unauthorized,
                "link_spent",
                "this link was used or has expired; sign in with a key",
            )
        };
        let key =
            sign_ins::take(&self.db, SignInKind::Link, &digest(link)).await?.ok_or_else(spent)?;
        self.issue(SignInKind::Cookie, &self.holder_of(&key).await?, SIGN_IN_LIFETIME).await
    }

    /// Returns the secret for a cookie.
    pub async fn sign_in_by_key(&self, key: &str) -> Result<String> {
        let caller = self.authenticate(key).await?;
        caller.require(Need::Inspect)?;
        self.issue(SignInKind::Cookie, &caller, SIGN_IN_LIFETIME).await
    }

    pub async fn signed_in(&self, cookie: &str) -> Result<Caller> {
        let ended = || {
            Error::new(Kind::Unauthorized, "unauthorized", "this sign-in has ended; sign in again")
        };
        let key = sign_ins::key_of_cookie(&self.db, &digest(cookie)).await?.ok_or_else(ended)?;
        self.holder_of(&key).await
    }

    pub async fn sign_out(&self, cookie: &str) -> Result<()> {
        Ok(sign_ins::take(&self.db, SignInKind::Cookie, &digest(cookie)).await.map(drop)?)
    }

    async fn issue(&self, kind: SignInKind, caller: &Caller, lifetime: Duration) -> Result<String> {
        let secret = random_token()?;
        sign_ins::insert(&self.db, kind, &digest(&secret), caller.key().id, lifetime).await?;
        Ok(secret)
    }
}

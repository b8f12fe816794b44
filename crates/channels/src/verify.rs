//! The checks that platforms' signatures share.

use std::ops::RangeInclusive;

use reqwest::header::HeaderMap;
use ring::hmac;

use crate::{Refusal, Webhook};

/// Ages in seconds. A negative one comes from a clock that runs ahead of ours.
pub const FIVE_MINUTES: RangeInclusive<i64> = -300..=300;

pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

pub fn require(holds: bool) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::Unverified) }
}

impl<'a> Webhook<'a> {
    pub(crate) fn header(&self, name: &str) -> Result<&'a str, Refusal> {
        header(self.headers, name).ok_or(Refusal::Unverified)
    }

    pub(crate) fn hex_header(&self, name: &str, prefix: &str) -> Result<Vec<u8>, Refusal> {
        let digits = self.header(name)?.strip_prefix(prefix);
        digits.and_then(|digits| hex::decode(digits).ok()).ok_or(Refusal::Unverified)
    }

    /// The header as it was signed, if it is a Unix time of an allowed age.
    pub(crate) fn timestamp(
        &self,
        name: &str,
        ages: RangeInclusive<i64>,
    ) -> Result<&'a str, Refusal> {
        let text = self.header(name)?;
        let age = text.parse().ok().and_then(|sent| self.now.timestamp().checked_sub(sent));
        require(age.is_some_and(|age| ages.contains(&age)))?;
        Ok(text)
    }
}

/// Compares in constant time, which `ring` offers only for tags.
pub fn same(expected: &[u8], given: &[u8]) -> bool {
    let key = hmac::Key::new(hmac::HMAC_SHA256, expected);
    hmac::verify(&key, given, hmac::sign(&key, expected).as_ref()).is_ok()
}

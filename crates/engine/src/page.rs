//! Lists, a page at a time.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use utoipa::IntoParams;
use uuid::Uuid;

use crate::{Error, Result};

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items to return: 100 unless given, and never more than 1000.
    #[param(minimum = 1)]
    pub limit: Option<u32>,
    /// The `next_cursor` of the previous page.
    pub cursor: Option<String>,
}

#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

/// Any text as a cursor that is safe in a URL as it stands.
pub(crate) struct Cursor(pub String);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(&self.0))
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(raw: &str) -> Result<Self, ()> {
        let text = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(raw).map_err(drop)?);
        text.ok().filter(|text| !text.contains('\0')).map(Self).ok_or(())
    }
}

/// A place in a list that is ordered by a time, then by id.
pub(crate) struct TimeCursor(pub DateTime<Utc>, pub Uuid);

impl fmt::Display for TimeCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.0.timestamp_micros(), self.1)
    }
}

impl FromStr for TimeCursor {
    type Err = ();

    fn from_str(raw: &str) -> Result<Self, ()> {
        let (micros, id) = raw.split_once('_').ok_or(())?;
        let micros = micros.parse().ok().filter(|micros| *micros >= 0).ok_or(())?;
        Ok(Self(DateTime::from_timestamp_micros(micros).ok_or(())?, id.parse().map_err(drop)?))
    }
}

impl Paging {
    pub(crate) fn size(&self) -> Result<usize> {
        match self.limit.unwrap_or(DEFAULT_LIMIT) {
            0 => Err(Error::invalid("limit must be at least 1")),
            limit => Ok(limit.min(MAX_LIMIT) as usize),
        }
    }

    /// How many rows to ask for: one more than is shown tells whether a next page exists.
    pub(crate) fn rows(&self) -> Result<i64> {
        Ok(self.size()? as i64 + 1)
    }

    pub(crate) fn position<T: FromStr>(&self) -> Result<Option<T>> {
        let parse = |cursor: &str| {
            cursor.parse().map_err(|_| Error::invalid("cursor is not one that this list gave"))
        };
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty()).map(parse).transpose()
    }

    /// For a list that is already in memory. It is whole, up to `most`, unless a limit was given.
    pub(crate) fn slice<T>(
        &self,
        all: impl IntoIterator<Item = T>,
        most: usize,
    ) -> Result<Page<T>> {
        let start = self.position::<usize>()?.unwrap_or(0);
        let (size, mut rest) = (self.size_or(most)?, all.into_iter().skip(start));
        let items = rest.by_ref().take(size).collect();
        Ok(Page { items, next_cursor: rest.next().map(|_| (start + size).to_string()) })
    }

    /// `usual` unless a limit was given.
    pub(crate) fn size_or(&self, usual: usize) -> Result<usize> {
        if self.limit.is_some() { self.size() } else { Ok(usual) }
    }

    pub(crate) fn page<T, C: ToString>(
        &self,
        mut items: Vec<T>,
        cursor: impl Fn(&T) -> C,
    ) -> Result<Page<T>> {
        let more = items.len() > self.size()?;
        items.truncate(self.size()?);
        let next_cursor = items.last().filter(|_| more).map(|last| cursor(last).to_string());
        Ok(Page { items, next_cursor })
    }
}

impl<T> Page<T> {
    pub fn whole(items: Vec<T>) -> Self {
        Self { items, next_cursor: None }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next_cursor: self.next_cursor }
    }
}

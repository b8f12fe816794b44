//! Lists, a page at a time.

use std::str::FromStr;

use serde::Deserialize;
use utoipa::IntoParams;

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
    pub(crate) fn slice<T>(&self, all: Vec<T>, most: usize) -> Result<Page<T>> {
        let start = self.position::<usize>()?.unwrap_or(0);
        let size = if self.limit.is_some() { self.size()? } else { most };
        let next_cursor = Some(start.saturating_add(size))
            .filter(|end| *end < all.len())
            .map(|end| end.to_string());
        Ok(Page { items: all.into_iter().skip(start).take(size).collect(), next_cursor })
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

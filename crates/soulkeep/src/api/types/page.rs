//! Lists, a page at a time.

use serde::{Deserialize, Serialize};
use soulkeep_engine::page;
use utoipa::ToSchema;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    pub fn whole(items: impl IntoIterator<Item: Into<T>>) -> Self {
        Self { items: items.into_iter().map(Into::into).collect(), next_cursor: None }
    }
}

impl<T, Found: Into<T>> From<page::Page<Found>> for Page<T> {
    fn from(page: page::Page<Found>) -> Self {
        Self { next_cursor: page.next_cursor, ..Self::whole(page.items) }
    }
}

//! Listings, a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<u64>,
    pub limit: usize,
    pub newest_first: bool,
}

impl Paging {
    pub fn first(limit: usize) -> Paging {
        Paging { cursor: None, limit, newest_first: false }
    }
}

/// Part of a listing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Where the next page starts, if there may be one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<u64>,
}

impl<T> Page<T> {
    /// Takes up to `limit` items, each with its key.
    pub fn of(items: impl Iterator<Item = (u64, T)>, limit: usize) -> Page<T> {
        let (keys, items): (Vec<_>, Vec<_>) = items.take(limit).unzip();
        Page { next: keys.last().copied().filter(|_| items.len() == limit), items }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }

    pub fn whole(items: Vec<T>) -> Page<T> {
        Page { items, next: None }
    }
}

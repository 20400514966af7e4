//! Listings, a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A page ends with the item that reaches this, since allocations wait while it is made.
pub const PAGE_BYTES: usize = 512 * 1024;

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
        Page::within(items, limit, |_| 0)
    }

    /// The same, but it also ends once the items have [`PAGE_BYTES`].
    pub fn within(
        items: impl Iterator<Item = (u64, T)>,
        limit: usize,
        bytes_of: fn(&T) -> usize,
    ) -> Page<T> {
        let (mut page, mut bytes) = (Page::whole(Vec::new()), 0);
        for (key, item) in items.take(limit) {
            bytes += bytes_of(page.items.push_mut(item));
            if page.items.len() == limit || bytes >= PAGE_BYTES {
                page.next = Some(key);
                break;
            }
        }
        page
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page { items: self.items.into_iter().map(convert).collect(), next: self.next }
    }

    pub fn whole(items: Vec<T>) -> Page<T> {
        Page { items, next: None }
    }
}

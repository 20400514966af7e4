//! Paging through a set of keys.

use std::collections::BTreeSet;
use std::ops::Bound;

use matchyard_core::model::{PAGE_BYTES, Page, Paging};
use serde::Serialize;

/// A listing holds up allocations while it is made.
const MAX_SEARCHED_FOR_A_PAGE: usize = 10_000;

/// The page may be short, or empty, and still have a next.
pub(crate) fn search<K: Ord + Copy, T: Serialize>(
    paging: Paging,
    keys: &BTreeSet<K>,
    key_of: fn(u64) -> K,
    number_of: fn(K) -> u64,
    mut view: impl FnMut(K) -> Option<T>,
) -> Page<T> {
    let from = paging.cursor.map_or(Bound::Unbounded, |it| Bound::Excluded(key_of(it)));
    let mut rest = keys.range(if paging.newest_first {
        (Bound::Unbounded, from)
    } else {
        (from, Bound::Unbounded)
    });
    let (mut page, mut bytes) = (Page::whole(Vec::new()), 0);
    for searched in 1.. {
        let Some(&key) = (if paging.newest_first { rest.next_back() } else { rest.next() }) else {
            break;
        };
        page.items.extend(view(key).inspect(|it| bytes += json_bytes(it)));
        if page.items.len() >= paging.limit
            || bytes >= PAGE_BYTES
            || searched == MAX_SEARCHED_FOR_A_PAGE
        {
            page.next = rest.next().map(|_| number_of(key));
            break;
        }
    }
    page
}

pub(crate) fn json_bytes(item: &impl Serialize) -> usize {
    serde_json::to_vec(item).map_or(0, |json| json.len())
}

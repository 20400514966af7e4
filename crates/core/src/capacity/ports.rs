//! Which ports a new server gets.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::model::{Fleet, SDK_PORTS};
use crate::state::State;

/// The lowest that are free, with those of failed launches last. None if its back end will choose.
pub fn ports_for(state: &State, fleet: &Fleet) -> Vec<u16> {
    let (pool, can) = (&state.index.sites[&fleet.site].ports, state.can(&fleet.current));
    if can.picks_ports {
        return Vec::new();
    }
    let mut suspects = Vec::from_iter(&state.site(fleet.site).tried_last);
    suspects.retain(|(_, until)| **until > state.now);
    suspects.sort_by_key(|(_, until)| Reverse(**until));
    // If there is no way round them, those that failed longest ago are let back in first.
    let mut choices = (0..=suspects.len())
        .rev()
        .map(|avoided| suspects[..avoided].iter().map(|it| *it.0).collect());
    let own = choices.find_map(|avoided| groups(state, fleet, avoided).next());
    let for_sdk = fleet.current.sdk_port_range(can).into_iter();
    let for_sdk = for_sdk.flat_map(|range| pool.free(range).take(SDK_PORTS));
    own.expect("it has room to grow").into_iter().chain(for_sdk).collect()
}

/// How many more servers its `portRange` has room for, counted up to `enough`.
pub(super) fn free_groups(state: &State, fleet: &Fleet, enough: u32) -> u32 {
    let (pool, each) = (&state.index.sites[&fleet.site].ports, fleet.current.ports.len() as u32);
    match fleet.current.port_offsets().count() {
        1 => pool.free_count(fleet.policy.port_range, enough.saturating_mul(each)) / each,
        _ => groups(state, fleet, BTreeSet::new()).take(enough as usize).count() as u32,
    }
}

/// The ports of one new server after another.
fn groups(
    state: &State,
    fleet: &Fleet,
    mut taken: BTreeSet<u16>,
) -> impl Iterator<Item = Vec<u16>> {
    let (pool, range) = (&state.index.sites[&fleet.site].ports, fleet.policy.port_range);
    let (mut firsts, mut singles) = (pool.free(range), pool.free(range));
    std::iter::from_fn(move || {
        let offsets = fleet.current.port_offsets();
        let is_free = |port| port <= range.end && pool.is_free(port) && !taken.contains(&port);
        let first = firsts
            .find(|first| offsets.clone().all(|it| first.checked_add(it).is_some_and(is_free)))?;
        taken.extend(offsets.map(|offset| first + offset));
        let others = fleet.current.ports[1..].iter().map(|port| match port.offset {
            Some(offset) => Some(first + offset),
            None => singles.find(|port| taken.insert(*port)),
        });
        [Some(first)].into_iter().chain(others).collect()
    })
}

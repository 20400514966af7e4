//! Which empty servers may be stopped, and why.

use crate::capacity::{Supply, desired_servers, greatest_need, room_to_grow, unmet_need};
use crate::model::{Deadline, FleetKey, ServerKey, Uptime};
use crate::state::{Cohort, State};

/// How many of a cohort's empty servers may go, and on what ground.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub servers: i64,
    pub cause: StopCause,
}

#[derive(Clone, Copy, PartialEq)]
pub enum StopCause {
    NotNeeded,
    Replaced,
    MakingRoom,
    Drained,
}

pub fn next_retirement(state: &State, key: FleetKey) -> Option<Deadline> {
    let (_, since, _) = next_to_retire(state, key, Cohort::Current)?;
    Some(since.after(state.fleet(key).policy.scale_down_zero_seconds))
}

/// Free servers that no rule needs, longest empty first.
pub fn surplus(state: &State, key: FleetKey) -> impl Iterator<Item = ServerKey> {
    let current = &state.index.fleet(key).current;
    let count = allowance(state, key, Cohort::Current).servers - i64::from(current.being_checked);
    current.unchecked.iter().take(count.max(0) as usize).map(|(_, server)| *server)
}

pub fn next_to_retire(
    state: &State,
    key: FleetKey,
    cohort: Cohort,
) -> Option<(ServerKey, Uptime, StopCause)> {
    let index = state.index.fleet(key).cohort(cohort);
    let &(since, server) = index.unchecked.first()?;
    let allowance = allowance(state, key, cohort);
    (allowance.servers > index.being_checked.into()).then_some((server, since, allowance.cause))
}

pub fn has_waited(state: &State, key: FleetKey, since: Uptime, cause: StopCause) -> bool {
    cause != StopCause::NotNeeded
        || state.is_due(since.after(state.fleet(key).policy.scale_down_zero_seconds))
}

/// Only ready servers count here: one that is still starting may never be.
pub fn allowance(state: &State, key: FleetKey, cohort: Cohort) -> Allowance {
    let (fleet, index) = (state.fleet(key), state.index.fleet(key));
    let staying = index.servers.len() as i64 - i64::from(index.stopping);
    let over_maximum = staying - i64::from(state.maximum(fleet));
    let beyond_need = |supply| -greatest_need(state, key, supply).shortfall();
    match cohort {
        Cohort::Drained => Allowance { servers: i64::MAX, cause: StopCause::Drained },
        Cohort::Current => Allowance {
            servers: beyond_need(Supply::ready(&index.current)).max(over_maximum),
            cause: StopCause::NotNeeded,
        },
        Cohort::Outdated => {
            let unavailable = fleet.policy.update_strategy.max_unavailable;
            let replaced =
                beyond_need(Supply::ready(&index.current) + Supply::ready(&index.outdated))
                    + unavailable.rounded_down(desired_servers(state, key));
            match replaced.max(over_maximum) {
                ..=0 if must_make_room(state, key) => {
                    Allowance { servers: 1, cause: StopCause::MakingRoom }
                }
                servers => Allowance { servers, cause: StopCause::Replaced },
            }
        }
    }
}

fn must_make_room(state: &State, key: FleetKey) -> bool {
    let (fleet, index) = (state.fleet(key), state.index.fleet(key));
    let room_is_coming = index.stopping > 0 || !index.current.starting.is_empty();
    !fleet.made_room
        && !room_is_coming
        && unmet_need(state, key).is_some()
        && room_to_grow(state, key, 1).is_err()
}

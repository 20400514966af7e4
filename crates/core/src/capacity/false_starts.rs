//! Keeps a game from launching its own servers without end.
//!
//! A new server is on trial for a few seconds. If in that time, unasked, it does something that makes
//! its fleet want another, that is a false start: the next one will most likely do the same.

use super::backoff::doubled_delay;
use super::rules::{Supply, greatest_need, is_satisfied, servers_for_waiting};
use crate::model::{
    Deadline, FalseStarts, Fleet, FleetKey, Phase, Seconds, Server, ServerKey, Timestamp,
};
use crate::state::{Cohort, State, Usage};

const TRIAL: Seconds = Seconds::whole(5);
const FREE_ROUNDS: u32 = 2;

/// What a server does between two polls is seen only at the second.
fn trial_ends(state: &State, server: &Server) -> Option<Timestamp> {
    let launched = server.launched()?;
    let probe = &state.revision_of(launched).probe;
    let unseen = if probe.is_sdk() { Seconds::ZERO } else { probe.period_seconds };
    Some(launched.ready_at? + TRIAL + unseen)
}

pub fn is_on_trial(state: &State, key: ServerKey) -> bool {
    let (server, launched) = (state.server(key), state.launched(key));
    let is_unasked = match launched.sdk {
        Some(_) => !launched.was_given,
        None => launched.vacated.is_none() && state.index.occupancy(key).sessions.is_empty(),
    };
    is_unasked
        && launched.phase < Phase::Stopping
        && trial_ends(state, server).is_none_or(|end| state.now < end)
        && state.cohort(server, launched) == Cohort::Current
}

/// How many more servers the fleet's rules ask for.
pub fn shortfall(state: &State, fleet: FleetKey) -> u32 {
    let supply = Supply::ready_or_starting(&state.index.fleet(fleet).current);
    greatest_need(state, fleet, supply).shortfall().max(0) as u32
}

/// The fleet's record after this server's. The first rounds cost nothing: players may just be quick.
pub fn after_false_start(
    state: &State,
    fleet: &Fleet,
    server: ServerKey,
    cause: &str,
) -> FalseStarts {
    let earlier = fleet.false_starts.as_ref();
    if let Some(same_round) = earlier.filter(|it| server <= it.round_through) {
        return same_round.clone();
    }
    let rounds = earlier.map_or(0, |it| it.rounds).saturating_add(1);
    let pause = rounds.checked_sub(FREE_ROUNDS).filter(|it| *it > 0).map(doubled_delay);
    let wanted = state.index.fleet(fleet.key).current.total() + shortfall(state, fleet.key);
    FalseStarts {
        rounds,
        round_through: ServerKey(state.ledger.last_key),
        paused_until: state.now + pause.unwrap_or_default(),
        cause: cause.into(),
        ceiling: earlier.and_then(|it| it.ceiling).or(pause.map(|_| wanted)),
    }
}

/// With `maxReplicas` the user has given a bound, and a caller that waits is a reason to try.
pub(super) fn holds_back(state: &State, fleet: &Fleet) -> bool {
    let Some(FalseStarts { paused_until, ceiling, .. }) = &fleet.false_starts else { return false };
    let size = state.index.fleet(fleet.key).current.total();
    let is_at_ceiling = ceiling.is_some_and(|ceiling| size >= ceiling)
        && fleet.policy.max_replicas.is_none()
        && servers_for_waiting(state, fleet.key) == 0;
    state.now < *paused_until || is_at_ceiling
}

/// When its false starts are forgotten, as things stand: once the newest server has passed its trial.
pub fn false_starts_end(state: &State, key: FleetKey) -> Option<Timestamp> {
    let paused_until = state.fleet(key).false_starts.as_ref()?.paused_until;
    let newest = state.index.fleet(key).servers.last().copied();
    let is_free = |it| matches!(state.classification(it).usage, Usage::Empty { .. });
    let passed = newest.map_or(Some(paused_until), |it| trial_ends(state, state.server(it)))?;
    (newest.is_some_and(is_free) || is_satisfied(state, key)).then_some(passed.max(paused_until))
}

pub fn next_look_at_false_starts(state: &State, key: FleetKey) -> Option<Deadline> {
    let paused_until = state.fleet(key).false_starts.as_ref()?.paused_until;
    let times = [Some(paused_until), false_starts_end(state, key)];
    times.into_iter().flatten().find(|at| *at > state.now).map(Deadline::Wall)
}

//! What an apply would do, found by doing it and undoing it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::command::{Apply, Command, Report};
use crate::model::{
    Count, Event, EventKind, FleetKey, Observation, Outcome, Phase, Poll, Refusal, Server, Text,
};
use crate::rollout::surplus;
use crate::state::Transaction;
use crate::steps::plan::settle;

/// Assumes that every launch succeeds, and that no player comes or goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub name: String,
    pub outcome: Outcome,
    pub start: usize,
    /// Servers that would begin to drain, and stay for now.
    pub drain: Vec<Text>,
    /// Includes those that would first wait out `scaleDownZeroSeconds`.
    pub stop: Vec<Text>,
}

/// Leaves its changes in the transaction, to be undone.
pub fn preview(tx: &mut Transaction, apply: Apply) -> Result<Vec<Preview>, Refusal> {
    let existing = apply.fleets.iter().filter_map(|spec| tx.fleet_named(&spec.name));
    let servers = existing.flat_map(|fleet| &tx.index.fleet(fleet.key).servers);
    let before: Vec<_> = (servers.map(|key| tx.server(*key)))
        .filter(|server| tx.launched(server.key).phase < Phase::Stopping)
        .map(|server| (server.clone(), tx.is_draining(server)))
        .collect();

    let applied = apply.run(tx)?;
    let fleets = applied.iter().map(|it| tx.index.fleet_names[&it.name]).collect();
    run_to_rest(tx, &fleets);
    Ok(applied.into_iter().map(|it| compare(tx, it.name, it.outcome, &before)).collect())
}

fn run_to_rest(tx: &mut Transaction, fleets: &BTreeSet<FleetKey>) {
    settle(tx);
    let mut pending = std::mem::take(tx.woken());
    pending.extend(fleets.iter().flat_map(|key| &tx.index.fleet(*key).servers));
    while let Some(server) = pending.pop_first() {
        let launched = tx.find_server(server).and_then(|server| server.launched());
        let Some(launched) = launched.filter(|it| fleets.contains(&it.fleet)) else { continue };
        let empty = Poll::Answered(Some(Count { players: 0, seats: launched.seats }));
        let observation = match (launched.phase, launched.check) {
            (Phase::Ready, None) => continue,
            (Phase::Stopping, _) => Observation::Gone(None),
            (_, check) => Observation::Polled { poll: empty, check },
        };
        Report { server, observation }.run(tx);
        settle(tx);
        pending.append(tx.woken());
    }
}

fn compare(
    state: &Transaction,
    name: String,
    outcome: Outcome,
    before: &[(std::sync::Arc<Server>, bool)],
) -> Preview {
    let fleet = state.index.fleet_names[&name];
    let surplus: BTreeSet<_> = surplus(state, fleet).collect();
    let (mut drain, mut stop) = (Vec::new(), Vec::new());
    let own =
        before.iter().filter(|(server, _)| server.launched().is_some_and(|it| it.fleet == fleet));
    for (server, was_draining) in own {
        match state.find_server(server.key).filter(|_| !surplus.contains(&server.key)) {
            None => stop.push(server.id.clone()),
            Some(now) if state.is_draining(now) && !was_draining => drain.push(now.id.clone()),
            Some(_) => {}
        }
    }
    let started = |event: &&Event| {
        event.kind == EventKind::ServerStarted && event.fleet.as_ref() == Some(&name)
    };
    let start = state.events.iter().filter(started).count();
    Preview { name, outcome, start, drain, stop }
}

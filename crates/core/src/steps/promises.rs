//! Sessions that a fleet has promised a server.

use crate::capacity::{coming_slots, why_promises_lapse};
use crate::model::{EventKind, FleetKey, SessionKey};
use crate::placement::{Destination, PlacementRequest, place};
use crate::state::{State, Subject, Task, Transaction};
use crate::steps::queues::send;
use crate::steps::sessions::requeue;

/// The fleet's oldest promised session, if there is a server for it.
pub fn promise_to_keep(state: &State, fleet: FleetKey) -> Option<(SessionKey, Destination)> {
    let session = *state.index.fleet(fleet).queue.first()?;
    let destination = place(state, &PlacementRequest::promised_by(state.fleet(fleet))).destination;
    matches!(destination, Destination::Server(_)).then_some((session, destination))
}

/// Gives the fleet's ready servers to the sessions that it promised one, and sends back those
/// that it can no longer promise anything.
pub fn serve_promises(tx: &mut Transaction, key: FleetKey) {
    let fleet = tx.fleet(key).clone();
    withdraw_lapsed_promises(tx, key);
    if why_promises_lapse(tx, key).is_some() {
        return;
    }
    while let Some((session, server)) = promise_to_keep(tx, key) {
        if !tx.step_or_postpone(|| Task::Serve(key)) {
            return;
        }
        send(tx, session, server);
    }
    let promised = tx.index.fleet(key).queue.len();
    for _ in coming_slots(tx, key, promised)..promised {
        if !tx.step_or_postpone(|| Task::Serve(key)) {
            return;
        }
        let newest = tx.index.fleet(key).queue.last().copied();
        newest.into_iter().for_each(|session| requeue(tx, session));
    }
    let awaited =
        tx.revisions_in_use(&fleet).filter(|(_, it)| tx.index.queues_for(it).next().is_some());
    for pool in Vec::from_iter(awaited.map(|(_, revision)| revision.pool())) {
        tx.agenda().add(Task::Route(pool));
    }
}

pub fn withdraw_lapsed_promises(tx: &mut Transaction, key: FleetKey) {
    while why_promises_lapse(tx, key).is_some() && tx.step_or_postpone(|| Task::Serve(key)) {
        withdraw_a_lapsed_promise(tx, key);
    }
}

/// Returns whether there was one.
pub fn withdraw_a_lapsed_promise(tx: &mut Transaction, fleet: FleetKey) -> bool {
    let Some((key, why)) =
        tx.index.fleet(fleet).queue.first().copied().zip(why_promises_lapse(tx, fleet))
    else {
        return false;
    };
    tx.event(Subject::Session(key), EventKind::SessionOverflowed, format!("queued again: {why}"));
    requeue(tx, key);
    let session = tx.session(key);
    let rest = Task::FailUnserved(
        (session.build.clone(), session.region.clone()),
        tx.fleet(fleet).name().into(),
    );
    tx.agenda().add(rest);
    true
}

//! Judging what a new server does while it is on trial.

use super::plan::place_waiting;
use crate::capacity::{after_false_start, false_starts_end, is_on_trial, shortfall};
use crate::model::{FleetKey, Phase, ServerKey};
use crate::state::Transaction;

/// Runs `report`, and notes a false start if the server's fleet wants more because of it.
pub fn judge(tx: &mut Transaction, key: ServerKey, report: impl FnOnce(&mut Transaction)) {
    if !is_on_trial(tx, key) {
        return report(tx);
    }
    let fleet = tx.launched(key).fleet;
    let failures = |tx: &Transaction| tx.fleet(fleet).backoff.as_ref().map_or(0, |it| it.failures);
    let (wanted, failed) = (shortfall(tx, fleet), failures(tx));
    report(tx);
    // A session that takes the server now has asked for it.
    place_waiting(tx);
    let cause = match tx.find_server(key).and_then(|it| it.launched()) {
        _ if failures(tx) > failed || shortfall(tx, fleet) <= wanted => return,
        // Its port was taken, which is no doing of the game's.
        Some(it) if it.ready_at.is_none() => return,
        None => "end",
        Some(it) if it.phase == Phase::Stopping => "end",
        Some(_) if !is_on_trial(tx, key) => return,
        Some(it) if it.is_unreachable() => "fall silent",
        Some(it) if it.reservation().is_some() => "reserve themselves",
        Some(_) if tx.sessions_on(key).next().is_some() => "allocate themselves",
        Some(it) if it.zero_since.is_none() => "count players, perhaps bots,",
        Some(_) => return,
    };
    let false_starts = after_false_start(tx, tx.fleet(fleet), key, cause);
    tx.edit_fleet(fleet, |fleet| fleet.false_starts = Some(false_starts));
}

pub fn forget_false_starts(tx: &mut Transaction, fleet: FleetKey) {
    if tx.fleet(fleet).false_starts.is_some() {
        tx.edit_fleet(fleet, |fleet| fleet.false_starts = None);
    }
}

pub fn forget_false_starts_if_due(tx: &mut Transaction, fleet: FleetKey) {
    if false_starts_end(tx, fleet).is_some_and(|at| at <= tx.now) {
        forget_false_starts(tx, fleet);
    }
}

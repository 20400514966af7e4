//! After every command the planner looks at what changed, and acts until nothing more follows.

use super::false_starts::forget_false_starts_if_due;
use crate::capacity::{
    at_limit, crashing, next_look_at_false_starts, next_retry, starved_from, stop_failing,
    wants_more,
};
use crate::model::{Condition, Deadline, EventKind, FleetKey};
use crate::rollout::next_scale_down;
use crate::state::{Subject, Transaction};
use crate::steps::deadlines::act_on_deadlines;
use crate::steps::fleets::forget_what_is_unused;
use crate::steps::launches::launch_one;
use crate::steps::queues::{route, serve_promises};
use crate::steps::retirement::retire;

/// A change can bring a deadline that has already passed, so this goes on until none has.
pub fn settle(tx: &mut Transaction) {
    loop {
        act_on_deadlines(tx);
        plan(tx);
        if tx.next_deadline().is_none_or(|at| at > tx.now) {
            return;
        }
    }
}

/// Earlier stages go first, so that nothing is launched or stopped for a session that a
/// running server could have taken.
pub fn plan(tx: &mut Transaction) {
    loop {
        place_waiting(tx);
        if let Some(site) = tx.agenda().to_launch_on.pop_first() {
            launch_one(tx, site);
        } else if let Some(fleet) = tx.agenda().to_review.pop_first() {
            review(tx, fleet);
        } else {
            return;
        }
    }
}

pub fn place_waiting(tx: &mut Transaction) {
    loop {
        if let Some(site) = tx.agenda().changed_sites.pop_first() {
            let wanting: Vec<_> = tx.agenda.wanting_on(site).collect();
            wanting.into_iter().for_each(|fleet| tx.agenda().look_at(fleet));
        } else if let Some(fleet) = tx.agenda().to_serve.pop_first() {
            serve(tx, fleet);
        } else if let Some(pool) = tx.agenda().to_route.pop_first() {
            route(tx, &pool);
        } else {
            return;
        }
    }
}

fn serve(tx: &mut Transaction, key: FleetKey) {
    serve_promises(tx, key);
    let site = tx.fleet(key).site;
    if wants_more(tx, key) {
        tx.agenda().wanting.insert(key, site);
        tx.agenda().to_launch_on.insert(site);
    } else {
        tx.agenda().wanting.remove(&key);
        // A launch of its own may have become a spare one, whose turn another fleet needs.
        if !tx.index.fleet(key).current.starting.is_empty() {
            tx.agenda().to_launch_on.insert(site);
        }
    }
}

fn review(tx: &mut Transaction, key: FleetKey) {
    if tx.is_planned(key) {
        forget_false_starts_if_due(tx, key);
        retire(tx, key);
        update_conditions(tx, key);
        let starved = starved_from(tx, key).filter(|at| *at > tx.now).map(Deadline::Wall);
        let due = [
            next_scale_down(tx, key),
            next_retry(tx, key),
            next_look_at_false_starts(tx, key),
            starved,
        ]
        .into_iter()
        .flatten()
        .collect();
        tx.agenda().review_at(key, due);
    }
    forget_what_is_unused(tx, key);
}

fn update_conditions(tx: &mut Transaction, key: FleetKey) {
    let found: Vec<_> =
        [crashing, at_limit, stop_failing].iter().filter_map(|look| look(tx, key)).collect();
    let fleet = tx.fleet(key).clone();
    let old = &fleet.conditions;
    if old.iter().map(|c| (c.kind, &c.message)).eq(found.iter().map(|(kind, text)| (*kind, text))) {
        return;
    }
    for gone in old.iter().filter(|old| found.iter().all(|(kind, _)| *kind != old.kind)) {
        let message = format!("{:?} no longer holds", gone.kind);
        tx.event(Subject::Fleet(key), EventKind::ConditionCleared, message);
    }
    let mut conditions = Vec::new();
    for (kind, message) in found {
        let since = old.iter().find(|old| old.kind == kind).map(|old| old.since);
        if since.is_none() {
            tx.event(Subject::Fleet(key), EventKind::ConditionSet, format!("{kind:?}: {message}"));
        }
        conditions.push(Condition { kind, message, since: since.unwrap_or(tx.now) });
    }
    tx.edit_fleet(key, |fleet| fleet.conditions = conditions);
}

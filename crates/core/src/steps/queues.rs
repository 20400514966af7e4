//! Sessions that wait for a server, and groups that are expected to ask again.

use std::collections::BTreeMap;

use crate::capacity::{coming_slots, wants_more};
use crate::model::{
    EventKind, ExpectedGroup, FleetKey, PoolName, Reason, ReasonCode, Revision, Seconds, ServerKey,
    Session, SessionKey, SessionPlace, SessionStatus,
};
use crate::placement::{Destination, PlacementRequest, place};
use crate::state::{Subject, Transaction};
use crate::steps::backoff::set_passed_over;
use crate::steps::sessions::{fail_session, requeue, seat};

/// A refused group is expected back for between this long and twice as long.
const GROUP_EXPECTED_FOR: Seconds = Seconds::whole(5);
/// Stands for the next group that prefers a fleet's region. No real group has an empty id.
pub const ANY_GROUP: &str = "";
const MAX_EXPECTED_GROUPS: usize = 256;

/// For a destination that has room.
pub fn send(tx: &mut Transaction, key: SessionKey, destination: Destination) {
    if let Destination::Server(server) = destination {
        seat(tx, Session::clone(tx.session(key)), server);
    } else if let Some(fleet) = destination.fleet() {
        tx.edit_session(key, |session| {
            (session.place, session.status) =
                (SessionPlace::Promised(fleet), SessionStatus::Provisioning);
        });
    }
}

pub fn note_overflow(tx: &mut Transaction, passed_over: Vec<FleetKey>) {
    passed_over.into_iter().for_each(|fleet| set_passed_over(tx, fleet, true));
}

/// Gives the fleet's oldest promised session a server, if there is one for it.
fn keep_a_promise(tx: &mut Transaction, fleet: FleetKey) -> bool {
    let Some(&session) = tx.index.fleet(fleet).queue.first() else { return false };
    let destination = place(tx, &PlacementRequest::promised_by(tx.fleet(fleet))).destination;
    let has_server = matches!(destination, Destination::Server(_));
    if has_server {
        send(tx, session, destination);
    }
    has_server
}

/// Sends a pool's queued sessions on, first come first served.
pub fn route(tx: &mut Transaction, name @ (build, region): &PoolName) {
    // A promise is no reason to wait beside a registered server that has room.
    while let Some(pool) = tx.index.pool(build, region).filter(|pool| pool.registrations > 0)
        && let Some((_, fleet)) = (pool.fleet_keys())
            .filter(|key| tx.fleet(*key).current.serves(build, region))
            .filter_map(|key| Some((*tx.index.fleet(key).queue.first()?, key)))
            .min()
        && keep_a_promise(tx, fleet)
    {}
    loop {
        let queues = tx.index.pool(build, region).into_iter().flat_map(|pool| &pool.queues);
        let movable = queues.filter_map(|(namespace, queue)| {
            let placement = place(tx, &PlacementRequest::in_pool(name.clone(), namespace.clone()));
            Some((*queue.first()?, placement)).filter(|(_, it)| it.destination.has_room())
        });
        let Some((session, placement)) = movable.min_by_key(|(session, _)| *session) else { break };
        note_overflow(tx, placement.passed_over);
        send(tx, session, placement.destination);
    }
    // Whether sessions are left in the queue decides whether these fleets are held back.
    let Some(pool) = tx.index.pool(build, region) else { return };
    for key in Vec::from_iter(pool.fleet_keys()) {
        if wants_more(tx, key) != tx.agenda.wanting.contains_key(&key) {
            tx.agenda().look_at(key);
        }
    }
}

/// Gives the fleet's ready servers to the sessions that it promised one, and sends back those
/// that it can no longer promise anything.
pub fn serve_promises(tx: &mut Transaction, key: FleetKey) {
    let fleet = tx.fleet(key).clone();
    while keep_a_promise(tx, key) {}
    let promised = tx.index.fleet(key).queue.len();
    for _ in coming_slots(tx, key, promised)..promised {
        let newest = tx.index.fleet(key).queue.last().copied();
        newest.into_iter().for_each(|session| requeue(tx, session));
    }
    let awaited =
        tx.revisions_in_use(&fleet).filter(|(_, it)| tx.index.queues_for(it).next().is_some());
    for pool in Vec::from_iter(awaited.map(|(_, revision)| revision.pool())) {
        tx.agenda().route(pool);
    }
}

pub fn withdraw_promises(tx: &mut Transaction, key: FleetKey, why: &str) {
    while let Some(&session) = tx.index.fleet(key).queue.first() {
        tx.event(
            Subject::Session(session),
            EventKind::SessionOverflowed,
            format!("queued again: {why}"),
        );
        requeue(tx, session);
    }
}

/// Fails the sessions that wait for something that `former` offered and nothing offers now.
pub fn fail_unserved(tx: &mut Transaction, former: &Revision) {
    let Revision { name, build_id: build, region, .. } = former;
    let Some(pool) = tx.index.pool(build, region).filter(|pool| pool.registrations == 0) else {
        return;
    };
    let unserved = pool
        .queues
        .iter()
        .filter(|(namespace, _)| tx.fleets_open_to(pool, namespace.as_deref()).next().is_none());
    for session in unserved.flat_map(|(_, queue)| queue).copied().collect::<Vec<_>>() {
        let text = format!(
            "fleet {name} was deleted or changed, and nothing else offers build {build:?} in region {region:?}"
        );
        fail_session(tx, session, Reason::new(ReasonCode::FleetRemoved, text));
    }
}

pub fn expect_group(tx: &mut Transaction, fleet: FleetKey, group: &str, size: u32) {
    let (expected, now) = (&tx.fleet(fleet).expected_groups, tx.now);
    // Renewed only when half has passed, so that eager retries write nothing.
    let worth_writing = match expected.get(group) {
        Some(known) => known.until < now + GROUP_EXPECTED_FOR,
        None => expected.len() < MAX_EXPECTED_GROUPS,
    };
    if worth_writing {
        let entry = ExpectedGroup { size, until: now + GROUP_EXPECTED_FOR + GROUP_EXPECTED_FOR };
        tx.edit_fleet(fleet, |fleet| _ = fleet.expected_groups.insert(group.into(), entry));
    }
}

pub fn stop_expecting(tx: &mut Transaction, land_type: &str, group: &str, server: ServerKey) {
    let chosen = tx.server(server).launched().map(|launched| launched.fleet);
    // The others may fit beside this group. Those that do not will say so when they ask again.
    let is_shared = tx.place_on(server) == SessionPlace::Guest(server);
    let pools = tx.index.pools.get(land_type).into_iter().flat_map(BTreeMap::values);
    let fleets = pools.flat_map(|pool| pool.fleet_keys());
    let expecting: Vec<_> =
        fleets.filter(|key| !tx.fleet(*key).expected_groups.is_empty()).collect();
    for key in expecting {
        tx.edit_fleet(key, |fleet| {
            let is_served =
                |id: &str| id == group || (chosen == Some(key) && (is_shared || id == ANY_GROUP));
            fleet.expected_groups.retain(|id, _| !is_served(id));
        });
    }
}

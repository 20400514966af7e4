//! Sessions that wait for a server, and groups that are expected to ask again.

use std::collections::BTreeMap;

use crate::capacity::{coming_slots, wants_more};
use crate::model::{
    EventKind, ExpectedGroup, FleetKey, PoolName, Reason, ReasonCode, Revision, Seconds, ServerKey,
    Session, SessionKey, SessionPlace, SessionStatus,
};
use crate::placement::{Destination, PlacementRequest, destination, server_in};
use crate::state::{Pool, Subject, Transaction};
use crate::steps::backoff::set_passed_over;
use crate::steps::sessions::{fail_session, requeue, seat};

/// A refused group is expected back for between this long and twice as long.
const GROUP_EXPECTED_FOR: Seconds = Seconds::whole(5);
/// Stands for the next group that prefers a fleet's region. No real group has an empty id.
pub const ANY_GROUP: &str = "";
const MAX_EXPECTED_GROUPS: usize = 256;

pub fn send(tx: &mut Transaction, key: SessionKey, destination: Destination) {
    match destination {
        Destination::Server(server) => seat(tx, Session::clone(tx.session(key)), server),
        Destination::Fleet(fleet) => tx.edit_session(key, |session| {
            session.place = SessionPlace::Promised(fleet);
            session.status = SessionStatus::Provisioning;
        }),
    }
}

/// Gives the failing fleets that were skipped on the way to `destination` a reason to try again.
pub fn note_overflow(
    tx: &mut Transaction,
    request: PlacementRequest<'_>,
    destination: Destination,
) {
    let chosen = match destination {
        Destination::Fleet(fleet) => fleet,
        Destination::Server(server) => match tx.server(server).launched() {
            Some(launched) => launched.fleet,
            None => return,
        },
    };
    let pool = tx.index.pool(request.build, request.region);
    let skipped = pool.into_iter().flat_map(Pool::fleet_keys).take_while(|key| *key != chosen);
    let failing: Vec<_> = skipped
        .filter(|key| tx.fleet(*key).is_failing() && request.suits(tx, tx.fleet(*key)))
        .collect();
    failing.into_iter().for_each(|key| set_passed_over(tx, key, true));
}

/// Sends a pool's queued sessions on, first come first served.
pub fn route(tx: &mut Transaction, (build, region): &PoolName) {
    let request = PlacementRequest::any_server(build, region, None);
    // A promise is no reason to wait beside a registered server that has room.
    while let Some(pool) = tx.index.pool(build, region)
        && let Some(offer) =
            pool.registered_with(request.labels).and_then(|shelf| shelf.fitting(1).next())
        && let Some(&session) = (pool.fleet_keys())
            .filter(|key| tx.fleet(*key).current.serves(build, region))
            .filter_map(|key| tx.index.fleet(key).queue.first())
            .min()
    {
        send(tx, session, Destination::Server(offer.server));
    }
    loop {
        let queues = tx.index.pool(build, region).into_iter().flat_map(|pool| &pool.queues);
        let movable = queues.filter_map(|(namespace, queue)| {
            let destination =
                destination(tx, PlacementRequest::any_server(build, region, namespace.as_deref()))?;
            Some((*queue.first()?, namespace.clone(), destination))
        });
        let Some((session, namespace, destination)) = movable.min_by_key(|(session, ..)| *session)
        else {
            break;
        };
        note_overflow(
            tx,
            PlacementRequest::any_server(build, region, namespace.as_deref()),
            destination,
        );
        send(tx, session, destination);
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
    let request = PlacementRequest::any_server(
        &fleet.current.build_id,
        &fleet.current.region,
        fleet.current.namespace(),
    );
    while let Some(&session) = tx.index.fleet(key).queue.first()
        && let Some(server) = server_in(tx, key, request)
    {
        send(tx, session, Destination::Server(server));
    }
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

//! What follows a failed launch.

use std::collections::BTreeSet;

use crate::capacity::{servers_for_waiting, unclaimed_launches};
use crate::model::{
    Backoff, EarlyExits, EventKind, Fleet, FleetKey, Launched, Reason, ReasonCode, Revision,
    Seconds, ServerKey, SessionKey, Text,
};
use crate::placement::healthy_destination;
use crate::state::{State, Subject, Transaction};
use crate::steps::queues::send;
use crate::steps::servers::stop_server;
use crate::steps::sessions::fail_session;

const FIRST_DELAY: Seconds = Seconds::from_millis(500);
const LONGEST_DELAY: Seconds = Seconds::whole(10);
const SHORT_LIFE: Seconds = Seconds::whole(2);
const EARLY_EXITS_REMEMBERED: Seconds = Seconds::whole(60);

/// The server ended, timed out or was refused before it was ready.
pub fn fail_launch(tx: &mut Transaction, key: ServerKey, reason: Reason, permanent: bool) {
    tx.event(
        Subject::Server(key),
        EventKind::LaunchFailed,
        format!("launch failed: {}", reason.text),
    )
    .reason_code = Some(reason.code);
    stop_server(tx, key, reason.clone());
    back_off(tx, key, reason, permanent);
}

/// A server that is born occupied, as when its probe counts a bot, can never be given to the
/// sessions that it was launched for. Launching on would fill the whole port range.
pub fn note_readiness(tx: &mut Transaction, key: ServerKey) {
    let launched = tx.launched(key);
    let (fleet, players) = (tx.fleet(launched.fleet), tx.server(key).players.unwrap_or(0));
    if players > 0
        && fleet.policy.sessions_per_server == 1
        && servers_for_waiting(tx, fleet.key) > 0
    {
        let text = format!(
            "the server counted {players} players before it was given out, so it was never free"
        );
        back_off(tx, key, Reason::new(ReasonCode::LaunchFailed, text), false);
    } else if launched.revision == fleet.revision {
        tx.edit_fleet(fleet.key, |fleet| (fleet.backoff, fleet.made_room) = (None, false));
    }
}

fn back_off(tx: &mut Transaction, key: ServerKey, reason: Reason, permanent: bool) {
    let Launched { fleet, revision, is_retry, .. } = *tx.launched(key);
    let server_id = tx.server(key).id.clone();
    if revision != tx.fleet(fleet).revision {
        return;
    }
    let earlier = tx.fleet(fleet).backoff.as_ref();
    let delay = match earlier {
        None => FIRST_DELAY,
        Some(earlier) if is_retry => Seconds::from_millis(earlier.delay.millis() * 2),
        // Launches that were in flight together fail together, for one cause.
        Some(earlier) => earlier.delay,
    };
    let delay = delay.min(LONGEST_DELAY);
    let backoff = Backoff {
        failures: earlier.map_or(0, |earlier| earlier.failures).saturating_add(1),
        permanent,
        delay,
        retry_at: tx.now + delay,
        reason: reason.clone(),
        server_id: server_id.clone(),
        passed_over: earlier.is_some_and(|earlier| earlier.passed_over),
    };
    tx.edit_fleet(fleet, |fleet| fleet.backoff = Some(backoff));
    if tx.fleet(fleet).is_failing() {
        evict_promised(tx, fleet, &reason, &server_id);
    }
}

/// A server that dies soon after it is ready, unused, is no failed launch. But it must not be
/// replaced in a tight loop, nor unseen.
pub fn pause_after_early_exit(tx: &mut Transaction, key: ServerKey, reason: &Reason) {
    let launched = tx.launched(key);
    let (fleet, now) = (tx.fleet(launched.fleet), tx.now);
    let early = launched.ready_at.is_some_and(|ready_at| now < ready_at + SHORT_LIFE);
    let unused = tx.index.occupancy(key).activations.is_empty()
        && launched.sdk.as_ref().is_none_or(|sdk| sdk.turn == 0);
    if !early || !unused || launched.revision != fleet.revision || fleet.is_retrying() {
        return;
    }
    // Those that die during one pause are one round.
    let rounds =
        fleet.early_exits.as_ref().map_or(0, |it| it.rounds) + u32::from(fleet.backoff.is_none());
    let delay = Seconds::from_millis(FIRST_DELAY.millis() << rounds.clamp(1, 10).saturating_sub(1))
        .min(LONGEST_DELAY);
    let backoff = Backoff {
        failures: 0,
        permanent: false,
        delay,
        retry_at: now + delay,
        reason: reason.clone(),
        server_id: tx.server(key).id.clone(),
        passed_over: false,
    };
    let early_exits =
        EarlyExits { rounds, last: reason.text.clone(), until: now + EARLY_EXITS_REMEMBERED };
    tx.edit_fleet(fleet.key, |fleet| {
        (fleet.backoff, fleet.early_exits) = (Some(backoff), Some(early_exits))
    });
}

/// Sessions that no launch in flight could serve overflow, or fail.
fn evict_promised(tx: &mut Transaction, key: FleetKey, reason: &Reason, failed_server: &Text) {
    let (fleet, index) = (tx.fleet(key).clone(), tx.index.fleet(key));
    let hopeful = unclaimed_launches(tx, key) * fleet.policy.sessions_per_server as usize;
    let queued = hopeless_queues(tx, &fleet.current).flatten();
    let evicted: Vec<_> = index.queue.iter().skip(hopeful).chain(queued).copied().collect();
    for session in evicted {
        if let Some(destination) = healthy_destination(tx, tx.session(session)) {
            let message = format!("overflowed: fleet {} cannot start servers", fleet.name());
            tx.event(Subject::Session(session), EventKind::SessionOverflowed, message);
            send(tx, session, destination);
            set_passed_over(tx, key, true);
        } else {
            // So that the session's logs are the failed server's.
            tx.edit_session(session, |session| session.server_id = Some(failed_server.clone()));
            let text = format!("fleet {} cannot start servers: {}", fleet.name(), reason.text);
            fail_session(tx, session, Reason { text, ..reason.clone() });
        }
    }
}

/// The sessions beyond a fleet's room, if only failing fleets could ever serve them.
fn hopeless_queues<'a>(
    state: &'a State,
    revision: &Revision,
) -> impl Iterator<Item = &'a BTreeSet<SessionKey>> {
    let pool = state
        .index
        .pool(&revision.build_id, &revision.region)
        .filter(|pool| pool.registrations == 0);
    let is_hopeless =
        |fleet: &Fleet| fleet.is_failing() && unclaimed_launches(state, fleet.key) == 0;
    state.index.queues_for(revision).filter_map(move |(namespace, queue)| {
        state.fleets_open_to(pool?, namespace).all(is_hopeless).then_some(queue)
    })
}

pub fn set_passed_over(tx: &mut Transaction, key: FleetKey, passed_over: bool) {
    tx.edit_fleet(key, |fleet| {
        fleet.backoff.iter_mut().for_each(|backoff| backoff.passed_over = passed_over);
    });
}

//! What a game has said through its SDK.

use std::sync::Arc;

use crate::model::Rfc3339;
use crate::model::sdk::{
    Call, GameServerSnapshot, GameServerState, MAX_METADATA_BYTES, NumberedCall, Reservation,
    SESSION_ANNOTATION, SdkReport, SdkState,
};
use crate::model::{
    DrainCause, EventKind, Phase, Reason, ReasonCode, Seconds, ServerKey, SessionPlace, Text,
};
use crate::state::{Subject, Transaction};
use crate::steps::polls::{note_answer, note_own_end, note_silence};
use crate::steps::servers::drain_server;
use crate::steps::sessions::{activate_on, end_session, new_session_on};

/// The calls all take effect before anything is planned, so none is overtaken by an allocation.
pub fn hear_sdk(tx: &mut Transaction, key: ServerKey, report: SdkReport, check: Option<u64>) {
    let launched = tx.launched(key);
    let first = || SdkState {
        metadata: tx.revision_of(launched).probe.first_metadata().into(),
        ..SdkState::default()
    };
    let mut sdk = launched.sdk.as_deref().cloned().unwrap_or_else(first);
    let lost =
        report.remembered.filter(|it| it.state.heard > sdk.heard || it.state.turn > sdk.turn);
    if let Some(snapshot) = lost {
        recover_from_sdk(tx, key, &snapshot);
        sdk = snapshot.state.clone();
    }

    let mut calls = report.calls;
    calls.retain(|it| it.number > sdk.heard);
    for NumberedCall { number, call, .. } in &calls {
        sdk.heard = *number;
        // The SDK server keeps to the limit, but has not seen every allocation's additions.
        if let (Call::Edit(edit), true) = (call, sdk.metadata.bytes() <= 2 * MAX_METADATA_BYTES) {
            Arc::make_mut(&mut sdk.metadata).apply(edit);
        }
    }
    tx.edit_launched(key, |launched| launched.sdk = Some(sdk.into()));
    for NumberedCall { turn, call, .. } in calls {
        if tx.launched(key).phase < Phase::Stopping {
            follow_call(tx, key, call, turn);
        }
    }
    match tx.launched(key).phase {
        Phase::Ready => recount(tx, key, check),
        Phase::Starting => note_silence(tx, key, "it has not called Ready".into()),
        _ => {}
    }
}

fn follow_call(tx: &mut Transaction, key: ServerKey, call: Call, turn: u64) {
    // A session that the game had not been shown must not be ended by it.
    let is_late = tx.launched(key).sdk.as_ref().is_some_and(|it| turn < it.turn);
    let is_in_use = !tx.index.occupancy(key).sessions.is_empty();
    match call {
        Call::Ready | Call::Reserve(_) if is_late && is_in_use => {}
        Call::Ready => return_to_pool(tx, key, "Ready", None),
        Call::Reserve(span) => {
            let until = (span > Seconds::ZERO).then_some(tx.now + span);
            return_to_pool(tx, key, "Reserve", Some(Reservation { until }));
        }
        Call::Allocate if is_in_use => {
            let Rfc3339(now) = tx.show(tx.now);
            tx.edit_sdk(key, |sdk| sdk.allocated_at = Some(now));
        }
        Call::Allocate => allocate_itself(tx, key, None),
        Call::Shutdown => {
            note_own_end(tx, key, ReasonCode::ServerShutdown, "called Shutdown", None, "")
        }
        Call::Unhealthy => {
            let health = tx.revision_of(tx.launched(key)).probe.health.unwrap_or_default();
            let how = format!("sent no health ping for {}", health.patience());
            note_own_end(tx, key, ReasonCode::Unhealthy, &how, None, "");
        }
        Call::Edit(_) => {}
    }
}

fn return_to_pool(
    tx: &mut Transaction,
    key: ServerKey,
    call: &str,
    reservation: Option<Reservation>,
) {
    recount(tx, key, None);
    for session in tx.session_keys_on(key) {
        // Or it would take the server with it.
        tx.edit_session(session, |session| session.place = SessionPlace::Guest(key));
        end_session(
            tx,
            session,
            Reason::new(ReasonCode::ServerReady, format!("the server called {call}")),
        );
    }
    set_reservation(tx, key, reservation);
}

pub fn set_reservation(tx: &mut Transaction, key: ServerKey, reservation: Option<Reservation>) {
    if tx.launched(key).reservation() == reservation {
        return;
    }
    let message = match reservation {
        Some(Reservation { until: Some(until) }) => {
            format!("reserved by its game until {}", tx.show(until).0)
        }
        Some(_) => "reserved by its game".into(),
        None => "no longer reserved".into(),
    };
    tx.event(Subject::Server(key), EventKind::ServerReserved, message);
    let now = tx.moment();
    tx.edit_sdk(key, |sdk| sdk.reservation = reservation);
    tx.edit_launched(key, |launched| (launched.vacated, launched.check) = (Some(now), None));
}

fn allocate_itself(tx: &mut Transaction, key: ServerKey, id: Option<&str>) {
    recount(tx, key, None);
    let id = id.filter(|id| tx.live_session(id).is_none()).map(Text::from);
    let id = id.unwrap_or_else(|| tx.fresh_id("agones", '-'));
    let session = new_session_on(tx, key, id);
    activate_on(tx, session, key);
}

/// The store has gone backwards, and the SDK server knows better whether a match is on.
fn recover_from_sdk(tx: &mut Transaction, key: ServerKey, snapshot: &GameServerSnapshot) {
    let message = "its SDK server knew more than the store, and was believed";
    tx.event(Subject::Server(key), EventKind::ServerRecovered, message);
    let session = snapshot.facts.annotations.get(SESSION_ANNOTATION).map(String::as_str);
    let is_recorded = tx.sessions_on(key).any(|it| Some(&*it.id) == session);
    if snapshot.stage != GameServerState::Scheduled && !is_recorded {
        return_to_pool(tx, key, "Ready", None);
    }
    match snapshot.stage {
        GameServerState::Allocated if !is_recorded => allocate_itself(tx, key, session),
        GameServerState::Shutdown => {
            drain_server(tx, key, DrainCause::Admin, "it was being stopped")
        }
        _ => {}
    }
}

/// Takes the player count from the metadata. A server that was starting is ready from here on.
pub fn recount(tx: &mut Transaction, key: ServerKey, check: Option<u64>) {
    let count = tx.launched(key).sdk.as_ref().and_then(|sdk| sdk.metadata.count());
    note_answer(tx, key, count, check);
}

//! How long a group's seats are held.

use crate::model::{
    DrainCause, Reason, ReasonCode, Seconds, ServerKey, SessionKey, SessionPlace, Timestamp,
};
use crate::state::{State, Transaction};
use crate::steps::servers::drain_server;
use crate::steps::sessions::{end_session, hand_on_ownership};

const ASSIGNMENT_LASTS: Seconds = Seconds::whole(3600);

/// Without a count, nothing could tell an abandoned server from a long match.
pub fn assignment_expiry(state: &State, server: ServerKey) -> Option<Timestamp> {
    let launched = state.server(server).launched();
    let expires =
        launched.is_none_or(|launched| state.revision_of(launched).probe.counts_players());
    expires.then_some(state.now + ASSIGNMENT_LASTS)
}

pub fn renew(tx: &mut Transaction, key: SessionKey) {
    let expires_at = tx.session(key).server().and_then(|server| assignment_expiry(tx, server));
    tx.edit_session(key, |session| {
        session.group.iter_mut().for_each(|group| group.expires_at = expires_at);
    });
}

/// The players may still be there, so a server that the group owned is drained, not stopped.
pub fn expire_assignment(tx: &mut Transaction, key: SessionKey) {
    // The fleet may have changed to a probe that gives no count.
    if tx.session(key).server().and_then(|server| assignment_expiry(tx, server)).is_none() {
        renew(tx, key);
        return;
    }
    if let SessionPlace::Owner(server) = hand_on_ownership(tx, key) {
        drain_server(tx, server, DrainCause::AssignmentExpired, "its assignment expired");
        tx.edit_session(key, |session| session.place = SessionPlace::Guest(server));
    }
    end_session(tx, key, Reason::new(ReasonCode::AssignmentExpired, "the assignment expired"));
}

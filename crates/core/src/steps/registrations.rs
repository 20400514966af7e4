//! The end of a registration.

use crate::model::{EventKind, Reason, RecordKey, ServerKey};
use crate::state::{Subject, Transaction};
use crate::steps::sessions::end_sessions_on;

/// Returns whether it is removed. One with more sessions than the budget allows for drains meanwhile.
#[must_use]
pub fn remove_registration(tx: &mut Transaction, key: ServerKey, reason: Reason) -> bool {
    if !end_sessions_on(tx, key, &reason) {
        tx.edit_registration(key, |it| it.details.draining = true);
        return false;
    }
    tx.event(
        Subject::Server(key),
        EventKind::ServerDeregistered,
        format!("removed: {}", reason.text),
    );
    tx.forget_heartbeat(key);
    tx.erase(RecordKey::Server(key));
    true
}

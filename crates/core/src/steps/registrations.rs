//! The end of a registration.

use crate::model::{EventKind, Reason, RecordKey, ServerKey};
use crate::state::{Subject, Transaction};
use crate::steps::sessions::end_sessions_on;

pub fn remove_registration(tx: &mut Transaction, key: ServerKey, reason: Reason) {
    end_sessions_on(tx, key, &reason);
    tx.event(
        Subject::Server(key),
        EventKind::ServerDeregistered,
        format!("removed: {}", reason.text),
    );
    tx.forget_heartbeat(key);
    tx.erase(RecordKey::Server(key));
}

//! Providers sell sessions, not warm servers: each is launched for one session, and goes with it.

use crate::*;

impl Core {
    pub(crate) fn is_hosted(&self, server: ServerKey) -> bool {
        self.server(server).launched().is_some_and(|launched| self.spec_of(launched).is_hosted())
    }

    /// Starting servers that a session which has none could still be given.
    pub(super) fn unclaimed_launches(&self, fleet: FleetKey) -> usize {
        if self.fleet(fleet).spec.is_hosted() {
            0
        } else {
            self.index.fleet(fleet).current.starting.len()
        }
    }

    /// In the commit that launches it, so that the provider can be given the session's metadata.
    pub(super) fn bind_to_first_waiting(&mut self, fleet: FleetKey, server: ServerKey) {
        let session = *self
            .index
            .fleet(fleet)
            .queue
            .first()
            .expect("only a session asks for a hosted server");
        let id = self.server(server).id.clone();
        self.edit_session(session, |session| {
            (session.place, session.server_id) = (SessionPlace::Owner(server), Some(id))
        });
    }

    /// A failing fleet recovers by a launch that succeeds. A hosted one has no spare to try, so once
    /// its pause is over it is given one session, which overflows if that fails too.
    pub(super) fn is_due_a_trial(&self, key: FleetKey) -> bool {
        let (fleet, index) = (self.fleet(key), self.index.fleet(key));
        fleet.spec.is_hosted()
            && fleet.backoff.as_ref().is_some_and(|backoff| backoff.retry_at <= self.now)
            && index.queue.is_empty()
            && index.current.starting.is_empty()
    }
}

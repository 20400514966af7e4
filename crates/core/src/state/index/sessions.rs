//! Keeps the indexes true to the sessions' records.

use std::sync::Arc;

use super::Direction::{Add, Remove};
use super::edit_entry;
use crate::model::{Record, RecordKey, Session, SessionKey, SessionPlace, SessionStatus};
use crate::state::{Direction, Due, State, Task};

impl State {
    pub(super) fn set_session(
        &mut self,
        key: SessionKey,
        new: Option<Arc<Session>>,
    ) -> Option<Record> {
        let old = match &new {
            Some(session) => self.sessions.insert(key, session.clone()),
            None => self.sessions.remove(&key),
        };
        let seat =
            |session: &Option<Arc<Session>>| session.as_ref().map(|it| (it.place, it.activated));
        let moved = seat(&old) != seat(&new);
        for (direction, session) in [(Remove, &old), (Add, &new)] {
            let Some(session) = session else { continue };
            if old.is_none() || new.is_none() {
                self.name_session(direction, session);
            }
            if let (Some(group), SessionStatus::Active) = (&session.group, session.status) {
                direction.name(&mut self.index.group_ids, &group.id, key);
            }
            if moved {
                self.place_session(direction, session);
            }
        }
        let due = |session: &Option<Arc<Session>>| -> Due {
            session.iter().filter_map(|session| self.session_deadline(session)).collect()
        };
        let (was_due, is_due) = (due(&old), due(&new));
        self.index.timers.replace(RecordKey::Session(key), was_due, is_due);

        let [left, joined] = [&old, &new].map(|session| session.as_ref()?.server());
        let servers = left.filter(|_| left != joined).into_iter().chain(joined);
        servers.for_each(|server| self.refresh_server(server));
        old.map(Record::Session)
    }

    fn name_session(&mut self, direction: Direction, session: &Session) {
        let index = &mut self.index;
        direction.set(&mut index.session_order, session.key);
        direction.name(&mut index.session_ids, &session.id, session.key);
    }

    fn place_session(&mut self, direction: Direction, session: &Session) {
        let index = &mut self.index;
        match session.place {
            SessionPlace::Queued => {
                direction.count(&mut index.waiting_sessions, 1);
                let pool = (session.build.clone(), session.region.clone());
                index.edit_pool(pool.clone(), |pool| {
                    edit_entry(&mut pool.queues, session.namespace.clone(), |queue| {
                        direction.set(queue, session.key)
                    });
                });
                self.agenda.add(Task::Route(pool));
            }
            SessionPlace::Promised(fleet) => {
                direction.count(&mut index.waiting_sessions, 1);
                // The fleet may have been removed earlier in the same restore.
                if let Some(index) = index.fleets.get_mut(&fleet) {
                    direction.set(&mut index.queue, session.key);
                    self.agenda.look_at(fleet);
                }
            }
            SessionPlace::Owner(server) | SessionPlace::Guest(server) => {
                let occupancy = index.occupancies.or_default(server);
                occupancy.sessions.update(direction, session.key);
                if let Some(activated) = session.activated {
                    occupancy.activations.update(direction, (activated.at, session.key));
                }
                direction.count(&mut occupancy.held_seats, session.seats().into());
                direction.count(
                    &mut occupancy.owners,
                    (session.place == SessionPlace::Owner(server)).into(),
                );
                if occupancy.sessions.is_empty() {
                    index.occupancies.remove(&server);
                }
            }
            SessionPlace::Released => {}
        }
    }
}

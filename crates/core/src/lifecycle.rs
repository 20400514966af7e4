//! The steps in the life of a session and of a launched server. Who takes them, and when, is elsewhere.

use std::sync::Arc;

use crate::write::Subject;
use crate::*;

impl Core {
    /// Where a new session on this server would stand.
    pub(crate) fn place_on(&self, server: ServerKey) -> SessionPlace {
        let fleet = self.server(server).launched().map(|launched| self.fleet(launched.fleet));
        let is_unshared = fleet.is_some_and(|fleet| fleet.spec.sessions_per_server == 1);
        match self.index.occupancy(server).sessions.is_empty() {
            true if is_unshared => SessionPlace::Owner(server),
            _ => SessionPlace::Guest(server),
        }
    }

    /// Gives a session a server that is on offer.
    pub(crate) fn seat(&mut self, session: Session, server: ServerKey) {
        let launched = self.server(server).launched();
        // A registered server has no session file, and a pod's is known to lag.
        if session.metadata.is_empty()
            || launched.is_none_or(|it| self.spec_of(it).kubernetes.is_some())
        {
            self.seat_at_once(session, server);
        } else {
            self.take_place(Session { status: SessionStatus::Provisioning, ..session }, server);
        }
    }

    /// ACTIVE, whether its metadata has arrived or not.
    pub(crate) fn seat_at_once(&mut self, session: Session, server: ServerKey) {
        let activated = Some(self.moment());
        self.take_place(Session { status: SessionStatus::Active, activated, ..session }, server);
    }

    fn take_place(&mut self, mut session: Session, server: ServerKey) {
        session.place = self.place_on(server);
        session.server_id = Some(self.server(server).id.clone());
        let now = self.now;
        self.edit_sdk(server, |state| {
            (state.turn, state.allocated_at, state.reservation) = (state.turn + 1, Some(now), None);
            // An earlier allocation's annotations must not hide this session's metadata.
            if session.metadata.keys().any(|key| state.metadata.annotations.contains_key(key)) {
                let annotations = &mut Arc::make_mut(&mut state.metadata).annotations;
                annotations.retain(|key, _| !session.metadata.contains_key(key));
            }
        });
        let launched = self.server(server).launched();
        if let Some(launched) = launched {
            let outdated = launched.revision != self.fleet(launched.fleet).revision;
            let stands_in = outdated && session.place == SessionPlace::Guest(server);
            if launched.check.is_some() || stands_in != launched.stood_in {
                self.edit_launched(server, |launched| {
                    launched.check = None;
                    launched.stood_in = stands_in;
                });
            }
        }
        let (key, is_active) = (session.key, !session.is_pending());
        self.write(Record::Session(session.into()));
        if is_active {
            self.note_activation(key, server);
        }
    }

    pub(crate) fn note_activation(&mut self, key: SessionKey, server: ServerKey) {
        let (address, took) =
            (self.address(self.server(server)), self.now.since(self.session(key).requested_at));
        let event = self.event(Subject::Session(key), EventKind::SessionActive, "active");
        (event.address, event.took) = (Some((address.host, address.port)), Some(took));
    }

    fn note_end(&mut self, key: SessionKey, reason: &Reason) {
        let message = format!("ended: {}", reason.text);
        self.event(Subject::Session(key), EventKind::SessionEnded, message).reason_code =
            Some(reason.code);
    }

    /// Ends a session that is not already ending. A server that it owns is stopped first.
    pub(crate) fn end_session(&mut self, key: SessionKey, reason: Reason) {
        let session = self.session(key);
        if session.status > SessionStatus::Active {
            return;
        }
        let place = self.hand_on_ownership(key);
        self.note_end(key, &reason);
        if let SessionPlace::Owner(server) = place {
            self.edit_session(key, |session| {
                session.status = SessionStatus::Deallocating;
                session.reason = Some(reason.clone().into());
            });
            let text = format!("its session ended: {}", reason.text);
            self.stop_server(server, Reason { text, ..reason });
        } else {
            self.finish_session(key, Some(reason));
        }
    }

    /// A server that was allocated more than once goes with the last of its sessions. Returns where
    /// this one stands afterwards.
    pub(crate) fn hand_on_ownership(&mut self, key: SessionKey) -> SessionPlace {
        if let SessionPlace::Owner(server) = self.session(key).place
            && let Some(heir) = self.session_keys_on(server).into_iter().rfind(|it| *it != key)
        {
            self.edit_session(key, |session| session.place = SessionPlace::Guest(server));
            self.edit_session(heir, |session| session.place = SessionPlace::Owner(server));
        }
        self.session(key).place
    }

    pub(crate) fn fail_session(&mut self, key: SessionKey, reason: Reason) {
        self.event(
            Subject::Session(key),
            EventKind::SessionFailed,
            format!("failed: {}", reason.text),
        )
        .reason_code = Some(reason.code);
        let (now, place) = (self.now, self.session(key).place);
        self.edit_session(key, |session| {
            session.status = SessionStatus::Failed;
            session.failed_at = Some(now);
            session.reason = Some(reason.clone().into());
        });
        if let SessionPlace::Owner(server) = place {
            let text = format!("its session failed: {}", reason.text);
            self.stop_server(server, Reason { text, ..reason });
        } else {
            self.release(key, |_| {});
        }
    }

    /// Turns a session DEALLOCATED. An earlier reason stays.
    pub(crate) fn finish_session(&mut self, key: SessionKey, reason: Option<Reason>) {
        let now = self.now;
        self.release(key, |session| {
            session.status = SessionStatus::Deallocated;
            session.ended_at = Some(now);
            session.reason = session.reason.take().or(reason.map(Box::new));
        });
    }

    pub(crate) fn requeue(&mut self, key: SessionKey) {
        self.release(key, |session| {
            session.place = SessionPlace::Queued;
            session.server_id = None;
        });
    }

    fn release(&mut self, key: SessionKey, edit: impl FnOnce(&mut Session)) {
        if let Some(server) = self.session(key).server()
            && self.index.occupancy(server).sessions.len() == 1
        {
            let now = self.moment();
            self.edit_launched(server, |launched| {
                launched.vacated = Some(now);
                launched.check = None;
            });
        }
        self.edit_session(key, |session| {
            session.place = SessionPlace::Released;
            edit(session);
        });
    }

    /// From here on the server is never offered, so allocation and stopping cannot both win.
    pub(crate) fn stop_server(&mut self, key: ServerKey, reason: Reason) {
        if self.launched(key).phase >= Phase::Stopping {
            return;
        }
        self.event(
            Subject::Server(key),
            EventKind::ServerStopping,
            format!("stopping: {}", reason.text),
        );
        self.edit_launched(key, |launched| {
            launched.phase = Phase::Stopping;
            launched.check = None;
            launched.ending = Some(reason.clone());
        });
        for session in self.session_keys_on(key) {
            match self.session(session).status {
                // It was never handed out, so another server will do.
                SessionStatus::Requested | SessionStatus::Provisioning => {
                    self.requeue(session);
                    self.fail_unserved(&self.fleet(self.launched(key).fleet).clone());
                }
                SessionStatus::Active => {
                    self.note_end(session, &reason);
                    self.edit_session(session, |session| {
                        session.status = SessionStatus::Deallocating;
                        session.reason = Some(reason.clone().into());
                    });
                }
                _ => {}
            }
        }
    }

    /// A stopping server is confirmed gone: its ports return, and its sessions finish.
    pub(crate) fn finish_server(&mut self, key: ServerKey, exit: Option<Exit>) {
        let known = self.launched(key).ending.as_ref().and_then(|reason| reason.exit_code);
        let exit_code = known.or(exit.as_ref().and_then(|exit| exit.code));
        let how = exit.map_or("gone".into(), |exit| format!("gone: {}", exit.description));
        self.event(Subject::Server(key), EventKind::ServerGone, how);
        for session in self.session_keys_on(key) {
            if self.session(session).status == SessionStatus::Failed {
                self.release(session, |_| {});
                continue;
            }
            self.edit_session(session, |session| {
                session.reason.iter_mut().for_each(|reason| reason.exit_code = exit_code);
            });
            self.finish_session(session, None);
        }
        let now = self.now;
        self.edit_launched(key, |launched| {
            launched.phase = Phase::Gone;
            launched.gone_at = Some(now);
            launched.ending.iter_mut().for_each(|reason| reason.exit_code = exit_code);
        });
    }

    pub(crate) fn drain_server(&mut self, key: ServerKey, cause: DrainCause, why: &str) {
        if self.server(key).drain.is_none() {
            let drain = Drain { at: self.now, cause };
            self.edit_server(key, |server| server.drain = Some(drain));
            self.event(Subject::Server(key), EventKind::ServerDraining, format!("draining: {why}"));
        }
    }

    pub(crate) fn end_sessions_on(&mut self, server: ServerKey, reason: &Reason) {
        for session in self.session_keys_on(server) {
            self.end_session(session, reason.clone());
        }
    }

    pub(crate) fn session_keys_on(&self, server: ServerKey) -> Vec<SessionKey> {
        self.index.occupancy(server).sessions.iter().copied().collect()
    }
}

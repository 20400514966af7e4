//! What a game has said through the Agones SDK.

use std::sync::Arc;

use crate::sdk::*;
use crate::write::Subject;
use crate::*;

impl Core {
    /// The calls all take effect before anything is planned, so none is overtaken by an allocation.
    pub(super) fn hear_sdk(&mut self, key: ServerKey, report: SdkReport, check: Option<u64>) {
        let launched = self.launched(key);
        let first = || SdkState {
            metadata: self.spec_of(launched).probe.first_metadata().into(),
            ..SdkState::default()
        };
        let mut state = launched.sdk.as_deref().cloned().unwrap_or_else(first);
        let lost = report
            .remembered
            .filter(|it| it.state.heard > state.heard || it.state.turn > state.turn);
        if let Some(snapshot) = lost {
            self.recover_from_sdk(key, &snapshot);
            state = snapshot.state.clone();
        }

        let mut calls = report.calls;
        calls.retain(|it| it.number > state.heard);
        for NumberedCall { number, call, .. } in &calls {
            state.heard = *number;
            // The SDK server keeps to the limit, but has not seen every allocation's additions.
            if let (Call::Edit(edit), true) =
                (call, state.metadata.bytes() <= 2 * MAX_METADATA_BYTES)
            {
                Arc::make_mut(&mut state.metadata).apply(edit);
            }
        }
        self.edit_launched(key, |launched| launched.sdk = Some(state.into()));
        for NumberedCall { turn, call, .. } in calls {
            if self.launched(key).phase < Phase::Stopping {
                self.follow_call(key, call, turn);
            }
        }
        match self.launched(key).phase {
            Phase::Ready => self.recount(key, check),
            Phase::Starting => self.note_silence(key, "it has not called Ready".into()),
            _ => {}
        }
    }

    fn follow_call(&mut self, key: ServerKey, call: Call, turn: u64) {
        // A session that the game had not been shown must not be ended by it.
        let is_late = self.launched(key).sdk.as_ref().is_some_and(|it| turn < it.turn);
        let is_in_use = !self.index.occupancy(key).sessions.is_empty();
        match call {
            Call::Ready | Call::Reserve(_) if is_late && is_in_use => {}
            Call::Ready => self.return_to_pool(key, "Ready", None),
            Call::Reserve(span) => {
                let until = (span > Seconds::ZERO).then_some(self.now + span);
                self.return_to_pool(key, "Reserve", Some(Reservation { until }));
            }
            Call::Allocate if is_in_use => {
                let now = self.now;
                self.edit_sdk(key, |state| state.allocated_at = Some(now));
            }
            Call::Allocate => self.allocate_itself(key, None),
            Call::Shutdown => {
                self.note_own_end(key, ReasonCode::ServerShutdown, "called Shutdown", None)
            }
            Call::Unhealthy => {
                let health = self.spec_of(self.launched(key)).probe.health.unwrap_or_default();
                let how = format!("sent no health ping for {}", health.patience());
                self.note_own_end(key, ReasonCode::Unhealthy, &how, None);
            }
            Call::Edit(_) => {}
        }
    }

    fn return_to_pool(&mut self, key: ServerKey, call: &str, reservation: Option<Reservation>) {
        self.recount(key, None);
        for session in self.session_keys_on(key) {
            // Or it would take the server with it.
            self.edit_session(session, |session| session.place = SessionPlace::Guest(key));
            self.end_session(
                session,
                Reason::new(ReasonCode::ServerReady, format!("the server called {call}")),
            );
        }
        self.set_reservation(key, reservation);
    }

    pub(crate) fn set_reservation(&mut self, key: ServerKey, reservation: Option<Reservation>) {
        if self.launched(key).reservation() == reservation {
            return;
        }
        let message = match reservation {
            Some(Reservation { until: Some(until) }) => {
                format!("reserved by its game until {until}")
            }
            Some(_) => "reserved by its game".into(),
            None => "no longer reserved".into(),
        };
        self.event(Subject::Server(key), EventKind::ServerReserved, message);
        let now = self.moment();
        self.edit_sdk(key, |state| state.reservation = reservation);
        self.edit_launched(key, |launched| (launched.vacated, launched.check) = (Some(now), None));
    }

    fn allocate_itself(&mut self, key: ServerKey, id: Option<&str>) {
        self.recount(key, None);
        let id = id.filter(|id| self.live_session(id).is_none()).map(Text::from);
        let id = id.unwrap_or_else(|| self.fresh_id("agones", '-'));
        let session = self.new_session_on(key, id);
        self.seat(session, key);
    }

    /// The store has gone backwards, and the SDK server knows better whether a match is on.
    fn recover_from_sdk(&mut self, key: ServerKey, snapshot: &GameServerSnapshot) {
        let message = "its SDK server knew more than the store, and was believed";
        self.event(Subject::Server(key), EventKind::ServerRecovered, message);
        let session = snapshot.facts.annotations.get(SESSION_ANNOTATION).map(String::as_str);
        let is_recorded = self.sessions_on(key).any(|it| Some(&*it.id) == session);
        if snapshot.stage != GameServerState::Scheduled && !is_recorded {
            self.return_to_pool(key, "Ready", None);
        }
        match snapshot.stage {
            GameServerState::Allocated if !is_recorded => self.allocate_itself(key, session),
            GameServerState::Shutdown => {
                self.drain_server(key, DrainCause::Admin, "it was being stopped")
            }
            _ => {}
        }
    }

    /// Takes the player count from the metadata. A server that was starting is ready from here on.
    pub(super) fn recount(&mut self, key: ServerKey, check: Option<u64>) {
        let count = self.launched(key).sdk.as_ref().and_then(|state| state.metadata.count());
        self.note_answer(key, count, check);
    }

    /// Does nothing to a server without the SDK.
    pub(crate) fn edit_sdk(&mut self, key: ServerKey, edit: impl FnOnce(&mut SdkState)) {
        if self.server(key).sdk().is_some() {
            self.edit_launched(key, |it| it.sdk.as_deref_mut().map(edit).unwrap_or_default());
        }
    }

    /// Every server has one, so that the allocation service can describe any.
    pub(crate) fn snapshot(&self, server: &Server) -> GameServerSnapshot {
        let (launched, address) = (server.launched(), self.address(server));
        let spec = launched.map(|it| self.spec_of(it));
        let state = server.sdk().cloned().unwrap_or_default();
        let activations = self.index.occupancy(server.key).activations.iter();
        let pending = self.sessions_on(server.key).filter(|it| it.is_pending());
        let sessions: Vec<_> =
            activations.map(|(_, key)| self.session(*key)).chain(pending).collect();
        let stage = match launched.map_or(Phase::Ready, |it| it.phase) {
            Phase::Launching | Phase::Starting => GameServerState::Scheduled,
            Phase::Stopping | Phase::Gone => GameServerState::Shutdown,
            Phase::Ready if !sessions.is_empty() => GameServerState::Allocated,
            Phase::Ready if state.reservation.is_some() => GameServerState::Reserved,
            Phase::Ready => GameServerState::Ready,
        };
        let facts = [
            (SESSION_ANNOTATION, sessions.last().map(|it| it.id.to_string())),
            (DRAINING_ANNOTATION, self.is_draining(server).then(|| "true".into())),
            (LAST_ALLOCATED_ANNOTATION, state.allocated_at.map(|at| at.to_string())),
        ];
        GameServerSnapshot {
            name: server.id.clone(),
            namespace: spec.and_then(FleetSpec::namespace).map(Text::from),
            created_at: server.created.at,
            address: address.host,
            ports: address.ports,
            health: spec.and_then(|it| it.probe.health).unwrap_or_default(),
            stage,
            state,
            defaults: LabelsAndAnnotations {
                labels: self.labels(server).clone(),
                annotations: sessions.iter().flat_map(|it| it.metadata.clone()).collect(),
            },
            facts: LabelsAndAnnotations {
                labels: [(FLEET_LABEL.into(), self.fleet_label(server).into())].into(),
                annotations: facts
                    .into_iter()
                    .filter_map(|(key, it)| Some((key.into(), it?)))
                    .collect(),
            },
        }
    }

    pub(crate) fn fleet_label<'a>(&'a self, server: &'a Server) -> &'a str {
        match &server.origin {
            Origin::Launched(launched) => self.fleet(launched.fleet).spec.short_name(),
            Origin::Registered(registration) => &registration.details.land_type,
        }
    }
}

//! Deadlines: when each record has one, and what happens then.

use crate::index::Due;
use crate::time::Deadline;
use crate::write::Subject;
use crate::*;

const SILENCE_UNTIL_STOPPED: Seconds = Seconds::whole(300);
/// Long enough for a placed group to arrive and be reported in a heartbeat.
const WALK_INS_REMEMBERED: Seconds = Seconds::whole(60);

#[derive(Clone, Copy)]
pub(crate) enum Alarm {
    LaunchTimeout,
    Silence,
    DrainTimeout(Seconds),
    SessionTooLong(SessionKey, Seconds),
    SessionEmpty,
    ReservationEnd,
    WalkInsLapse,
    RegistrationExpiry,
    RegistrationPurge,
}

impl Node {
    pub(crate) fn deadlines(&self) -> impl Iterator<Item = Deadline> {
        self.set_aside.values().map(|until| Deadline::Wall(*until))
    }
}

impl Fleet {
    pub(crate) fn deadlines(&self) -> impl Iterator<Item = Deadline> {
        let groups = self.expected_groups.values().map(|group| group.until);
        groups.chain(self.early_exits.as_ref().map(|it| it.until)).map(Deadline::Wall)
    }
}

impl Core {
    pub(super) fn act_on_deadlines(&mut self) {
        if self.write_heard_at.is_some_and(|at| at <= self.now) {
            self.write_heartbeats();
        }
        while let Some((_, RecordKey::Fleet(fleet))) =
            self.agenda.reviews.earliest().find(|(deadline, _)| self.is_due(*deadline))
        {
            self.agenda.review_at(fleet, Due::default());
            self.agenda.look_at(fleet);
        }
        // At the same instant servers sort before sessions, so a timeout can name the failed launch.
        while let Some((_, owner)) = (self.index.timers.earliest())
            .map(|(deadline, owner)| (self.on_wall_clock(deadline), owner))
            .min()
            .filter(|(at, _)| *at <= self.now)
        {
            let now = self.now;
            match owner {
                RecordKey::Node(key) => {
                    self.edit_node(key, |node| node.set_aside.retain(|_, until| *until > now));
                }
                RecordKey::Fleet(key) => self.edit_fleet(key, |fleet| {
                    fleet.expected_groups.retain(|_, group| group.until > now);
                    fleet.early_exits.take_if(|it| it.until <= now);
                }),
                RecordKey::Server(key) => self.ring_server(key),
                RecordKey::Session(key) => self.ring_session(key),
                RecordKey::Lease(key) => {
                    self.fall_silent(self.leases[&key].node, "has gone silent")
                }
                RecordKey::Ledger | RecordKey::Token(_) => unreachable!("these have no deadline"),
            }
        }
    }

    pub(crate) fn session_deadline(&self, session: &Session) -> Option<Deadline> {
        let at = match session.status {
            SessionStatus::Requested | SessionStatus::Provisioning => session.timeout_at,
            SessionStatus::Active => session.group.as_ref()?.expires_at?,
            SessionStatus::Failed if session.place == SessionPlace::Released => {
                session.failed_at? + self.settings.failed_hold
            }
            _ => return None,
        };
        Some(Deadline::Wall(at))
    }

    fn ring_session(&mut self, key: SessionKey) {
        let session = self.session(key).clone();
        match session.status {
            SessionStatus::Failed => self.finish_session(key, None),
            SessionStatus::Active => self.expire_assignment(key),
            _ => {
                let limit = session.timeout_at.since(session.requested_at);
                let text = format!("timed out after {limit}: {}", self.explain_wait(&session));
                if let SessionPlace::Promised(fleet) = session.place {
                    let suspect = self.suspect_launch(fleet);
                    self.edit_session(key, |session| session.server_id = suspect);
                }
                self.fail_session(key, Reason::new(ReasonCode::ProvisionTimeout, text));
                if let SessionPlace::Promised(fleet) = session.place {
                    self.cancel_spare_launch(fleet);
                }
            }
        }
    }

    /// The server whose logs best explain why this fleet kept a session waiting.
    pub(crate) fn suspect_launch(&self, fleet: FleetKey) -> Option<Text> {
        let failed = self.fleet(fleet).backoff.as_ref().map(|backoff| &backoff.server_id);
        let starting = self.index.fleet(fleet).current.starting.first();
        failed.or(starting.map(|key| &self.server(*key).id)).cloned()
    }

    pub(crate) fn server_alarms(&self, server: &Server, mut set: impl FnMut(Deadline, Alarm)) {
        if let Some(walk_ins) = &server.walk_ins {
            set(walk_ins.counted.uptime().after(WALK_INS_REMEMBERED), Alarm::WalkInsLapse);
        }
        match &server.origin {
            Origin::Registered(registration) => {
                let (seen, ttl) = (registration.last_seen.uptime(), self.settings.registration_ttl);
                if registration.expired {
                    set(seen.after(ttl + self.settings.retention), Alarm::RegistrationPurge);
                } else {
                    set(seen.after(ttl), Alarm::RegistrationExpiry);
                }
            }
            Origin::Launched(launched) => match launched.phase {
                Phase::Launching | Phase::Starting => {
                    let timeout = self.fleet(launched.fleet).spec.provision_timeout_seconds;
                    set(server.created.uptime().after(timeout), Alarm::LaunchTimeout);
                }
                Phase::Ready => self.ready_alarms(server, launched, set),
                _ => {}
            },
        }
    }

    fn ready_alarms(
        &self,
        server: &Server,
        launched: &Launched,
        mut set: impl FnMut(Deadline, Alarm),
    ) {
        let spec = &self.fleet(launched.fleet).spec;
        let first_active = self.index.occupancy(server.key).activations.first();
        let oldest_active =
            first_active.and_then(|&(_, key)| Some((key, self.session(key).activated?)));
        if let Some(limit) = spec.update_strategy.drain_timeout_seconds
            && let Some(since) = self.timed_drain_start(server, launched)
            // An empty one leaves by the rules, which keep it while a bad build has no replacement.
            && (oldest_active.is_some() || launched.zero_since.is_none() || launched.reservation().is_some())
        {
            // A session that an outdated server took late still gets the whole period.
            let since = oldest_active.map_or(since, |(_, activated)| since.max(activated.at));
            set(Deadline::Wall(since + limit), Alarm::DrainTimeout(limit));
        }
        if let (Some(limit), Some((session, since))) = (spec.max_session_seconds, oldest_active) {
            set(Deadline::Wall(since.at + limit), Alarm::SessionTooLong(session, limit));
        }
        if let Some(until) = launched.reservation().and_then(|it| it.until) {
            set(Deadline::Wall(until), Alarm::ReservationEnd);
        }
        match (&launched.silence, oldest_active) {
            (Some(silence), None) if launched.is_unreachable() && launched.zero_since.is_some() => {
                set(silence.since.uptime().after(SILENCE_UNTIL_STOPPED), Alarm::Silence);
            }
            (None, Some((_, since))) if launched.check.is_none() => {
                if let Some(deadline) = self.empty_session_deadline(launched, since) {
                    set(deadline, Alarm::SessionEmpty);
                }
            }
            _ => {}
        }
    }

    /// When a drain that `drainTimeoutSeconds` may cut short began.
    fn timed_drain_start(&self, server: &Server, launched: &Launched) -> Option<Timestamp> {
        let fleet = self.fleet(launched.fleet);
        let by_admin = server.drain.filter(|drain| drain.cause == DrainCause::Admin);
        let outdated = fleet.outdated.get(&launched.revision).map(|old| old.at);
        let starts = [by_admin.map(|drain| drain.at), outdated, fleet.deleted_at];
        starts.into_iter().flatten().min().filter(|_| !server.is_stray())
    }

    fn empty_session_deadline(&self, launched: &Launched, activated: Moment) -> Option<Deadline> {
        let limit = self.fleet(launched.fleet).spec.empty_session_seconds?;
        let counted = self.spec_of(launched).probe.counts_players();
        let zero_since = launched.zero_since.filter(|_| counted)?;
        Some(zero_since.uptime().max(activated.uptime()).after(limit))
    }

    /// A poll made for the server's check has counted zero.
    pub(crate) fn end_empty_sessions(&mut self, server: ServerKey) {
        let launched = self.launched(server);
        let Some(limit) = self.fleet(launched.fleet).spec.empty_session_seconds else { return };
        let overdue = self.sessions_on(server).filter(|session| {
            let deadline =
                session.activated.and_then(|at| self.empty_session_deadline(launched, at));
            deadline.is_some_and(|deadline| self.is_due(deadline))
        });
        for session in overdue.map(|session| session.key).collect::<Vec<_>>() {
            let text = format!("it had no player for emptySessionSeconds ({limit})");
            self.end_session(session, Reason::new(ReasonCode::EmptySession, text));
        }
    }

    fn ring_server(&mut self, key: ServerKey) {
        let mut due = None;
        self.server_alarms(self.server(key), |deadline, alarm| {
            due = due.or(self.is_due(deadline).then_some(alarm));
        });
        match due.expect("a server's timer is the earliest of its alarms") {
            Alarm::LaunchTimeout => {
                let timeout = self.fleet(self.launched(key).fleet).spec.provision_timeout_seconds;
                let text =
                    format!("the server was not ready within {timeout}{}", self.last_poll(key));
                self.fail_launch(key, Reason::new(ReasonCode::ProvisionTimeout, text), false);
            }
            Alarm::Silence => {
                let text = format!("no poll was answered for {SILENCE_UNTIL_STOPPED}");
                self.stop_server(key, Reason::new(ReasonCode::Unreachable, text));
            }
            Alarm::DrainTimeout(limit) => {
                let text = format!("the server drained for drainTimeoutSeconds ({limit})");
                self.stop_server(key, Reason::new(ReasonCode::DrainTimeout, text));
            }
            Alarm::SessionTooLong(session, limit) => {
                let text = format!("it lasted maxSessionSeconds ({limit})");
                self.end_session(session, Reason::new(ReasonCode::MaxSessionTime, text));
            }
            Alarm::SessionEmpty => self.begin_check(key),
            Alarm::ReservationEnd => self.set_reservation(key, None),
            Alarm::WalkInsLapse => self.edit_server(key, |server| server.walk_ins = None),
            Alarm::RegistrationExpiry if self.heard.contains_key(&key) => self.write_heartbeats(),
            Alarm::RegistrationExpiry => {
                self.edit_registration(key, |registration| registration.expired = true);
                let message =
                    format!("expired: no heartbeat for {}", self.settings.registration_ttl);
                self.event(Subject::Server(key), EventKind::RegistrationExpired, message);
            }
            Alarm::RegistrationPurge => {
                let text = "the server's registration expired, and was not renewed";
                self.remove_registration(key, Reason::new(ReasonCode::RegistrationExpired, text));
            }
        }
    }
}

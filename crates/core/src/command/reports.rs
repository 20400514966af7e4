//! What executors observe of launched servers. Any report may come late, or twice.

use super::Command;
use crate::record::FAILED_POLLS_UNTIL_UNREACHABLE;
use crate::write::Subject;
use crate::*;

const PORT_SET_ASIDE: Seconds = Seconds::whole(60);

#[derive(Clone, Debug)]
pub struct Report {
    pub server: ServerKey,
    pub observation: Observation,
}

#[derive(Clone, Debug)]
pub enum Observation {
    /// The back end has the server.
    Launched,
    /// The back end did not start it.
    Refused {
        why: String,
        permanent: bool,
    },
    PortTaken(u16),
    /// Players reach it at this host. Comes before its first answer, where the node has no address.
    Located {
        host: String,
        rental: Option<ProviderServer>,
    },
    /// Its back end cannot be asked, so whether it still runs is not known.
    Unknown(String),
    /// The back end goes on trying.
    StopFailed(String),
    /// `check` is the number that the orders held before the poll began.
    Polled {
        poll: Poll,
        check: Option<u64>,
    },
    /// What its SDK server has sent. `check` is as for a poll.
    Sdk {
        report: sdk::SdkReport,
        check: Option<u64>,
    },
    /// The session file names these sessions.
    Delivered(Vec<SessionKey>),
    /// Its program has ended, but not everything that it started.
    Ending(Exit),
    Gone(Option<Exit>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Poll {
    /// With no count from a probe that gives none.
    Answered(Option<Count>),
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub players: u32,
    pub seats: Option<u32>,
}

impl Count {
    /// A game that reports no seats does not know its capacity.
    pub(crate) fn as_recorded(self) -> Count {
        Count { seats: self.seats.filter(|seats| *seats > 0), ..self }
    }
}

impl Command for Report {
    type Reply = ();

    fn run(self, core: &mut Core) {
        let key = self.server;
        let Some(launched) = core.find_server(key).and_then(|it| it.launched()) else { return };
        match (self.observation, launched.phase) {
            (Observation::Gone(exit), _) => {
                core.note_exit(key, exit.as_ref());
                core.finish_server(key, exit);
            }
            (Observation::StopFailed(why), Phase::Stopping) => core.note_failed_stop(key, why),
            (Observation::StopFailed(_), _) | (_, Phase::Stopping | Phase::Gone) => {}
            (Observation::Ending(exit), _) => core.note_exit(key, Some(&exit)),
            (Observation::Launched, Phase::Launching) => {
                core.edit_launched(key, |launched| launched.phase = Phase::Starting);
            }
            (Observation::Refused { why, permanent }, Phase::Launching) => {
                core.fail_launch(key, Reason::new(ReasonCode::LaunchFailed, why), permanent);
            }
            (Observation::PortTaken(port), Phase::Launching) => {
                let (node, until) = (launched.node, core.now + PORT_SET_ASIDE);
                core.edit_node(node, |node| _ = node.set_aside.insert(port, until));
                let text = format!("another program has bound port {port}, which is set aside");
                core.stop_server(key, Reason::new(ReasonCode::PortTaken, text));
            }
            (Observation::Polled { poll: Poll::Failed(error), .. }, _) => {
                core.note_silence(key, error)
            }
            (Observation::Polled { poll: Poll::Answered(count), check }, _) => {
                core.note_answer(key, count, check);
            }
            (Observation::Sdk { report, check }, _) => core.hear_sdk(key, report, check),
            (Observation::Located { host, rental }, _) => {
                core.edit_launched(key, |it| {
                    (it.host, it.rental) = (Some(host), rental.map(Box::new))
                });
            }
            (Observation::Unknown(why), _) => {
                (0..FAILED_POLLS_UNTIL_UNREACHABLE)
                    .for_each(|_| core.note_silence(key, why.clone()));
            }
            (Observation::Delivered(sessions), _) => core.activate_delivered(key, sessions),
            (
                Observation::Launched | Observation::Refused { .. } | Observation::PortTaken(_),
                _,
            ) => {}
        }
    }
}

impl Server {
    /// Players who left may have been the walk-ins; if they were not, their seats are still held.
    pub(super) fn count_players(&mut self, players: Option<u32>) {
        let left = self.players.unwrap_or(0).saturating_sub(players.unwrap_or(0));
        self.players = players;
        self.walk_ins = (self.walk_ins.as_deref())
            .map(|walk_ins| WalkIns { players: walk_ins.players.saturating_sub(left), ..*walk_ins })
            .filter(|walk_ins| walk_ins.players > 0)
            .map(Box::new);
    }
}

impl Core {
    fn note_exit(&mut self, key: ServerKey, exit: Option<&Exit>) {
        let how = exit.map_or("disappeared", |exit| &exit.description);
        self.note_own_end(key, ReasonCode::ServerExited, how, exit.and_then(|exit| exit.code));
    }

    /// `how` is the rest of a sentence that starts "the server".
    pub(super) fn note_own_end(
        &mut self,
        key: ServerKey,
        code: ReasonCode,
        how: &str,
        exit_code: Option<i32>,
    ) {
        let reason = |code, text| Reason { code, text, exit_code };
        match self.launched(key).phase {
            Phase::Launching | Phase::Starting => {
                let hint =
                    if exit_code == Some(0) { "; it must stay in the foreground" } else { "" };
                let text = format!("the server {how} before it was ready{hint}");
                self.fail_launch(key, reason(ReasonCode::LaunchFailed, text), false);
            }
            Phase::Ready => {
                let reason = reason(code, format!("the server {how}"));
                self.pause_after_early_exit(key, &reason);
                self.stop_server(key, reason);
            }
            Phase::Stopping | Phase::Gone => {}
        }
    }

    fn note_failed_stop(&mut self, key: ServerKey, why: String) {
        if self.launched(key).stop_error.is_none() {
            let message = format!("cannot be stopped: {why}");
            self.event(Subject::Server(key), EventKind::StopFailed, message);
        }
        self.edit_launched(key, |it| it.stop_error = Some(why));
    }

    pub(super) fn note_silence(&mut self, key: ServerKey, error: String) {
        let (launched, now) = (self.launched(key), self.moment());
        if launched.is_unreachable() {
            return;
        }
        let (since, earlier) =
            launched.silence.as_ref().map_or((now, 0), |it| (it.since, it.failed_polls));
        let failed_polls = earlier + u8::from(launched.phase == Phase::Ready);
        if failed_polls == FAILED_POLLS_UNTIL_UNREACHABLE {
            let message = format!("unreachable: {error}");
            self.event(Subject::Server(key), EventKind::ServerUnreachable, message);
        }
        self.edit_launched(key, |it| it.silence = Some(Silence { since, failed_polls, error }));
    }

    pub(super) fn note_answer(&mut self, key: ServerKey, count: Option<Count>, check: Option<u64>) {
        let (before, now) = (self.launched(key).clone(), self.moment());
        // A stray may be in a match, unless its SDK server would have said so.
        let is_known = !self.server(key).is_stray() || before.sdk.is_some();
        let is_zero = count.map_or(is_known, |count| count.players == 0);
        self.edit_server(key, |server| {
            server.count_players(count.map(|count| count.players));
            let Origin::Launched(launched) = &mut server.origin else { return };
            launched.phase = Phase::Ready;
            launched.ready_at.get_or_insert(now.at);
            launched.seats = count.and_then(|count| count.as_recorded().seats);
            // Players may have come and gone while it was unreachable.
            let zero_since = before.zero_since.filter(|_| !before.is_unreachable());
            launched.zero_since = is_zero.then(|| zero_since.unwrap_or(now));
            launched.silence = None;
            launched.check = before.check.filter(|number| is_zero && check != Some(*number));
        });

        if before.phase < Phase::Ready {
            let took = now.at.since(self.server(key).created.at);
            self.event(
                Subject::Server(key),
                EventKind::ServerReady,
                format!("ready after {took}"),
            )
            .took = Some(took);
            self.note_readiness(key);
            // Its provider has given it the session.
            if self.is_hosted(key) {
                self.activate_delivered(key, self.session_keys_on(key));
            }
        } else if before.is_unreachable() {
            self.event(Subject::Server(key), EventKind::ServerReachable, "reachable again");
        }
        if is_zero && check.is_some() && check == before.check {
            self.end_empty_sessions(key);
            // A waiting session may want a server that has only now turned out to be reachable.
            self.place_waiting();
            self.retire_checked(key);
        }
    }

    fn activate_delivered(&mut self, server: ServerKey, sessions: Vec<SessionKey>) {
        let now = self.moment();
        for key in sessions {
            if self
                .sessions
                .get(&key)
                .is_some_and(|it| it.is_pending() && it.server() == Some(server))
            {
                self.edit_session(key, |session| {
                    session.status = SessionStatus::Active;
                    session.activated = Some(now);
                });
                self.note_activation(key, server);
            }
        }
    }
}

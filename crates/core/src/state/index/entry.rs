//! What a server is right now: free, owned, overloaded, on offer. Each word is defined here, once.

use std::cmp::Reverse;

use crate::model::{HostKey, Launched, Origin, Phase, Registration, Server, ServerKey, Uptime};
use crate::state::{Due, Occupancy, Offer, State};

/// The indexes hold exactly this about a server, so it also says what to take out of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct IndexEntry {
    /// `None` for a registered server.
    pub classification: Option<Classification>,
    /// `None` for a launched one.
    pub registered: Option<RegistrationState>,
    pub offer: Option<Offer>,
    pub berth: Option<Berth>,
    pub host: Option<HostKey>,
    pub has_session: bool,
    pub due: Due,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RegistrationState {
    Empty,
    Occupied,
    Expired,
}

/// Where an Agones selector finds a launched server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Berth {
    pub allocated: bool,
    pub outdated: bool,
    pub host: Option<HostKey>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Classification {
    pub cohort: Cohort,
    pub usage: Usage,
    pub standing_in: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cohort {
    Current,
    /// Drains, but stands in until it is replaced.
    Outdated,
    /// Drains for good: by its own record, or because its fleet is deleted.
    Drained,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    Starting,
    Empty { since: Uptime, being_checked: bool },
    Owned,
    Calm,
    Overloaded,
    Unreachable,
    Stopping,
}

impl Server {
    /// Reported players and held seats overlap, so they are not added. Walk-ins overlap with neither.
    fn taken_seats(&self, occupancy: &Occupancy) -> u64 {
        let walk_ins = self.walk_ins.as_ref().map_or(0, |walk_ins| walk_ins.players);
        u64::from(self.players.unwrap_or(0)).max(occupancy.held_seats + u64::from(walk_ins))
    }

    fn load(&self, occupancy: &Occupancy) -> u32 {
        self.players.unwrap_or(0).max(occupancy.held_seats.try_into().unwrap_or(u32::MAX))
    }

    fn offer(&self, occupancy: &Occupancy, seats: Option<u32>, rank: (u32, u32)) -> Option<Offer> {
        let left = |seats: u32| u64::from(seats).saturating_sub(self.taken_seats(occupancy)) as u32;
        let free_seats = seats.map_or(u32::MAX, left);
        (free_seats > 0).then_some(Offer {
            rank,
            free_seats: Reverse(free_seats),
            server: self.key,
        })
    }
}

impl State {
    pub(crate) fn index_entry(&self, server: &Server) -> IndexEntry {
        let occupancy = self.index.occupancy(server.key);
        let sessions = occupancy.sessions.len() as u32;
        let mut due = Due::default();
        self.server_alarms(server, |deadline, _| due.include(deadline));

        match &server.origin {
            Origin::Registered(registration) => {
                let details = &registration.details;
                let open = !registration.expired
                    && !self.is_draining(server)
                    && details.max_sessions.is_none_or(|most| sessions < most);
                let least_loaded = (server.load(occupancy), sessions);
                let offer = server.offer(occupancy, details.max_players, least_loaded);
                IndexEntry {
                    registered: Some(self.registered_state(server, registration)),
                    offer: offer.filter(|_| open),
                    due,
                    ..IndexEntry::default()
                }
            }
            Origin::Launched(launched) => {
                let (cohort, usage) = (self.cohort(server, launched), self.usage(server, launched));
                let most = self.fleet(launched.fleet).policy.sessions_per_server;
                let has_room = match usage {
                    Usage::Empty { .. } => true,
                    Usage::Calm | Usage::Overloaded => most > 1 && sessions < most,
                    _ => false,
                };
                let fullest = (u32::MAX - sessions, u32::MAX - server.load(occupancy));
                let offer = server.offer(occupancy, self.seats(server), fullest);
                let offer = offer.filter(|_| {
                    has_room
                        && cohort != Cohort::Drained
                        && self.can(self.revision_of(launched)).keeps_warm
                });
                let standing_in =
                    cohort == Cohort::Outdated && launched.stood_in && offer.is_some();
                let is_selectable = match launched.sdk {
                    // Its game and its matchmaker say what it has room for, by counters and labels.
                    Some(_) => {
                        !matches!(usage, Usage::Starting | Usage::Unreachable | Usage::Stopping)
                            && cohort != Cohort::Drained
                            && launched.reservation().is_none()
                            && (most == 1 || sessions < most)
                            && occupancy.activations.len() == occupancy.sessions.len()
                    }
                    None => offer.is_some(),
                };
                let host = self.host_of(launched).map(|host| host.key);
                let berth = is_selectable.then(|| Berth {
                    allocated: sessions > 0 || (launched.sdk.is_none() && server.players > Some(0)),
                    outdated: cohort == Cohort::Outdated,
                    host,
                });
                IndexEntry {
                    classification: Some(Classification { cohort, usage, standing_in }),
                    registered: None,
                    offer,
                    berth,
                    host,
                    has_session: sessions > 0,
                    due,
                }
            }
        }
    }

    pub fn registered_state(
        &self,
        server: &Server,
        registration: &Registration,
    ) -> RegistrationState {
        let in_use = server.players > Some(0) || self.index.occupancies.contains_key(&server.key);
        match (registration.expired, in_use) {
            (true, _) => RegistrationState::Expired,
            (false, true) => RegistrationState::Occupied,
            (false, false) => RegistrationState::Empty,
        }
    }

    pub fn classification(&self, key: ServerKey) -> Classification {
        self.index.entries[&key].classification.expect("only launched servers belong to fleets")
    }

    pub fn is_draining(&self, server: &Server) -> bool {
        match &server.origin {
            Origin::Launched(launched) => self.cohort(server, launched) != Cohort::Current,
            Origin::Registered(it) => server.drain.is_some() || it.details.draining,
        }
    }

    pub fn cohort(&self, server: &Server, launched: &Launched) -> Cohort {
        let fleet = self.fleet(launched.fleet);
        if server.drain.is_some() || fleet.deleted_at.is_some() {
            Cohort::Drained
        } else if launched.revision == fleet.revision {
            Cohort::Current
        } else {
            Cohort::Outdated
        }
    }

    fn usage(&self, server: &Server, launched: &Launched) -> Usage {
        match launched.phase {
            Phase::Launching | Phase::Starting => return Usage::Starting,
            Phase::Stopping | Phase::Gone => return Usage::Stopping,
            Phase::Ready if launched.is_unreachable() => return Usage::Unreachable,
            Phase::Ready => {}
        }
        let policy = &self.fleet(launched.fleet).policy;
        let occupancy = self.index.occupancy(server.key);
        let has_sessions = !occupancy.sessions.is_empty();
        let percent_full =
            |seats: u32| u64::from(server.players.unwrap_or(0)) * 100 / u64::from(seats);
        let threshold = u64::from(policy.scale_up_threshold_percent);

        if occupancy.owners > 0
            || launched.reservation().is_some()
            || (has_sessions && policy.sessions_per_server == 1)
        {
            Usage::Owned
        } else if let (Some(zero_since), false) = (launched.zero_since, has_sessions) {
            let since = zero_since.uptime().max(launched.vacated.unwrap_or(zero_since).uptime());
            Usage::Empty { since, being_checked: launched.check.is_some() }
        } else if self.seats(server).is_some_and(|seats| percent_full(seats) >= threshold) {
            Usage::Overloaded
        } else {
            Usage::Calm
        }
    }
}

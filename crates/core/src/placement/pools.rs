//! The one allocator: which server, or which fleet, a session goes to.

use crate::capacity::{coming_slots, is_due_a_trial};
use crate::model::{Fleet, FleetKey, Labels, ServerKey, Session};
use crate::state::{Pool, State};

/// What a session asks of a server.
#[derive(Clone, Copy)]
pub struct PlacementRequest<'a> {
    pub build: &'a str,
    pub region: &'a str,
    pub namespace: Option<&'a str>,
    pub seats: u32,
    pub labels: &'a Labels,
    /// Set for a group, which cannot wait in a queue but is expected to ask again.
    pub group: Option<&'a str>,
}

impl<'a> PlacementRequest<'a> {
    pub fn any_server(
        build: &'a str,
        region: &'a str,
        namespace: Option<&'a str>,
    ) -> PlacementRequest<'a> {
        static NO_LABELS: Labels = Labels::new();
        PlacementRequest { build, region, namespace, seats: 1, labels: &NO_LABELS, group: None }
    }

    fn accepts(&self, labels: &Labels) -> bool {
        self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }

    /// Whether a new server of this fleet would do.
    pub fn suits(&self, state: &State, fleet: &Fleet) -> bool {
        let spec = &fleet.current;
        spec.serves(self.build, self.region)
            && spec.is_open_to(self.namespace)
            && !(self.group.is_some() && !state.keeps_warm(fleet.key))
            && self.accepts(&fleet.policy.labels)
            && spec.max_players.is_none_or(|seats| self.seats <= seats)
    }
}

#[derive(Clone, Copy)]
pub enum Destination {
    Server(ServerKey),
    /// It has no server to give yet, but is starting one or can.
    Fleet(FleetKey),
}

/// Registered servers first; then the first fleet that has room or can make it. A failing fleet
/// still offers the servers that it has, but is asked for a new one only as a last resort.
pub fn destination(state: &State, request: PlacementRequest<'_>) -> Option<Destination> {
    let pool = state.index.pool(request.build, request.region)?;
    healthy_in(state, pool, request).or_else(|| {
        pool.fleet_keys().find(|key| can_make_room(state, *key, request)).map(Destination::Fleet)
    })
}

pub fn has_server_for(state: &State, request: PlacementRequest<'_>) -> bool {
    matches!(destination(state, request), Some(Destination::Server(_)))
}

pub fn healthy_destination(state: &State, session: &Session) -> Option<Destination> {
    let request =
        PlacementRequest::any_server(&session.build, &session.region, session.namespace.as_deref());
    healthy_in(state, state.index.pool(request.build, request.region)?, request)
}

fn healthy_in(state: &State, pool: &Pool, request: PlacementRequest<'_>) -> Option<Destination> {
    let labelled = |server: &ServerKey| {
        request.labels.len() <= 1
            || state
                .server(*server)
                .registration()
                .is_some_and(|it| request.accepts(&it.details.labels))
    };
    let registered = pool
        .registered_with(request.labels)
        .and_then(|shelf| shelf.fitting(request.seats).map(|offer| offer.server).find(labelled));
    registered.map(Destination::Server).or_else(|| {
        pool.fleet_keys().find_map(|key| match server_in(state, key, request) {
            Some(server) => Some(Destination::Server(server)),
            None => {
                let is_sound = !state.fleet(key).is_failing() || is_due_a_trial(state, key);
                (is_sound && can_make_room(state, key, request)).then_some(Destination::Fleet(key))
            }
        })
    })
}

/// An outdated server is used only if no up-to-date one has room.
pub fn server_in(state: &State, key: FleetKey, request: PlacementRequest<'_>) -> Option<ServerKey> {
    let (fleet, shelves) = (state.fleet(key), &state.index.fleet(key).shelves);
    if !state.is_adopted(key)
        || !request.accepts(&fleet.policy.labels)
        || !fleet.current.is_open_to(request.namespace)
    {
        return None;
    }
    let mut revisions = state
        .revisions_in_use(fleet)
        .filter(|(_, spec)| spec.serves(request.build, request.region));
    revisions.find_map(|(number, _)| {
        let server = shelves.get(&number)?.fitting(request.seats).next()?.server;
        state.is_site_adopted(state.launched(server).site).then_some(server)
    })
}

fn can_make_room(state: &State, key: FleetKey, request: PlacementRequest<'_>) -> bool {
    let (fleet, index) = (state.fleet(key), state.index.fleet(key));
    // A group that an empty server cannot hold will not fit on a new one either.
    if !state.is_adopted(key) || !request.suits(state, fleet) || index.current.empty() > 0 {
        return false;
    }
    let groups_ahead = request.group.map_or(0, |group| {
        fleet.expected_groups.len() - usize::from(fleet.expected_groups.contains_key(group))
    });
    let sessions = index.queue.len() + groups_ahead + 1;
    coming_slots(state, key, sessions) == sessions
}

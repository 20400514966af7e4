//! The one allocator: which server, or which fleet, a session goes to.

use crate::index::{Pool, PoolName};
use crate::write::Subject;
use crate::*;

/// What a session asks of a server.
#[derive(Clone, Copy)]
pub(crate) struct PlacementRequest<'a> {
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
    pub fn suits(&self, spec: &FleetSpec) -> bool {
        spec.serves(self.build, self.region)
            && spec.is_open_to(self.namespace)
            && !(self.group.is_some() && spec.is_hosted())
            && self.accepts(&spec.labels)
            && spec.max_players.is_none_or(|seats| self.seats <= seats)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Destination {
    Server(ServerKey),
    /// It has no server to give yet, but is starting one or can.
    Fleet(FleetKey),
}

impl Core {
    /// Registered servers first; then the first fleet that has room or can make it. A failing fleet
    /// still offers the servers that it has, but is asked for a new one only as a last resort.
    pub(crate) fn destination(&self, request: PlacementRequest<'_>) -> Option<Destination> {
        let pool = self.index.pool(request.build, request.region)?;
        self.healthy_in(pool, request).or_else(|| {
            pool.fleet_keys().find(|key| self.can_make_room(*key, request)).map(Destination::Fleet)
        })
    }

    pub(crate) fn has_server_for(&self, request: PlacementRequest<'_>) -> bool {
        matches!(self.destination(request), Some(Destination::Server(_)))
    }

    pub(super) fn healthy_destination(&self, session: &Session) -> Option<Destination> {
        let request = PlacementRequest::any_server(
            &session.build,
            &session.region,
            session.namespace.as_deref(),
        );
        self.healthy_in(self.index.pool(request.build, request.region)?, request)
    }

    /// The pool's fleets that may serve a session of this namespace, in order.
    pub(crate) fn fleets_open_to(
        &self,
        pool: &Pool,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = &Fleet> {
        pool.fleet_keys()
            .map(|key| &**self.fleet(key))
            .filter(move |fleet| fleet.spec.is_open_to(namespace))
    }

    fn healthy_in(&self, pool: &Pool, request: PlacementRequest<'_>) -> Option<Destination> {
        let labelled = |server: &ServerKey| {
            request.labels.len() <= 1
                || self
                    .server(*server)
                    .registration()
                    .is_some_and(|it| request.accepts(&it.details.labels))
        };
        let registered = pool.registered_with(request.labels).and_then(|shelf| {
            shelf.fitting(request.seats).map(|offer| offer.server).find(labelled)
        });
        registered.map(Destination::Server).or_else(|| {
            pool.fleet_keys().find_map(|key| match self.server_in(key, request) {
                Some(server) => Some(Destination::Server(server)),
                None => {
                    let is_sound = !self.fleet(key).is_failing() || self.is_due_a_trial(key);
                    (is_sound && self.can_make_room(key, request))
                        .then_some(Destination::Fleet(key))
                }
            })
        })
    }

    /// An outdated server is used only if no up-to-date one has room.
    fn server_in(&self, key: FleetKey, request: PlacementRequest<'_>) -> Option<ServerKey> {
        let (fleet, shelves) = (self.fleet(key), &self.index.fleet(key).shelves);
        if !self.is_adopted(key)
            || !request.accepts(&fleet.spec.labels)
            || !fleet.spec.is_open_to(request.namespace)
        {
            return None;
        }
        let mut revisions =
            fleet.revisions().filter(|(_, spec)| spec.serves(request.build, request.region));
        revisions.find_map(|(number, _)| {
            let server = shelves.get(&number)?.fitting(request.seats).next()?.server;
            self.is_node_adopted(self.launched(server).node).then_some(server)
        })
    }

    fn can_make_room(&self, key: FleetKey, request: PlacementRequest<'_>) -> bool {
        let (fleet, index) = (self.fleet(key), self.index.fleet(key));
        // A group that an empty server cannot hold will not fit on a new one either.
        if !self.is_adopted(key) || !request.suits(&fleet.spec) || index.current.empty() > 0 {
            return false;
        }
        let groups_ahead = request.group.map_or(0, |group| {
            fleet.expected_groups.len() - usize::from(fleet.expected_groups.contains_key(group))
        });
        let sessions = index.queue.len() + groups_ahead + 1;
        self.coming_slots(key, sessions) == sessions
    }

    pub(super) fn send(&mut self, key: SessionKey, destination: Destination) {
        match destination {
            Destination::Server(server) => self.seat(Session::clone(self.session(key)), server),
            Destination::Fleet(fleet) => self.edit_session(key, |session| {
                session.place = SessionPlace::Promised(fleet);
                session.status = SessionStatus::Provisioning;
            }),
        }
    }

    /// Gives the failing fleets that were skipped on the way to `destination` a reason to try again.
    pub(crate) fn note_overflow(
        &mut self,
        request: PlacementRequest<'_>,
        destination: Destination,
    ) {
        let chosen = match destination {
            Destination::Fleet(fleet) => fleet,
            Destination::Server(server) => match self.server(server).launched() {
                Some(launched) => launched.fleet,
                None => return,
            },
        };
        let pool = self.index.pool(request.build, request.region);
        let skipped = pool.into_iter().flat_map(Pool::fleet_keys).take_while(|key| *key != chosen);
        let failing: Vec<_> = skipped
            .filter(|key| self.fleet(*key).is_failing() && request.suits(&self.fleet(*key).spec))
            .collect();
        failing.into_iter().for_each(|key| self.set_passed_over(key, true));
    }

    /// Sends a pool's queued sessions on, first come first served.
    pub(super) fn route(&mut self, (build, region): &PoolName) {
        let request = PlacementRequest::any_server(build, region, None);
        // A promise is no reason to wait beside a registered server that has room.
        while let Some(pool) = self.index.pool(build, region)
            && let Some(offer) =
                pool.registered_with(request.labels).and_then(|shelf| shelf.fitting(1).next())
            && let Some(&session) = (pool.fleet_keys())
                .filter(|key| self.fleet(*key).spec.serves(build, region))
                .filter_map(|key| self.index.fleet(key).queue.first())
                .min()
        {
            self.send(session, Destination::Server(offer.server));
        }
        loop {
            let queues = self.index.pool(build, region).into_iter().flat_map(|pool| &pool.queues);
            let movable = queues.filter_map(|(namespace, queue)| {
                let destination = self.destination(PlacementRequest::any_server(
                    build,
                    region,
                    namespace.as_deref(),
                ))?;
                Some((*queue.first()?, namespace.clone(), destination))
            });
            let Some((session, namespace, destination)) =
                movable.min_by_key(|(session, ..)| *session)
            else {
                break;
            };
            self.note_overflow(
                PlacementRequest::any_server(build, region, namespace.as_deref()),
                destination,
            );
            self.send(session, destination);
        }
        // Whether sessions are left in the queue decides whether these fleets are held back.
        let Some(pool) = self.index.pool(build, region) else { return };
        for key in pool.fleet_keys() {
            if self.wants_more(key) != self.agenda.wanting.contains_key(&key) {
                self.agenda.look_at(key);
            }
        }
    }

    /// Gives the fleet's ready servers to the sessions that it promised one, and sends back those
    /// that it can no longer promise anything.
    pub(super) fn serve_promises(&mut self, key: FleetKey) {
        let fleet = self.fleet(key).clone();
        let request = PlacementRequest::any_server(
            fleet.spec.build(),
            fleet.spec.region(),
            fleet.spec.namespace(),
        );
        while let Some(&session) = self.index.fleet(key).queue.first()
            && let Some(server) = self.server_in(key, request)
        {
            self.send(session, Destination::Server(server));
        }
        let promised = self.index.fleet(key).queue.len();
        for _ in self.coming_slots(key, promised)..promised {
            let newest = self.index.fleet(key).queue.last().copied();
            newest.into_iter().for_each(|session| self.requeue(session));
        }
        for (_, spec) in fleet.revisions() {
            if self.index.queues_for(spec).next().is_some() {
                self.agenda.route((spec.build().into(), spec.region().into()));
            }
        }
    }

    pub(crate) fn withdraw_promises(&mut self, key: FleetKey, why: &str) {
        while let Some(&session) = self.index.fleet(key).queue.first() {
            self.event(
                Subject::Session(session),
                EventKind::SessionOverflowed,
                format!("queued again: {why}"),
            );
            self.requeue(session);
        }
    }

    /// Fails the sessions that wait for something that `former` offered and nothing offers now.
    pub(crate) fn fail_unserved(&mut self, former: &Fleet) {
        for (build, region) in former.pools() {
            let Some(pool) =
                self.index.pool(&build, &region).filter(|pool| pool.registrations == 0)
            else {
                continue;
            };
            let unserved = pool.queues.iter().filter(|(namespace, _)| {
                self.fleets_open_to(pool, namespace.as_deref()).next().is_none()
            });
            for session in unserved.flat_map(|(_, queue)| queue).copied().collect::<Vec<_>>() {
                let name = &former.spec.name;
                let text = format!(
                    "fleet {name} was deleted or changed, and nothing else offers build {build:?} in region {region:?}"
                );
                self.fail_session(session, Reason::new(ReasonCode::FleetRemoved, text));
            }
        }
    }
}

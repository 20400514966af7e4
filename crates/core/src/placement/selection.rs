//! Finds a server by an Agones allocation's selectors.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::capacity::coming_slots;
use crate::model::sdk::{Counter, List, SdkMetadata};
use crate::model::{Fleet, FleetKey, HostKey, Labels, NO_METADATA, ServerKey};
use crate::state::{Berth, Pool, State};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Tried in order.
    pub selectors: Vec<Selector>,
    /// Prefers the host with the fewest allocated servers, and not the most.
    pub is_distributed: bool,
    pub priorities: Vec<Priority>,
}

#[derive(Clone, Debug, Default)]
pub struct Selector {
    /// A fleet's name without its namespace, or a land type.
    pub fleet: Option<String>,
    pub labels: Labels,
    /// Asks for a server that has a session already.
    pub allocated: bool,
    /// Free seats, by player tracking.
    pub seats: Option<RangeInclusive<i64>>,
    pub counters: BTreeMap<String, Filter>,
    pub lists: BTreeMap<String, Filter>,
}

#[derive(Clone, Debug)]
pub struct Filter {
    pub count: RangeInclusive<i64>,
    pub available: RangeInclusive<i64>,
    pub contains: Option<String>,
}

/// Orders servers by the room that a counter or a list has left.
#[derive(Clone, Debug)]
pub struct Priority {
    pub is_list: bool,
    pub name: String,
    pub is_descending: bool,
}

impl Filter {
    fn admits(&self, counter: Counter) -> bool {
        self.count.contains(&counter.count) && self.available.contains(&counter.available())
    }

    fn admits_list(&self, list: &List) -> bool {
        self.admits(list.as_counter()) && self.contains.iter().all(|it| list.values.contains(it))
    }
}

impl Selector {
    fn names(&self, fleet: &str) -> bool {
        self.fleet.as_ref().is_none_or(|name| name == fleet)
    }

    /// The fleet's name is matched before this.
    fn admits(&self, labels: &Labels, metadata: &SdkMetadata) -> bool {
        let has = |(key, value)| metadata.labels.get(key).or(labels.get(key)) == Some(value);
        let seats = self.seats.as_ref().zip(metadata.players.as_ref());
        self.labels.iter().all(|(key, value): (&String, _)| has((key, value)))
            && seats
                .is_none_or(|(range, players)| range.contains(&players.as_counter().available()))
            && (self.counters.iter()).all(|(name, filter)| {
                metadata.counters.get(name).is_some_and(|it| filter.admits(*it))
            })
            && (self.lists.iter()).all(|(name, filter)| {
                metadata.lists.get(name).is_some_and(|it| filter.admits_list(it))
            })
    }
}

impl Selection {
    fn rank(&self, metadata: &SdkMetadata, sessions: usize) -> impl Ord + use<> {
        let seats = metadata
            .players
            .as_ref()
            .filter(|_| !self.is_distributed)
            .map(|it| it.as_counter().available());
        let by_priority =
            self.priorities.iter().map(|Priority { is_list, name, is_descending }| {
                let list = || metadata.lists.get(name).map(List::as_counter);
                let counter = if *is_list { list() } else { metadata.counters.get(name).copied() };
                let room =
                    counter.map(|it| if *is_descending { -it.available() } else { it.available() });
                (room.is_none(), room)
            });
        let sessions = sessions as i64;
        (
            seats,
            by_priority.collect::<Vec<_>>(),
            if self.is_distributed { sessions } else { -sessions },
        )
    }
}

/// An outdated server is chosen only if no selector finds an up-to-date one.
pub fn select(state: &State, selection: &Selection, namespace: Option<&str>) -> Option<ServerKey> {
    let launched =
        |selector, outdated| select_launched(state, selection, selector, namespace, outdated);
    let selectors = || selection.selectors.iter();
    selectors()
        .find_map(|it| select_registered(state, it).or_else(|| launched(it, false)))
        .or_else(|| selectors().find_map(|it| launched(it, true)))
}

/// The fleets that a selector could be about, whatever their namespace.
pub fn fleets_named_by<'a>(
    state: &'a State,
    selector: &'a Selector,
) -> impl Iterator<Item = &'a Fleet> {
    let fleets = state.fleets.values().map(|it| &**it);
    fleets.filter(|it| {
        it.deleted_at.is_none()
            && state.keeps_warm(it.key)
            && selector.names(it.current.short_name())
    })
}

/// The first fleet whose next server would be selected.
pub fn fleet_to_wake(
    state: &State,
    selection: &Selection,
    namespace: Option<&str>,
) -> Option<FleetKey> {
    selection.selectors.iter().filter(|it| !it.allocated).find_map(|selector| {
        let fitting = fleets_named_by(state, selector).filter(
            |Fleet { current: spec, policy, key, .. }| {
                spec.is_open_to(namespace)
                    && state.index.fleet(*key).current.empty() == 0
                    && selector.admits(&policy.labels, &spec.probe.first_metadata())
            },
        );
        let is_full = |fleet: &Fleet| fleet.is_failing() || coming_slots(state, fleet.key, 1) == 0;
        fitting.min_by_key(|it| (is_full(it), it.policy.priority)).map(|it| it.key)
    })
}

fn select_registered(state: &State, selector: &Selector) -> Option<ServerKey> {
    if state.index.registrations == 0 || !selector.counters.is_empty() || !selector.lists.is_empty()
    {
        return None;
    }

    let search = |pool: &Pool| {
        let offers = pool.registered_with(&selector.labels)?.in_use_or_not(selector.allocated);
        offers
            .map(|it| it.server)
            .find(|it| selector.admits(state.labels(state.server(*it)), &NO_METADATA))
    };
    match &selector.fleet {
        Some(name) => state.index.pools.get(&**name)?.values().find_map(search),
        None => state.index.pools.values().flat_map(BTreeMap::values).find_map(search),
    }
}

/// Hosts are tried in order, and the first that has a match decides. Only a filter that the
/// servers differ on, or an order among them, makes it look at more than one.
fn select_launched(
    state: &State,
    selection: &Selection,
    selector: &Selector,
    namespace: Option<&str>,
    outdated: bool,
) -> Option<ServerKey> {
    let (allocated, is_ordered) = (selector.allocated, !selection.priorities.is_empty());
    let mut hosts = Vec::new();
    for fleet in fleets_named_by(state, selector) {
        let (spec, berths) = (&fleet.policy, &state.index.fleet(fleet.key).berths);
        let may_differ = state.revisions_in_use(fleet).any(|(_, it)| it.probe.is_sdk());
        if !fleet.current.is_open_to(namespace)
            || !state.is_adopted(fleet.key)
            || !(may_differ || selector.admits(&spec.labels, &NO_METADATA))
        {
            continue;
        }
        let berth = |host| Berth { allocated, outdated, host };
        for (Berth { host, .. }, servers) in
            berths.range(berth(None)..=berth(Some(HostKey(u64::MAX))))
        {
            let load = i64::from(
                host.and_then(|it| state.index.hosts.get(&it)).map_or(0, |it| it.allocated),
            );
            let rank = match selection.is_distributed {
                false => (-load, -(servers.len() as i64)),
                true if is_ordered => (0, 0),
                true => (load, 0),
            };
            // Among fleets on one host, the request's own order must decide.
            let rank = if is_ordered || allocated { (rank.0, 0) } else { rank };
            hosts.push(((spec.priority, rank), &spec.labels, servers));
        }
    }
    hosts.sort_by_key(|(rank, ..)| *rank);
    hosts.chunk_by(|one, other| one.0 == other.0).find_map(|equals| {
        let mut matches = equals.iter().flat_map(|(_, labels, servers)| {
            servers.iter().copied().filter(|key| {
                selector.admits(labels, state.server(*key).metadata())
                    && state.is_site_adopted(state.launched(*key).site)
            })
        });
        let rank = |key: &ServerKey| {
            selection
                .rank(state.server(*key).metadata(), state.index.occupancy(*key).sessions.len())
        };
        if is_ordered || allocated { matches.min_by_key(rank) } else { matches.next() }
    })
}

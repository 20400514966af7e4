//! The best running server for one selector.

use std::collections::BTreeMap;

use super::place::Search;
use crate::model::sdk::{List, SdkMetadata};
use crate::model::{Fleet, NO_METADATA, ServerKey};
use crate::placement::{Priority, Scope};
use crate::state::Pool;

const FIRST_RANK: (u32, u32) = (0, 0);
/// Registered servers are ranked by their players, and then by their sessions.
const FIRST_RANK_IN_USE: (u32, u32) = (0, 1);

pub(super) fn registered(Search { state, request, selector }: Search<'_>) -> Option<ServerKey> {
    if state.index.registrations == 0 || !selector.counters.is_empty() || !selector.lists.is_empty()
    {
        return None;
    }
    let from = if selector.allocated == Some(true) { FIRST_RANK_IN_USE } else { FIRST_RANK };
    let search = |pool: &Pool| {
        let best = pool.registered.best(&selector.labels, request.seats, from)?;
        (selector.allocated != Some(false) || best.rank == FIRST_RANK).then_some(best.server)
    };
    match &selector.scope {
        Scope::Pool((build, region)) | Scope::Promise((build, region), _) => {
            search(state.index.pool(build, region)?)
        }
        Scope::Named(name) => state.index.pools.get(&**name)?.values().find_map(search),
        Scope::Anywhere => state.index.pools.values().flat_map(BTreeMap::values).find_map(search),
    }
}

/// An outdated server is used only if no up-to-date one has room.
pub(super) fn fullest(
    Search { state, request, selector }: Search<'_>,
    fleet: &Fleet,
) -> Option<ServerKey> {
    if !selector.admits(&fleet.policy.labels, &NO_METADATA) {
        return None;
    }
    let mut revisions = state.revisions_in_use(fleet).filter(|(_, it)| selector.scope.admits(it));
    revisions.find_map(|(number, _)| {
        let offers = state.index.fleet(fleet.key).offers.get(&number)?;
        let server = offers.all.fitting(request.seats, FIRST_RANK).next()?.server;
        state.is_site_adopted(state.launched(server).site).then_some(server)
    })
}

/// Hosts are tried in order, and the first that has a match decides. Only a filter that the servers
/// differ on, or an order among them, makes it look at more than one.
pub(super) fn by_host<'a>(
    Search { state, selector, .. }: Search<'a>,
    fleets: impl Iterator<Item = &'a Fleet>,
    is_distributed: bool,
    priorities: &[Priority],
) -> Option<ServerKey> {
    let allocated = selector.allocated == Some(true);
    let compares_servers = allocated || !priorities.is_empty();
    let mut hosts = Vec::new();
    for fleet in fleets {
        let (policy, offers) = (&fleet.policy, &state.index.fleet(fleet.key).offers);
        for (number, revision) in state.revisions_in_use(fleet) {
            let may_match =
                revision.probe.is_sdk() || selector.admits(&policy.labels, &NO_METADATA);
            let offers =
                offers.get(&number).filter(|_| may_match && selector.scope.admits(revision));
            for (host, offers) in offers.into_iter().flat_map(|it| it.by_host(allocated)) {
                let usage = host.and_then(|it| state.index.hosts.get(&it));
                let load = i64::from(usage.map_or(0, |it| it.allocated));
                let rank = match is_distributed {
                    // Among fleets on one host, the request's own order must decide.
                    false if compares_servers => (-load, 0),
                    false => (-load, -(offers.len() as i64)),
                    true if priorities.is_empty() => (load, 0),
                    true => (0, 0),
                };
                hosts.push((
                    (number != fleet.revision, policy.priority, rank),
                    &policy.labels,
                    offers,
                ));
            }
        }
    }
    hosts.sort_by_key(|(rank, ..)| *rank);
    hosts.chunk_by(|one, other| one.0 == other.0).find_map(|equals| {
        let mut matches = equals.iter().flat_map(|(_, labels, offers)| {
            offers.fitting(0, FIRST_RANK).map(|it| it.server).filter(|key| {
                selector.admits(labels, state.server(*key).metadata())
                    && state.is_site_adopted(state.launched(*key).site)
            })
        });
        let rank = |key: &ServerKey| {
            let sessions = state.index.occupancy(*key).sessions.len() as i64;
            let metadata = state.server(*key).metadata();
            let seats = metadata.players.as_ref().filter(|_| !is_distributed);
            (
                seats.map(|it| it.as_counter().available()),
                Vec::from_iter(priorities.iter().map(|it| rank_by(it, metadata))),
                if is_distributed { sessions } else { -sessions },
                *key,
            )
        };
        if compares_servers { matches.min_by_key(rank) } else { matches.next() }
    })
}

/// One that lacks the counter or the list comes last.
fn rank_by(
    Priority { is_list, name, is_descending }: &Priority,
    metadata: &SdkMetadata,
) -> (bool, Option<i64>) {
    let list = || metadata.lists.get(name).map(List::as_counter);
    let counter = if *is_list { list() } else { metadata.counters.get(name).copied() };
    let room = counter.map(|it| if *is_descending { -it.available() } else { it.available() });
    (room.is_none(), room)
}

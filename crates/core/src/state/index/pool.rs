//! Everything that serves, or waits for, one build in one region.

use std::collections::{BTreeMap, BTreeSet};

use super::edit_entry;
use crate::model::{FleetKey, PoolName, Revision, SessionKey, Text};
use crate::state::{Indexes, Offers};

/// A fleet, after its priority and its name.
pub type PoolMember = (i32, String, FleetKey);

#[derive(Debug, Default, PartialEq)]
pub struct Pool {
    /// By priority, then name. A fleet stays while outdated servers of its run this build.
    pub fleets: BTreeSet<PoolMember>,
    /// Expired and draining ones too.
    pub registrations: u32,
    /// Sessions that nothing has room for, by their namespace. No queue is empty.
    pub queues: BTreeMap<Option<Text>, BTreeSet<SessionKey>>,
    pub registered: Offers,
}

impl Pool {
    pub fn fleet_keys(&self) -> impl Iterator<Item = FleetKey> + Clone {
        self.fleets.iter().map(|(_, _, key)| *key)
    }

    pub fn has_source(&self) -> bool {
        !self.fleets.is_empty() || self.registrations > 0
    }
}

impl Indexes {
    /// The queues that a fleet could serve, each with its namespace.
    pub fn queues_for(
        &self,
        revision: &Revision,
    ) -> impl Iterator<Item = (Option<&str>, &BTreeSet<SessionKey>)> {
        let queues = self
            .pool(&revision.build_id, &revision.region)
            .into_iter()
            .flat_map(|pool| &pool.queues);
        queues
            .map(|(namespace, queue)| (namespace.as_deref(), queue))
            .filter(|(namespace, _)| revision.is_open_to(*namespace))
    }

    pub(super) fn edit_pool(&mut self, (build, region): PoolName, edit: impl FnOnce(&mut Pool)) {
        edit_entry(&mut self.pools, build, |regions| edit_entry(regions, region, edit));
    }
}

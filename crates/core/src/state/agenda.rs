//! What the planner has to look at. Nothing here is stored: restoring a record puts it back.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{FleetKey, PoolName, RecordKey, SiteKey};
use crate::state::{Due, Timers};

#[derive(Default)]
pub struct Agenda {
    pub to_serve: BTreeSet<FleetKey>,
    pub to_route: BTreeSet<PoolName>,
    pub to_launch_on: BTreeSet<SiteKey>,
    pub to_review: BTreeSet<FleetKey>,
    /// Sites where a server, a port or a launch slot came or went.
    pub changed_sites: BTreeSet<SiteKey>,
    /// Fleets that want more servers than they have, and so care about their site's capacity.
    pub wanting: BTreeMap<FleetKey, SiteKey>,
    /// When each fleet next needs a look although nothing changed.
    pub reviews: Timers,
    pub review_due: BTreeMap<FleetKey, Due>,
}

impl Agenda {
    pub fn look_at(&mut self, fleet: FleetKey) {
        self.to_serve.insert(fleet);
        self.to_review.insert(fleet);
    }

    pub fn route(&mut self, pool: PoolName) {
        self.to_route.insert(pool);
    }

    pub fn capacity_changed(&mut self, site: SiteKey) {
        self.changed_sites.insert(site);
    }

    pub fn forget(&mut self, fleet: FleetKey) {
        self.to_serve.remove(&fleet);
        self.to_review.remove(&fleet);
        self.wanting.remove(&fleet);
        self.review_at(fleet, Due::default());
        self.review_due.remove(&fleet);
    }

    pub fn is_empty(&self) -> bool {
        self.to_review.is_empty() && self.to_route.is_empty() && self.changed_sites.is_empty()
    }

    pub fn review_at(&mut self, fleet: FleetKey, due: Due) {
        let old = self.review_due.insert(fleet, due).unwrap_or_default();
        self.reviews.replace(RecordKey::Fleet(fleet), old, due);
    }

    pub fn wanting_on(&self, site: SiteKey) -> impl Iterator<Item = FleetKey> {
        self.wanting.iter().filter(move |(_, on)| **on == site).map(|(fleet, _)| *fleet)
    }
}

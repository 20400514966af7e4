//! After every command the planner looks at what changed, and acts until nothing more follows.

mod alarms;
mod backoff;
mod conditions;
mod hosted;
mod launch;
mod placement;
mod retire;
mod rules;
mod selection;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::placement::{Destination, PlacementRequest};
pub use self::selection::{Filter, Priority, Selection, Selector};
use crate::index::{Due, PoolName, Timers};
use crate::time::Deadline;
use crate::{Core, FleetKey, NodeKey, RecordKey};

/// What the planner has to look at. Nothing here is stored: restoring a record puts it back.
#[derive(Default)]
pub(crate) struct Agenda {
    to_serve: BTreeSet<FleetKey>,
    to_route: BTreeSet<PoolName>,
    to_launch_on: BTreeSet<NodeKey>,
    to_review: BTreeSet<FleetKey>,
    /// Nodes where a server, a port or a launch slot came or went.
    changed_nodes: BTreeSet<NodeKey>,
    /// Fleets that want more servers than they have, and so care about their node's capacity.
    wanting: BTreeMap<FleetKey, NodeKey>,
    /// When each fleet next needs a look although nothing changed.
    pub reviews: Timers,
    review_due: BTreeMap<FleetKey, Due>,
}

impl Agenda {
    pub fn look_at(&mut self, fleet: FleetKey) {
        self.to_serve.insert(fleet);
        self.to_review.insert(fleet);
    }

    pub fn route(&mut self, pool: PoolName) {
        self.to_route.insert(pool);
    }

    pub fn capacity_changed(&mut self, node: NodeKey) {
        self.changed_nodes.insert(node);
    }

    pub fn forget(&mut self, fleet: FleetKey) {
        self.to_serve.remove(&fleet);
        self.to_review.remove(&fleet);
        self.wanting.remove(&fleet);
        self.review_at(fleet, Due::default());
        self.review_due.remove(&fleet);
    }

    pub fn is_empty(&self) -> bool {
        self.to_review.is_empty() && self.to_route.is_empty() && self.changed_nodes.is_empty()
    }

    fn review_at(&mut self, fleet: FleetKey, due: Due) {
        let old = self.review_due.insert(fleet, due).unwrap_or_default();
        self.reviews.replace(RecordKey::Fleet(fleet), old, due);
    }

    fn wanting_on(&self, node: NodeKey) -> impl Iterator<Item = FleetKey> {
        self.wanting.iter().filter(move |(_, on)| **on == node).map(|(fleet, _)| *fleet)
    }
}

impl Core {
    /// A change can bring a deadline that has already passed, so this goes on until none has.
    pub(crate) fn settle(&mut self) {
        loop {
            self.act_on_deadlines();
            self.plan();
            if self.next_deadline().is_none_or(|at| at > self.now) {
                return;
            }
        }
    }

    /// Earlier stages go first, so that nothing is launched or stopped for a session that a
    /// running server could have taken.
    pub(crate) fn plan(&mut self) {
        loop {
            self.place_waiting();
            if let Some(node) = self.agenda.to_launch_on.pop_first() {
                self.launch_one(node);
            } else if let Some(fleet) = self.agenda.to_review.pop_first() {
                self.review(fleet);
            } else {
                return;
            }
        }
    }

    pub(crate) fn place_waiting(&mut self) {
        loop {
            if let Some(node) = self.agenda.changed_nodes.pop_first() {
                let wanting: Vec<_> = self.agenda.wanting_on(node).collect();
                wanting.into_iter().for_each(|fleet| self.agenda.look_at(fleet));
            } else if let Some(fleet) = self.agenda.to_serve.pop_first() {
                self.serve(fleet);
            } else if let Some(pool) = self.agenda.to_route.pop_first() {
                self.route(&pool);
            } else {
                return;
            }
        }
    }

    /// Whether its servers may be offered and planned.
    pub(crate) fn is_adopted(&self, fleet: FleetKey) -> bool {
        self.is_node_adopted(self.fleet(fleet).node)
    }

    fn serve(&mut self, key: FleetKey) {
        self.serve_promises(key);
        let node = self.fleet(key).node;
        if self.wants_more(key) {
            self.agenda.wanting.insert(key, node);
            self.agenda.to_launch_on.insert(node);
        } else {
            self.agenda.wanting.remove(&key);
            // A launch of its own may have become a spare one, whose turn another fleet needs.
            if !self.index.fleet(key).current.starting.is_empty() {
                self.agenda.to_launch_on.insert(node);
            }
        }
    }

    fn review(&mut self, key: FleetKey) {
        if self.is_adopted(key) {
            self.retire(key);
            self.update_conditions(key);
            let starved = self.starved_from(key).filter(|at| *at > self.now).map(Deadline::Wall);
            let due = [self.next_retirement(key), self.next_retry(key), starved]
                .into_iter()
                .flatten()
                .collect();
            self.agenda.review_at(key, due);
            self.forget_unused_revisions(key);
        }
    }

    fn forget_unused_revisions(&mut self, key: FleetKey) {
        let (fleet, index) = (self.fleet(key).clone(), self.index.fleet(key));
        let unused = |revision: &&u32| !index.servers_by_revision.contains_key(revision);
        let unused: Vec<u32> = fleet.outdated.keys().filter(unused).copied().collect();
        if fleet.deleted_at.is_some() && index.servers.is_empty() {
            self.erase(RecordKey::Fleet(key));
        } else if !unused.is_empty() {
            self.edit_fleet(key, |fleet| {
                fleet.outdated.retain(|number, _| !unused.contains(number))
            });
            self.fail_unserved(&fleet);
        }
    }
}

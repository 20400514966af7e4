//! Questions about the places where servers run, and who drives them.

use std::sync::Arc;

use crate::model::{FleetSpec, Lease, Node, NodeKey, NodeKind, ServerKey, Timestamp};
use crate::state::State;

impl State {
    pub fn node(&self, key: NodeKey) -> &Arc<Node> {
        &self.nodes[&key]
    }

    pub fn node_named(&self, name: &str) -> Option<&Arc<Node>> {
        self.nodes.values().find(|node| node.is_machine() && node.config.name == name)
    }

    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.values().filter(|node| node.is_machine()).map(|node| node.config.name.as_str())
    }

    /// The record of the cluster, or of a provider.
    pub fn site(&self, kind: NodeKind) -> Option<NodeKey> {
        self.nodes.values().find(|node| node.kind == kind).map(|node| node.key)
    }

    pub fn lease_on(&self, node: NodeKey) -> Option<&Lease> {
        self.index.leases.get(&node).map(|key| &self.leases[key])
    }

    pub fn lease_named(&self, name: &str) -> Option<Lease> {
        self.lease_on(self.node_named(name)?.key).copied()
    }

    pub fn leases_held_by(&self, holder: NodeKey) -> Vec<Lease> {
        self.leases.values().filter(|lease| lease.holder == holder).copied().collect()
    }

    pub fn is_node_adopted(&self, node: NodeKey) -> bool {
        self.lease_on(node).is_some_and(|lease| lease.adopted)
    }

    /// The machines and clusters whose servers are not this node's to clean up after.
    pub fn nodes_not_driven_by(&self, holder: NodeKey) -> Vec<NodeKey> {
        let is_foreign = |node: &&std::sync::Arc<Node>| match self.lease_on(node.key) {
            Some(lease) => lease.holder != holder,
            None => node.key != holder && node.is_machine(),
        };
        self.nodes.values().filter(is_foreign).map(|node| node.key).collect()
    }

    /// Why nothing is known of this node's servers, if that is so.
    pub fn explain_silence(&self, node: NodeKey) -> Option<(Timestamp, String)> {
        let node = self.node(node);
        let message = match node.is_machine() {
            true => format!("{} is silent", node.title()),
            false => format!("no node drives {}", node.title()),
        };
        Some((node.silent_since?, message))
    }

    pub fn servers_on(&self, node: NodeKey) -> Vec<ServerKey> {
        let fleets = self.index.fleets.values().flat_map(|fleet| &fleet.servers);
        fleets.copied().filter(|key| self.launched(*key).node == node).collect()
    }

    /// Every definition that this node's fleets have, or that its servers still run.
    pub fn specs_on(&self, node: NodeKey) -> Vec<std::sync::Arc<FleetSpec>> {
        let fleets = self.fleets.values().filter(|it| it.node == node || !it.outdated.is_empty());
        fleets.flat_map(|fleet| fleet.revisions().map(|(_, spec)| spec.clone())).collect()
    }
}

use std::ops::Bound;

use matchyard_core::model::{Node, NodeKey, NodeKind, Page, Rfc3339};
use matchyard_core::state::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeView {
    pub name: String,
    pub region: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_address: Option<String>,
    /// It holds its lease, and has adopted its servers.
    pub ready: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub silent_since: Option<Rfc3339>,
    pub drives_cluster: bool,
    /// Launched on its own machine.
    pub servers: u32,
}

pub fn list_nodes(state: &State, after: u64, limit: usize) -> Page<NodeView> {
    let driver =
        state.site(NodeKind::Cluster).and_then(|it| state.lease_on(it)).map(|lease| lease.holder);
    let view = |node: &Node| NodeView {
        name: node.config.name.clone(),
        region: node.config.region.clone(),
        public_address: node.config.public_address.clone(),
        ready: state.is_node_adopted(node.key),
        silent_since: node.silent_since.map(Rfc3339),
        drives_cluster: driver == Some(node.key),
        servers: state.index.nodes[&node.key].servers,
    };
    let nodes = state.nodes.range((Bound::Excluded(NodeKey(after)), Bound::Unbounded));
    Page::of(nodes.filter(|(_, it)| it.is_machine()).map(|(key, it)| (key.0, view(it))), limit)
}

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{FleetSpec, LeaseKey, Moment, NodeKey, Provider, Timestamp};

/// Where servers run: the machine of one `matchyard serve`, a Kubernetes cluster, or a provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub key: NodeKey,
    pub config: NodeConfig,
    pub kind: NodeKind,
    /// Since when nobody has held its lease.
    pub silent_since: Option<Timestamp>,
    /// Ports that another program had bound, and when to try each again.
    pub set_aside: BTreeMap<u16, Timestamp>,
    /// Ports of servers that belong to no fleet.
    pub reserved: BTreeSet<u16>,
    /// Each fleet as this node last read it from its `-f` files.
    pub file_fleets: BTreeMap<String, FleetSpec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeConfig {
    pub name: String,
    /// The random mark of its data directory, which holds what is known of its processes.
    pub home: String,
    pub region: String,
    pub public_address: Option<String>,
    pub max_starting: u32,
    pub max_servers: Option<u32>,
}

/// The right to drive one node's servers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub key: LeaseKey,
    pub node: NodeKey,
    /// The node itself, if that is a machine.
    pub holder: NodeKey,
    pub renewed: Moment,
    /// Its fleets are neither planned nor offered until its servers have been adopted.
    pub adopted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeKind {
    Machine,
    Cluster,
    Provider(Provider),
}

impl Node {
    pub fn is_machine(&self) -> bool {
        self.kind == NodeKind::Machine
    }

    /// What is driven, as a sentence names it.
    pub fn title(&self) -> String {
        match self.kind {
            NodeKind::Machine => format!("node {}", self.config.name),
            NodeKind::Cluster => "the cluster".into(),
            NodeKind::Provider(provider) => provider.name().into(),
        }
    }
}

impl NodeConfig {
    /// For a place that is no machine, and sets no limit of its own.
    pub fn unlimited(name: &str, region: &str) -> NodeConfig {
        let (name, home, region) = (name.into(), String::new(), region.into());
        NodeConfig {
            name,
            home,
            region,
            public_address: None,
            max_starting: u32::MAX,
            max_servers: None,
        }
    }
}

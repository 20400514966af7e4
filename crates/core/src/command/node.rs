//! A node's start: it holds its fleets still until it has seen what runs.

use std::collections::BTreeSet;

use crate::command::Command;
use crate::model::text::{check_id, parse_host};
use crate::model::{
    DrainCause, Invalid, Launch, Launched, Lease, Node, NodeConfig, NodeKey, NodeKind, Origin,
    Phase, ProviderServer, Record, RecordKey, Refusal, Server, text,
};
use crate::state::{State, Transaction};
use crate::steps::fleets::add_fleet;
use crate::steps::servers::{add_server, drain_server};
use crate::steps::sites::{clear_ports, drop_lease, enrol_node, fall_silent, grant_lease};

/// The first command after a load: until it has run, the node still counts as adopted.
pub struct StartNode(pub NodeConfig);

impl Command for StartNode {
    type Reply = Result<Lease, Refusal>;

    fn precedes_deadlines(&self) -> bool {
        true
    }

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let StartNode(mut config) = self;
        check_id(&config.name).map_err(Invalid::at("--node"))?;
        check_id(&config.region).map_err(Invalid::at("--region"))?;
        Invalid::unless(config.max_starting > 0, "--max-starting", "must be at least 1")?;
        let address = config.public_address.as_deref().map(parse_host).transpose();
        config.public_address = address.map_err(Invalid::at("--public-address"))?;
        let wildcard = config.public_address.as_deref().is_some_and(text::is_wildcard);
        Invalid::unless(
            !wildcard,
            "--public-address",
            "must be an address that players can reach",
        )?;

        let own = tx.node_named(&config.name).map(|node| node.key);
        if let Some(fleet) = tx.fleets.values().find(|fleet| Some(fleet.node) == own) {
            let problem = format!("is required: fleet {} runs on this node", fleet.spec.name);
            Invalid::unless(config.public_address.is_some(), "--public-address", &problem)?;
        }
        own.map_or(Ok(()), |own| check_same_node(tx, own, &config))?;

        let key = enrol_node(tx, own, config, NodeKind::Machine);
        // Nothing has watched the cluster either while the node was down.
        tx.leases_held_by(key).iter().for_each(|lease| drop_lease(tx, lease.node));
        review_other_nodes(tx, key);
        Ok(grant_lease(tx, key, key))
    }
}

/// The back end has been listed, and every recorded server that has ended has been reported.
pub struct Adopt {
    pub node: NodeKey,
    pub running: Vec<Launch>,
}

impl Command for Adopt {
    type Reply = ();

    fn run(self, tx: &mut Transaction) {
        let running: BTreeSet<_> =
            self.running.iter().map(|launch| launch.server_id.clone()).collect();
        for launch in self.running {
            take_in_if_stray(tx, self.node, launch, |rival| running.contains(&rival.id));
        }
        if let Some(&lease) = tx.lease_on(self.node) {
            tx.write(Record::Lease(Lease { adopted: true, ..lease }));
        }
    }
}

/// A later listing has found a server that bears our mark, and may have no record.
pub struct TakeIn {
    pub node: NodeKey,
    pub launch: Launch,
}

impl Command for TakeIn {
    type Reply = ();

    fn run(self, tx: &mut Transaction) {
        take_in_if_stray(tx, self.node, self.launch, Server::was_seen);
    }
}

/// Where a store serves one node, that node keeps the name of its first start.
pub fn name_only_node(
    state: &State,
    config: NodeConfig,
    name_is_default: bool,
) -> Result<NodeConfig, Refusal> {
    let is_open = state.settings.lease.is_some() || state.node_named(&config.name).is_some();
    match state.node_names().next().filter(|_| !is_open) {
        Some(_) if state.node_names().count() > 1 => Err(Refusal::Invalid(format!(
            "this store has several nodes; say which this is with --node: {}",
            text::quote_some(state.node_names())
        ))),
        Some(saved) if name_is_default => Ok(NodeConfig { name: saved.into(), ..config }),
        Some(saved) => Err(Refusal::Invalid(format!(
            "this data directory belongs to node {saved:?}, not {:?}",
            config.name
        ))),
        None => Ok(config),
    }
}

/// A namesake with another data directory would find none of the node's servers, and so end
/// their matches.
fn check_same_node(state: &State, known: NodeKey, config: &NodeConfig) -> Result<(), Refusal> {
    if state.settings.lease.is_none() || state.node(known).config.home == config.home {
        return Ok(());
    }
    let problem = match (state.lease_on(known), state.index.nodes[&known].servers) {
        (Some(_), _) => "is running with another data directory: give this one another --node",
        (None, 0) => return Ok(()),
        (None, _) => {
            "has servers in another data directory: pass that --data-dir, or another --node, or first end them with `matchyard drain --force`"
        }
    };
    Err(Refusal::Conflict(format!("node {:?} {problem}", config.name)))
}

/// A restored store has no leases. And pods bring a new name each time, so old ones must go.
fn review_other_nodes(tx: &mut Transaction, own: NodeKey) {
    let unheld = |node: &&std::sync::Arc<Node>| {
        node.key != own && node.is_machine() && tx.lease_on(node.key).is_none()
    };
    for node in tx.nodes.values().filter(unheld).cloned().collect::<Vec<_>>() {
        let is_unused = node.file_fleets.is_empty()
            && tx.index.nodes[&node.key].servers == 0
            && tx.fleets.values().all(|fleet| fleet.node != node.key);
        match node.silent_since {
            None => fall_silent(tx, node.key, "has not started since the store was restored"),
            Some(since) if is_unused && since + tx.settings.retention < tx.now => {
                tx.erase(RecordKey::Node(node.key));
            }
            Some(_) => {}
        }
    }
}

/// Nothing is known of its match, so it gets a deleted fleet of its own and no count: it is never
/// offered, and is stopped only once a poll has counted zero.
fn take_in_if_stray(
    tx: &mut Transaction,
    node: NodeKey,
    launch: Launch,
    runs: impl Fn(&Server) -> bool,
) {
    if tx.servers_named(&launch.server_id).next().is_none()
        && clear_ports(tx, node, &launch.ports, runs)
    {
        let fleet = add_fleet(tx, node, launch.spec, Some(tx.now));
        let rental =
            launch.handle.map(|handle| ProviderServer { handle, ports: Vec::new() }.into());
        let launched = Launched {
            phase: Phase::Ready,
            rental,
            ..Launched::new(tx.fleet(fleet), launch.ports)
        };
        let key = add_server(tx, launch.server_id, None, Origin::Launched(launched.into()));
        drain_server(tx, key, DrainCause::Stray, "it is ours, but the store had no record of it");
    }
}

//! A node's start: it holds its fleets still until it has seen what runs.

use std::collections::{BTreeMap, BTreeSet};

use super::{Command, Refusal};
use crate::text::{check_id, parse_host};
use crate::*;

/// The first command after a load: until it has run, the node still counts as adopted.
pub struct StartNode(pub NodeConfig);

impl Command for StartNode {
    type Reply = Result<Lease, Refusal>;

    fn precedes_deadlines(&self) -> bool {
        true
    }

    fn run(self, core: &mut Core) -> Self::Reply {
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

        let own = core.node_named(&config.name).map(|node| node.key);
        if let Some(fleet) = core.fleets.values().find(|fleet| Some(fleet.node) == own) {
            let problem = format!("is required: fleet {} runs on this node", fleet.spec.name);
            Invalid::unless(config.public_address.is_some(), "--public-address", &problem)?;
        }
        own.map_or(Ok(()), |own| core.check_same_node(own, &config))?;

        let key = core.enrol_node(own, config, NodeKind::Machine);
        // Nothing has watched the cluster either while the node was down.
        core.leases_held_by(key).iter().for_each(|lease| core.drop_lease(lease.node));
        core.review_other_nodes(key);
        Ok(core.grant_lease(key, key))
    }
}

/// The back end has been listed, and every recorded server that has ended has been reported.
pub struct Adopt {
    pub node: NodeKey,
    pub running: Vec<Launch>,
}

impl Command for Adopt {
    type Reply = ();

    fn run(self, core: &mut Core) {
        let running: BTreeSet<_> =
            self.running.iter().map(|launch| launch.server_id.clone()).collect();
        for launch in self.running {
            core.take_in_if_stray(self.node, launch, |rival| running.contains(&rival.id));
        }
        if let Some(&lease) = core.lease_on(self.node) {
            core.write(Record::Lease(Lease { adopted: true, ..lease }));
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

    fn run(self, core: &mut Core) {
        core.take_in_if_stray(self.node, self.launch, Server::was_seen);
    }
}

impl Core {
    /// Every definition that this node's fleets have, or that its servers still run.
    pub fn specs_on(&self, node: NodeKey) -> Vec<std::sync::Arc<FleetSpec>> {
        let fleets = self.fleets.values().filter(|it| it.node == node || !it.outdated.is_empty());
        fleets.flat_map(|fleet| fleet.revisions().map(|(_, spec)| spec.clone())).collect()
    }

    /// Where a store serves one node, that node keeps the name of its first start.
    pub fn name_only_node(
        &self,
        config: NodeConfig,
        name_is_default: bool,
    ) -> Result<NodeConfig, Refusal> {
        let is_open = self.settings.lease.is_some() || self.node_named(&config.name).is_some();
        match self.node_names().next().filter(|_| !is_open) {
            Some(_) if self.node_names().count() > 1 => Err(Refusal::Invalid(format!(
                "this store has several nodes; say which this is with --node: {}",
                text::quote_some(self.node_names())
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
    fn check_same_node(&self, known: NodeKey, config: &NodeConfig) -> Result<(), Refusal> {
        if self.settings.lease.is_none() || self.node(known).config.home == config.home {
            return Ok(());
        }
        let problem = match (self.lease_on(known), self.index.nodes[&known].servers) {
            (Some(_), _) => "is running with another data directory: give this one another --node",
            (None, 0) => return Ok(()),
            (None, _) => {
                "has servers in another data directory: pass that --data-dir, or another --node, or first end them with `matchyard drain --force`"
            }
        };
        Err(Refusal::Conflict(format!("node {:?} {problem}", config.name)))
    }

    /// A restored store has no leases. And pods bring a new name each time, so old ones must go.
    fn review_other_nodes(&mut self, own: NodeKey) {
        let unheld = |node: &&std::sync::Arc<Node>| {
            node.key != own && node.is_machine() && self.lease_on(node.key).is_none()
        };
        for node in self.nodes.values().filter(unheld).cloned().collect::<Vec<_>>() {
            let is_unused = node.file_fleets.is_empty()
                && self.index.nodes[&node.key].servers == 0
                && self.fleets.values().all(|fleet| fleet.node != node.key);
            match node.silent_since {
                None => self.fall_silent(node.key, "has not started since the store was restored"),
                Some(since) if is_unused && since + self.settings.retention < self.now => {
                    self.erase(RecordKey::Node(node.key));
                }
                Some(_) => {}
            }
        }
    }

    pub fn lease_named(&self, name: &str) -> Option<Lease> {
        self.lease_on(self.node_named(name)?.key).copied()
    }

    pub(crate) fn node_names(&self) -> impl Iterator<Item = &str> {
        self.nodes.values().filter(|node| node.is_machine()).map(|node| node.config.name.as_str())
    }

    /// Makes or updates a node's record.
    pub(super) fn enrol_node(
        &mut self,
        known: Option<NodeKey>,
        config: NodeConfig,
        kind: NodeKind,
    ) -> NodeKey {
        if let Some(key) = known {
            self.edit_node(key, |node| node.config = config);
            return key;
        }
        let key = NodeKey(self.next_key());
        let (set_aside, reserved, file_fleets) =
            (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
        let node = Node { key, config, kind, silent_since: None, set_aside, reserved, file_fleets };
        self.write(Record::Node(node.into()));
        key
    }

    pub fn servers_on(&self, node: NodeKey) -> Vec<ServerKey> {
        let fleets = self.index.fleets.values().flat_map(|fleet| &fleet.servers);
        fleets.copied().filter(|key| self.launched(*key).node == node).collect()
    }

    /// Nothing is known of its match, so it gets a deleted fleet of its own and no count: it is never
    /// offered, and is stopped only once a poll has counted zero.
    fn take_in_if_stray(&mut self, node: NodeKey, launch: Launch, runs: impl Fn(&Server) -> bool) {
        if self.servers_named(&launch.server_id).next().is_none()
            && self.clear_ports(node, &launch.ports, runs)
        {
            let fleet = self.add_fleet(node, launch.spec, Some(self.now));
            let rental =
                launch.handle.map(|handle| ProviderServer { handle, ports: Vec::new() }.into());
            let launched = Launched {
                phase: Phase::Ready,
                rental,
                ..Launched::new(self.fleet(fleet), launch.ports)
            };
            let key = self.add_server(launch.server_id, None, Origin::Launched(launched.into()));
            self.drain_server(
                key,
                DrainCause::Stray,
                "it is ours, but the store had no record of it",
            );
        }
    }

    /// Ends the records that hold these ports, for a server that really does. No port is held twice,
    /// so this fails if one of them runs too; the next start looks again.
    pub(super) fn clear_ports(
        &mut self,
        node: NodeKey,
        ports: &[u16],
        runs: impl Fn(&Server) -> bool,
    ) -> bool {
        let shares_port =
            |key: &ServerKey| self.launched(*key).ports.iter().any(|port| ports.contains(port));
        let contested = ports.iter().any(|port| self.index.nodes[&node].ports.is_held(*port));
        let suspects = if contested { self.servers_on(node) } else { Vec::new() };
        let rivals: Vec<_> = suspects.into_iter().filter(shares_port).collect();
        if rivals.iter().any(|key| runs(self.server(*key))) {
            return false;
        }
        for rival in rivals {
            self.stop_server(
                rival,
                Reason::new(ReasonCode::PortTaken, "an unrecorded server has its port"),
            );
            self.finish_server(rival, None);
        }
        true
    }
}

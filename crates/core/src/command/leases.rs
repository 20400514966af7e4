//! Who drives the servers of each machine and cluster, and what happens when nobody does.

use super::Command;
use crate::write::Subject;
use crate::*;

/// Keeps those of these leases that have not lapsed.
pub struct Renew(pub Vec<LeaseKey>);

impl Command for Renew {
    type Reply = ();

    /// A node that is late, and that nobody has missed yet, has lost nothing.
    fn precedes_deadlines(&self) -> bool {
        true
    }

    fn run(self, core: &mut Core) {
        for key in self.0 {
            if let Some(&lease) = core.leases.get(&key) {
                core.write(Record::Lease(Lease { renewed: core.moment(), ..lease }));
            }
        }
    }
}

/// Gives up a stopping node's leases, so that the others need not wait for them to lapse.
pub struct Resign(pub NodeKey);

impl Command for Resign {
    type Reply = ();

    fn run(self, core: &mut Core) {
        for lease in core.leases_held_by(self.0) {
            core.fall_silent(lease.node, "has stopped");
        }
    }
}

/// Takes the lease on a cluster or a provider, unless another node holds it. Each has one record.
pub struct Join {
    pub kind: NodeKind,
    pub config: NodeConfig,
    pub holder: NodeKey,
}

impl Command for Join {
    type Reply = Option<Lease>;

    fn run(self, core: &mut Core) -> Option<Lease> {
        let Join { kind, config, holder } = self;
        let is_free =
            core.site(kind).and_then(|it| core.lease_on(it)).is_none_or(|it| it.holder == holder);
        (is_free && core.lease_on(holder).is_some()).then(|| {
            let site = core.enrol_node(core.site(kind), config, kind);
            core.grant_lease(site, holder)
        })
    }
}

impl Core {
    /// The record of the cluster, or of a provider.
    pub fn site(&self, kind: NodeKind) -> Option<NodeKey> {
        self.nodes.values().find(|node| node.kind == kind).map(|node| node.key)
    }

    pub fn lease_on(&self, node: NodeKey) -> Option<&Lease> {
        self.index.leases.get(&node).map(|key| &self.leases[key])
    }

    pub(crate) fn is_node_adopted(&self, node: NodeKey) -> bool {
        self.lease_on(node).is_some_and(|lease| lease.adopted)
    }

    pub(super) fn leases_held_by(&self, holder: NodeKey) -> Vec<Lease> {
        self.leases.values().filter(|lease| lease.holder == holder).copied().collect()
    }

    /// The machines and clusters whose servers are not this node's to clean up after.
    pub fn nodes_not_driven_by(&self, holder: NodeKey) -> Vec<NodeKey> {
        let is_foreign = |node: &&std::sync::Arc<Node>| match self.lease_on(node.key) {
            Some(lease) => lease.holder != holder,
            None => node.key != holder && node.is_machine(),
        };
        self.nodes.values().filter(is_foreign).map(|node| node.key).collect()
    }

    /// Whatever still acts under an earlier lease is refused from here on.
    pub(super) fn grant_lease(&mut self, node: NodeKey, holder: NodeKey) -> Lease {
        self.drop_lease(node);
        if self.node(node).silent_since.is_some() {
            self.edit_node(node, |node| node.silent_since = None);
            let (driver, driven) = (self.node(holder).title(), self.node(node).title());
            let message = if node == holder {
                format!("{driver} is back")
            } else {
                format!("{driver} drives {driven}")
            };
            self.event(Subject::Installation, EventKind::NodeReturned, message);
        }
        let key = LeaseKey(self.next_key());
        let lease = Lease { key, node, holder, renewed: self.moment(), adopted: false };
        self.write(Record::Lease(lease));
        lease
    }

    pub(super) fn drop_lease(&mut self, node: NodeKey) {
        if let Some(lease) = self.lease_on(node) {
            self.erase(RecordKey::Lease(lease.key));
        }
    }

    /// Its matches stand: nothing is known of them. Whoever has not been given a server there yet
    /// looks elsewhere.
    pub(crate) fn fall_silent(&mut self, node: NodeKey, how: &str) {
        let holder = self.lease_on(node).map_or(node, |lease| lease.holder);
        let (driver, driven) = (self.node(holder).title(), self.node(node).title());
        let message = format!("{driver} {how}, so nothing on {driven} is offered");
        self.event(Subject::Installation, EventKind::NodeSilent, message);
        self.drop_lease(node);
        let now = self.now;
        self.edit_node(node, |node| node.silent_since = Some(now));

        let fleets = self.fleets.values().filter(|fleet| fleet.node == node);
        for fleet in fleets.map(|fleet| fleet.key).collect::<Vec<_>>() {
            self.withdraw_promises(fleet, "its fleet's node is silent");
        }
        for server in self.servers_on(node) {
            let ending = self.launched(server).ending.as_ref();
            if ending.is_some_and(|reason| reason.code == ReasonCode::Forced) {
                self.finish_server(server, None);
            } else if !self.is_hosted(server) {
                self.unseat_pending(server);
            }
        }
    }

    fn unseat_pending(&mut self, server: ServerKey) {
        let pending = self.sessions_on(server).filter(|session| session.is_pending());
        for (session, place) in pending.map(|it| (it.key, it.place)).collect::<Vec<_>>() {
            // Its session file may name the session already, so it is nobody else's either.
            if place == SessionPlace::Owner(server) {
                let why = "its node fell silent while it was being given a session";
                self.drain_server(server, DrainCause::NodeSilent, why);
            }
            self.requeue(session);
            self.fail_unserved(&self.fleet(self.launched(server).fleet).clone());
        }
    }

    /// Where nothing can confirm the server's end, the admin's word is taken for it. Should it still
    /// run, its node stops it on returning, or a sweep does.
    pub(super) fn force_stop(&mut self, server: ServerKey, reason: Reason) {
        self.stop_server(server, reason);
        let launched = self.launched(server);
        let is_swept = self.is_hosted(server) || self.spec_of(launched).docker.is_some();
        let is_stuck = is_swept && launched.stop_error.is_some();
        if is_stuck || self.node(launched.node).silent_since.is_some() {
            self.finish_server(server, None);
        }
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
}

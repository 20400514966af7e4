//! Who drives the servers of each machine and cluster, and what happens when nobody does.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    DrainCause, EventKind, Lease, LeaseKey, Node, NodeConfig, NodeKey, NodeKind, Reason,
    ReasonCode, Record, RecordKey, Server, ServerKey, SessionPlace,
};
use crate::state::{Subject, Transaction};
use crate::steps::queues::{fail_unserved, withdraw_promises};
use crate::steps::servers::{drain_server, finish_server, stop_server};
use crate::steps::sessions::requeue;

/// Makes or updates a node's record.
pub fn enrol_node(
    tx: &mut Transaction,
    known: Option<NodeKey>,
    config: NodeConfig,
    kind: NodeKind,
) -> NodeKey {
    if let Some(key) = known {
        tx.edit_node(key, |node| node.config = config);
        return key;
    }
    let key = NodeKey(tx.next_key());
    let (set_aside, reserved, file_fleets) = (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
    let node = Node { key, config, kind, silent_since: None, set_aside, reserved, file_fleets };
    tx.write(Record::Node(node.into()));
    key
}

/// Whatever still acts under an earlier lease is refused from here on.
pub fn grant_lease(tx: &mut Transaction, node: NodeKey, holder: NodeKey) -> Lease {
    drop_lease(tx, node);
    if tx.node(node).silent_since.is_some() {
        tx.edit_node(node, |node| node.silent_since = None);
        let (driver, driven) = (tx.node(holder).title(), tx.node(node).title());
        let message = if node == holder {
            format!("{driver} is back")
        } else {
            format!("{driver} drives {driven}")
        };
        tx.event(Subject::Installation, EventKind::NodeReturned, message);
    }
    let key = LeaseKey(tx.next_key());
    let lease = Lease { key, node, holder, renewed: tx.moment(), adopted: false };
    tx.write(Record::Lease(lease));
    lease
}

pub fn drop_lease(tx: &mut Transaction, node: NodeKey) {
    if let Some(lease) = tx.lease_on(node) {
        tx.erase(RecordKey::Lease(lease.key));
    }
}

/// Its matches stand: nothing is known of them. Whoever has not been given a server there yet
/// looks elsewhere.
pub fn fall_silent(tx: &mut Transaction, node: NodeKey, how: &str) {
    let holder = tx.lease_on(node).map_or(node, |lease| lease.holder);
    let (driver, driven) = (tx.node(holder).title(), tx.node(node).title());
    let message = format!("{driver} {how}, so nothing on {driven} is offered");
    tx.event(Subject::Installation, EventKind::NodeSilent, message);
    drop_lease(tx, node);
    let now = tx.now;
    tx.edit_node(node, |node| node.silent_since = Some(now));

    let fleets = tx.fleets.values().filter(|fleet| fleet.node == node);
    for fleet in fleets.map(|fleet| fleet.key).collect::<Vec<_>>() {
        withdraw_promises(tx, fleet, "its fleet's node is silent");
    }
    for server in tx.servers_on(node) {
        let ending = tx.launched(server).ending.as_ref();
        if ending.is_some_and(|reason| reason.code == ReasonCode::Forced) {
            finish_server(tx, server, None);
        } else if !tx.is_hosted(server) {
            unseat_pending(tx, server);
        }
    }
}

fn unseat_pending(tx: &mut Transaction, server: ServerKey) {
    let pending = tx.sessions_on(server).filter(|session| session.is_pending());
    for (session, place) in pending.map(|it| (it.key, it.place)).collect::<Vec<_>>() {
        // Its session file may name the session already, so it is nobody else's either.
        if place == SessionPlace::Owner(server) {
            let why = "its node fell silent while it was being given a session";
            drain_server(tx, server, DrainCause::NodeSilent, why);
        }
        requeue(tx, session);
        fail_unserved(tx, &tx.fleet(tx.launched(server).fleet).clone());
    }
}

/// Ends the records that hold these ports, for a server that really does. No port is held twice,
/// so this fails if one of them runs too; the next start looks again.
pub fn clear_ports(
    tx: &mut Transaction,
    node: NodeKey,
    ports: &[u16],
    runs: impl Fn(&Server) -> bool,
) -> bool {
    let shares_port =
        |key: &ServerKey| tx.launched(*key).ports.iter().any(|port| ports.contains(port));
    let contested = ports.iter().any(|port| tx.index.nodes[&node].ports.is_held(*port));
    let suspects = if contested { tx.servers_on(node) } else { Vec::new() };
    let rivals: Vec<_> = suspects.into_iter().filter(shares_port).collect();
    if rivals.iter().any(|key| runs(tx.server(*key))) {
        return false;
    }
    for rival in rivals {
        stop_server(
            tx,
            rival,
            Reason::new(ReasonCode::PortTaken, "an unrecorded server has its port"),
        );
        finish_server(tx, rival, None);
    }
    true
}

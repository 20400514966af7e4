//! Who drives the servers of each machine and cluster, and what happens when nobody does.

use crate::command::Command;
use crate::model::{Lease, LeaseKey, NodeConfig, NodeKey, NodeKind, Record};
use crate::state::Transaction;
use crate::steps::sites::{enrol_node, fall_silent, grant_lease};

/// Keeps those of these leases that have not lapsed.
pub struct Renew(pub Vec<LeaseKey>);

impl Command for Renew {
    type Reply = ();

    /// A node that is late, and that nobody has missed yet, has lost nothing.
    fn precedes_deadlines(&self) -> bool {
        true
    }

    fn run(self, tx: &mut Transaction) {
        for key in self.0 {
            if let Some(&lease) = tx.leases.get(&key) {
                tx.write(Record::Lease(Lease { renewed: tx.moment(), ..lease }));
            }
        }
    }
}

/// Gives up a stopping node's leases, so that the others need not wait for them to lapse.
pub struct Resign(pub NodeKey);

impl Command for Resign {
    type Reply = ();

    fn run(self, tx: &mut Transaction) {
        for lease in tx.leases_held_by(self.0) {
            fall_silent(tx, lease.node, "has stopped");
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

    fn run(self, tx: &mut Transaction) -> Option<Lease> {
        let Join { kind, config, holder } = self;
        let is_free =
            tx.site(kind).and_then(|it| tx.lease_on(it)).is_none_or(|it| it.holder == holder);
        (is_free && tx.lease_on(holder).is_some()).then(|| {
            let site = enrol_node(tx, tx.site(kind), config, kind);
            grant_lease(tx, site, holder)
        })
    }
}

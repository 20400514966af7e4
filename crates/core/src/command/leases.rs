//! Who drives the servers of each site, and what happens when nobody does.

use crate::command::Command;
use crate::model::{Lease, LeaseKey, Record, SiteConfig, SiteKey};
use crate::state::Transaction;
use crate::steps::sites::{enrol_site, fall_silent, grant_lease};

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
pub struct Resign(pub SiteKey);

impl Command for Resign {
    type Reply = ();

    fn run(self, tx: &mut Transaction) {
        for lease in tx.leases_held_by(self.0) {
            fall_silent(tx, lease.site, "has stopped");
        }
    }
}

/// Takes the lease on a cluster or a provider, unless another node holds it.
pub struct Join {
    pub site: SiteConfig,
    pub holder: SiteKey,
}

impl Command for Join {
    type Reply = Option<Lease>;

    fn run(self, tx: &mut Transaction) -> Option<Lease> {
        let Join { site, holder } = self;
        let lease = tx.site_named(site.kind, &site.name).and_then(|it| tx.lease_on(it.key));
        let is_free = lease.is_none_or(|it| it.holder == holder);
        (is_free && tx.lease_on(holder).is_some()).then(|| {
            let site = enrol_site(tx, site);
            grant_lease(tx, site, holder)
        })
    }
}

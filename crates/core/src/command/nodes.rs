//! A node's start.

use std::sync::Arc;

use crate::command::Command;
use crate::model::{Lease, NodeConfig, Site, SiteConfig, SiteKey, SiteKind};
use crate::state::{State, Transaction};
use crate::steps::hosts::enrol_host;
use crate::steps::sites::{drop_lease, enrol_site, erase_site, fall_silent, grant_lease};

/// The first command after a load: until it has run, the node still counts as adopted.
pub struct StartNode(pub NodeConfig);

/// Why a node may not start under its name.
#[derive(Clone, Debug, PartialEq)]
pub enum StartRefusal {
    /// This fleet runs on it, and players could not be told where.
    NeedsAddress(String),
    /// A namesake with another data directory is running.
    NamesakeRuns,
    /// This one would find none of its namesake's servers, and so end their matches.
    NamesakeHasServers,
}

impl Command for StartNode {
    type Reply = Result<Lease, StartRefusal>;

    fn precedes_deadlines(&self) -> bool {
        true
    }

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        tx.node_named(&self.0.name).map_or(Ok(()), |known| check_return(tx, known, &self.0))?;
        let NodeConfig { name, home, region, public_address, max_starting, max_servers } = self.0;
        let (kind, host) = (SiteKind::Machine, name.as_str().into());
        let key = enrol_site(tx, SiteConfig { kind, name, region, max_starting, max_servers });
        tx.edit_site(key, |site| site.node.home = home);
        enrol_host(tx, key, host, public_address);
        // Nothing has watched the cluster either while the node was down.
        tx.leases_held_by(key).iter().for_each(|lease| drop_lease(tx, lease.site));
        review_other_nodes(tx, key);
        Ok(grant_lease(tx, key, key))
    }
}

fn check_return(state: &State, known: &Site, config: &NodeConfig) -> Result<(), StartRefusal> {
    let fleet = state.fleets.values().find(|fleet| fleet.site == known.key);
    let is_namesake = state.settings.lease.is_some() && known.node.home != config.home;
    if let Some(fleet) = fleet.filter(|_| config.public_address.is_none()) {
        Err(StartRefusal::NeedsAddress(fleet.name().to_owned()))
    } else if is_namesake && state.lease_on(known.key).is_some() {
        Err(StartRefusal::NamesakeRuns)
    } else if is_namesake && !state.index.sites[&known.key].servers.is_empty() {
        Err(StartRefusal::NamesakeHasServers)
    } else {
        Ok(())
    }
}

/// A restored store has no leases. And pods bring a new name each time, so old ones must go.
fn review_other_nodes(tx: &mut Transaction, own: SiteKey) {
    let unheld =
        |site: &&Arc<Site>| site.key != own && site.is_machine() && tx.lease_on(site.key).is_none();
    for site in tx.sites.values().filter(unheld).cloned().collect::<Vec<_>>() {
        let is_unused = site.node.file_hashes.is_empty()
            && tx.index.sites[&site.key].servers.is_empty()
            && tx.fleets.values().all(|fleet| fleet.site != site.key);
        match site.silent_since {
            None => fall_silent(tx, site.key, "has not started since the store was restored"),
            Some(since) if is_unused && since + tx.settings.retention < tx.now => {
                erase_site(tx, site.key);
            }
            Some(_) => {}
        }
    }
}

//! Whether a host takes new servers.

use crate::command::Command;
use crate::model::HostKey;
use crate::state::Transaction;
use crate::steps::hosts::forget_if_unused;

/// The servers that it has go on as before.
pub struct Cordon {
    pub host: HostKey,
    pub cordoned: bool,
}

impl Command for Cordon {
    type Reply = ();

    fn run(self, tx: &mut Transaction) {
        if tx.hosts.contains_key(&self.host) {
            tx.edit_host(self.host, |host| host.cordoned = self.cordoned);
            forget_if_unused(tx, &tx.hosts[&self.host].clone());
        }
    }
}

//! The machines that servers run on.

use std::collections::BTreeMap;

use crate::model::{Host, HostKey, Record, RecordKey, ServerKey, SiteKey, Text};
use crate::state::Transaction;

/// Makes or updates a host's record.
pub fn enrol_host(tx: &mut Transaction, site: SiteKey, name: Text, address: Option<String>) {
    if let Some(known) = tx.host_named(site, &name) {
        return tx.edit_host(known.key, |host| host.address = address);
    }
    let key = HostKey(tx.next_key());
    let host = Host { key, site, name, address, set_aside: BTreeMap::new(), cordoned: false };
    tx.write(Record::Host(host.into()));
}

/// Its back end has picked the host with this address, which is all that it tells of one.
pub fn locate_server(tx: &mut Transaction, key: ServerKey, address: String) {
    let launched = tx.launched(key);
    let (site, former) = (launched.site, tx.host_of(launched).cloned());
    let name = Text::from(&*address);
    enrol_host(tx, site, name.clone(), Some(address));
    tx.edit_launched(key, |launched| launched.host = Some(name));
    former.iter().for_each(|host| forget_if_unused(tx, host));
}

pub fn forget_if_unused(tx: &mut Transaction, host: &Host) {
    let is_needed = host.cordoned || tx.only_host(host.site).is_some();
    if !is_needed && !tx.index.hosts.contains_key(&host.key) {
        tx.erase(RecordKey::Host(host.key));
    }
}

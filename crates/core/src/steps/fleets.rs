//! Making, changing and deleting a fleet.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::{
    Applied, EventKind, Fleet, FleetKey, FleetSpec, Hosting, Outcome, Reason, ReasonCode, Record,
    SiteConfig, SiteKey, SiteKind, Superseded, Timestamp,
};
use crate::state::{Subject, Transaction};
use crate::steps::queues::{fail_unserved, withdraw_promises};
use crate::steps::servers::force_stop;
use crate::steps::sites::enrol_site;

/// A hosted fleet goes to its provider, and not to `site`.
pub fn apply(tx: &mut Transaction, site: SiteKey, spec: FleetSpec) -> Applied {
    let site = spec.hosting().map_or(site, |Hosting { provider, .. }| {
        enrol_site(tx, SiteConfig::unlimited(SiteKind::Provider, provider.name()))
    });
    let name = spec.name.clone();
    let outcome = match tx.fleet_named(&name).cloned() {
        None => {
            let key = add_fleet(tx, site, Arc::new(spec), None);
            tx.event(Subject::Fleet(key), EventKind::FleetApplied, "created");
            Outcome::Created
        }
        Some(old) if *old.spec == spec => Outcome::Unchanged,
        Some(old) => {
            update_fleet(tx, &old, site, spec);
            Outcome::Updated
        }
    };
    Applied { name, outcome }
}

pub fn add_fleet(
    tx: &mut Transaction,
    site: SiteKey,
    spec: Arc<FleetSpec>,
    deleted_at: Option<Timestamp>,
) -> FleetKey {
    let key = FleetKey(tx.next_key());
    tx.write(Record::Fleet(Arc::new(Fleet {
        key,
        site,
        spec,
        generation: 1,
        revision: 1,
        outdated: BTreeMap::new(),
        created_at: tx.now,
        deleted_at,
        backoff: None,
        early_exits: None,
        made_room: false,
        expected_groups: BTreeMap::new(),
        conditions: Vec::new(),
    })));
    key
}

fn update_fleet(tx: &mut Transaction, old: &Fleet, site: SiteKey, spec: FleetSpec) {
    if !old.spec.serves(spec.build(), spec.region()) {
        withdraw_promises(tx, old.key, "its fleet now runs another build or region");
    }
    let generation = old.generation + 1;
    let same = old.revisions().find(|(_, earlier)| spec.runs_the_same_as(earlier));
    let revision = same.map_or(generation, |(number, _)| number);
    let message = match revision {
        _ if revision == old.revision => "updated: its servers stay up to date",
        _ if revision == generation => "updated: its servers are outdated, and drain",
        _ => "updated: back to an earlier definition, whose servers stop draining",
    };
    tx.event(Subject::Fleet(old.key), EventKind::FleetApplied, message);

    let now = tx.now;
    tx.edit_fleet(old.key, |fleet| {
        if revision != old.revision {
            fleet.outdated.insert(old.revision, Superseded { spec: old.spec.clone(), at: now });
            fleet.outdated.remove(&revision);
        }
        (fleet.site, fleet.spec) = (site, Arc::new(spec));
        (fleet.generation, fleet.revision) = (generation, revision);
        (fleet.backoff, fleet.early_exits, fleet.made_room) = (None, None, false);
        fleet.expected_groups.clear();
    });
}

pub fn delete_fleet(tx: &mut Transaction, fleet: &Fleet, force: bool) {
    if fleet.deleted_at.is_none() {
        tx.event(Subject::Fleet(fleet.key), EventKind::FleetDeleted, "deleted: its servers drain");
        withdraw_promises(tx, fleet.key, "its fleet was deleted");
        let now = tx.now;
        tx.edit_fleet(fleet.key, |fleet| {
            fleet.deleted_at = Some(now);
            fleet.backoff = None;
            fleet.expected_groups.clear();
        });
    }
    if force {
        for server in tx.index.fleet(fleet.key).servers.clone() {
            force_stop(
                tx,
                server,
                Reason::new(ReasonCode::Forced, "its fleet was deleted by force"),
            );
        }
    }
    fail_unserved(tx, fleet);
}

//! Starting servers.

use crate::capacity::{LaunchStep, Need, host_for, next_launch, ports_for};
use crate::model::{
    BackendKind, EventKind, FleetKey, Launched, Origin, ServerKey, SessionPlace, SiteKey,
};
use crate::state::{Subject, Transaction};
use crate::steps::backoff::set_passed_over;
use crate::steps::servers::{add_server, stop_server};

/// This changes the site's capacity, which brings the planner back here for the next.
pub fn launch_one(tx: &mut Transaction, site: SiteKey) {
    match next_launch(tx, site) {
        Some(LaunchStep::Start(fleet, need)) => launch(tx, fleet, need),
        Some(LaunchStep::Cancel(server, reason)) => stop_server(tx, server, reason),
        None => {}
    }
}

fn launch(tx: &mut Transaction, fleet_key: FleetKey, need: Need) {
    let fleet = tx.fleet(fleet_key).clone();
    let BackendKind { can, id_prefix, .. } = *tx.backend(&fleet.current);
    let launched = Launched::new(&fleet, host_for(tx, &fleet), ports_for(tx, &fleet));
    let id = tx.fresh_id(id_prefix.unwrap_or(fleet.current.short_name()), '-');
    let key = add_server(tx, id, None, Origin::Launched(launched.into()));
    if !can.keeps_warm {
        bind_to_first_waiting(tx, fleet_key, key);
    }
    tx.event(Subject::Server(key), EventKind::ServerStarted, format!("started: {need}"));
    if fleet.backoff.is_some() {
        set_passed_over(tx, fleet_key, false);
    }
}

/// In the commit that launches it, so that the provider can be given the session's metadata.
fn bind_to_first_waiting(tx: &mut Transaction, fleet: FleetKey, server: ServerKey) {
    let session =
        *tx.index.fleet(fleet).queue.first().expect("only a session asks for such a server");
    let id = tx.server(server).id.clone();
    tx.edit_session(session, |session| {
        (session.place, session.server_id) = (SessionPlace::Owner(server), Some(id))
    });
}

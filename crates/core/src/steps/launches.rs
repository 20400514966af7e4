//! Starting servers.

use crate::capacity::{
    Need, host_for, may_launch, ports_for, servers_for_waiting, starved_from, turn, unmet_need,
};
use crate::model::{
    BackendKind, EventKind, FleetKey, Launched, Origin, Reason, ReasonCode, ServerKey,
    SessionPlace, SiteKey,
};
use crate::state::{Subject, Transaction};
use crate::steps::backoff::set_passed_over;
use crate::steps::servers::{add_server, stop_server};

/// Launching changes the site's capacity, which brings the planner back here for the next.
pub fn launch_one(tx: &mut Transaction, site_key: SiteKey) {
    if !tx.is_site_adopted(site_key) {
        return;
    }
    if tx.index.sites[&site_key].starting >= tx.site(site_key).config.max_starting {
        return free_a_launch_slot(tx, site_key);
    }
    let ready_to_launch = tx.agenda.wanting_on(site_key).filter(|key| may_launch(tx, *key));
    let candidates = ready_to_launch.filter_map(|key| Some((key, unmet_need(tx, key)?)));
    if let Some((key, need)) = candidates.min_by_key(|(key, _)| turn(tx, *key)) {
        launch(tx, key, need);
    }
}

/// Otherwise one fleet whose spare servers hang would keep every other fleet's sessions waiting.
fn free_a_launch_slot(tx: &mut Transaction, site: SiteKey) {
    let is_starved =
        |key| starved_from(tx, key).is_some_and(|at| at <= tx.now) && may_launch(tx, key);
    if !tx.agenda.wanting_on(site).any(is_starved) {
        return;
    }
    let spare = tx.fleets.values().filter(|fleet| fleet.site == site).filter_map(|fleet| {
        let starting = &tx.index.fleet(fleet.key).current.starting;
        starting.last().filter(|_| starting.len() as i64 > servers_for_waiting(tx, fleet.key))
    });
    if let Some(&newest) = spare.max() {
        let text = "a waiting session needs its turn to start (see --max-starting)";
        stop_server(tx, newest, Reason::new(ReasonCode::NotNeeded, text));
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

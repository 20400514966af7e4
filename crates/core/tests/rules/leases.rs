//! Several nodes on one store.

use super::prelude::*;
use matchyard_core::command::NoteReach;

/// The first node is `main`.
fn two_nodes() -> (Harness, SiteKey) {
    let mut yard =
        Harness::with(Settings { lease: Some(span(5.0)), ..Settings::default() }, node("main"));
    let second = yard.start_node(node("second"));
    (yard, second)
}

impl Harness {
    fn lease_of(&self, node: SiteKey) -> LeaseKey {
        self.core.lease_on(node).unwrap().key
    }

    /// Only this node keeps renewing.
    fn outlive_the_others(&mut self, survivor: SiteKey) {
        for _ in 0..6 {
            self.advance(1.0);
            self.run(Renew(vec![self.lease_of(survivor)]));
        }
    }
}

#[test]
fn a_silent_nodes_matches_stand_and_those_who_wait_for_it_go_elsewhere() {
    let (mut yard, second) = two_nodes();
    yard.apply(json!({"node": "main", "buffer": 2}));
    yard.apply(json!({"node": "second", "name": "spare", "buildId": "arena", "priority": 1}));
    yard.obey();
    yard.allocate("playing");
    yard.run(request_with_metadata("undelivered")).unwrap();
    assert_eq!(yard.allocate("promised"), Provisioning);

    yard.outlive_the_others(second);
    assert_eq!(yard.conditions("arena"), [ConditionKind::NodeSilent]);
    let launches = yard.launching().into_iter().filter(|it| yard.orders[it].site == second);
    launches.collect::<Vec<_>>().into_iter().for_each(|server| yard.count(server, 0));
    yard.report(
        yard.server_of("undelivered"),
        Observation::Delivered(vec![yard.stored_session("undelivered").unwrap().key]),
    );
    for (id, fleet) in [("playing", "arena"), ("undelivered", "spare"), ("promised", "spare")] {
        assert_eq!((yard.status(id), yard.fleet_of(yard.server_of(id))), (Active, fleet));
    }
}

#[test]
fn a_silent_nodes_servers_count_as_unreachable_even_in_a_fleet_that_has_moved() {
    let (mut yard, second) = two_nodes();
    yard.apply(json!({"node": "main", "buffer": 2}));
    yard.obey();
    yard.outlive_the_others(second);
    let counts = |it: FleetView| {
        (it.free_replicas, it.ready_replicas, it.servers.empty, it.servers.unreachable)
    };
    assert_eq!(counts(yard.fleet()), (0, 0, 0, 2));
    yard.apply(json!({"node": "second", "buffer": 0}));
    assert_eq!(counts(yard.fleet()), (0, 0, 0, 2));
    yard.apply(json!({"node": "main", "buffer": 2}));
    yard.start_node(node("main"));
    assert_eq!(counts(yard.fleet()), (2, 2, 2, 0));
}

#[test]
fn force_is_taken_for_a_servers_end_only_once_its_node_is_silent() {
    let (mut yard, second) = two_nodes();
    yard.apply(json!({"node": "main"}));
    let ids = ["forced early", "forced late", "deallocated"];
    ids.iter().for_each(|id| _ = yard.allocate(id));
    yard.obey();
    yard.drain(yard.server_of("forced early"), true);
    yard.deallocate("deallocated");
    assert_eq!(ids.map(|id| yard.status(id)), [Deallocating, Active, Deallocating]);
    yard.outlive_the_others(second);
    yard.drain(yard.server_of("forced late"), true);
    assert_eq!(ids.map(|id| yard.status(id)), [Deallocated, Deallocated, Deallocating]);
    yard.delete("arena", true);
    assert_eq!(yard.status("deallocated"), Deallocated);
}

#[test]
fn a_silent_nodes_fleet_is_erased_once_it_is_deleted_and_has_no_servers() {
    let (mut yard, second) = two_nodes();
    yard.apply(json!({"node": "main", "buffer": 1}));
    yard.obey();
    yard.outlive_the_others(second);
    yard.delete("arena", true);
    assert!(!yard.store.values().any(|it| matches!(it, Record::Fleet(_))));
}

fn deletion(name: &str, force: bool) -> DeleteNode {
    DeleteNode { name: name.into(), force }
}

#[test]
fn a_node_is_deleted_only_once_it_is_dead_and_only_by_force_while_it_has_servers() {
    let (mut yard, second) = two_nodes();
    yard.apply(json!({"node": "main"}));
    yard.allocate("lost");
    yard.obey();
    let refusal = |yard: &mut Harness, deletion: DeleteNode| {
        yard.run_without_effect(deletion).unwrap_err().to_string()
    };
    assert!(
        refusal(&mut yard, deletion("third", true)).contains(r#"known nodes: "main", "second""#)
    );
    assert!(refusal(&mut yard, deletion("main", true)).contains("is alive"));
    yard.outlive_the_others(second);
    assert!(refusal(&mut yard, deletion("main", false)).contains("still has 1 of its servers"));

    assert_eq!(yard.run(deletion("main", true)), Ok((Completion::Done, vec!["arena".into()])));
    assert_eq!(yard.status("lost"), Deallocated);
    assert_eq!(Vec::from_iter(yard.core.node_names()), ["second"]);
    assert_eq!((yard.core.fleets.len(), yard.core.hosts.len()), (0, 1));
}

#[test]
fn deleting_a_node_ends_no_match_that_its_fleet_has_on_another() {
    let (mut yard, second) = two_nodes();
    yard.apply(json!({"node": "second"}));
    yard.allocate("playing");
    yard.obey();
    yard.apply(json!({"node": "main"}));
    yard.outlive_the_others(second);
    yard.run(deletion("main", true)).unwrap();
    assert_eq!(yard.status("playing"), Active);
    yard.deallocate("playing");
    yard.obey();
    assert_eq!((yard.core.fleets.len(), yard.core.servers.len()), (0, 0));
}

#[test]
fn the_cluster_has_one_driver_and_a_former_ones_reports_are_refused() {
    let (mut yard, second) = two_nodes();
    let first = yard.join_cluster(yard.node).unwrap();
    assert_eq!(yard.join_cluster(second), None);
    let adopt =
        || Authorized(Authority::Lease(first.key), Adopt { site: first.site, running: Vec::new() });
    assert_eq!(yard.run(adopt()), Ok(()));
    yard.outlive_the_others(second);
    assert_eq!(yard.join_cluster(yard.node), None, "it must come back itself first");
    assert_eq!(yard.join_cluster(second).unwrap().site, first.site);
    yard.run_without_effect(Renew(vec![first.key]));
    assert!(yard.run_without_effect(adopt()).is_err());
}

#[test]
fn a_lease_acts_only_on_its_own_site() {
    let (mut yard, second) = two_nodes();
    yard.apply(json!({"node": "main"}));
    yard.allocate("a");
    yard.obey();
    let (server, foreign) = (yard.server_of("a"), Authority::Lease(yard.lease_of(second)));
    let server_id = yard.core.server(server).id.to_string();
    let gone = Report { server, observation: Observation::Gone(None) };
    let refusals = [
        yard.run_without_effect(Authorized(foreign.clone(), gone.clone())).err(),
        yard.run_without_effect(Authorized(
            foreign.clone(),
            DrainServer { server_id, force: true },
        ))
        .err(),
        yard.run_without_effect(Authorized(
            foreign.clone(),
            Adopt { site: yard.node, running: Vec::new() },
        ))
        .err(),
        yard.run_without_effect(Authorized(foreign, request("b"))).err(),
    ];
    assert!(refusals.iter().all(|it| matches!(it, Some(Refusal::Forbidden(_)))), "{refusals:?}");
    yard.run(Authorized(Authority::Lease(yard.lease_of(yard.node)), gone)).unwrap();
    assert_eq!(yard.status("a"), Deallocated);
}

#[test]
fn neither_an_outage_nor_a_late_renewal_that_nobody_noticed_loses_a_lease() {
    let (mut yard, second) = two_nodes();
    let leases = vec![yard.lease_of(yard.node), yard.lease_of(second)];
    yard.now = yard.now + span(600.0);
    yard.core.record_downtime(span(600.0));
    yard.run(Tick);
    yard.now = yard.now + span(6.0);
    yard.run(Renew(leases));
    assert_eq!(yard.messages(EventKind::NodeSilent), [""; 0]);
}

#[test]
fn a_name_that_nothing_needs_is_forgotten_after_retention() {
    let (mut yard, second) = two_nodes();
    yard.start_node(node("pod"));
    yard.apply(json!({"node": "second"}));
    yard.run(Resign(second));
    yard.advance(90_000.0);
    yard.start_node(node("main"));
    let names: Vec<_> = list_nodes(&yard.core, 0, 9).items.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["main", "second"]);
}

#[test]
fn a_heartbeat_that_comes_just_in_time_is_written_before_another_node_can_expire_it() {
    let (mut yard, _) = two_nodes();
    yard.run(listing("r")).unwrap();
    yard.advance(89.9);
    yard.run(listing("r")).unwrap();
    let mut other = Core::new(yard.core.settings);
    other.reload(yard.stored_live());
    other.execute(Tick, yard.now + span(0.2), 0);
    assert_eq!(server_views(&other, "r")[0].state, ServerState::Empty);
}

#[test]
fn a_cluster_is_taken_over_from_a_node_only_while_that_is_cut_off_from_it() {
    let (mut yard, second) = two_nodes();
    let Lease { site, key, .. } = yard.join_cluster(yard.node).unwrap();
    yard.run(NoteReach { site, is_cut_off: true });
    yard.run(NoteReach { site, is_cut_off: false });
    assert_eq!(yard.join_cluster(second), None);
    yard.run(NoteReach { site, is_cut_off: true });
    assert_eq!(yard.lease_of(site), key);
    assert_eq!(yard.join_cluster(second).map(|it| it.is_cut_off), Some(false));
    assert_eq!(yard.join_cluster(yard.node), None);
}

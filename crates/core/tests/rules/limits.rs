//! Ports, maxima, the node's limits, and which fleet is asked.

use super::prelude::*;
use matchyard_core::model::ConditionKind::*;

#[test]
fn a_server_gets_the_lowest_ports_that_no_fleet_holds() {
    let mut yard = Harness::warm(json!({"minReplicas": 3}));
    yard.drain(yard.ready()[1], true);
    assert_eq!(yard.ports(), [7000, 7001, 7002, 7003]);
    yard.obey();
    yard.apply(json!({"name": "b", "minReplicas": 1, "ports": [{"name": "a"}, {"name": "b"}]}));
    assert_eq!(yard.ports(), [7000, 7002, 7003, 7001, 7004]);
}

#[test]
fn port_ranges_include_both_ends() {
    for (start, end) in [(1, 1), (62, 66), (127, 128), (65_533, 65_535)] {
        let yard = Harness::warm(json!({"buffer": 9, "portRange": {"start": start, "end": end}}));
        assert_eq!(yard.ports(), Vec::from_iter(start..=end));
        assert_eq!(yard.conditions("arena"), [PortsExhausted]);
    }
}

#[test]
fn each_node_has_its_own_ports() {
    let mut yard = Harness::warm(json!({"minReplicas": 1}));
    yard.start_node(node("second"));
    yard.apply(json!({"name": "b", "node": "second", "minReplicas": 1}));
    assert_eq!(yard.ports(), [7000, 7000]);
}

#[test]
fn a_taken_port_is_set_aside_for_a_minute_and_is_no_failed_launch() {
    let mut yard = Harness::new();
    yard.apply(json!({"minReplicas": 2, "portRange": {"start": 7000, "end": 7001}}));
    yard.report(yard.launching()[0], Observation::PortTaken(7000));
    yard.obey();
    yard.advance(59.999);
    assert_eq!((yard.ports(), yard.conditions("arena")), (vec![7001], vec![PortsExhausted]));
    yard.advance(0.001);
    assert_eq!((yard.ports(), yard.conditions("arena")), (vec![7001, 7000], vec![]));
}

#[test]
fn a_stopping_server_counts_against_every_limit_until_it_is_gone() {
    for (fields, max_servers, condition) in [
        (json!({"maxReplicas": 1}), None, AtMaximum),
        (json!({"portRange": {"start": 9, "end": 9}}), None, PortsExhausted),
        (json!({}), Some(1), NodeFull),
    ] {
        let mut yard =
            Harness::with(Settings::default(), NodeConfig { max_servers, ..node("main") });
        yard.apply(fields);
        yard.allocate("a");
        yard.obey();
        assert_eq!(yard.conditions("arena"), []);
        yard.allocate("b");
        yard.deallocate("a");
        assert_eq!((yard.launching(), yard.conditions("arena")), (vec![], vec![condition]));
        yard.obey();
        assert_eq!((yard.status("b"), yard.conditions("arena")), (Active, vec![]));
    }
}

#[test]
fn max_servers_counts_all_fleets() {
    let config = NodeConfig { max_servers: Some(3), ..node("main") };
    let mut yard = Harness::with(Settings::default(), config);
    yard.apply(json!({"name": "b", "minReplicas": 2}));
    yard.apply(json!({"minReplicas": 2}));
    assert_eq!((yard.fleet().replicas, yard.conditions("arena")), (1, vec![NodeFull]));
    yard.delete("b", false);
    yard.obey();
    assert_eq!((yard.fleet().replicas, yard.conditions("arena")), (2, vec![]));
}

#[test]
fn under_max_starting_waiting_sessions_go_first_and_in_order() {
    let mut yard =
        Harness::with(Settings::default(), NodeConfig { max_starting: 1, ..node("main") });
    yard.apply(json!({"name": "warm", "buffer": 3}));
    yard.apply(json!({}));
    yard.apply(json!({"name": "late"}));
    yard.run(Allocate { build: "late".into(), ..request("first") }).unwrap();
    yard.allocate("second");
    let mut order = Vec::new();
    while let [server] = yard.launching()[..] {
        order.push(yard.fleet_of(server).to_owned());
        yard.count(server, 0);
    }
    assert_eq!(order, ["warm", "late", "arena", "warm", "warm"]);
}

#[test]
fn the_first_fleet_that_can_make_room_is_used_and_a_full_one_overflows() {
    let mut yard = Harness::new();
    for (name, priority, buffer) in [("last", 1, 1), ("b", 0, 0), ("a", 0, 0), ("first", -1, 0)] {
        yard.apply(json!({
            "name": name, "buildId": "arena", "priority": priority, "buffer": buffer,
            "maxReplicas": 1,
        }));
    }
    yard.obey();
    let ids = ["1", "2", "3", "4", "5"];
    let statuses = [Provisioning, Provisioning, Provisioning, Active, Requested];
    assert_eq!(ids.map(|id| yard.allocate(id)), statuses);
    yard.obey();
    let fleets: Vec<_> = ids[..4].iter().map(|id| yard.fleet_of(yard.server_of(id))).collect();
    assert_eq!(fleets, ["first", "a", "b", "last"]);
}

#[test]
fn a_session_overflows_when_its_fleet_loses_the_room_that_it_promised() {
    let mut yard = Harness::warm(json!({"portRange": {"start": 9, "end": 9}}));
    yard.apply(json!({"name": "spare", "buildId": "arena", "priority": 1}));
    yard.allocate("a");
    yard.report(yard.launching()[0], Observation::PortTaken(9));
    yard.obey();
    assert_eq!(yard.fleet_of(yard.server_of("a")), "spare");
}

#[test]
fn spare_launches_that_hang_give_way_to_a_waiting_session() {
    let mut yard =
        Harness::with(Settings::default(), NodeConfig { max_starting: 2, ..node("main") });
    yard.apply(json!({"name": "hung", "buffer": 9}));
    yard.apply(json!({}));
    yard.allocate("a");
    yard.advance(1.9);
    assert!(yard.stopping().is_empty());
    yard.advance(0.2);
    let launching: Vec<_> = yard.launching().into_iter().map(|it| yard.fleet_of(it)).collect();
    assert_eq!((launching, yard.stopping().len()), (vec!["hung", "arena"], 1));
}

//! Restarts, adoption, downtime and restored backups.

use super::invariants::check_matches_store;
use matchyard_core::model::sdk::{Call, NumberedCall, SdkReport};

use super::prelude::*;

fn stray(probe: &str, port: u16) -> Launch {
    let spec =
        spec(json!({"region": "eu", "probe": {"type": probe}})).split().unwrap().revision.into();
    Launch::new("arena-lost".into(), spec, vec![port])
}

fn adopt(yard: &mut Harness, running: Vec<Launch>) {
    yard.run(Adopt { site: yard.node, running });
}

#[test]
fn a_fleet_is_neither_offered_nor_planned_until_it_is_adopted() {
    let mut yard = Harness::warm(json!({"minReplicas": 3}));
    yard.allocate("died");
    yard.restart(span(5.0));
    assert_eq!(yard.allocate("a"), Requested);
    yard.crash(yard.server_of("died"));
    assert_eq!((yard.status("died"), yard.launching()), (Deallocated, vec![]));
    let running = yard.orders.values().map(|orders| orders.launch.clone()).collect();
    adopt(&mut yard, running);
    assert_eq!((yard.status("a"), yard.ready().len(), yard.launching().len()), (Active, 2, 1));
}

#[test]
fn a_retry_that_fell_due_during_the_downtime_waits_for_adoption() {
    let mut yard = Harness::new();
    yard.apply(json!({"minReplicas": 1}));
    yard.crash(yard.launching()[0]);
    yard.restart(span(5.0));
    assert_eq!(yard.launching(), []);
    adopt(&mut yard, Vec::new());
    assert_eq!(yard.launching().len(), 1);
}

#[test]
fn servers_that_a_fleet_left_on_another_node_wait_for_that_nodes_adoption() {
    let mut yard = Harness::warm(json!({"minReplicas": 1}));
    yard.start_node(node("second"));
    yard.apply(json!({"minReplicas": 1, "node": "second"}));
    yard.restart(Seconds::ZERO);
    assert_eq!(yard.allocate("a"), Provisioning);
    adopt(&mut yard, Vec::new());
    assert_eq!(yard.status("a"), Active);
}

#[test]
fn a_stray_is_never_offered_and_is_stopped_only_when_it_counts_zero() {
    let mut yard = Harness::warm(json!({}));
    adopt(&mut yard, vec![stray("http", 7000)]);
    let server = yard.ready()[0];
    assert_eq!((yard.allocate("a"), yard.ports()), (Provisioning, vec![7000, 7001]));
    yard.obey();
    yard.fail_polls(server, 3);
    yard.advance(1000.0);
    yard.count(server, 2);
    yard.obey();
    assert_eq!(yard.ready().len(), 2);
    yard.count(server, 0);
    yard.obey();
    assert_eq!(yard.ports(), [7001]);
}

#[test]
fn a_session_found_on_a_stray_of_a_shared_fleet_does_not_own_it() {
    let mut yard = Harness::warm(json!({"sessionsPerServer": 4}));
    adopt(&mut yard, vec![stray("agones", 7000)]);
    let server = yard.ready()[0];
    let calls = vec![NumberedCall { number: 1, turn: 0, call: Call::Allocate }];
    let report = SdkReport { remembered: None, calls, is_answer: true };
    yard.report(server, Observation::Sdk { report, check: None });
    let session = yard.core.sessions_on(server).next().unwrap();
    assert_eq!(session.place, SessionPlace::Guest(server));
}

#[test]
fn a_stray_without_a_count_goes_only_by_force() {
    let mut yard = Harness::new();
    adopt(&mut yard, vec![stray("port", 7000)]);
    let server = yard.ready()[0];
    yard.count(server, 0);
    yard.advance(10_000.0);
    assert_eq!(yard.ready(), [server]);
    yard.drain(server, true);
    assert_eq!(yard.stopping(), [server]);
}

#[test]
fn a_stray_takes_its_port_from_a_record_that_is_not_running() {
    let mut yard = Harness::new();
    yard.apply(json!({"minReplicas": 1}));
    yard.restart(Seconds::ZERO);
    adopt(&mut yard, vec![stray("http", 7000)]);
    assert_eq!(yard.ports(), [7000, 7001]);
    assert_eq!(server_views(&yard.core, "arena-lost")[0].port, 7000);
}

#[test]
fn downtime_counts_toward_no_silence_ttl_or_emptiness_deadline() {
    type Case = (f64, fn(&mut Harness), fn(&Harness) -> bool);
    let is_checked = |yard: &Harness| yard.orders.values().any(|orders| orders.check.is_some());
    let cases: [Case; 4] = [
        (300.0, |yard| yard.fail_polls(yard.ready()[0], 3), |yard| !yard.stopping().is_empty()),
        (60.0, |yard| _ = yard.apply(json!({})), is_checked),
        (30.0, |yard| _ = yard.allocate("a"), is_checked),
        (
            90.0,
            |yard| yard.run(listing("r")).unwrap(),
            |yard| server_views(&yard.core, "r")[0].state == ServerState::Expired,
        ),
    ];
    for (period, begin, has_happened) in cases {
        let mut yard =
            Harness::warm(json!({"minReplicas": 1, "maxReplicas": 1, "emptySessionSeconds": 30}));
        begin(&mut yard);
        yard.advance(10.0);
        yard.restart_and_adopt(span(100_000.0));
        yard.advance(period - 10.001);
        assert!(!has_happened(&yard), "{period}");
        yard.advance(0.001);
        assert!(has_happened(&yard), "{period}");
    }
}

#[test]
fn a_failed_commit_leaves_no_trace_unless_it_landed() {
    for landed in [false, true] {
        let mut yard = Harness::warm(json!({"buffer": 1}));
        yard.stage(request("a")).unwrap();
        yard.stage(DeleteFleet { name: "arena".into(), force: false }).unwrap();
        yard.fail_commit(landed);
        assert_eq!(yard.run(request("a")).unwrap().is_new, !landed);
    }
}

#[test]
fn a_reload_takes_a_history_in_which_keys_mean_other_things() {
    let mut yard = Harness::warm(json!({"minReplicas": 2}));
    let mut other = Harness::warm(json!({"minReplicas": 2, "portRange": {"start": 1, "end": 9}}));
    yard.allocate("a");
    other.allocate("b");
    yard.core.reload(other.stored_live());
    check_matches_store(&yard.core, other.stored_live());

    yard.core.take_woken();
    yard.core.reload(Vec::new());
    assert_eq!(Vec::from_iter(yard.core.take_woken()), other.ready());
}

//! An admin's commands: apply, dry run, drain and delete.

use matchyard_core::DryRun;

use super::prelude::*;

fn preview(yard: &mut Harness, fields: Value) -> (Outcome, usize, usize, usize) {
    let apply = Apply { node: yard.node, fleets: vec![spec(fields)] };
    let preview = DryRun::of(&yard.core, yard.now).preview(apply).unwrap().remove(0);
    (preview.outcome, preview.start, preview.drain.len(), preview.stop.len())
}

#[test]
fn a_file_is_applied_whole_or_not_at_all() {
    let mut yard = Harness::new();
    for second in [json!({}), json!({"name": "B"}), json!({"name": "b", "node": "nowhere"})] {
        let fleets = vec![spec(json!({})), spec(second)];
        assert!(yard.run_without_effect(Apply { node: yard.node, fleets }).is_err());
    }
    let outcomes = [json!({}), json!({}), json!({"buffer": 1})].map(|fields| yard.apply(fields));
    assert_eq!(outcomes, [Outcome::Created, Outcome::Unchanged, Outcome::Updated]);
}

#[test]
fn a_fleet_from_a_start_file_is_applied_only_when_the_file_changed() {
    let mut yard = Harness::new();
    let start_with = |yard: &mut Harness, priority: i32| {
        yard.restart_and_adopt(Seconds::ZERO);
        let fleets = vec![spec(json!({"priority": priority}))];
        yard.run(ApplyFiles(Apply { node: yard.node, fleets })).unwrap();
        fleet_view(&yard.core, "arena").map(|fleet| fleet.spec.priority)
    };
    assert_eq!(start_with(&mut yard, 1), Some(1));
    yard.apply(json!({"priority": 5}));
    yard.run(ApplyFiles(Apply { node: yard.node, fleets: Vec::new() })).unwrap();
    assert_eq!(start_with(&mut yard, 1), Some(5));
    yard.delete("arena", false);
    assert_eq!(start_with(&mut yard, 1), None);
    assert_eq!(start_with(&mut yard, 2), Some(2));
}

#[test]
fn nothing_is_kept_of_a_deleted_fleet_that_came_from_a_start_file() {
    let mut yard = Harness::new();
    let fleets = vec![spec(json!({"env": {"KEY": "hunter2"}}))];
    yard.run(ApplyFiles(Apply { node: yard.node, fleets })).unwrap();
    yard.apply(json!({}));
    yard.delete("arena", false);
    assert!(!json!(yard.stored_live()).to_string().contains("hunter2"));
    let fleets = vec![spec(json!({"name": "other"}))];
    yard.run(ApplyFiles(Apply { node: yard.node, fleets })).unwrap();
    assert!(!json!(yard.stored_live()).to_string().contains("arena"));
}

#[test]
fn a_dry_run_says_what_would_start_drain_and_stop() {
    use Outcome::*;
    let fields = json!({"minReplicas": 3});
    let mut yard = Harness::warm(fields.clone());
    yard.allocate("a");
    yard.advance(10.0);
    for (change, expected) in [
        (fields.clone(), (Unchanged, 0, 0, 0)),
        (json!({"name": "b", "buffer": 2}), (Created, 2, 0, 0)),
        (json!({"minReplicas": 5}), (Updated, 2, 0, 0)),
        (json!({}), (Updated, 0, 0, 2)),
        (running("v2", &fields), (Updated, 3, 1, 2)),
        (running("v2", &json!({"minReplicas": 3, "maxReplicas": 3})), (Updated, 2, 1, 2)),
        (json!({"minReplicas": 3, "maxSessionSeconds": 5}), (Updated, 1, 0, 1)),
    ] {
        assert_eq!(preview(&mut yard, change.clone()), expected, "{change}");
    }
}

#[test]
fn a_drained_server_is_replaced_and_finishes_its_match() {
    let mut yard = Harness::warm(json!({"minReplicas": 1, "sessionsPerServer": 5}));
    yard.allocate("a");
    let server = yard.server_of("a");
    yard.drain(server, false);
    assert!(yard.orders[&server].sessions.draining.is_some());
    assert_eq!(yard.allocate("b"), Provisioning);
    yard.obey();
    yard.advance(10_000.0);
    assert_eq!((yard.status("a"), yard.ready().len()), (Active, 2));
    yard.deallocate("a");
    yard.obey();
    assert_eq!(yard.ready(), [yard.server_of("b")]);

    yard.drain(yard.server_of("b"), true);
    assert_eq!(yard.outcome("b"), (Deallocating, ReasonCode::Forced));
}

#[test]
fn unknown_names_are_not_found() {
    let mut yard = Harness::new();
    let drained = yard.run_without_effect(DrainServer { server_id: "x".into(), force: true });
    let deleted = yard.run_without_effect(DeleteFleet { name: "x".into(), force: true });
    assert_eq!((drained, deleted), (Err(Refusal::no_server("x")), Err(Refusal::no_fleet("x"))));
}

#[test]
fn a_deleted_fleet_lets_matches_finish_and_frees_its_name_but_not_its_ports() {
    let mut yard = Harness::warm(json!({"minReplicas": 2}));
    yard.allocate("a");
    yard.delete("arena", false);
    yard.obey();
    assert_eq!((yard.status("a"), yard.ports()), (Active, vec![7000]));
    assert!(matches!(yard.run(request("b")), Err(Refusal::Invalid(_))));

    assert_eq!(yard.apply(json!({"minReplicas": 1})), Outcome::Created);
    assert_eq!(yard.ports(), [7000, 7001]);
    yard.delete("arena", true);
    yard.obey();
    assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::Forced));
    assert!(yard.core.fleets.is_empty());
}

#[test]
fn the_waiting_sessions_of_a_deleted_fleet_overflow_or_fail() {
    let mut yard = Harness::warm(json!({}));
    yard.apply(json!({"name": "spare", "buildId": "arena", "priority": 1, "maxReplicas": 1}));
    yard.allocate("a");
    yard.allocate("b");
    yard.delete("arena", false);
    yard.obey();
    assert_eq!((yard.fleet_of(yard.server_of("a")), yard.status("b")), ("spare", Provisioning));
    yard.delete("spare", false);
    assert_eq!(yard.outcome("b"), (Failed, ReasonCode::FleetRemoved));
}

#[test]
fn a_session_that_loses_its_server_after_the_fleet_was_deleted_fails_at_once() {
    let mut yard = Harness::warm(json!({"minReplicas": 1}));
    yard.run(request_with_metadata("a")).unwrap();
    yard.delete("arena", false);
    yard.crash(yard.server_of("a"));
    assert_eq!(yard.status("a"), Failed);
}

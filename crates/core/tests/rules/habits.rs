//! The rules for games that derive a port, crash late, reserve themselves, hang, or take their match
//! from their command line.

use matchyard_core::model::sdk::{Call, NumberedCall, SdkReport};

use super::prelude::*;

#[test]
fn a_failed_launchs_port_is_tried_last_by_every_fleet_for_a_minute() {
    let range = json!({"start": 1, "end": 3});
    let mut yard = Harness::new();
    yard.apply(json!({"buffer": 1, "portRange": range}));
    for port in [1, 2, 3, 1] {
        assert_eq!(yard.ports(), [port]);
        yard.crash(yard.launching()[0]);
        yard.advance(10.0);
    }
    yard.delete("arena", true);
    yard.obey();
    for (wait, port) in [(0.0, 2), (60.0, 1)] {
        yard.advance(wait);
        yard.apply(json!({"name": format!("other-{port}"), "buffer": 1, "portRange": range}));
        assert_eq!(yard.ports().last(), Some(&port));
    }
}

#[test]
fn offsets_interleave_and_a_range_without_a_whole_group_is_exhausted() {
    let ports = json!([{"name": "game"}, {"name": "rcon"}, {"name": "query", "offset": 3}]);
    let yard =
        Harness::warm(json!({"buffer": 3, "ports": ports, "portRange": {"start": 1, "end": 9}}));
    assert_eq!(yard.ports(), [1, 2, 4, 3, 5, 6]);
    assert_eq!(yard.conditions("arena"), [ConditionKind::PortsExhausted]);
}

#[test]
fn servers_that_crash_unused_are_failed_launches_however_late() {
    for life in [4.0, 300.0] {
        let mut yard = Harness::warm(json!({"buffer": 1}));
        for (round, delay) in (1..).zip([0.5, 1.0, 2.0, 4.0]) {
            yard.advance(life);
            yard.crash(yard.ready()[0]);
            assert_eq!(yard.fleet().launch_failures, round);
            yard.advance(delay - 0.01);
            assert_eq!(
                (yard.launching(), yard.conditions("arena")),
                (vec![], vec![ConditionKind::Crashing])
            );
            yard.advance(0.01);
            yard.obey();
        }
        assert_eq!(yard.conditions("arena"), [ConditionKind::Crashing]);
        yard.advance(1000.0);
        assert_eq!(yard.conditions("arena"), []);
    }
}

#[test]
fn the_crash_of_a_server_that_nothing_needs_is_forgotten() {
    let mut yard = Harness::warm(json!({"buffer": 1}));
    yard.apply(json!({}));
    yard.crash(yard.ready()[0]);
    assert_eq!(yard.conditions("arena"), [ConditionKind::Crashing]);
    yard.advance(60.0);
    assert_eq!(yard.conditions("arena"), []);
}

#[test]
fn a_crash_in_a_match_a_clean_exit_and_a_lost_machine_are_no_failed_launches() {
    let mut yard = Harness::warm(json!({"buffer": 3}));
    yard.allocate("a");
    yard.advance(20.0);
    yard.crash(yard.server_of("a"));
    yard.report(yard.ready()[0], Observation::Gone(Some(exit(0))));
    yard.report(yard.ready()[0], Observation::Gone(None));
    assert_eq!((yard.messages(EventKind::LaunchFailed), yard.launching().len()), (vec![], 3));
}

#[test]
fn a_new_server_replaces_an_old_one_only_once_it_has_lasted() {
    for (maximum, meanwhile) in [(4, &["v1", "v1", "v2", "v2"][..]), (2, &["v1", "v2"])] {
        let fields =
            json!({"buffer": 2, "maxReplicas": maximum, "updateStrategy": {"minReadySeconds": 10}});
        let mut yard = Harness::warm(fields.clone());
        yard.advance(10.0);
        yard.apply(running("v2", &fields));
        yard.obey();
        yard.advance(9.9);
        yard.obey();
        assert_eq!((&*yard.programs(), yard.fleet().satisfied), (meanwhile, false));
        for wait in [0.1, 10.0] {
            yard.advance(wait);
            yard.obey();
        }
        assert_eq!((yard.programs(), yard.fleet().satisfied), (vec!["v2", "v2"], true));
    }
}

#[test]
fn a_rollout_ends_although_no_server_stays_free_for_min_ready_seconds() {
    let fields = json!({"buffer": 2, "updateStrategy": {"minReadySeconds": 10}});
    let mut yard = Harness::warm(fields.clone());
    yard.apply(running("v2", &fields));
    for second in 0..25 {
        yard.obey();
        yard.allocate(&second.to_string());
        yard.advance(1.0);
    }
    yard.obey();
    assert!(yard.fleet().satisfied && !yard.programs().contains(&"v1"));
}

#[test]
fn servers_that_reserve_themselves_as_they_start_are_the_buffer() {
    for (buffer, sessions, servers) in [(json!(2), 0, 2), (json!("50%"), 0, 1), (json!(0), 1, 1)] {
        let mut yard = Harness::new();
        yard.apply(json!({"buffer": buffer, "maxReplicas": 50, "probe": {"type": "agones"}}));
        (0..sessions).for_each(|_| _ = yard.allocate("waits"));
        for _ in 0..20 {
            for server in yard.launching() {
                let calls =
                    vec![NumberedCall { number: 1, turn: 0, call: Call::Reserve(span(30.0)) }];
                let report = SdkReport { remembered: None, calls, is_answer: false };
                yard.report(server, Observation::Sdk { report, check: None });
            }
            yard.advance(1.0);
        }
        assert_eq!((yard.fleet().replicas, yard.conditions("arena")), (servers, vec![]));
        yard.advance(10.0);
        (0..sessions).for_each(|_| assert_eq!(yard.status("waits"), Active));
    }
}

#[test]
fn only_a_fleet_that_asks_for_it_has_a_hung_server_ended() {
    for (limit, status) in [(None, Active), (Some(31), Active), (Some(30), Deallocating)] {
        let mut yard =
            Harness::warm(json!({"buffer": 1, "probe": {"type": "http", "hungSeconds": limit}}));
        yard.allocate("a");
        let server = yard.server_of("a");
        yard.report(server, Observation::Unanswered(span(30.0)));
        assert_eq!((yard.status("a"), yard.orders[&server].is_hung), (status, status != Active));
    }
}

fn per_session(argument: &str) -> Value {
    json!({"startPerSession": true, "process": {"command": ["game", argument]}})
}

#[test]
fn a_session_whose_values_break_its_server_fails_alone() {
    let mut yard = Harness::warm(per_session("$(SESSION.map)"));
    yard.run(request_with_metadata("bad")).unwrap();
    for _ in 0..2 {
        yard.crash(yard.server_of("bad"));
        _ = yard.run(request_with_metadata("good"));
        yard.advance(1.0);
    }
    yard.obey();
    assert_eq!(
        (yard.outcome("bad"), yard.status("good")),
        ((Failed, ReasonCode::LaunchFailed), Active)
    );
}

#[test]
fn a_waiting_session_that_lacks_what_its_fleet_has_begun_to_use_fails_alone() {
    let mut yard = Harness::warm(merged(per_session("-"), json!({"maxReplicas": 0})));
    yard.allocate("lacks");
    yard.run(request_with_metadata("has")).unwrap();
    yard.apply(per_session("$(SESSION.map)"));
    yard.obey();
    assert_eq!((yard.status("lacks"), yard.status("has")), (Failed, Active));
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let second = |offset| json!({"ports": [{"name": "a"}, {"name": "b", "offset": offset}]});
    for (fields, field) in [
        (json!({"ports": [{"name": "a", "offset": 1}]}), "ports.0.offset"),
        (second(0), "ports.1.offset"),
        (second(1000), "portRange"),
        (hosted("v1", second(1)), "ports.offset"),
        (json!({"stop": {"command": "save\nquit"}}), "stop.command"),
        (json!({"stop": {"command": "quit", "signal": "SIGINT"}}), "stop.signal"),
        (json!({"keepFiles": ["/var/crash/*"]}), "keepFiles.0"),
        (json!({"probe": {"hungSeconds": 0}}), "probe.hungSeconds"),
        (json!({"probe": {"type": "agones", "hungSeconds": 9}}), "probe.hungSeconds"),
        (json!({"probe": {"type": "agones"}, "startPerSession": true}), "startPerSession"),
        (
            json!({"startPerSession": true, "env": {"A": "$(SESSION.a)"}, "process": {"command": ["./$(A)"]}}),
            "process.command",
        ),
        (hosted("v1", json!({"keepFiles": ["core"]})), "keepFiles"),
    ] {
        assert_eq!(spec(fields).validate(BACKENDS).unwrap_err().field, field);
    }
}

//! Replacing servers without ending a match.

use std::collections::VecDeque;

use super::prelude::*;

fn rolling(fields: Value) -> Harness {
    let mut yard = Harness::warm(fields.clone());
    yard.apply(running("v2", &fields));
    yard.obey_except_launches();
    yard
}

fn count_running(yard: &Harness, program: &str) -> usize {
    yard.programs().into_iter().filter(|it| *it == program).count()
}

#[test]
fn only_a_change_in_what_runs_makes_servers_outdated() {
    for (change, outdated) in [
        (json!({"process": {"command": ["v1"], "user": "games"}}), true),
        (json!({"env": {"A": "1"}}), true),
        (json!({"ports": [{"name": "game", "protocol": "udp"}]}), true),
        (json!({"maxPlayers": 5}), true),
        (json!({"buildId": "next"}), true),
        (json!({"region": "us"}), true),
        (json!({"node": "second"}), true),
        (json!({"buildId": "arena", "region": "eu", "node": "main"}), false),
        (json!({"buffer": 3, "maxReplicas": 9, "sessionsPerServer": 2, "priority": 1}), false),
        (json!({"labels": {"a": "b"}, "portRange": {"start": 1, "end": 5}}), false),
    ] {
        let mut yard = Harness::warm(json!({"minReplicas": 1}));
        yard.start_node(node("second"));
        let server = yard.ready()[0];
        yard.apply(merged(json!({"minReplicas": 1}), change.clone()));
        assert_eq!(yard.orders[&server].sessions.draining.is_some(), outdated, "{change}");
    }
}

#[test]
fn surge_bounds_the_replacements_that_start_at_once() {
    for (replicas, surge, starting) in [
        (4, json!(null), 2),
        (12, json!(null), 3),
        (4, json!(0), 1),
        (4, json!(3), 3),
        (10, json!("50%"), 5),
    ] {
        let mut yard =
            rolling(json!({"minReplicas": replicas, "updateStrategy": {"maxSurge": surge}}));
        assert_eq!((yard.launching().len(), yard.ready().len()), (starting, replicas), "{surge}");
        while let Some(&server) = yard.launching().first() {
            yard.count(server, 0);
            yard.obey_except_launches();
            assert!(yard.launching().len() <= starting && yard.ready().len() == replicas);
        }
        assert_eq!(yard.programs(), vec!["v2"; replicas]);
    }
}

#[test]
fn launches_for_waiting_sessions_are_not_limited_by_surge() {
    let mut yard = rolling(json!({"minReplicas": 1, "updateStrategy": {"maxSurge": 1}}));
    let statuses = ["a", "b", "c", "d"].map(|id| yard.allocate(id));
    assert_eq!(statuses, [Active, Provisioning, Provisioning, Provisioning]);
    assert_eq!(yard.launching().len(), 3);
}

#[test]
fn outdated_servers_take_sessions_only_while_no_new_one_has_room() {
    let mut yard = rolling(json!({"minReplicas": 3}));
    yard.count(yard.launching()[0], 0);
    yard.allocate("a");
    yard.allocate("b");
    assert_eq!(["a", "b"].map(|id| yard.program(yard.server_of(id))), ["v2", "v1"]);
}

#[test]
fn outdated_servers_serve_their_own_build_for_as_long_as_they_last() {
    let mut yard = Harness::warm(json!({"minReplicas": 1}));
    yard.apply(json!({"minReplicas": 1, "buildId": "next"}));
    let next = yard.run(Allocate { build: "next".into(), ..request("next") }).unwrap();
    assert_eq!(next.state.session.status, Provisioning);
    assert_eq!(["a", "b"].map(|id| yard.allocate(id)), [Active, Requested]);
    yard.deallocate("a");
    yard.obey();
    assert_eq!(yard.outcome("b"), (Failed, ReasonCode::FleetRemoved));
    assert!(matches!(yard.run(request("c")), Err(Refusal::Invalid(_))));
}

#[test]
fn an_outdated_server_that_is_still_starting_is_stopped_at_once() {
    let mut yard = Harness::warm(json!({}));
    yard.allocate("a");
    let old = yard.launching();
    yard.apply(running("v2", &json!({})));
    assert_eq!(yard.stopping(), old);
    yard.obey();
    assert_eq!(yard.program(yard.server_of("a")), "v2");
}

#[test]
fn a_build_that_never_becomes_ready_costs_only_what_the_rules_allow() {
    for (fields, left) in [
        (json!({}), 4),
        (json!({"maxReplicas": 5}), 4),
        (json!({"maxReplicas": 4}), 3),
        (json!({"portRange": {"start": 1, "end": 4}}), 3),
        (json!({"updateStrategy": {"drainTimeoutSeconds": 5}}), 4),
        (json!({"updateStrategy": {"maxUnavailable": 1}}), 3),
        (json!({"updateStrategy": {"maxUnavailable": "50%"}}), 2),
    ] {
        let mut yard = rolling(merged(fields.clone(), json!({"buffer": 4})));
        for _ in 0..10 {
            yard.advance(200.0);
            yard.obey_except_launches();
        }
        assert_eq!(yard.ready().len(), left, "{fields}");
        assert!(yard.fleet().failing && !yard.fleet().satisfied, "{fields}");
    }
}

#[test]
fn at_the_maximum_servers_are_replaced_one_by_one() {
    let mut yard = rolling(json!({"minReplicas": 3, "maxReplicas": 3}));
    for old in [2, 1, 0] {
        assert_eq!((count_running(&yard, "v1"), yard.launching().len()), (old, 1));
        yard.count(yard.launching()[0], 0);
        yard.obey_except_launches();
    }
    assert!(yard.fleet().satisfied);
}

#[test]
fn the_room_that_a_rollout_made_goes_to_its_own_replacement() {
    let range = json!({"start": 1, "end": 2});
    let fields = json!({"minReplicas": 2, "portRange": range});
    let mut yard = Harness::warm(json!({"name": "rival"}));
    yard.apply(fields.clone());
    yard.obey();
    yard.apply(json!({"name": "rival", "minReplicas": 1, "portRange": range}));
    yard.apply(running("v2", &fields));
    yard.obey();
    assert_eq!(yard.programs(), ["v2", "v2"]);
}

#[test]
fn a_rollout_goes_on_when_a_lower_maximum_takes_the_room_that_it_made() {
    let mut yard = rolling(json!({"minReplicas": 3, "maxReplicas": 3}));
    yard.crash(yard.launching()[0]);
    yard.apply(running("v2", &json!({"minReplicas": 2, "maxReplicas": 2})));
    yard.advance(0.5);
    yard.obey();
    assert_eq!(yard.programs(), ["v2", "v2"]);
}

#[test]
fn a_percentage_buffer_is_replaced_whole_while_old_matches_go_on() {
    let fields = json!({"buffer": "50%"});
    let mut yard = Harness::warm(fields.clone());
    for id in ["a", "b", "c", "d"] {
        yard.allocate(id);
    }
    yard.obey();
    yard.apply(running("v2", &fields));
    yard.obey();
    assert_eq!((count_running(&yard, "v1"), count_running(&yard, "v2")), (4, 4));
}

#[test]
fn going_back_ends_the_draining() {
    let fields = json!({"minReplicas": 2});
    let mut yard = Harness::warm(fields.clone());
    let old = yard.ready();
    for program in ["v2", "v3", "v1"] {
        yard.apply(running(program, &fields));
    }
    yard.obey();
    assert_eq!((yard.ready(), yard.fleet().draining_replicas), (old, 0));
}

#[test]
fn an_occupied_server_is_stopped_only_by_a_drain_timeout() {
    for (timeout, left) in [(json!(null), 2), (json!(100), 0)] {
        let fields = json!({"minReplicas": 2, "updateStrategy": {"drainTimeoutSeconds": timeout}});
        let mut yard = Harness::warm(fields.clone());
        yard.allocate("a");
        yard.count(yard.ready()[1], 1);
        yard.advance(500.0);
        yard.apply(running("v2", &fields));
        yard.advance(99.999);
        yard.obey();
        assert_eq!(count_running(&yard, "v1"), 2);
        yard.advance(0.001);
        yard.obey();
        assert_eq!(count_running(&yard, "v1"), left);
        assert_eq!(yard.session("a").reason_code, (left == 0).then_some(ReasonCode::DrainTimeout));
    }
}

/// Each round the oldest match ends and another begins. Launches take two rounds.
fn play_round(yard: &mut Harness, matches: &mut VecDeque<String>, round: usize) {
    yard.deallocate(&matches.pop_front().unwrap());
    yard.obey_except_launches();
    matches.push_back(format!("round-{round}"));
    yard.allocate(matches.back().unwrap());
    yard.advance(1.0);
    if round % 2 == 1 {
        yard.launching().into_iter().for_each(|server| yard.count(server, 0));
    }
}

#[test]
fn a_rollout_at_seventy_percent_occupancy_finishes_under_steady_allocation() {
    for sessions_per_server in [1, 3] {
        for rules in [
            json!({"minReplicas": 10}),
            json!({"minReplicas": 10, "maxReplicas": 10}),
            json!({"buffer": 3}),
            json!({"buffer": "30%", "maxReplicas": 10}),
            json!({}),
            json!({"maxReplicas": 10}),
        ] {
            let fields = merged(rules, json!({"sessionsPerServer": sessions_per_server}));
            let mut yard = Harness::warm(fields.clone());
            let playing = 7 * sessions_per_server;
            let mut matches: VecDeque<_> = (0..playing).map(|n| n.to_string()).collect();
            matches.iter().for_each(|id| _ = yard.allocate(id));
            yard.obey();
            yard.apply(running("v2", &fields));
            (0..3 * playing).for_each(|round| play_round(&mut yard, &mut matches, round));
            yard.obey();
            assert_eq!(count_running(&yard, "v1"), 0, "{fields}");
            assert!(matches.iter().all(|id| yard.status(id) == Active), "{fields}");
        }
    }
}

#[test]
fn a_shared_server_that_would_never_empty_is_replaced() {
    let fields = json!({"sessionsPerServer": 10});
    let mut yard = Harness::warm(fields.clone());
    let mut matches = VecDeque::from(["a", "b", "c"].map(String::from));
    matches.iter().for_each(|id| _ = yard.allocate(id));
    yard.obey();
    yard.apply(running("v2", &fields));
    (0..6).for_each(|round| play_round(&mut yard, &mut matches, round));
    assert_eq!(yard.programs(), ["v2"]);
}

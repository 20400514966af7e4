//! Launches that fail.

use super::prelude::*;

/// Lets time pass until a launch is ordered, and says how long that took.
fn wait_for_launch(yard: &mut Harness) -> i64 {
    let start = yard.now;
    while yard.launching().is_empty() {
        yard.now = yard.core.next_deadline().unwrap();
        yard.run(Tick);
    }
    yard.now.since(start).millis()
}

fn fail_launches(yard: &mut Harness, times: usize) {
    for _ in 0..times {
        wait_for_launch(yard);
        yard.crash(yard.launching()[0]);
    }
}

fn refuse_for_good(yard: &mut Harness) {
    let why = "./server could not be run".into();
    yard.report(yard.launching()[0], Observation::Refused { why, permanent: true });
}

#[test]
fn retries_go_one_at_a_time_ever_slower_until_one_succeeds() {
    let mut yard = Harness::new();
    yard.apply(json!({"minReplicas": 3}));
    fail_launches(&mut yard, 3);
    for delay in [500, 1000, 2000, 4000, 8000, 10_000, 10_000] {
        assert_eq!((wait_for_launch(&mut yard), yard.launching().len()), (delay, 1));
        yard.crash(yard.launching()[0]);
    }
    assert_eq!(yard.conditions("arena"), [ConditionKind::Crashing]);
    assert!(yard.fleet().conditions[0].message.contains("status 3"));
    wait_for_launch(&mut yard);
    yard.count(yard.launching()[0], 0);
    assert_eq!((yard.launching().len(), yard.conditions("arena")), (2, vec![]));
}

#[test]
fn a_new_definition_is_tried_at_once() {
    let mut yard = Harness::new();
    yard.apply(json!({"minReplicas": 2}));
    fail_launches(&mut yard, 5);
    yard.apply(json!({"minReplicas": 2}));
    assert_eq!(yard.launching(), []);
    yard.apply(running("v2", &json!({"minReplicas": 2})));
    assert_eq!((yard.launching().len(), yard.conditions("arena")), (2, vec![]));
}

#[test]
fn only_a_change_that_could_mend_the_launches_ends_a_back_off() {
    let changes = [
        (json!({"buffer": 3}), false),
        (json!({"minReplicas": 4, "maxReplicas": 9, "priority": 2, "labels": {"a": "b"}}), false),
        (json!({"stopGraceSeconds": 1}), false),
        (json!({"provisionTimeoutSeconds": 900}), true),
        (json!({"probe": {"type": "port"}}), true),
        (json!({"portRange": {"start": 100, "end": 200}}), true),
    ];
    for (change, is_ended) in changes {
        let mut yard = Harness::new();
        yard.apply(json!({"minReplicas": 2}));
        fail_launches(&mut yard, 5);
        yard.apply(merged(json!({"minReplicas": 2}), change.clone()));
        let expected = if is_ended { (2, 0, false) } else { (0, 5, true) };
        let fleet = yard.fleet();
        assert_eq!(
            (yard.launching().len(), fleet.launch_failures, fleet.failing),
            expected,
            "{change}"
        );
    }
}

#[test]
fn a_server_that_is_not_ready_in_time_is_a_failed_launch() {
    let mut yard = Harness::new();
    yard.apply(json!({"minReplicas": 1, "provisionTimeoutSeconds": 5}));
    yard.fail_polls(yard.launching()[0], 4);
    yard.advance(4.999);
    assert_eq!(yard.stopping(), []);
    yard.advance(0.001);
    assert_eq!((yard.stopping().len(), yard.fleet().launch_failures), (1, 1));
    assert!(yard.fleet().conditions[0].message.contains("no answer"));
}

#[test]
fn the_third_failure_fails_the_session_and_a_new_one_gets_one_more_attempt() {
    let mut yard = Harness::warm(json!({}));
    yard.allocate("a");
    fail_launches(&mut yard, 2);
    assert_eq!(yard.status("a"), Provisioning);
    fail_launches(&mut yard, 1);
    assert_eq!(yard.outcome("a"), (Failed, ReasonCode::LaunchFailed));
    assert_eq!(yard.session("a").exit_code, Some(3));
    assert!(yard.session("a").reason.unwrap().contains("status 3"));

    assert_eq!(yard.allocate("b"), Provisioning);
    fail_launches(&mut yard, 1);
    assert_eq!(yard.status("b"), Failed);
    yard.allocate("c");
    wait_for_launch(&mut yard);
    yard.obey();
    assert_eq!(yard.status("c"), Active);
}

#[test]
fn a_failure_that_no_retry_can_mend_fails_every_waiting_session_at_once() {
    let mut yard = Harness::warm(json!({"maxReplicas": 1}));
    assert_eq!(["a", "b"].map(|id| yard.allocate(id)), [Provisioning, Requested]);
    refuse_for_good(&mut yard);
    for id in ["a", "b"] {
        assert_eq!(yard.outcome(id), (Failed, ReasonCode::LaunchFailed));
        assert!(yard.session(id).reason.unwrap().contains("./server"));
    }
}

#[test]
fn sessions_that_wait_for_a_full_fleet_outlast_a_failing_one() {
    let mut yard = Harness::warm(json!({"maxReplicas": 1}));
    yard.allocate("playing");
    yard.obey();
    yard.apply(json!({"name": "bad", "buildId": "arena", "maxReplicas": 1}));
    yard.allocate("promised");
    yard.allocate("queued");
    refuse_for_good(&mut yard);
    assert_eq!((yard.status("promised"), yard.status("queued")), (Failed, Requested));
}

#[test]
fn sessions_overflow_past_a_failing_fleet_until_it_recovers() {
    let mut yard = Harness::warm(json!({}));
    yard.apply(json!({"name": "spare", "buildId": "arena", "priority": 1, "minReplicas": 2}));
    yard.obey();
    yard.allocate("a");
    fail_launches(&mut yard, 3);
    assert_eq!(yard.fleet_of(yard.server_of("a")), "spare");
    assert_eq!(yard.allocate("b"), Active);

    wait_for_launch(&mut yard);
    yard.obey();
    yard.allocate("c");
    assert_eq!(yard.fleet_of(yard.server_of("c")), "arena");
}

#[test]
fn a_clean_exit_right_after_readiness_only_pauses_launches() {
    let mut yard = Harness::warm(json!({"minReplicas": 2}));
    yard.ready()
        .into_iter()
        .for_each(|server| yard.report(server, Observation::Gone(Some(exit(0)))));
    assert_eq!((yard.fleet().launch_failures, yard.conditions("arena")), (0, vec![]));
    assert_eq!((wait_for_launch(&mut yard), yard.launching().len()), (500, 2));
    fail_launches(&mut yard, 2);
    assert_eq!(wait_for_launch(&mut yard), 500);
}

#[test]
fn a_session_with_metadata_does_not_relaunch_a_dying_server_in_a_tight_loop() {
    let mut yard = Harness::warm(json!({}));
    yard.run(request_with_metadata("a")).unwrap();
    yard.count(yard.launching()[0], 0);
    yard.crash(yard.server_of("a"));
    assert_eq!(wait_for_launch(&mut yard), 500);
}

#[test]
fn servers_that_are_never_free_fail_their_session_instead_of_filling_the_range() {
    let mut yard = Harness::new();
    yard.apply(json!({}));
    yard.allocate("a");
    for _ in 0..20 {
        yard.launching().into_iter().for_each(|server| yard.count(server, 1));
        yard.advance(1.0);
    }
    assert_eq!((yard.outcome("a"), yard.ready().len()), ((Failed, ReasonCode::LaunchFailed), 3));
    assert!(yard.session("a").reason.unwrap().contains("never free"));
}

#[test]
fn servers_that_keep_exiting_after_readiness_back_off_and_show() {
    let mut yard = Harness::warm(json!({"buffer": 1}));
    for delay in [0.5, 1.0, 2.0] {
        assert_eq!(yard.conditions("arena").is_empty(), delay < 2.0);
        yard.report(yard.ready()[0], Observation::Gone(Some(exit(0))));
        yard.advance(delay - 0.1);
        assert!(yard.launching().is_empty());
        yard.advance(0.1);
        yard.obey();
    }
    assert_eq!(yard.conditions("arena"), [ConditionKind::Crashing]);
    yard.advance(60.0);
    assert_eq!(yard.conditions("arena"), []);
}

#[test]
fn a_stop_that_fails_is_a_condition_until_the_server_is_gone() {
    let mut yard = Harness::warm(json!({"minReplicas": 2}));
    let servers = yard.ready();
    for (server, why) in [(servers[0], "no answer"), (servers[1], "busy"), (servers[0], "denied")] {
        yard.drain(server, true);
        yard.report(server, Observation::StopFailed(why.into()));
    }
    assert_eq!(yard.conditions("arena"), [ConditionKind::StopFailing]);
    assert!(yard.fleet().conditions[0].message.ends_with("and 1 more cannot be stopped: denied"));
    yard.obey();
    assert_eq!(yard.conditions("arena"), []);
}

//! The DSM door.

use super::prelude::*;

#[test]
fn a_session_starts_a_server_and_is_over_only_when_the_server_is_gone() {
    let mut yard = Harness::warm(json!({}));
    assert_eq!(yard.allocate("a"), Provisioning);
    let server = yard.launching()[0];
    yard.report(server, Observation::Launched);
    assert_eq!((yard.status("a"), yard.session("a").port), (Provisioning, None));

    yard.count(server, 0);
    let active = yard.session("a");
    assert_eq!(active.status, Active);
    assert_eq!((active.ip_address.as_deref(), active.port), (Some("192.0.2.1"), Some(7000)));

    assert_eq!(yard.deallocate("a"), Deallocating);
    assert_eq!((yard.session("a").ip_address, yard.stopping()), (None, vec![server]));
    assert_eq!(yard.deallocate("a"), Deallocating);
    yard.obey();
    assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::DeallocateRequested));
    assert_eq!(yard.deallocate("a"), Deallocated);
}

#[test]
fn a_free_server_is_active_at_once_unless_metadata_must_reach_it() {
    let mut yard = Harness::warm(json!({"buffer": 2}));
    assert_eq!(yard.allocate("plain"), Active);
    yard.run(request_with_metadata("a")).unwrap();
    assert_eq!(yard.status("a"), Provisioning);

    let server = yard.server_of("a");
    let orders = yard.orders[&server].clone();
    assert_eq!(
        json!(orders.sessions.session_file()),
        json!({"serverId": orders.launch.server_id, "draining": false,
               "sessions": [{"sessionId": "a", "metadata": {"map": "harbour"}}]})
    );
    let elsewhere = Observation::Delivered(orders.undelivered.clone());
    yard.run_without_effect(Report { server: yard.server_of("plain"), observation: elsewhere });
    yard.report(server, Observation::Delivered(orders.undelivered));
    assert_eq!(yard.status("a"), Active);
}

#[test]
fn a_session_whose_server_dies_before_delivery_gets_another() {
    let mut yard = Harness::warm(json!({"buffer": 2}));
    yard.run(request_with_metadata("a")).unwrap();
    let first = yard.server_of("a");
    yard.crash(first);
    yard.obey();
    assert_eq!(yard.status("a"), Active);
    assert_ne!(yard.server_of("a"), first);
}

#[test]
fn the_same_request_gets_the_same_answer_in_every_state() {
    let mut yard = Harness::warm(json!({}));
    let first = yard.run(request("a")).unwrap();
    assert!(first.is_new);
    let repeat = |yard: &mut Harness, status| {
        let again = yard.run_without_effect(request("a")).unwrap();
        assert_eq!((again.is_new, again.state.session.status), (false, status));
        assert_eq!(again.state.session.request_id, first.state.session.request_id);
        for other in [
            Allocate { build: "other".into(), ..request("a") },
            Allocate { region: "us".into(), ..request("a") },
            request_with_metadata("a"),
        ] {
            assert!(matches!(yard.run_without_effect(other), Err(Refusal::Conflict(_))));
        }
    };
    repeat(&mut yard, Provisioning);
    yard.obey();
    repeat(&mut yard, Active);
    yard.deallocate("a");
    repeat(&mut yard, Deallocating);
    yard.obey();
    repeat(&mut yard, Deallocated);
}

#[test]
fn a_session_that_finished_in_this_batch_is_not_made_again() {
    let mut yard = Harness::warm(json!({}));
    yard.stage(request("a")).unwrap();
    yard.stage(Deallocate { session_id: "a".into() }).unwrap();
    assert_eq!(yard.stage(request("a")).unwrap().state.session.status, Deallocated);
}

#[test]
fn a_bad_request_names_the_field_and_what_is_known() {
    let mut yard = Harness::warm(json!({}));
    for (bad, expected) in [
        (request(""), "`sessionId` must not be empty"),
        (request("a\n"), "`sessionId` must not contain control"),
        (request(&"é".repeat(129)), "`sessionId` is 258 bytes"),
        (Allocate { build: "".into(), ..request("a") }, "`buildId` must not be empty"),
        (Allocate { build: "x".into(), ..request("a") }, "known builds: \"arena\""),
        (Allocate { region: "us".into(), ..request("a") }, "regions of build \"arena\": \"eu\""),
    ] {
        let refusal = yard.run_without_effect(bad).unwrap_err();
        assert!(matches!(&refusal, Refusal::Invalid(text) if text.contains(expected)), "{refusal}");
    }
    let unknown = yard.run_without_effect(Deallocate { session_id: "a".into() });
    assert!(matches!(unknown, Err(Refusal::NotFound(_))));
    for id in ["../../x", "$(GAME_PORT); 'x'", &"x".repeat(256)] {
        assert_eq!(yard.allocate(id), Provisioning);
    }
}

#[test]
fn without_capacity_sessions_are_served_in_order() {
    let mut yard = Harness::warm(json!({"maxReplicas": 1}));
    let ids = ["z", "y", "x"];
    assert_eq!(ids.map(|id| yard.allocate(id)), [Provisioning, Requested, Requested]);
    for (place, id) in ids.iter().enumerate() {
        yard.obey();
        assert_eq!(yard.status(id), Active);
        assert!(ids[place + 1..].iter().all(|later| yard.status(later) == Requested));
        yard.deallocate(id);
    }
}

#[test]
fn a_session_fails_on_time_is_held_as_failed_and_is_forgotten_after_retention() {
    let mut yard = Harness::warm(json!({"maxReplicas": 0, "provisionTimeoutSeconds": 10}));
    yard.apply(
        json!({"name": "b", "buildId": "arena", "maxReplicas": 0, "provisionTimeoutSeconds": 20}),
    );
    yard.allocate("a");
    yard.advance(19.999);
    assert_eq!(yard.status("a"), Requested);
    yard.advance(0.001);
    assert_eq!(yard.outcome("a"), (Failed, ReasonCode::ProvisionTimeout));
    assert!(yard.session("a").reason.unwrap().contains("maxReplicas 0"));

    yard.advance(59.999);
    assert_eq!((yard.deallocate("a"), yard.allocate("a")), (Failed, Failed));
    yard.advance(0.001);
    assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::ProvisionTimeout));

    yard.advance(86_399.999);
    assert_eq!(yard.allocate("a"), Deallocated);
    yard.advance(0.001);
    assert!(yard.run(Deallocate { session_id: "a".into() }).is_err());
    assert_eq!(yard.allocate("a"), Requested);
}

#[test]
fn a_failed_session_stays_failed_until_its_server_is_gone() {
    let mut yard = Harness::warm(json!({"minReplicas": 1}));
    yard.run(request_with_metadata("a")).unwrap();
    let server = yard.server_of("a");
    yard.advance(300.0);
    assert_eq!((yard.status("a"), yard.stopping()), (Failed, vec![server]));
    yard.advance(100.0);
    assert_eq!(yard.status("a"), Failed);
    yard.report(server, Observation::Gone(None));
    assert_eq!(yard.status("a"), Deallocated);
}

#[test]
fn a_launch_that_never_becomes_ready_is_stopped_when_its_session_fails() {
    let mut yard = Harness::warm(json!({}));
    yard.allocate("a");
    let server = yard.launching()[0];
    yard.advance(300.0);
    assert_eq!((yard.status("a"), yard.stopping()), (Failed, vec![server]));
    assert_eq!(yard.session("a").server_id.unwrap(), yard.orders[&server].launch.server_id);
    yard.advance(60.0);
    assert_eq!(yard.launching(), []);
}

#[test]
fn the_launch_for_a_deallocated_session_becomes_a_free_server() {
    let mut yard = Harness::warm(json!({}));
    yard.allocate("a");
    assert_eq!((yard.deallocate("a"), yard.status("a")), (Deallocating, Deallocated));
    yard.obey();
    assert_eq!(yard.allocate("b"), Active);
}

#[test]
fn an_exit_ends_the_session_with_its_status_however_it_is_reported() {
    use Observation::{Ending, Gone};
    for reports in [
        vec![Gone(Some(exit(3)))],
        vec![Ending(exit(3)), Gone(Some(exit(3)))],
        vec![Ending(exit(3)), Gone(None), Gone(None)],
    ] {
        let mut yard = Harness::warm(json!({"minReplicas": 1}));
        yard.allocate("a");
        let server = yard.server_of("a");
        reports.into_iter().for_each(|report| yard.report(server, report));
        assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::ServerExited));
        assert_eq!(yard.session("a").exit_code, Some(3));
        assert!(yard.session("a").reason.unwrap().contains("status 3"));
    }
}

#[test]
fn reports_during_a_deallocation_revive_nothing() {
    let mut yard = Harness::warm(json!({"minReplicas": 1}));
    yard.run(request_with_metadata("a")).unwrap();
    let server = yard.server_of("a");
    let delivered = Observation::Delivered(yard.orders[&server].undelivered.clone());
    yard.deallocate("a");
    let polled = Observation::Polled { poll: counted(5), check: None };
    for observation in [polled, delivered, Observation::Launched] {
        yard.run_without_effect(Report { server, observation });
    }
}

#[test]
fn past_the_waiting_limit_only_sessions_that_need_not_wait_are_taken() {
    let settings = Settings { max_waiting_sessions: 2, ..Settings::default() };
    let mut yard = Harness::with(settings, node("main"));
    yard.apply(json!({"name": "warm", "minReplicas": 1}));
    yard.apply(json!({"maxReplicas": 1}));
    yard.obey();
    yard.allocate("a");
    yard.allocate("b");
    assert!(matches!(yard.run_without_effect(request("c")), Err(Refusal::LimitReached(_))));
    assert_eq!(yard.allocate("b"), Requested);
    assert!(yard.run(Allocate { build: "warm".into(), ..request("d") }).is_ok());
    yard.deallocate("b");
    assert_eq!(yard.allocate("c"), Requested);
}

#[test]
fn a_shared_fleet_fills_its_fullest_server_and_keeps_it_afterwards() {
    let mut yard = Harness::warm(json!({"sessionsPerServer": 2, "minReplicas": 2}));
    assert_eq!(["a", "b", "c"].map(|id| yard.allocate(id)), [Active; 3]);
    let [a, b, c] = ["a", "b", "c"].map(|id| yard.server_of(id));
    assert!(a == b && b != c);
    yard.deallocate("a");
    yard.deallocate("b");
    assert_eq!((yard.status("b"), yard.ready().len()), (Deallocated, 2));
    yard.allocate("d");
    assert_eq!(yard.server_of("d"), c);
}

#[test]
fn max_session_seconds_ends_each_session_on_its_own_clock() {
    let mut yard =
        Harness::warm(json!({"sessionsPerServer": 3, "minReplicas": 1, "maxSessionSeconds": 100}));
    yard.allocate("a");
    yard.count(yard.server_of("a"), 5);
    yard.advance(40.0);
    yard.allocate("b");
    yard.advance(59.999);
    assert_eq!(yard.status("a"), Active);
    yard.advance(0.001);
    assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::MaxSessionTime));
    assert_eq!(yard.status("b"), Active);
    yard.advance(40.0);
    assert_eq!(yard.status("b"), Deallocated);
}

#[test]
fn a_session_that_turned_active_before_an_older_one_still_ends_on_time() {
    let mut yard =
        Harness::warm(json!({"sessionsPerServer": 3, "minReplicas": 1, "maxSessionSeconds": 100}));
    yard.run(request_with_metadata("older")).unwrap();
    yard.allocate("newer");
    yard.advance(30.0);
    yard.obey();
    yard.advance(70.0);
    assert_eq!((yard.status("older"), yard.status("newer")), (Active, Deallocated));
}

#[test]
fn a_limit_that_is_already_exceeded_acts_as_soon_as_it_is_applied() {
    let mut yard = Harness::warm(json!({"minReplicas": 1}));
    yard.allocate("a");
    yard.advance(200.0);
    yard.apply(json!({"minReplicas": 1, "maxSessionSeconds": 100}));
    assert_eq!(yard.outcome("a"), (Deallocating, ReasonCode::MaxSessionTime));
}

//! Checks, failed polls, and what counts as empty.

use super::prelude::*;

/// One server that no rule needs, whose check has just been ordered.
fn being_checked() -> (Harness, ServerKey, Option<u64>) {
    let mut yard = Harness::warm(json!({"minReplicas": 1, "sessionsPerServer": 2}));
    yard.apply(json!({"sessionsPerServer": 2}));
    yard.advance(60.0);
    let server = yard.ready()[0];
    let check = yard.orders[&server].check;
    assert!(check.is_some());
    (yard, server, check)
}

#[test]
fn only_a_zero_that_bears_the_check_stops_a_server() {
    let (mut yard, server, check) = being_checked();
    for (poll, check) in
        [(counted(0), None), (counted(0), Some(1)), (Poll::Failed("timeout".into()), check)]
    {
        yard.report(server, Observation::Polled { poll, check });
        assert_eq!(yard.stopping(), []);
    }
    yard.report(server, Observation::Polled { poll: counted(0), check });
    assert_eq!(yard.stopping(), [server]);
}

#[test]
fn a_session_a_player_or_a_new_rule_overtakes_the_check() {
    let events: [fn(&mut Harness); 4] = [
        |yard| assert_eq!(yard.allocate("a"), Active),
        |yard| assert_eq!((yard.allocate("a"), yard.deallocate("a")), (Active, Deallocating)),
        |yard| yard.count(yard.ready()[0], 1),
        |yard| assert_eq!(yard.apply(json!({"buffer": 1})), Outcome::Updated),
    ];
    for event in events {
        let (mut yard, server, check) = being_checked();
        event(&mut yard);
        yard.report(server, Observation::Polled { poll: counted(0), check });
        assert_eq!((yard.ready(), yard.orders[&server].check), (vec![server], None));
    }
}

#[test]
fn the_last_count_stands_for_offering_until_the_third_failed_poll() {
    for (failures, status) in [(2, Active), (3, Provisioning)] {
        let mut yard = Harness::warm(json!({"minReplicas": 1}));
        let server = yard.ready()[0];
        yard.fail_polls(server, 2);
        yard.count(server, 0);
        yard.fail_polls(server, failures);
        assert_eq!(yard.launching().len(), usize::from(failures == 3));
        assert_eq!(yard.allocate("a"), status);
        yard.count(server, 0);
        assert_eq!((yard.status("a"), yard.server_of("a")), (Active, server));
    }
}

#[test]
fn five_minutes_of_silence_stop_only_a_server_that_was_unused() {
    for (session, players, stopped) in [(false, 0, 1), (true, 0, 0), (false, 1, 0)] {
        let mut yard = Harness::warm(json!({"minReplicas": 1, "maxReplicas": 1}));
        let server = yard.ready()[0];
        if session {
            yard.allocate("a");
        }
        yard.count(server, players);
        yard.fail_polls(server, 3);
        yard.advance(299.999);
        assert_eq!(yard.stopping(), []);
        yard.advance(0.001);
        assert_eq!(yard.stopping().len(), stopped);
    }
}

#[test]
fn a_session_without_players_ends_after_a_check() {
    let mut yard = Harness::warm(json!({"minReplicas": 1, "emptySessionSeconds": 30}));
    yard.advance(100.0);
    yard.allocate("a");
    let server = yard.server_of("a");
    yard.advance(29.999);
    assert_eq!(yard.orders[&server].check, None);
    yard.advance(0.001);
    yard.count(server, 1);
    yard.advance(100.0);
    yard.count(server, 0);
    yard.advance(29.999);
    yard.obey();
    yard.advance(0.001);
    assert_eq!(yard.status("a"), Active);
    yard.obey();
    assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::EmptySession));
}

#[test]
fn silence_is_not_emptiness() {
    let mut yard = Harness::warm(json!({"minReplicas": 1, "emptySessionSeconds": 30}));
    yard.allocate("a");
    let server = yard.server_of("a");
    yard.fail_polls(server, 3);
    yard.advance(1000.0);
    yard.count(server, 0);
    yard.obey();
    assert_eq!(yard.status("a"), Active);
}

#[test]
fn a_poll_is_news_exactly_when_it_changes_a_record() {
    let seats = |seats| Poll::Answered(Some(Count { players: 1, seats: Some(seats) }));
    let failed = || Poll::Failed("timeout".into());
    let mut yard = Harness::new();
    yard.apply(json!({"minReplicas": 1}));
    let server = yard.launching()[0];
    for poll in [failed(), counted(0), counted(1), seats(8), seats(0), failed(), failed(), seats(0)]
    {
        for _ in 0..2 {
            let is_news = yard.orders[&server].is_news(&poll);
            let observation = Observation::Polled { poll: poll.clone(), check: None };
            yard.stage(Report { server, observation });
            assert_eq!(is_news, !yard.core.batch().changes.is_empty(), "{poll:?}");
            yard.commit();
        }
    }
}

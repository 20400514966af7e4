//! Servers that register themselves.

use super::prelude::*;

fn view(yard: &Harness, id: &str) -> ServerView {
    server_views(&yard.core, id).remove(0)
}

#[test]
fn a_registration_is_keyed_on_id_and_land_type_and_removed_by_id() {
    let mut yard = Harness::new();
    for land_type in ["arena", "lobby", "arena"] {
        yard.run(Register { land_type: land_type.into(), ..listing("r") }).unwrap();
    }
    assert_eq!(server_views(&yard.core, "r").len(), 2);
    yard.run(request_with_metadata("a")).unwrap();
    assert_eq!((yard.status("a"), yard.session("a").port), (Active, Some(8080)));
    for _ in 0..2 {
        assert_eq!(yard.run(Deregister { server_id: "r".into() }), Ok(Completion::Done));
    }
    assert_eq!(server_views(&yard.core, "r"), []);
    assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::Deregistered));
}

#[test]
fn a_bad_registration_names_its_field() {
    let mut yard = Harness::new();
    for (bad, field) in [
        (listing(""), "`serverId`"),
        (Register { land_type: "".into(), ..listing("r") }, "`landType`"),
        (Register { host: "a/b".into(), ..listing("r") }, "`host`"),
        (Register { host: "0.0.0.0".into(), ..listing("r") }, "`host`"),
        (Register { port: 0, ..listing("r") }, "`port`"),
        (Register { connect_host: Some("a b".into()), ..listing("r") }, "`connectHost`"),
        (Register { connect_port: Some(0), ..listing("r") }, "`connectPort`"),
    ] {
        let refusal = yard.run_without_effect(bad).unwrap_err();
        assert!(matches!(&refusal, Refusal::Invalid(text) if text.starts_with(field)), "{refusal}");
    }
}

#[test]
fn a_launched_server_cannot_also_register() {
    let mut yard = Harness::warm(json!({"minReplicas": 1}));
    let id = yard.orders[&yard.ready()[0]].launch.server_id.clone();
    assert!(matches!(yard.run_without_effect(listing(&id)), Err(Refusal::Conflict(_))));
}

#[test]
fn an_unchanged_heartbeat_shows_at_once_and_is_written_within_a_second() {
    let mut yard = Harness::new();
    yard.run(listing("r")).unwrap();
    for flush in [false, true] {
        yard.advance(89.999);
        yard.run_without_effect(listing("r")).unwrap();
        let seen = Some(Rfc3339(yard.now));
        assert_eq!(view(&yard, "r").last_seen_at, seen);
        if flush {
            yard.run(Flush)
        } else {
            yard.advance(1.0)
        }
        yard.restart_and_adopt(Seconds::ZERO);
        assert_eq!(view(&yard, "r").last_seen_at, seen);
        assert_eq!(view(&yard, "r").state, ServerState::Empty);
        yard.run(listing("r")).unwrap();
    }
}

#[test]
fn a_heartbeat_survives_a_failed_commit() {
    let mut yard = Harness::new();
    yard.run(listing("r")).unwrap();
    yard.advance(80.0);
    yard.run(listing("r")).unwrap();
    yard.now = yard.now + span(1.0);
    yard.stage(Tick);
    yard.fail_commit(false);
    yard.advance(88.0);
    assert_eq!(view(&yard, "r").state, ServerState::Empty);
}

#[test]
fn an_expired_server_is_not_offered_until_its_next_heartbeat() {
    let mut yard = Harness::new();
    yard.run(listing("r")).unwrap();
    yard.advance(89.999);
    assert_eq!(yard.allocate("a"), Active);
    yard.advance(0.001);
    yard.restart_and_adopt(span(5.0));
    assert_eq!((yard.status("a"), yard.allocate("b")), (Active, Requested));
    assert!(matches!(yard.run(group("g", 1)), Err(Refusal::NoRoom(_))));
    yard.run(listing("r")).unwrap();
    assert_eq!(yard.status("b"), Active);
}

#[test]
fn dead_registrations_fill_the_limit_until_they_are_purged() {
    let mut yard =
        Harness::with(Settings { max_registrations: 1, ..Settings::default() }, node("n"));
    yard.run(listing("r")).unwrap();
    assert_eq!(yard.run(listing("r")), Ok(()));
    yard.allocate("a");
    yard.advance(90.0 + 86_399.999);
    assert!(matches!(yard.run_without_effect(listing("s")), Err(Refusal::LimitReached(_))));
    assert_eq!(yard.status("a"), Active);
    yard.advance(0.001);
    assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::RegistrationExpired));
    assert_eq!(yard.run(listing("s")), Ok(()));
    assert!(Settings::default().max_registrations >= 1_000_000);
}

#[test]
fn a_server_can_drain_itself_and_an_admins_drain_outlasts_heartbeats() {
    let mut yard = Harness::new();
    yard.run(Register { draining: true, ..listing("r") }).unwrap();
    assert_eq!(yard.allocate("a"), Requested);
    yard.run(listing("r")).unwrap();
    yard.drain(yard.server_of("a"), false);
    yard.run(Register { players: Some(1), ..listing("r") }).unwrap();
    yard.run(Register { land_type: "lobby".into(), ..listing("r") }).unwrap();
    assert!(server_views(&yard.core, "r").iter().all(|view| view.draining));
    assert_eq!((yard.status("a"), yard.allocate("b")), (Active, Requested));
    yard.drain(yard.server_of("a"), true);
    assert_eq!(yard.outcome("a"), (Deallocated, ReasonCode::Forced));
}

#[test]
fn a_heartbeat_revives_no_session() {
    let mut yard = Harness::new();
    yard.run(listing("r")).unwrap();
    yard.allocate("a");
    yard.deallocate("a");
    yard.run(Register { players: Some(4), ..listing("r") }).unwrap();
    assert_eq!((yard.status("a"), view(&yard, "r").sessions), (Deallocated, 0));
}

#[test]
fn a_session_that_waits_for_a_launch_takes_a_server_that_registers_meanwhile() {
    let mut yard = Harness::new();
    yard.apply(json!({}));
    assert_eq!(yard.allocate("a"), Provisioning);
    yard.run(listing("r")).unwrap();
    assert_eq!((yard.status("a"), yard.session("a").port), (Active, Some(8080)));
}

#[test]
fn no_land_type_is_offered_at_an_address_that_the_server_has_left() {
    let mut yard = Harness::new();
    let lobby = |port| Register { land_type: "lobby".into(), port, ..listing("r") };
    for register in [listing("r"), lobby(8080), lobby(9090)] {
        yard.run(register).unwrap();
    }
    assert!(yard.run(group("g", 1)).is_err());
    yard.run(Register {
        host: "0.0.0.0".into(),
        caller: Some("::1".parse().unwrap()),
        port: 9090,
        ..listing("r")
    })
    .unwrap();
    assert!(yard.run(group("g", 1)).unwrap().connect_url.starts_with("ws://127.0.0.1:9090/"));
}

//! The provisioning door.

use super::prelude::*;

fn with_registered(servers: impl IntoIterator<Item = Register>) -> Harness {
    let mut yard = Harness::new();
    servers.into_iter().for_each(|server| yard.run(server).unwrap());
    yard
}

fn seating(id: &str, seats: u32, players: Option<u32>) -> Register {
    Register { max_players: Some(seats), players, ..listing(id) }
}

/// The id of the server that the group is given.
fn place(yard: &mut Harness, group: AllocateGroup) -> Option<String> {
    match yard.run(group) {
        Ok(assignment) => Some(assignment.server_id.to_string()),
        Err(Refusal::NoRoom(_)) => None,
        Err(other) => panic!("{other}"),
    }
}

fn fits(yard: &mut Harness, id: &str, size: u32) -> bool {
    place(yard, group(id, size)).is_some()
}

#[test]
fn connect_urls_follow_the_registration() {
    let base = listing("r");
    let caller = Some("::ffff:192.0.2.9".parse().unwrap());
    for (server, origin) in [
        (base.clone(), "ws://game.example:8080"),
        (Register { port: 443, ..base.clone() }, "wss://game.example:443"),
        (Register { port: 443, connect_port: Some(80), ..base.clone() }, "ws://game.example:80"),
        (Register { connect_port: Some(443), ..base.clone() }, "wss://game.example:443"),
        (Register { connect_scheme: Some(Scheme::Wss), ..base.clone() }, "wss://game.example:8080"),
        (Register { connect_host: Some("lb".into()), ..base.clone() }, "ws://lb:8080"),
        (Register { host: "2001:db8::1".into(), ..base.clone() }, "ws://[2001:db8::1]:8080"),
        (Register { host: "0.0.0.0".into(), caller, ..base.clone() }, "ws://192.0.2.9:8080"),
        (Register { host: "::".into(), caller, ..base.clone() }, "ws://192.0.2.9:8080"),
    ] {
        let given = with_registered([server]).run(group("g", 1)).unwrap();
        assert!(given.land_id.starts_with("arena:"));
        assert_eq!(given.connect_url, format!("{origin}/game/arena?landId={}", given.land_id));
    }
}

#[test]
fn url_values_are_percent_encoded_except_the_colon() {
    let mut yard = with_registered([Register { land_type: "é /&".into(), ..listing("r") }]);
    let given = yard.run(AllocateGroup { queue_key: "é /&:eu".into(), ..group("g", 1) }).unwrap();
    let (land, unique) = ("%C3%A9%20%2F%26", given.land_id.strip_prefix("é /&:").unwrap());
    assert!(given.connect_url.ends_with(&format!("/game/{land}?landId={land}:{unique}")));
}

#[test]
fn a_fleet_fills_in_its_template() {
    let template = "wss://eu.example.com/$(GAME_PORT)/?landId=$(LAND_ID)";
    for (url, start) in [
        (json!(template), "wss://eu.example.com/7000/"),
        (json!(null), "ws://192.0.2.1:7000/game/arena"),
    ] {
        let mut yard = Harness::warm(json!({"minReplicas": 1, "connectUrl": url}));
        let given = yard.run(group("g", 1)).unwrap();
        assert_eq!(given.connect_url, format!("{start}?landId={}", given.land_id));
    }
}

#[test]
fn a_server_is_never_handed_out_under_an_address_that_it_left() {
    let mut yard = with_registered([listing("r")]);
    yard.run(group("old", 1)).unwrap();
    yard.run(Register { host: "moved".into(), ..listing("r") }).unwrap();
    for id in ["old", "new"] {
        assert!(yard.run(group(id, 1)).unwrap().connect_url.starts_with("ws://moved:"));
    }
}

#[test]
fn a_bad_group_is_invalid_and_an_unknown_land_type_is_no_room() {
    let mut yard = with_registered([listing("r")]);
    let keyed = |key: &str| AllocateGroup { queue_key: key.into(), ..group("g", 1) };
    for (bad, field) in [
        (group("", 1), "`groupId`"),
        (group("g", 0), "`groupSize`"),
        (keyed(""), "`queueKey`"),
        (keyed(":eu"), "`queueKey`"),
    ] {
        let refusal = yard.run_without_effect(bad).unwrap_err();
        assert!(matches!(&refusal, Refusal::Invalid(text) if text.starts_with(field)), "{refusal}");
    }
    assert!(matches!(yard.run_without_effect(keyed("other")), Err(Refusal::NoRoom(_))));
}

#[test]
fn a_burst_gets_exactly_as_many_grants_as_there_are_slots() {
    let by_sessions = Register { max_sessions: Some(3), ..listing("c") };
    let mut yard = with_registered([seating("a", 9, None), seating("b", 4, None), by_sessions]);
    yard.apply(
        json!({"minReplicas": 2, "maxReplicas": 2, "sessionsPerServer": 9, "maxPlayers": 5}),
    );
    yard.obey();
    let granted: Vec<_> = (0..20).map(|n| fits(&mut yard, &n.to_string(), 2)).collect();
    assert_eq!(granted, Vec::from_iter((0..20).map(|n| n < 4 + 2 + 3 + 2 * 2)));
}

#[test]
fn a_group_is_placed_whole_and_holds_its_seats_until_deallocation() {
    let mut yard = with_registered([seating("a", 4, None), seating("b", 4, None)]);
    let first = yard.run(group("1", 3)).unwrap();
    assert!(fits(&mut yard, "2", 3) && !fits(&mut yard, "3", 2));
    yard.deallocate(&first.land_id);
    assert_ne!(yard.run(group("1", 4)).unwrap().land_id, first.land_id);
}

#[test]
fn players_who_arrived_are_not_counted_twice() {
    let mut yard = with_registered([seating("r", 10, Some(0))]);
    assert!(fits(&mut yard, "1", 6));
    yard.run(seating("r", 10, Some(6))).unwrap();
    assert!(!fits(&mut yard, "2", 5) && fits(&mut yard, "3", 4));
}

#[test]
fn walk_ins_are_not_taken_for_a_new_group_for_a_minute_or_until_they_leave() {
    let releases: [fn(&mut Harness); 2] =
        [|yard| yard.advance(0.001), |yard| yard.run(seating("r", 10, Some(0))).unwrap()];
    for release in releases {
        let mut yard = with_registered([seating("r", 10, Some(6))]);
        assert!(fits(&mut yard, "1", 4));
        yard.advance(59.999);
        assert!(!fits(&mut yard, "2", 1));
        release(&mut yard);
        assert!(fits(&mut yard, "2", 1));
    }
}

#[test]
fn registered_servers_go_before_fleets_and_the_least_loaded_first() {
    let mut yard = with_registered([seating("a", 9, Some(3)), seating("b", 9, None)]);
    yard.apply(json!({"minReplicas": 1}));
    yard.obey();
    for (id, size, server) in [("1", 1, "b"), ("2", 2, "b"), ("3", 1, "a"), ("4", 6, "b")] {
        assert_eq!(place(&mut yard, group(id, size)).unwrap(), server, "{id}");
    }
    assert!(place(&mut yard, group("5", 6)).unwrap().starts_with("arena-"));
}

#[test]
fn the_region_is_a_preference_and_defaults_to_the_rest_of_the_key() {
    for (key, region, size, server) in [
        ("arena:us", None, 1, "us"),
        ("arena:us", Some("eu"), 1, "eu"),
        ("arena:us", None, 4, "eu"),
        ("arena:mars", None, 1, "eu"),
    ] {
        let busy = Register { region: "us".into(), ..seating("us", 4, Some(1)) };
        let mut yard = with_registered([listing("eu"), busy]);
        let region = region.map(String::from);
        let request = AllocateGroup { queue_key: key.into(), region, ..group("g", size) };
        let given = yard.run(request).unwrap();
        assert_eq!((&*given.server_id, &*given.region), (server, server), "{key}");
    }
}

#[test]
fn every_constraint_must_equal_a_label() {
    let labelled = |id, pairs| Register { labels: labels(pairs), ..listing(id) };
    let mut yard = with_registered([
        labelled("a", &[("mode", "duel"), ("map", "dune")]),
        labelled("b", &[("mode", "team"), ("map", "dune")]),
        labelled("c", &[("mode", "team"), ("map", "reef")]),
    ]);
    yard.apply(json!({"minReplicas": 1, "labels": {"mode": "solo"}}));
    yard.obey();
    for (id, constraints, server) in [
        ("1", &[("mode", "duel")][..], Some("a")),
        ("2", &[("mode", "team"), ("map", "dune")], Some("b")),
        ("3", &[("mode", "duel"), ("map", "reef")], None),
        ("4", &[("tier", "")], None),
        ("5", &[("mode", "solo")], Some("arena")),
    ] {
        let given =
            place(&mut yard, AllocateGroup { constraints: labels(constraints), ..group(id, 1) });
        assert_eq!(given.as_deref().and_then(|id| id.split('-').next()), server, "{id}");
    }
    assert_eq!(yard.launching(), []);
}

#[test]
fn a_refused_group_starts_one_server_which_waits_for_its_retry() {
    let mut yard = Harness::warm(json!({"maxPlayers": 4, "scaleDownZeroSeconds": 0}));
    assert!(!fits(&mut yard, "too-large", 5) && yard.launching().is_empty());
    assert!(!fits(&mut yard, "g", 4) && !fits(&mut yard, "g", 4));
    assert!(!fits(&mut yard, "never-returns", 4));
    assert_eq!(yard.launching().len(), 2);
    yard.obey();
    yard.advance(5.0);
    assert!(fits(&mut yard, "g", 4));
    yard.advance(5.0);
    yard.obey();
    assert_eq!((yard.fleet().replicas, yard.fleet().occupied_replicas), (1, 1));
}

#[test]
fn a_fleet_fills_a_used_server_before_it_opens_another() {
    let mut yard =
        Harness::warm(json!({"minReplicas": 2, "sessionsPerServer": 9, "maxPlayers": 6}));
    let [a, b, c, d] = [("a", 3), ("b", 2), ("c", 2), ("d", 1)]
        .map(|(id, size)| place(&mut yard, group(id, size)).unwrap());
    assert!(a == b && b != c && d == a);
}

#[test]
fn an_assignment_lasts_an_hour_from_when_it_was_last_asked_for() {
    let mut yard =
        Harness::warm(json!({"minReplicas": 1, "sessionsPerServer": 2, "maxPlayers": 4}));
    let first = yard.run(group("g", 4)).unwrap();
    assert_eq!(first.expires_at, Some(yard.now + span(3600.0)));
    yard.advance(3599.0);
    let renewed = Assignment { expires_at: Some(yard.now + span(3600.0)), ..first.clone() };
    assert_eq!(yard.run(group("g", 4)), Ok(renewed));
    yard.advance(3599.999);
    assert_eq!(yard.status(&first.land_id), Active);
    yard.advance(0.001);
    assert_eq!(yard.outcome(&first.land_id), (Deallocated, ReasonCode::AssignmentExpired));
    assert_eq!(yard.run(group("next", 4)).unwrap().server_id, first.server_id);
}

#[test]
fn expiry_drains_an_owned_server_and_leaves_its_players_alone() {
    let mut yard =
        Harness::warm(json!({"minReplicas": 1, "updateStrategy": {"drainTimeoutSeconds": 5}}));
    let land = yard.run(group("g", 4)).unwrap().land_id;
    let server = yard.server_of(&land);
    yard.count(server, 4);
    yard.advance(3700.0);
    yard.obey();
    assert_eq!(yard.status(&land), Deallocated);
    assert!(yard.ready().contains(&server) && yard.orders[&server].sessions.draining.is_some());
    yard.count(server, 0);
    yard.obey();
    assert!(!yard.orders.contains_key(&server));
}

#[test]
fn without_a_count_assignments_do_not_expire() {
    for first_probe in ["port", "http"] {
        let mut yard = Harness::warm(json!({"minReplicas": 1, "probe": {"type": first_probe}}));
        let given = yard.run(group("g", 4)).unwrap();
        assert_eq!(given.expires_at.is_none(), first_probe == "port");
        yard.apply(json!({"minReplicas": 1, "probe": {"type": "port"}}));
        yard.advance(100_000.0);
        assert_eq!(yard.status(&given.land_id), Active);
    }
}

#[test]
fn a_preferred_region_that_has_no_server_starts_one_for_the_next_group() {
    let mut yard = Harness::new();
    yard.apply(json!({}));
    yard.run(Register { region: "us".into(), ..listing("far") }).unwrap();
    let region = |yard: &mut Harness, id| {
        yard.run(AllocateGroup { queue_key: "arena:eu".into(), ..group(id, 1) }).unwrap().region
    };
    assert_eq!([region(&mut yard, "a"), region(&mut yard, "b")].concat(), "usus");
    yard.obey();
    assert_eq!(&*region(&mut yard, "c"), "eu");
    assert_eq!(yard.fleet().replicas, 1);
}

#[test]
fn without_max_players_a_burst_of_groups_is_sized_by_reported_seats() {
    let mut yard = Harness::warm(json!({"minReplicas": 1, "sessionsPerServer": 10}));
    yard.poll(yard.ready()[0], Poll::Answered(Some(Count { players: 10, seats: Some(10) })));
    (0..20).for_each(|n| assert!(yard.run(group(&n.to_string(), 5)).is_err()));
    assert_eq!(yard.launching().len(), 10);
}

#[test]
fn refused_groups_get_more_servers_as_soon_as_the_seats_are_known() {
    let mut yard =
        Harness::warm(json!({"minReplicas": 1, "sessionsPerServer": 3, "maxReplicas": 5}));
    let server = yard.ready()[0];
    ["a", "b", "c"].iter().for_each(|id| _ = yard.allocate(id));
    assert!(!fits(&mut yard, "one", 4) && !fits(&mut yard, "other", 4));
    assert_eq!(yard.launching().len(), 1);
    yard.poll(server, Poll::Answered(Some(Count { players: 0, seats: Some(5) })));
    assert_eq!(yard.launching().len(), 2);
}

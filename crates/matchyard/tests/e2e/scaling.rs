//! Buffers, players and limits, with real processes.

use matchyard_core::model::Rfc3339;

use crate::support::*;

fn millis(event: &Value) -> i64 {
    serde_json::from_value::<Rfc3339>(event["at"].clone()).unwrap().0.0
}

fn conditions(node: &Node, fleet: &str) -> Vec<String> {
    let conditions = node.list(&format!("fleets?name={fleet}"))[0]["conditions"].take();
    conditions
        .as_array()
        .unwrap()
        .iter()
        .map(|condition| text(&condition["type"]).to_owned())
        .collect()
}

#[test]
fn with_a_warm_buffer_the_first_get_says_active_and_the_buffer_refills() {
    let node = Node::started(&[]);
    assert_contains(node.apply_and_wait(json!({ "buffer": 2 })), "2 of 2 up to date and ready");
    assert_eq!(node.allocate("match").expect(202)["status"], "REQUESTED");
    assert_eq!(node.options("match").body["status"], "ACTIVE");
    node.wait_for_fleet("freeReplicas", 2);
    assert_eq!(node.events("ServerStarted")[2]["message"], "started: 2 free wanted, 1 left");
}

#[test]
fn a_hot_server_earns_exactly_one_more_which_goes_when_the_players_do() {
    let node = Node::started(&[]);
    node.apply_and_wait(json!({ "minReplicas": 1, "maxPlayers": 5, "scaleDownZeroSeconds": 0.2 }));
    let server = node.list("servers").remove(0);
    let mut players: Vec<_> = (0..4).map(|_| Player::join(&server)).collect();
    node.wait_for_fleet("readyReplicas", 2);
    players.push(Player::join(&server));
    wait_until("the fifth player to be counted", || node.list("servers")[0]["players"] == 5);
    drop(players);
    node.wait_for_fleet("replicas", 1);
    assert_eq!(node.events("ServerStarted").len(), 2);
}

#[test]
fn sessions_share_a_server_and_oscillating_load_stops_nothing_inside_the_window() {
    let shared = |window| json!({ "sessionsPerServer": 2, "scaleDownZeroSeconds": window });
    let node = Node::with_fleet(shared(600.0));
    for wave in 0..5 {
        let ids: Vec<_> = (0..4).map(|n| format!("{wave}-{n}")).collect();
        let servers: Vec<_> = ids.iter().map(|id| node.active(id)["serverId"].take()).collect();
        assert!(
            servers[0] == servers[1] && servers[1] != servers[2] && servers[2] == servers[3],
            "{servers:?}"
        );
        ids.iter().for_each(|id| _ = node.release(id));
    }
    assert_eq!((node.events("ServerStarted").len(), node.events("ServerStopping").len()), (2, 0));
    node.apply(shared(0.1));
    node.wait_for_fleet("replicas", 0);
    assert_eq!(node.active("woken")["port"], node.ports.first);
}

#[test]
fn a_player_whom_no_periodic_poll_has_seen_is_found_by_the_check() {
    let node = Node::started(&[]);
    node.apply_and_wait(
        json!({ "minReplicas": 1, "probe": { "type": "http", "periodSeconds": 1_000_000 } }),
    );
    let server = node.list("servers").remove(0);
    let _player = Player::join(&server);
    node.cli(&["drain", text(&server["serverId"])]);
    wait_until("the check", || node.list("servers")[0]["players"] == 1);
    assert!(node.events("ServerStopping").is_empty());
}

#[test]
fn a_hung_server_is_unreachable_delays_no_other_and_comes_back() {
    let node = Node::started(&[]);
    node.apply_and_wait(json!({ "minReplicas": 2, "maxReplicas": 2 }));
    let servers = node.list("servers");
    let hung = node.pid_of(&servers[0], false);
    signal(hung, Signal::STOP);
    let _player = Player::join(&servers[1]);
    wait_until("the other to be polled", || node.list("servers")[1]["players"] == 1);
    wait_until("three failed polls", || node.list("servers")[0]["state"] == "unreachable");

    node.allocate("match").expect(202);
    assert_eq!(node.options("match").body["status"], "REQUESTED");
    signal(hung, Signal::CONT);
    assert_eq!(node.active("match")["serverId"], servers[0]["serverId"]);
}

#[test]
fn polls_during_a_deallocation_revive_nothing() {
    // The game goes on answering polls after SIGTERM, until the gate opens.
    let game = script(
        r#"trap '' TERM; while [ ! -e gate ]; do "$0" example-server --host 127.0.0.1; done"#,
    );
    let node = Node::with_fleet(
        json!({ "process": game, "stopGraceSeconds": 600, "probe": { "type": "http", "periodSeconds": 0.01 } }),
    );
    let session = node.active("match");
    node.deallocate("match").expect(202);
    wait_until("the game to be back", || {
        node.cli(&["logs", "--session", "match"]).matches("listening").count() == 2
    });
    let _player = Player::join(&session);

    assert_ne!(node.active("next")["serverId"], session["serverId"]);
    let held = node.request("GET /GetServerOptions?sessionId=match&wait=0.3", &[], "").expect(200);
    assert_eq!(
        (text(&held["status"]), text(&node.list("servers")[0]["state"])),
        ("DEALLOCATING", "stopping")
    );
}

#[test]
fn refused_launches_back_off_show_why_and_recover() {
    let node = Node::with_fleet(
        json!({ "process": { "command": ["./game", "example-server", "--host", "127.0.0.1"] }, "buffer": 1 }),
    );
    wait_until("three attempts", || node.events("LaunchFailed").len() >= 3);
    assert_contains(node.cli(&["get", "fleets"]), "launches failed in a row: could not run");
    assert_eq!(conditions(&node, "game"), ["Crashing"]);
    let (failed, started) = (node.events("LaunchFailed"), node.events("ServerStarted"));
    assert!(
        millis(&started[1]) - millis(&failed[0]) >= 500
            && millis(&started[2]) - millis(&failed[1]) >= 1000
    );

    std::os::unix::fs::symlink(PROGRAM, node.path("game")).unwrap();
    node.wait_for_fleet("freeReplicas", 1);
    assert!(conditions(&node, "game").is_empty());
}

#[test]
fn a_full_or_failing_fleet_overflows_to_the_next() {
    let node = Node::started(&[]);
    node.apply_and_wait(json!({ "name": "spill", "buildId": "game", "priority": 1, "buffer": 1 }));
    node.apply(json!({ "maxReplicas": 1 }));
    node.apply(json!({ "name": "broken", "buildId": "game", "priority": -1, "process": { "command": ["no-such-game"] } }));
    assert_contains(&node.active("first")["serverId"], "game-");
    assert_contains(&node.active("second")["serverId"], "spill-");
}

#[test]
fn each_limit_shows_as_a_condition() {
    let node = Node::started(&["--max-servers", "3"]);
    let one_port = json!({ "start": node.ports.last, "end": node.ports.last });
    for (name, limit, condition) in [
        ("few", json!({ "maxReplicas": 1 }), "AtMaximum"),
        ("narrow", json!({ "portRange": one_port }), "PortsExhausted"),
        ("late", json!({}), "NodeFull"),
    ] {
        node.apply(with(json!({ "name": name, "buffer": 2 }), limit));
        assert_eq!(conditions(&node, name), [condition]);
    }
    node.cli(&["delete", "fleet", "few"]);
    wait_until("the room to be used", || conditions(&node, "late").is_empty());
}

#[test]
fn empty_and_overlong_sessions_end() {
    let node = Node::with_fleet(json!({}));
    let _player = Player::join(&node.active("played"));
    node.active("abandoned");
    node.apply(json!({ "emptySessionSeconds": 0.2 }));
    assert_eq!(node.wait_for_status("abandoned", "DEALLOCATED")["reasonCode"], "EMPTY_SESSION");
    assert_eq!(node.options("played").body["status"], "ACTIVE");
    node.apply(json!({ "maxSessionSeconds": 0.2 }));
    assert_eq!(node.wait_for_status("played", "DEALLOCATED")["reasonCode"], "MAX_SESSION_TIME");
}

//! Servers outlive the node, and the store survives what happens to the disk.

use std::fs;

use crate::support::*;

#[test]
fn a_restart_adopts_the_living_and_ends_the_session_of_one_that_died_meanwhile() {
    let mut node = Node::with_fleet(json!({ "buffer": 1 }));
    let (survivor, victim) = (node.active("survivor"), node.active("victim"));
    node.wait_for_fleet("freeReplicas", 1);
    let spare = node.list("servers").into_iter().find(|it| it["state"] == "empty").unwrap();
    let (mut first, mut second) = (Player::join(&survivor), Player::join(&survivor));

    node.kill();
    for server in [&victim, &spare] {
        let supervisor = node.pid_of(server, true);
        signal(node.pid_of(server, false), Signal::KILL);
        wait_until("the server to die", || !is_running(supervisor));
    }
    node.start();

    assert_ne!(node.active("next")["serverId"], spare["serverId"]);
    let ended = node.options("victim").expect(200);
    assert_eq!((text(&ended["status"]), &ended["exitCode"]), ("DEALLOCATED", &json!(137)));
    assert_eq!(node.options("survivor").expect(200), survivor);
    first.assert_heard_by(&mut second);

    let game = node.pid_of(&survivor, false);
    node.release("survivor");
    assert!(!is_running(game));
}

#[test]
fn sigterm_answers_held_requests_and_the_queue_survives_it() {
    let mut node = Node::with_fleet(json!({ "process": gated() }));
    let address = node.address;
    let body = json!({ "buildId": "game", "region": "local", "sessionId": "match" }).to_string();
    let held = std::thread::spawn(move || {
        Connection::open(address)?.request("POST /AllocateServer?wait=60", &[], body.as_bytes())
    });
    node.wait_for_status("match", "PROVISIONING");
    node.stop();
    assert_eq!(held.join().unwrap().unwrap().expect(202)["status"], "PROVISIONING");

    node.write("gate", "");
    node.start();
    node.wait_for_status("match", "ACTIVE");
    assert_eq!(node.events("ServerStarted").len(), 1);
}

#[test]
fn a_file_is_applied_at_a_start_only_if_it_changed() {
    let mut node = Node::stopped(&[]);
    node.flags = vec!["-f".into(), node.fleet_file(json!({ "priority": 1 })).into()];
    node.start();
    node.apply(json!({ "priority": 2 }));
    for (in_file, expected) in [(1, 2), (3, 3)] {
        node.stop();
        node.fleet_file(json!({ "priority": in_file }));
        node.start();
        assert_eq!(node.fleet()["spec"]["priority"], expected);
    }
}

#[test]
fn a_start_that_cannot_work_is_refused_with_the_reason() {
    let mut node = Node::with_fleet(json!({}));
    let same_port = node.address.to_string();
    for listen in ["127.0.0.1:0", &same_port] {
        assert_contains(
            node.cli_error(&["serve", "--listen", listen]),
            &format!("another node (process {})", node.pid()),
        );
    }
    node.stop();
    let refusal =
        |flags: &[&str]| node.cli_error(&[&["serve", "--listen", &same_port], flags].concat());
    assert_contains(refusal(&["--node", "another-name"]), "belongs to node");
    assert_contains(refusal(&["--public-address", "ws://host"]), "--public-address");
    assert_contains(refusal(&["--trust", "everyone"]), "--trust");

    // SQLite keeps the user's version at this offset.
    let store = node.data_dir.join("matchyard.db");
    let mut bytes = fs::read(&store).unwrap();
    bytes[63] = 99;
    fs::write(&store, &bytes).unwrap();
    assert_contains(refusal(&[]), "has format 99");
    assert_eq!(fs::read(&store).unwrap(), bytes);
}

#[test]
fn a_server_that_a_restored_store_does_not_know_keeps_its_players_and_is_never_offered() {
    let mut node = Node::with_fleet(json!({}));
    let store = node.data_dir.join("matchyard.db");
    node.stop();
    let backup = fs::read(&store).unwrap();
    node.start();
    let forgotten = node.active("forgotten");
    let (mut first, mut second) = (Player::join(&forgotten), Player::join(&forgotten));
    node.stop();
    fs::write(&store, backup).unwrap();
    node.start();

    assert_ne!(node.active("next")["port"], forgotten["port"]);
    wait_until("its players to be counted", || node.list("servers")[0]["players"] == 2);
    first.assert_heard_by(&mut second);
    let game = node.pid_of(&forgotten, false);
    drop((first, second));
    wait_until("the stray to be stopped", || !is_running(game));
}

//! Games that fail to start, or fail once they have.

use super::*;

#[test]
fn a_reason_has_the_last_lines_and_a_hint_but_no_value_from_env() {
    let fails = r#"seq 100000; echo "key $KEY"; echo './game: error while loading shared libraries: libssl.so.1.1' >&2; exit 127"#;
    let node = Node::with_fleet(json!({ "process": script(fails), "env": { "KEY": "hunter2" } }));
    assert_contains(
        &node.settled("match")["reason"],
        "status 127 before it was ready; its last lines: 100000 | key $(KEY) | ./game: error while loading shared \
         libraries: libssl.so.1.1; hint: install that library",
    );
}

#[test]
#[ignore = "needs perl"]
fn a_game_that_cannot_bind_a_port_in_time_wait_gets_another() {
    let node = Node::started(&[]);
    // More than the failures that make a fleet fail.
    for port in node.ports.first..node.ports.first + 5 {
        let listener = std::net::TcpListener::bind(("127.0.0.1", port)).unwrap();
        let player = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        // The end that closes first is the one that waits.
        drop((listener.accept().unwrap(), listener, player));
    }
    let binds = r#"socket(S, 2, 1, 0); bind(S, pack("Snx12", 2, $ENV{GAME_PORT})) or die $!; listen(S, 9); sleep"#;
    node.apply(json!({ "process": { "command": ["perl", "-e", binds] }, "probe": {} }));
    assert!(node.active("match")["port"].as_u64() >= Some((node.ports.first + 5).into()));
    assert_contains(&node.events("ServerStopping")[0]["message"], "TIME_WAIT");
}

#[test]
fn a_build_that_crashes_after_it_is_ready_replaces_no_server_and_fails_the_wait() {
    let node = Node::started(&[]);
    node.apply_and_wait(json!({ "buffer": 1 }));
    let good = node.list("servers")[0]["serverId"].take();
    let crashes = beside_server("until [ -e $MATCHYARD_SERVER_ID ]; do sleep 0.02; done; exit 139");
    let file = node.fleet_file(
        json!({ "buffer": 1, "process": crashes, "updateStrategy": { "minReadySeconds": 600 } }),
    );
    std::thread::scope(|scope| {
        let waiting =
            scope.spawn(|| node.cli_error(&["apply", "--wait", "--timeout", "60", "-f", &file]));
        wait_until("the wait to fail", || {
            let ready = node.list("servers?state=empty");
            ready.iter().for_each(|it| _ = node.write(text(&it["serverId"]), ""));
            waiting.is_finished()
        });
        assert_contains(waiting.join().unwrap(), "Crashing");
    });
    assert_eq!(node.server(text(&good))["state"], "empty");
}

#[test]
fn a_game_that_closes_its_port_is_unreachable_until_it_opens_it_again() {
    let closes = "until [ -e close ]; do sleep 0.02; done; kill $!; until [ -e open ]; do sleep 0.02; done; serve";
    let node = Node::started(&[]);
    let probe = json!({ "type": "port", "periodSeconds": 0.05 });
    node.apply_and_wait(
        json!({ "process": beside_server(closes), "probe": probe, "buffer": 1, "maxReplicas": 1 }),
    );
    for (order, state) in [("close", "unreachable"), ("open", "empty")] {
        node.write(order, "");
        wait_until(state, || node.list("servers")[0]["state"] == state);
    }
}

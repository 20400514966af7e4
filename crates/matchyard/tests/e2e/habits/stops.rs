//! How a game is told to stop, and what happens to one that hangs.

use super::*;

#[test]
fn a_stop_command_takes_the_signals_place_and_a_deaf_game_is_still_killed() {
    let obeys = r#"trap 'echo signalled' TERM; read line; echo "saving on $line"; exit 7"#;
    let node = Node::with_fleet(
        json!({ "process": beside_server(obeys), "stop": { "command": "quit now\n" }, "stopGraceSeconds": 600 }),
    );
    node.active("obeys");
    assert_eq!(node.release("obeys")["exitCode"], 7);
    let output = logs_of(&node, "obeys");
    assert!(output.contains("saving on quit now\n") && !output.contains("signalled"), "{output}");
    node.assert_nothing_runs();

    node.apply(json!({ "stop": { "command": "quit" }, "stopGraceSeconds": 0.2 }));
    node.active("deaf");
    assert_eq!(node.release("deaf")["exitCode"], 137);
}

#[test]
fn a_wrapper_alone_gets_its_signal_and_stops_its_child_itself() {
    let wrapper = r#"trap 'kill $child; wait $child; exit $?' USR1; child=$!; : >trapped; wait"#;
    for (main_only, code) in [(true, 0), (false, 128 + Signal::USR1.as_raw())] {
        let stop = json!({ "signal": "SIGUSR1", "mainOnly": main_only });
        let node = Node::with_fleet(json!({ "process": beside_server(wrapper), "stop": stop }));
        node.active("match");
        wait_until("its trap", || node.path("trapped").exists());
        assert_eq!(node.release("match")["exitCode"], code);
    }
}

#[test]
fn a_hung_server_is_aborted_but_not_for_the_time_that_its_node_was_frozen() {
    let probe = json!({ "type": "http", "periodSeconds": 0.1, "hungSeconds": 4 });
    let node = Node::with_fleet(json!({ "probe": probe }));
    let game = node.pid_of(&node.active("match"), false);
    signal(game, Signal::STOP);
    wait_until("a poll to fail", || {
        node.list("servers")[0].to_string().contains("no complete reply")
    });
    signal(node.pid(), Signal::STOP);
    // The outage itself.
    std::thread::sleep(std::time::Duration::from_secs(5));
    signal(node.pid(), Signal::CONT);
    wait_until("more polls to fail", || node.list("servers")[0]["state"] != "occupied");
    signal(game, Signal::CONT);
    wait_until("an answer", || !node.events("ServerReachable").is_empty());

    signal(game, Signal::STOP);
    let ended = node.wait_for_status("match", "DEALLOCATED");
    assert_eq!([&ended["reasonCode"], &ended["exitCode"]], [&json!("UNHEALTHY"), &json!(134)]);
}

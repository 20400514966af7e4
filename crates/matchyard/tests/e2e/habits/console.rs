//! A game's input, its terminal, and what it takes of the machine.

use std::io::Write;
use std::process::Stdio;

use super::*;

const READS_ITS_CONSOLE: &str =
    r#"while IFS= read -r line; do echo "heard <$line>"; done; echo input-ended"#;

#[test]
fn the_input_stays_open_through_a_restart_and_takes_an_admins_lines_unrecorded() {
    for tty in [false, true] {
        let mut node = Node::with_fleet(
            json!({ "process": with(beside_server(READS_ITS_CONSOLE), json!({ "tty": tty })) }),
        );
        let server = text(&node.active("match")["serverId"]).to_owned();
        node.kill();
        node.start();
        node.cli(&["console", &server, "rcon  $(é)", "secret"]);
        wait_for_output(&node, "match", "heard <rcon  $(é) secret>");
        let output = logs_of(&node, "match");
        assert!(
            !output.contains("input-ended") && output.matches("secret").count() == 1,
            "{output}"
        );
        assert_eq!(node.events("ConsoleUsed")[0]["by"], "admin");
        assert!(!(json!(node.list("events")).to_string() + &node.log()).contains("secret"));

        assert_contains(node.cli_error(&["console", &server, "one\ntwo"]), "must be one line");
        assert_contains(node.cli_error(&["console", &server, &"x".repeat(1001)]), "1000 bytes");
        node.release("match");
        assert_contains(node.cli_error(&["console", &server, "late"]), "has gone");
    }
}

#[test]
fn an_attached_console_types_each_line_and_shows_only_new_output() {
    let node = Node::with_fleet(
        json!({ "process": beside_server(&format!("echo earlier; {READS_ITS_CONSOLE}")) }),
    );
    let server = node.active("match")["serverId"].take();
    wait_for_output(&node, "match", "earlier");
    let mut attached = node.command(&["console", text(&server)]);
    let mut attached = attached
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = attached.stdin.take().unwrap();
    input.write_all(b"one\r\ntwo\n").unwrap();
    wait_for_output(&node, "match", "heard <two>");
    node.release("match");
    let output = attached.wait_with_output().unwrap();
    assert!(
        output.status.success() && output.stdout.starts_with(b"heard <one>\nheard <two>\n"),
        "{output:?}"
    );
}

#[test]
fn a_terminals_output_is_logged_as_plain_text() {
    let prints =
        r"[ -t 0 ] && [ -t 1 ] && [ -t 2 ] && printf '\033[31mred\033[0m\r\n1%%\r2%%\n'; serve";
    let node = Node::with_fleet(json!({ "process": with(script(prints), json!({ "tty": true })) }));
    node.active("match");
    assert_eq!(node.release("match")["exitCode"], 0);
    assert!(logs_of(&node, "match").starts_with("red\n1%\n2%\n"));
}

#[test]
fn a_program_that_holds_its_output_back_from_a_pipe_does_not_from_a_terminal() {
    let holds = "(echo held back; sleep 600) | grep . & serve";
    let node = Node::with_fleet(json!({ "process": with(script(holds), json!({ "tty": true })) }));
    node.active("match");
    wait_for_output(&node, "match", "held back");
}

#[test]
fn top_counts_a_servers_whole_tree_and_puts_the_heaviest_first() {
    let node = Node::with_fleet(json!({}));
    let idle = node.active("idle")["serverId"].take();
    // It is short commands that use the processor, and no process that stays.
    node.apply(json!({ "process": beside_server("while :; do (exit); done") }));
    let busy = node.active("busy")["serverId"].take();
    let top: Vec<Value> = serde_json::from_str(&node.cli(&["top", "-o", "json"])).unwrap();
    assert_eq!(Vec::from_iter(top.iter().map(|it| &it["serverId"])), [&busy, &idle]);
    assert!(
        top[0]["cpuCores"].as_f64() > Some(0.0) && top[1]["memoryBytes"].as_u64() > Some(1 << 20)
    );
    assert_contains(node.cli(&["describe", "server", text(&idle)]), "MiB");
    let metrics = crate::monitoring::metrics(&node);
    ["cpu_cores", "memory_bytes"].iter().for_each(|it| {
        assert_contains(&metrics, &format!("matchyard_fleet_{it}{{fleet=\"game\"}}"))
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_console_the_usage_and_the_files_are_reached_through_another_node() {
    let postgres = Postgres::started();
    let [mut home, other] = postgres.nodes(["home", "other"]);
    let saves = r#"read line; yes "$line" | head -c 2500000 >"$HOME/saved"; echo saved; wait"#;
    home.apply(json!({ "process": beside_server(saves), "keepFiles": ["saved"] }));
    let server = other.active("match")["serverId"].take();
    assert_contains(other.cli(&["top"]), text(&server));
    other.cli(&["console", text(&server), "note"]);
    wait_for_output(&other, "match", "saved");
    other.release("match");
    other.cli(&["files", "--session", "match", "--to", other.path("to").to_str().unwrap()]);
    assert!(std::fs::read(other.path("to/saved")).unwrap() == b"note\n".repeat(500_000));

    other.active("next");
    home.stop();
    assert_contains(
        &other.admin("GET /v1/servers/usage", json!({})).body["missing"],
        "node home is silent",
    );
}

//! Metrics, structured logs and the event stream.

use std::io::{BufRead, BufReader, Lines, Write};
use std::net::TcpStream;
use std::process::Command;

use crate::support::*;

/// HTTP/1.0, so that the body comes without chunks.
fn lines_of(node: &Node, target: &str, header: &str) -> Lines<BufReader<TcpStream>> {
    let mut stream = TcpStream::connect(node.address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "GET {target} HTTP/1.0\r\n{header}\r\n\r\n").unwrap();
    let mut lines = BufReader::new(stream).lines();
    assert_contains(lines.next().unwrap().unwrap(), "200 OK");
    lines.find(|line| line.as_ref().unwrap().is_empty());
    lines
}

pub fn metrics(node: &Node) -> String {
    lines_of(node, "/metrics", "Host: localhost").map(|line| line.unwrap() + "\n").collect()
}

/// A match that is over, one that is playing, one that waits, and one that has failed.
fn eventful_node() -> Node {
    let node = Node::with_fleet(json!({ "maxReplicas": 1 }));
    node.active("over");
    node.release("over");
    node.active("playing");
    node.allocate("waiting").expect(202);
    node.apply(json!({ "name": "broken", "process": { "command": ["no-such-game"] } }));
    node.cli_error(&["allocate", "broken"]);
    node
}

#[test]
fn metrics_count_what_happened_and_name_no_id() {
    let node = eventful_node();
    node.register("a-server", json!({ "landType": "a-land" })).expect(200);
    node.place("group", 2).expect(503);
    node.post(
        "/gameserverallocation",
        json!({ "gameServerSelectors": [{ "matchLabels": { "no": "such" } }] }),
    )
    .expect(429);
    let page = metrics(&node);
    for line in [
        r#"matchyard_servers{fleet="game",state="occupied"} 1"#,
        r#"matchyard_servers{fleet="(registered)",state="empty"} 1"#,
        r#"matchyard_fleet_condition{condition="AtMaximum",fleet="game"} 1"#,
        r#"matchyard_session_wait_seconds_count{fleet="game"} 2"#,
        r#"matchyard_server_start_seconds_count{fleet="game"} 2"#,
        r#"matchyard_failures_total{kind="SessionFailed"} 1"#,
        r#"matchyard_sessions_ended_total{reason="DEALLOCATE_REQUESTED"} 1"#,
        "matchyard_waiting_sessions 1",
        "matchyard_refusals_total 2",
    ] {
        assert_contains(&page, &format!("\n{line}\n"));
    }
    assert!(
        !["playing", "game-", "a-server", "a-land"].iter().any(|id| page.contains(id)),
        "{page}"
    );
    node.cli(&["delete", "fleet", "game", "--force"]);
    wait_until("its series to go", || !metrics(&node).contains("\"game\""));
}

#[test]
#[ignore = "needs promtool"]
fn promtool_takes_the_metrics_the_alerts_and_grafanas_queries() {
    let node = eventful_node();
    let page = metrics(&node);
    let scraped = std::fs::File::open(node.write("metrics", &page)).unwrap();
    succeed(Command::new("promtool").args(["check", "metrics"]).stdin(scraped));
    succeed(
        Command::new("promtool")
            .args(["test", "rules"])
            .arg(in_repository("crates/matchyard/tests/monitoring/alerts_test.yml")),
    );

    let [alerts, grafana] = ["alerts.yml", "grafana.json"].map(|name| {
        std::fs::read_to_string(in_repository("deploy/monitoring").join(name)).unwrap()
    });
    let board: Value = serde_json::from_str(&grafana.replace("$__rate_interval", "1m")).unwrap();
    let targets =
        board["panels"].as_array().unwrap().iter().flat_map(|it| it["targets"].as_array().unwrap());
    let rules: Vec<_> = targets
        .enumerate()
        .map(|(n, it)| json!({ "record": format!("panel:{n}"), "expr": it["expr"] }))
        .collect();
    let panels = node.write(
        "panels.yml",
        json!({ "groups": [{ "name": "panels", "rules": rules }] }).to_string(),
    );
    succeed(Command::new("promtool").args([
        "check",
        "rules",
        &panels,
        &node.write("alerts.yml", &alerts),
    ]));
    for name in (alerts + &grafana)
        .split(|c: char| c != '_' && !c.is_alphanumeric())
        .filter(|it| it.starts_with("matchyard_"))
    {
        assert!(page.lines().any(|line| line.split([' ', '{']).next() == Some(name)), "{name}");
    }
}

#[test]
fn json_logs_are_one_object_to_a_line_with_their_ids() {
    let mut node = Node::started(&["--log-format", "json"]);
    node.apply(json!({}));
    let session = node.active("a \"match\"");
    signal(node.pid_of(&session, false), Signal::KILL);
    node.wait_for_status("a \"match\"", "DEALLOCATED");
    node.stop();
    let lines: Vec<Value> =
        node.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let end = lines.iter().find(|line| line["session"] == session["sessionId"]).unwrap();
    assert_eq!([&end["server"], &end["fleet"]], [&session["serverId"], &json!("game")]);
    assert_contains(&end["message"], "ended: the server");
}

fn next_event(stream: &mut Lines<BufReader<TcpStream>>) -> Value {
    stream
        .find_map(|line| Some(serde_json::from_str(line.unwrap().strip_prefix("data: ")?).unwrap()))
        .unwrap()
}

#[test]
fn a_matchmaker_follows_its_sessions_and_resumes_after_a_restart() {
    let mut node = Node::with_fleet(json!({}));
    let bearer = format!("Authorization: Bearer {}", node.create_token("matchmaker"));
    let mut stream = lines_of(&node, "/v1/events/stream", &bearer);
    let session = node.active("match");
    let active = next_event(&mut stream);
    assert_eq!(
        [&active["kind"], &active["sessionId"], &active["port"]],
        [&json!("SessionActive"), &json!("match"), &session["port"]]
    );

    node.stop();
    node.start();
    node.release("match");
    let mut stream = lines_of(
        &node,
        "/v1/events/stream",
        &format!("{bearer}\r\nLast-Event-ID: {}", active["id"]),
    );
    let ended = next_event(&mut stream);
    assert_eq!([&ended["kind"], &ended["reasonCode"]], ["SessionEnded", "DEALLOCATE_REQUESTED"]);

    let mut lost = lines_of(&node, "/v1/events/stream?after=999999", &bearer);
    assert_eq!(lost.next().unwrap().unwrap(), "event: gap");
    node.cli(&["token", "revoke", "matchmaker"]);
    node.active("later");
    assert!(stream.map_while(Result::ok).all(|line| !line.contains("later")));
}

#[test]
fn a_stream_about_one_name_gets_all_of_its_events_and_no_others() {
    let node = Node::started(&[]);
    node.register("server", json!({})).expect(200);
    let bearer = format!("Authorization: Bearer {TOKEN}");
    let [mut one, mut all] = ["match-7", "server"]
        .map(|name| lines_of(&node, &format!("/v1/events/stream?about={name}"), &bearer));
    let ids = Vec::from_iter((0..100).map(|number| format!("match-{number}")));
    for id in &ids {
        node.active(id);
    }
    node.release("match-7");
    for kind in ["SessionActive", "SessionEnded"] {
        assert!(includes(&next_event(&mut one), &json!({ "kind": kind, "sessionId": "match-7" })));
    }
    ids.iter().for_each(|id| assert_eq!(next_event(&mut all)["sessionId"], **id));
}

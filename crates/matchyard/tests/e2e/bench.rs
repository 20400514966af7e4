//! `matchyard bench`: that it counts truly, and notices what it checks for. Not how fast anything is.

use std::process::Output;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;

use crate::support::*;

fn run(node: &Node, flags: &str) -> Output {
    node.try_cli(&["bench", "-o", "json"].into_iter().chain(flags.split(' ')).collect::<Vec<_>>())
}

fn bench(node: &Node, flags: &str) -> (bool, Value) {
    verdict(run(node, flags))
}

fn verdict(output: Output) -> (bool, Value) {
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.success(), report)
}

#[test]
fn its_count_is_the_nodes_and_it_leaves_no_server_and_no_token() {
    let node = Node::started(&[]);
    let (is_clean, report) =
        bench(&node, "--servers 5 --clients 8 --rate 100 --seconds 4 --heartbeat-seconds 0.1");
    assert!(is_clean && report["deallocations"].as_u64() > Some(0), "{report}");
    assert_eq!(report["allocations"], node.list("sessions?finished=true").len());
    assert!(report["limits"].as_object().unwrap().values().all(|it| it.as_f64() >= Some(0.0)));
    assert!(["servers", "sessions", "tokens"].iter().all(|it| node.list(it).is_empty()));
}

#[test]
fn at_a_low_rate_idle_clients_end_sessions_and_the_run_lasts_its_time() {
    let node = Node::started(&[]);
    let (is_clean, report) = bench(&node, "--servers 5 --rate 1 --seconds 5 --hold 0.1");
    assert!(is_clean && report["ranOutOfServers"] == false, "{report}");
    assert_eq!([&report["allocations"], &report["unsent"]], [5, 0]);
    assert!(report["deallocations"].as_u64() > Some(0), "{report}");
    assert!(report["allocationsPerSecond"].as_f64() <= Some(1.0), "{report}");
}

#[test]
fn it_says_what_it_needs() {
    let node = Node::started(&[]);
    for role in ["matchmaker", "server"] {
        let token = node.create_token(role);
        let output = node.command(&["bench"]).env("MATCHYARD_TOKEN", token).output().unwrap();
        assert_contains(String::from_utf8_lossy(&output.stderr), "needs an admin's token");
    }
    assert_eq!(run(&node, "--servers 1 --request {}").status.code(), Some(2));
}

#[test]
fn sessions_that_are_held_use_each_server_once() {
    let node = Node::started(&[]);
    let (is_clean, report) = bench(&node, "--servers 30 --seconds 3 --hold 60 --keep");
    assert!(is_clean && report["ranOutOfServers"] == true, "{report}");
    assert_eq!([&report["allocations"], &report["deallocations"]], [30, 0]);
    assert_eq!(node.list("servers?state=occupied").len(), 30);
}

#[test]
fn it_drives_the_agones_door_until_no_server_is_left() {
    let node = Node::started(&["--trust", "none"]);
    (0..9).for_each(|it| {
        let server = json!({ "serverId": format!("s{it}"), "landType": "arena", "host": "a.invalid", "port": 7000, "maxSessions": 1 });
 node.admin("POST /v1/provisioning/servers/register", server).expect(200);
    });
    let (is_clean, report) = bench(&node, "--agones --clients 4 --seconds 10");
    assert!(is_clean && report["allocations"] == 9, "{report}");
}

#[test]
#[ignore = "needs openssl"]
fn it_presents_a_client_certificate() {
    let mut node = Node::stopped(&["--trust", "none"]);
    ["node", "client"].into_iter().for_each(|name| make_certificate(&node.path(""), name));
    for (flag, file) in [
        ("--tls-cert", "node.pem"),
        ("--tls-key", "node.key"),
        ("--tls-client-ca", "client-ca.pem"),
    ] {
        node.flags.extend([flag.into(), node.path(file).into()]);
    }
    node.start();
    let run = |identity: &[&str]| {
        let url = format!("https://localhost:{}", node.address.port());
        let mut command = node.command(&[
            "bench",
            "--agones",
            "--seconds",
            "1",
            "--clients",
            "1",
            "--url",
            &url,
            "--tls-ca",
            "node-ca.pem",
        ]);
        String::from_utf8(
            command
                .args(identity)
                .current_dir(node.path(""))
                .env_remove("MATCHYARD_ADMIN_TOKEN")
                .output()
                .unwrap()
                .stderr,
        )
        .unwrap()
    };
    assert_contains(run(&[]), "401");
    assert_contains(
        run(&["--tls-cert", "client.pem", "--tls-key", "client.key"]),
        "needs free servers",
    );

    let url = format!("https://localhost:{}", node.address.port());
    let mut whole_cycles = node.command(&["bench", "--url", &url, "--tls-ca", "node-ca.pem"]);
    whole_cycles.args(["--servers", "1", "--seconds", "1", "--clients", "1"]);
    succeed(whole_cycles.current_dir(node.path("")));
    node.stop();
    node.flags.clear();
    node.start();
    assert_contains(node.cli(&["events"]), "token \"bench-");
}

/// An allocator that answers each request by its number, and refuses any that has a token.
fn answered(reply: fn(u32) -> (StatusCode, String), delay: Duration, flags: &str) -> Output {
    let (sandbox, runtime) = (Node::stopped(&[]), tokio::runtime::Runtime::new().unwrap());
    let count = std::sync::Arc::new(AtomicU32::new(0));
    let allocate = move |headers: HeaderMap| {
        let reply = match headers.contains_key("authorization") {
            true => (StatusCode::BAD_REQUEST, "that token is not for me".into()),
            false => reply(count.fetch_add(1, Ordering::Relaxed)),
        };
        async move {
            tokio::time::sleep(delay).await;
            reply
        }
    };
    let listener = runtime.block_on(tokio::net::TcpListener::bind(sandbox.address)).unwrap();
    runtime.spawn(async {
        axum::serve(listener, axum::Router::new().route("/gameserverallocation", post(allocate)))
            .await
    });
    run(&sandbox, flags)
}

fn server(number: u32) -> (StatusCode, String) {
    (StatusCode::OK, json!({ "gameServerName": number.to_string() }).to_string())
}

#[test]
fn a_reply_that_is_no_allocation_is_quoted() {
    let complaint = |reply| {
        let output = answered(reply, Duration::ZERO, "--agones --rate 1 --seconds 1");
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    assert_contains(complaint(|_| (StatusCode::OK, "<html>".into())), "200 OK: <html>");
    assert_contains(
        complaint(|_| (StatusCode::TOO_MANY_REQUESTS, "slow down".into())),
        "slow down",
    );
}

#[test]
fn a_server_that_is_given_twice_fails_the_run() {
    let (is_clean, report) = verdict(answered(
        |number| server(number.max(1)),
        Duration::ZERO,
        "--agones --rate 5 --seconds 1",
    ));
    assert!(!is_clean && report["givenTwice"] == 1 && report["limits"].is_null(), "{report}");
}

#[test]
fn a_fixed_rate_counts_the_time_that_a_request_waited_to_be_sent() {
    // The one client takes at least 100 ms for each, and they are due every 10 ms.
    let flags = "--agones --clients 1 --rate 100 --seconds 1";
    let (_, report) = verdict(answered(server, Duration::from_millis(100), flags));
    assert_eq!(report["unsent"], 100 - report["allocations"].as_u64().unwrap());
    let least = report["allocations"].as_f64().unwrap() * 90.0;
    assert!(report["allocateMs"]["max"].as_f64() >= Some(least), "{report}");
}

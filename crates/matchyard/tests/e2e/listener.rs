//! The listener's limits, and TLS.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

fn until_closed(mut stream: TcpStream) -> String {
    let mut said = Vec::new();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let outcome = stream.read_to_end(&mut said).map_err(|error| error.kind());
    assert!(matches!(outcome, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "{outcome:?}");
    String::from_utf8(said).unwrap()
}

fn begin(node: &Node, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(node.address).unwrap();
    stream.write_all(text.as_bytes()).unwrap();
    stream
}

#[test]
fn a_slow_or_huge_head_or_body_is_cut_off_and_an_idle_connection_is_not() {
    let node = Node::started(&[]);
    let mut idle = Connection::open(node.address).unwrap();
    idle.request("GET /healthz", &[], b"").unwrap();
    let head = "POST /AllocateServer HTTP/1.1\r\nHost: localhost\r\n";
    let starts = [
        "".into(),
        head.into(),
        format!("{head}Content-Length: 9\r\n\r\n{{"),
        format!("{head}Long: {}", "x".repeat(33_000)),
    ];
    let [nothing, half_a_head, half_a_body, huge] =
        starts.map(|text| begin(&node, &text)).map(until_closed);
    assert_eq!((&*nothing, &*half_a_head), ("", ""));
    assert!(
        half_a_body.starts_with("HTTP/1.1 408") && half_a_body.contains("REQUEST_TIMEOUT"),
        "{half_a_body}"
    );
    assert!(!huge.contains("HTTP/1.1 2"), "{huge}");
    assert_eq!(idle.request("GET /healthz", &[], b"").unwrap().status, 200);
}

#[test]
fn past_its_limits_a_node_refuses_with_retry_after_and_then_recovers() {
    let node = Node::started(&["--max-connections", "4"]);
    node.apply(json!({ "process": gated() }));
    let open = || {
        wait_for("a place", || {
            let mut connection = Connection::open(node.address).unwrap();
            (connection.request("GET /readyz", &[], b"").unwrap().status == 200)
                .then_some(connection)
        })
    };
    let mut connections = [(); 4].map(|()| open());
    for line in ["GET /GetServerOptions?sessionId=match", "POST /v1/provisioning/servers/register"]
    {
        let refused = node.request(line, &[], "{}");
        assert_contains(&refused.head, "retry-after");
        assert_eq!(refused.body["success"] == false, line.contains("provisioning"));
        assert_contains(&refused.expect(503)["error"]["message"], "--max-connections");
    }
    assert_eq!(node.request("GET /healthz", &[], "").status, 200);

    let request = json!({ "buildId": "game", "region": "local", "sessionId": "match" }).to_string();
    connections[0].request("POST /AllocateServer", &[], request.as_bytes()).unwrap().expect(202);
    // There are places for three of the four to wait. The one that is refused lets the server start.
    let wait = |mut connection: Connection| {
        let reply =
            connection.request("GET /GetServerOptions?sessionId=match&wait=60", &[], b"").unwrap();
        if reply.status == 429 {
            assert_contains(&reply.head, "retry-after");
            let unheld =
                connection.request("POST /AllocateServer?wait=60", &[], request.as_bytes());
            assert_eq!(unheld.unwrap().expect(202)["status"], "PROVISIONING");
            node.write("gate", "");
        }
        reply.body["status"] == "ACTIVE"
    };
    let served = std::thread::scope(|scope| {
        connections.map(|it| scope.spawn(|| wait(it))).map(|it| it.join().unwrap())
    });
    assert_eq!(served.iter().filter(|it| **it).count(), 3);
    open();
}

#[test]
fn sigterm_lets_a_request_that_is_still_arriving_finish() {
    let mut node = Node::started(&[]);
    node.register("server", json!({})).expect(200);
    let body = json!({ "buildId": "game", "region": "local", "sessionId": "match" }).to_string();
    let head = format!(
        "POST /AllocateServer HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let (mut stream, _idle) = (begin(&node, &head), begin(&node, ""));
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    signal(node.pid(), Signal::TERM);
    wait_until("it to stop listening", || TcpStream::connect(node.address).is_err());
    stream.write_all(body.as_bytes()).unwrap();
    assert_contains(until_closed(stream), "HTTP/1.1 202");
    node.stop();
    node.start();
    assert_eq!(node.options("match").expect(200)["status"], "ACTIVE");
}

#[test]
fn a_forwarded_address_counts_only_from_a_named_proxy() {
    for (proxy, claimed, status) in [
        ("127.0.0.1", "192.0.2.9", 200),
        ("127.0.0.1", "192.0.2.9, 198.51.100.1", 401),
        ("10.0.0.1", "192.0.2.9", 401),
    ] {
        let node = Node::started(&["--trust", "192.0.2.0/24", "--proxy", proxy]);
        let server =
            json!({ "serverId": "server", "landType": "game", "host": "0.0.0.0", "port": 9 })
                .to_string();
        node.request(
            "POST /v1/provisioning/servers/register",
            &[&format!("X-Forwarded-For: {claimed}")],
            server,
        )
        .expect(status);
        assert!(node.list("servers").iter().all(|it| it["ipAddress"] == "192.0.2.9"));
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs openssl"]
fn tls_serves_the_files_as_they_change_and_keeps_the_last_good_pair() {
    let mut node = Node::stopped(&[]);
    ["first", "second"].into_iter().for_each(|name| make_certificate(&node.path(""), name));
    let (certificate, key) = (node.path("live.pem"), node.path("live.key"));
    node.flags = vec![
        "--tls-cert".into(),
        certificate.clone().into(),
        "--tls-key".into(),
        key.clone().into(),
    ];
    let install = |node: &Node, file: &str, to| fs::copy(node.path(file), to).unwrap();
    assert_contains(node.refusal(), "--tls-cert");
    install(&node, "first.pem", &certificate);
    install(&node, "second.key", &key);
    assert_contains(node.refusal(), "cannot be used with");
    install(&node, "first.key", &key);
    node.start();

    let is_signed_by = |name: &str| {
        let mut get = node.command(&[
            "get",
            "fleets",
            "--url",
            &format!("https://localhost:{}", node.address.port()),
        ]);
        get.env("SSL_CERT_FILE", node.path(&format!("{name}-ca.pem")))
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(is_signed_by("first") && !is_signed_by("second"));
    assert!(!node.try_cli(&["get", "fleets"]).status.success(), "it answered plain HTTP");
    install(&node, "second.pem", &certificate);
    wait_until("the mismatch to be seen", || {
        assert!(is_signed_by("first"));
        node.log().contains("the last good certificate stays")
    });
    install(&node, "second.key", &key);
    wait_until("the new certificate", || is_signed_by("second"));
}

#[test]
fn callers_cannot_take_the_descriptors_that_servers_need() {
    let mut node = Node::stopped(&[]);
    node.start_through(&["/bin/sh", "-c", "ulimit -n 256 && exec \"$@\"", "sh"]);
    let follow = format!(
        "GET /v1/events/stream HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
    );
    let crowd = || (0..300).map(|n| begin(&node, if n % 20 == 0 { &follow } else { "" }));
    let _before: Vec<_> = crowd().collect();
    let probe = json!({ "type": "http", "periodSeconds": 0.1 });
    node.apply_and_wait(json!({ "buffer": 20, "maxReplicas": 21, "probe": probe }));
    let _after: Vec<_> = crowd().collect();

    let session = node.active("match");
    let _player = Player::join(&session);
    let server = format!("servers?serverId={}", text(&session["serverId"]));
    wait_until("the player to be counted", || node.list(&server)[0]["players"] == 1);
    assert!(!node.log().contains("Too many open files"), "{}", node.log());
}

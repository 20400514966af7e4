//! The three DSM calls.

use std::collections::HashSet;

use crate::support::*;

fn request(changes: Value) -> Value {
    with(json!({ "buildId": "game", "region": "local", "sessionId": "match" }), changes)
}

#[test]
fn a_session_passes_through_every_state_and_its_server_is_real() {
    let node = Node::with_fleet(json!({ "process": gated() }));
    let accepted = node.allocate("match").expect(202);
    assert_eq!(accepted["status"], "REQUESTED");
    let waiting =
        node.request("GET /GetServerOptions?sessionId=match&wait=0.05", &[], "").expect(200);
    assert_eq!(
        (text(&waiting["status"]), waiting.get("ipAddress"), waiting.get("port")),
        ("PROVISIONING", None, None)
    );

    node.write("gate", "");
    let active = node.post("/AllocateServer?wait=60", request(json!({}))).expect(202);
    assert_eq!(
        (&active["status"], &active["requestId"]),
        (&json!("ACTIVE"), &accepted["requestId"])
    );
    assert_eq!(
        active["ports"],
        json!([{ "name": "game", "port": node.ports.first, "protocol": "both" }])
    );
    Player::join(&active).assert_heard_by(&mut Player::join(&active));

    assert_eq!(
        node.deallocate("match").expect(202),
        json!({ "sessionId": "match", "status": "DEALLOCATING" })
    );
    let ended = node.request("GET /GetServerOptions?sessionId=match&wait=60", &[], "").expect(200);
    assert_eq!(
        (text(&ended["status"]), ended.get("ipAddress"), ended.get("port")),
        ("DEALLOCATED", None, None)
    );
    node.assert_nothing_runs();

    assert_eq!(node.deallocate("match").expect(202)["status"], "DEALLOCATED");
    let again = node.allocate("match").expect(202);
    assert_eq!(
        (&again["status"], &again["requestId"]),
        (&json!("DEALLOCATED"), &accepted["requestId"])
    );
    assert_eq!(node.events("ServerStarted").len(), 1);
}

#[test]
fn a_lost_reply_and_fifty_retries_at_once_take_one_server() {
    let node = Node::with_fleet(json!({}));
    let mut hung_up = Connection::open(node.address).unwrap();
    hung_up.send("POST /AllocateServer", &[], request(json!({})).to_string().as_bytes()).unwrap();
    drop(hung_up);

    let replies =
        at_once(50, |_| node.post("/AllocateServer?wait=60", request(json!({}))).expect(202));
    assert_eq!(replies[0]["status"], "ACTIVE");
    assert_eq!(replies.iter().collect::<HashSet<_>>().len(), 1);
    assert_eq!(node.events("ServerStarted").len(), 1);
    assert_eq!(node.processes().len(), 2, "one game and one supervisor");
}

#[test]
fn bad_requests_name_their_cause_and_change_nothing() {
    let node = Node::with_fleet(json!({}));
    node.active("taken");
    let body = |changes| request(changes).to_string();
    for (line, body, status, cause) in [
        (
            "POST /AllocateServer",
            r#"{"buildId":"game","region":"local"}"#.into(),
            400,
            "`sessionId`",
        ),
        ("POST /AllocateServer", body(json!({ "region": "" })), 400, "`region` must not be empty"),
        ("POST /AllocateServer", body(json!({ "buildId": 7 })), 400, "`buildId`"),
        ("POST /AllocateServer", body(json!({ "buildId": null })), 400, "`buildId`"),
        (
            "POST /AllocateServer",
            body(json!({ "buildId": "game " })),
            400,
            r#""game " is unknown; known builds: "game""#,
        ),
        (
            "POST /AllocateServer",
            body(json!({ "region": "mars" })),
            400,
            r#"regions of build "game": "local""#,
        ),
        (
            "POST /AllocateServer",
            body(json!({ "sessionId": "x".repeat(257) })),
            400,
            "limit is 256",
        ),
        ("POST /AllocateServer", body(json!({ "sessionId": "a\nb" })), 400, "control characters"),
        ("POST /AllocateServer", body(json!({ "metadata": { "map": 1 } })), 400, "`metadata.map`"),
        ("POST /AllocateServer", body(json!({ "padding": "x".repeat(1 << 20) })), 413, "64 KiB"),
        (
            "POST /AllocateServer",
            body(json!({ "sessionId": "taken", "region": "mars" })),
            409,
            "region",
        ),
        (
            "POST /AllocateServer",
            body(json!({ "sessionId": "taken", "metadata": { "a": "b" } })),
            409,
            "metadata",
        ),
        ("POST /AllocateServer", r#"["match","game","local"]"#.into(), 400, "JSON object"),
        ("POST /AllocateServer", "{".into(), 400, "not valid JSON"),
        ("POST /AllocateServer", body(json!({})) + "{}", 400, "not valid JSON: trailing"),
        ("POST /AllocateServer?wait=61", body(json!({})), 400, "`wait`"),
        ("POST /AllocateServer?wait=soon", body(json!({})), 400, "`wait`"),
        ("GET /AllocateServer", String::new(), 405, "GET"),
        ("GET /GetServerOptions", String::new(), 400, "`sessionId`"),
        ("GET /GetServerOptions?sessionId=match&wait=60", String::new(), 404, "match"),
        ("POST /DeallocateServer", body(json!({})), 404, "match"),
        ("POST /DeallocateServer", "{}".into(), 400, "`sessionId`"),
        ("GET /nowhere", String::new(), 404, "/nowhere"),
    ] {
        let error = node.request(line, &[], body).expect(status)["error"].take();
        assert_contains(text(&error["message"]), cause);
        assert!(error["code"].is_string() && error["retryable"] == false, "{error}");
    }
    assert_eq!((node.list("sessions").len(), node.list("servers").len()), (1, 1));
}

#[test]
fn bodies_as_people_save_them_are_one_request() {
    let node = Node::with_fleet(json!({}));
    let clean = node.allocate("café").expect(202);
    let saved = "\u{feff} {\r\n \"sessionId\" : \"café\", \"buildId\": \"game\",\r\n\"region\": \"local\", \"metadata\": null, \"new\": 1}\r\n";
    for body in [saved.into(), saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()]
    {
        let reply =
            node.request("POST /AllocateServer", &["Content-Type: text/plain"], body).expect(202);
        assert_eq!(reply["requestId"], clean["requestId"]);
    }
}

#[test]
fn ids_and_metadata_stay_text_and_reach_the_server_before_active() {
    let game = script(
        r#"cp "$MATCHYARD_SESSION_FILE" at-start; ln -sf "$MATCHYARD_SESSION_FILE" current; serve"#,
    );
    let node = Node::with_fleet(json!({ "process": game }));
    let read =
        |name| serde_json::from_slice::<Value>(&std::fs::read(node.path(name)).unwrap()).unwrap();
    for id in ["../../x", "$(GAME_PORT); 'x'", "-f a&b=c#d%41+\"é\"", ".."] {
        let metadata = json!({ id: "$(HOME)\n" });
        let session = node
            .post(
                "/AllocateServer?wait=60",
                request(json!({ "sessionId": id, "metadata": metadata })),
            )
            .expect(202);
        let file = |sessions| json!({ "serverId": session["serverId"], "draining": false, "sessions": sessions });
        assert_eq!(read("current"), file(json!([{ "sessionId": id, "metadata": metadata }])));
        assert_eq!(read("at-start"), file(json!([])));
        assert_contains(node.cli(&["get", "sessions", "--", id]), id);
        assert_contains(node.cli(&["logs", "--session", id]), "listening on");
        assert_contains(node.cli(&["deallocate", "--", id]), "DEALLOCATED");
    }
}

#[test]
fn without_capacity_sessions_wait_their_turn() {
    let node = Node::with_fleet(json!({ "maxReplicas": 1 }));
    node.active("first");
    for id in ["second", "third", "fourth"] {
        node.allocate(id).expect(202);
    }
    assert_contains(node.cli(&["get", "sessions", "third"]), "maxReplicas 1");
    node.release("third");
    node.release("first");
    node.wait_for_status("second", "ACTIVE");
    assert_eq!(node.options("fourth").body["status"], "REQUESTED");
    node.release("second");
    node.wait_for_status("fourth", "ACTIVE");
}

#[test]
fn a_launch_that_never_becomes_ready_fails_and_leaves_no_process() {
    let node = Node::with_fleet(
        json!({ "process": script("echo loading; sleep 600"), "provisionTimeoutSeconds": 1.5 }),
    );
    let failed = node.settled("match");
    assert_eq!(
        (text(&failed["status"]), text(&failed["reasonCode"])),
        ("FAILED", "PROVISION_TIMEOUT")
    );
    assert_contains(&failed["reason"], "has not bound tcp port");
    node.wait_for_fleet("replicas", 0);
    node.assert_nothing_runs();
    assert_eq!(node.deallocate("match").expect(202)["status"], "FAILED");
    assert_eq!(node.cli(&["logs", "--session", "match"]), "loading\n");
}

#[test]
fn a_failure_keeps_its_reason_until_retention_ends_and_then_everything_goes() {
    let node = Node::started(&["--failed-hold-seconds", "0.3", "--retention-seconds", "2"]);
    node.apply(json!({ "process": { "command": ["./no-such-game"] } }));
    let failed = node.settled("match");
    assert_eq!((text(&failed["status"]), text(&failed["reasonCode"])), ("FAILED", "LAUNCH_FAILED"));
    assert_contains(&failed["reason"], node.path("no-such-game").to_str().unwrap());
    assert_eq!(node.wait_for_status("match", "DEALLOCATED")["reason"], failed["reason"]);

    wait_until("the session to be forgotten", || node.options("match").status == 404);
    wait_until("the logs to be removed", || {
        node.data_dir.join("servers").read_dir().unwrap().count() == 0
    });
    wait_until("the events to be purged", || node.list("events").is_empty());
    assert_ne!(node.allocate("match").expect(202)["requestId"], failed["requestId"]);
}

#[test]
fn a_crashing_build_fails_its_session_with_the_exit_status() {
    let node = Node::with_fleet(json!({ "process": script("echo no map >&2; exit 3") }));
    let failed = node.settled("match");
    assert_eq!((text(&failed["status"]), &failed["exitCode"]), ("FAILED", &json!(3)));
    assert_contains(&failed["reason"], "exited with status 3");
    assert_eq!(node.events("ServerStarted").len(), 3);
    assert_eq!(node.cli(&["logs", "--session", "match"]), "no map\n");
}

#[test]
fn a_server_that_exits_ends_its_session() {
    let node = Node::with_fleet(json!({}));
    signal(node.pid_of(&node.active("match"), false), Signal::KILL);
    let ended = node.wait_for_status("match", "DEALLOCATED");
    assert_eq!((text(&ended["reasonCode"]), &ended["exitCode"]), ("SERVER_EXITED", &json!(137)));
    assert_contains(&ended["reason"], "SIGKILL");
}

#[test]
fn a_server_whose_session_left_while_it_started_is_free_and_then_stopped() {
    let node = Node::with_fleet(json!({ "process": gated(), "scaleDownZeroSeconds": 0.3 }));
    node.allocate("match").expect(202);
    assert_eq!(node.deallocate("match").expect(202)["status"], "DEALLOCATING");
    node.write("gate", "");
    node.wait_for_fleet("replicas", 0);
    assert_contains(&node.events("ServerStopping")[0]["message"], "no rule needs it");
    node.assert_nothing_runs();
}

#[test]
fn launches_in_flight_are_capped() {
    let node = Node::started(&["--max-starting", "2"]);
    node.apply(json!({ "process": gated() }));
    let ids = ["a", "b", "c", "d", "e"];
    ids.iter().for_each(|id| _ = node.allocate(id).expect(202));
    assert_eq!(node.list("servers").len(), 2);
    node.write("gate", "");
    assert_eq!(
        ids.iter().map(|id| node.active(id)["port"].take()).collect::<HashSet<_>>().len(),
        5
    );
}

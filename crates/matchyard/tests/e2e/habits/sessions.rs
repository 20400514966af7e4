//! Games that learn their match, or a second port, from their command line.

use super::*;

fn ask(node: &Node, id: &str, metadata: Value) -> Reply {
    let request =
        json!({ "buildId": "game", "region": "local", "sessionId": id, "metadata": metadata });
    node.post("/AllocateServer?wait=60", request)
}

fn per_session(body: &str) -> Value {
    let mut process = script(body);
    process["command"].as_array_mut().unwrap().push("-map=$(SESSION.map)".into());
    json!({ "process": process, "startPerSession": true, "env": { "MATCH": "$(SESSION_ID)", "SECRET": "hidden" } })
}

#[test]
fn a_sessions_values_stay_one_word_and_are_not_expanded_again() {
    let node = Node::with_fleet(per_session(
        r#"echo "$# <$1> <$MATCH>"; cat "$MATCHYARD_SESSION_FILE"; serve"#,
    ));
    let session = ask(&node, "a $(b)", json!({ "map": "two words; $(SECRET) $$" })).expect(202);
    assert_eq!(session["status"], "ACTIVE");
    let output = logs_of(&node, "a $(b)");
    assert_contains(&output, "1 <-map=two words; $(SECRET) $$> <a $(b)>");
    assert_contains(&output, r#""sessionId":"a $(b)""#);

    for (metadata, cause) in
        [(json!({}), "`metadata.map` is required"), (json!({ "map": "\0" }), "NUL")]
    {
        assert_contains(&ask(&node, "refused", metadata).expect(400)["error"]["message"], cause);
    }
    for field in ["buffer", "minReplicas", "sessionsPerServer"] {
        let file = node.fleet_file(with(per_session("serve"), json!({ field: 2 })));
        assert_contains(
            node.cli_error(&["apply", "-f", &file]),
            &format!("`{field}` cannot be used with `startPerSession`"),
        );
    }
}

#[test]
fn a_derived_port_is_the_first_plus_its_offset_and_the_whole_group_is_free() {
    let node = Node::started(&[]);
    let first = node.ports.first;
    let _stranger = std::net::UdpSocket::bind(("127.0.0.1", first + 2)).unwrap();
    let ports = json!([{ "name": "game" }, { "name": "query", "offset": 2 }]);
    node.apply(json!({ "process": script("echo $GAME_PORT+$QUERY_PORT; serve"), "ports": ports }));
    node.active("match");
    assert_contains(logs_of(&node, "match"), &format!("{}+{}", first + 1, first + 3));
}

//! The fleet file's defaults, and what it refuses.

use super::prelude::*;

#[test]
fn a_bare_fleet_gets_the_documented_defaults() {
    let mut yard = Harness::new();
    let bare = serde_json::from_value(json!({"name": "arena", "process": {"command": ["x"]}}));
    yard.run(Apply { node: yard.node, fleets: vec![bare.unwrap()] }).unwrap();
    assert_eq!(
        json!(yard.fleet().spec),
        json!({
            "name": "arena", "buildId": "arena", "region": "eu", "node": "main", "priority": 0,
            "labels": {}, "process": {"command": ["x"]}, "env": {},
            "portRange": {"start": 7000, "end": 7999},
            "ports": [{"name": "game", "protocol": "both"}],
            "probe": {"type": "port", "periodSeconds": 10},
            "sessionsPerServer": 1, "minReplicas": 0, "buffer": 0,
            "scaleUpThresholdPercent": 80, "scaleDownZeroSeconds": 60,
            "provisionTimeoutSeconds": 300, "stopGraceSeconds": 30,
            "updateStrategy": {"maxUnavailable": 0},
        })
    );
    assert_eq!(yard.core.maximum(yard.core.fleet_named("arena").unwrap()), 1000);
}

#[test]
fn an_impossible_fleet_is_refused_by_its_field() {
    let two_ports = json!([{"name": "game"}, {"name": "query"}]);
    for (fields, field) in [
        (json!({"name": ""}), "name"),
        (json!({"name": "Arena"}), "name"),
        (json!({"name": "a".repeat(64)}), "name"),
        (json!({"buildId": ""}), "buildId"),
        (json!({"region": "e\tu"}), "region"),
        (json!({"labels": {"": "x"}}), "labels"),
        (json!({"process": null}), "process"),
        (json!({"env": {"MATCHYARD_X": "1"}}), "env.MATCHYARD_X"),
        (json!({"env": {"GAME_PORT": "1"}}), "env.GAME_PORT"),
        (json!({"env": {"A=B": "1"}}), "env.A=B"),
        (json!({"portRange": {"start": 0, "end": 5}}), "portRange.start"),
        (json!({"portRange": {"start": 6, "end": 5}}), "portRange.end"),
        (json!({"portRange": {"start": 5, "end": 5}, "ports": two_ports}), "portRange"),
        (json!({"ports": []}), "ports"),
        (json!({"ports": [{"name": "a-b"}, {"name": "A_b"}]}), "ports.1.name"),
        (json!({"probe": {"type": "a2s", "path": "/x"}}), "probe.path"),
        (json!({"probe": {"type": "http", "path": "x"}}), "probe.path"),
        (json!({"probe": {"port": "query"}}), "probe.port"),
        (json!({"probe": {"periodSeconds": 0}}), "probe.periodSeconds"),
        (json!({"probe": {"type": "port"}, "emptySessionSeconds": 5}), "emptySessionSeconds"),
        (json!({"maxPlayers": 0}), "maxPlayers"),
        (json!({"sessionsPerServer": 0}), "sessionsPerServer"),
        (json!({"minReplicas": 3, "maxReplicas": 2}), "minReplicas"),
        (json!({"minReplicas": 1001}), "minReplicas"),
        (json!({"buffer": "100%"}), "buffer"),
        (json!({"buffer": u32::MAX}), "buffer"),
        (json!({"scaleUpThresholdPercent": 101}), "scaleUpThresholdPercent"),
        (json!({"provisionTimeoutSeconds": 0}), "provisionTimeoutSeconds"),
        (json!({"maxSessionSeconds": 0}), "maxSessionSeconds"),
        (json!({"connectUrl": "example.com"}), "connectUrl"),
        (json!({"connectUrl": "wss://a/$(QUERY_PORT)"}), "connectUrl"),
    ] {
        let refused =
            spec(fields.clone()).validate(BACKENDS).map(drop).map_err(|invalid| invalid.field);
        assert_eq!(refused, Err(field.into()), "{fields}");
    }
}

#[test]
fn unknown_fields_and_wrong_types_do_not_parse() {
    for fields in [
        json!({"minReplica": 1}),
        json!({"minReplicas": -1}),
        json!({"buffer": "many"}),
        json!({"buffer": "101%"}),
        json!({"stopGraceSeconds": "30s"}),
        json!({"probe": {"type": "ping"}}),
        json!({"updateStrategy": {"surge": 1}}),
        json!({"portRange": {"start": 1, "end": 65536}}),
    ] {
        assert!(
            serde_json::from_value::<FleetSpec>(definition(fields.clone())).is_err(),
            "{fields}"
        );
    }
}

#[test]
fn a_server_gets_the_documented_environment_and_nothing_else() {
    let yard = Harness::warm(json!({
        "minReplicas": 1, "maxPlayers": 8, "env": {"MAP": "harbour"},
        "ports": [{"name": "query"}, {"name": "game"}], "probe": {"type": "a2s"},
    }));
    let launch = &yard.orders[&yard.ready()[0]].launch;
    let paths = ServerPaths::from(
        [("PATH", "/bin"), ("HOME", "/h"), ("MATCHYARD_SESSION_FILE", "/s")]
            .map(|(name, value)| (name, value.into())),
    );
    assert_eq!(
        json!(launch.invocation(&paths).unwrap().env),
        json!({
            "GAME_PORT": "7001", "QUERY_PORT": "7000", "MAX_PLAYERS": "8", "MAP": "harbour",
            "MATCHYARD_SERVER_ID": launch.server_id, "MATCHYARD_FLEET": "arena",
            "MATCHYARD_REGION": "eu", "MATCHYARD_SESSION_FILE": "/s", "PATH": "/bin", "HOME": "/h",
        })
    );
    assert_eq!(launch.probe_port().port, 7000);
}

#[test]
fn a_node_that_could_not_serve_its_fleets_is_refused() {
    let mut yard = Harness::warm(json!({}));
    let hidden = StartNode(NodeConfig { public_address: None, ..node("main") });
    assert_eq!(yard.run_without_effect(hidden), Err(StartRefusal::NeedsAddress("arena".into())));
    let hidden = yard.start_node(NodeConfig { public_address: None, ..node("hidden") });
    let refusal = yard.run_without_effect(Apply { node: hidden, fleets: vec![spec(json!({}))] });
    assert!(refusal.unwrap_err().to_string().contains("has no public address"));
}

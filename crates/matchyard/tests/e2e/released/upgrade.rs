//! Today's program takes over from the released one, in the middle of matches.

use super::*;

/// Runs the released program with matches on, lets `change_over` end it, and starts today's.
fn upgrade(mut node: Node, change_over: impl FnOnce(&mut Node)) {
    let today = std::mem::replace(&mut node.program, released_program());
    let counters = json!({ "counters": { "rooms": { "capacity": 3 } } });
    let sdk = sdk_fleet(counters, json!({ "name": "sdk", "buildId": "sdk" }));
    let sdk = node.write("sdk.json", std::fs::read(node.fleet_file(sdk)).unwrap());
    node.flags.extend(["-f".into(), sdk.into()]);
    node.start();
    let game = Game::all(&node, 1).remove(0);
    game.call("POST /ready", json!({})).expect(200);
    wait_until("it to be free", || node.server(&game.id)["state"] == "empty");
    let selector =
        json!({ "gameServerSelectors": [{ "matchLabels": { "agones.dev/fleet": "sdk" } }] });
    node.allocate_as_agones(selector.clone()).expect(200);
    // The file is not changed, so no start may undo this.
    let changed = json!({ "priority": 5, "minReplicas": 0 });
    let changed = with(node.list("fleets?name=sdk")[0]["spec"].take(), changed);
    node.admin("POST /v1/fleets", json!({ "fleets": [changed] })).expect(200);
    wait_until("its spare to go", || node.list("servers").len() == 1);

    node.apply(json!({ "env": { "MAP": "dunes" } }));
    let outdated = node.active("outdated");
    let current = json!({ "env": { "MAP": "reef" }, "buffer": 1, "scaleDownZeroSeconds": 0 });
    node.apply_and_wait(current.clone());
    let playing = node.active("playing");
    node.active("finished");
    let gone = node.release("finished");
    let mut players = [&outdated, &playing].map(|it| (Player::join(it), Player::join(it)));
    wait_until("the players and the spare", || {
        let counts = node.list("servers?fleet=game").into_iter().map(|mut it| it["players"].take());
        counts.eq([2, 2, 0].map(Value::from))
    });
    let everything = |node: &Node| {
        let fleets =
            node.list("fleets").into_iter().map(|it| json!([it["generation"], it["spec"]]));
        let mut servers = node.list("servers");
        servers.iter_mut().for_each(|it| it["zeroSince"] = Value::Null);
        [fleets.collect(), servers, node.list("sessions"), node.list("sessions?finished=true")]
    };
    let before = everything(&node);

    change_over(&mut node);
    node.program = today;
    node.start();

    for (now, then) in everything(&node).into_iter().zip(before) {
        assert!(includes(&json!(now), &json!(then)), "{now:#?} lacks some of {then:#?}");
    }
    players.iter_mut().for_each(|(one, other)| one.assert_heard_by(other));
    assert_contains(node.cli(&["apply", "-f", &node.fleet_file(current)]), "unchanged");
    assert_contains(node.cli(&["logs", text(&gone["serverId"])]), "listening");

    // The old supervisors still take orders, and their SDK servers are heard.
    game.call("POST /ready", json!({})).expect(200);
    wait_until("it to be free again", || node.server(&game.id)["state"] == "empty");
    let mut watch = game.watch();
    node.allocate_as_agones(selector).expect(200);
    let labels = watch.until("Allocated")["object_meta"]["labels"].take();
    assert_eq!(labels["agones.dev/fleet"], "sdk");
    let old = text(&outdated["serverId"]);
    assert_contains(node.cli_error(&["console", old, "hello"]), "an earlier Matchyard started it");
    assert_contains(node.cli(&["top"]), old);
    let process = node.pid_of(&outdated, false);
    assert_eq!(node.release("outdated")["exitCode"], 0);
    assert!(!is_running(process));
    node.active("afterwards");
}

#[test]
#[ignore = "needs the released program"]
fn a_sqlite_store_is_taken_over() {
    upgrade(Node::stopped(&[]), Node::kill);
}

#[test]
#[ignore = "needs the released program, and PostgreSQL"]
fn a_postgres_store_is_taken_over() {
    let postgres = Postgres::started();
    upgrade(postgres.node("main"), Node::kill);
}

#[test]
#[ignore = "needs the released program"]
fn a_backup_is_taken_over() {
    upgrade(Node::stopped(&[]), |node| {
        let backup = node.path("backup.jsonl");
        node.stop();
        node.cli(&["backup", backup.to_str().unwrap()]);
        node.program = PROGRAM.into();
        node.cli(&["restore", "--replace", backup.to_str().unwrap()]);
    });
}

#[test]
#[ignore = "needs the released program"]
fn a_supervisor_that_the_store_does_not_know_is_taken_over_by_its_manifest() {
    let mut node = Node::stopped(&[]);
    let (today, backup) =
        (std::mem::replace(&mut node.program, released_program()), node.path("b"));
    node.start();
    node.cli(&["backup", backup.to_str().unwrap()]);
    node.apply(json!({}));
    let forgotten = node.active("forgotten");
    let (mut first, mut second) = (Player::join(&forgotten), Player::join(&forgotten));
    node.kill();
    node.program = today;
    node.cli(&["restore", "--replace", backup.to_str().unwrap()]);
    node.start();

    wait_until("its players to be counted", || node.list("servers")[0]["players"] == 2);
    first.assert_heard_by(&mut second);
    let process = node.pid_of(&forgotten, false);
    drop((first, second));
    wait_until("it to be stopped", || !is_running(process));
}

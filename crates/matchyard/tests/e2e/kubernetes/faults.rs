//! What goes wrong in clusters.

use std::process::Command;

use super::*;

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn a_pod_deleted_while_the_operator_was_down_is_never_offered_or_run_again() {
    let mut kube = Kube::started();
    kube.deploy_and_wait(json!({ "minReplicas": 2 }), 2);
    kube.node.active("match");
    let old: Vec<_> = kube.node.list("servers").iter().map(|it| it["serverId"].clone()).collect();
    kube.node.kill();
    kube.kubectl(&["delete", "pods", "--all"]);
    kube.node.start();

    assert!(!old.contains(&kube.node.active("next")["serverId"]));
    assert_contains(&kube.node.wait_for_status("match", "DEALLOCATED")["reason"], "lost its pod");
    assert!(kube.list("pods").iter().all(|pod| !old.contains(&pod["metadata"]["name"])));
}

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn a_pod_that_cannot_run_shows_its_cause_and_leaves_no_server_stuck() {
    let kube = Kube::started();
    let never_pulled =
        json!({ "spec": { "containers": [{ "name": "server", "imagePullPolicy": "Never" }] } });
    let no_program =
        json!({ "spec": { "containers": [{ "name": "server", "command": ["/missing"] }] } });
    for (changes, cause) in [
        (json!({ "image": "missing:1", "template": never_pulled }), "ErrImageNeverPull"),
        (json!({ "template": no_program }), "its program cannot be run"),
        (
            json!({ "nodeSelector": { "no": "such-node" }, "provisionTimeoutSeconds": 5 }),
            "Unschedulable",
        ),
    ] {
        kube.deploy(with(json!({ "minReplicas": 1 }), changes));
        kube.wait_for_status("gsd", cause);
        let has_cause = |event: &Value| text(&event["message"]).contains(cause);
        let failed = wait_for("the launch to fail", || {
            kube.node.events("LaunchFailed").into_iter().find(has_cause)
        });
        wait_until("its server to go", || {
            kube.node.list("servers").iter().all(|it| it["serverId"] != failed["serverId"])
        });
    }
    kube.deploy_and_wait(json!({ "minReplicas": 1 }), 1);
}

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn a_quota_refusal_causes_no_storm_and_is_recovered_from() {
    let kube = Kube::started();
    let quota = |pods: u32| json!({ "apiVersion": "v1", "kind": "ResourceQuota", "metadata": { "name": "few" }, "spec": { "hard": { "pods": pods } } });
    kube.apply(&quota(1));
    kube.wait_for_status("resourcequotas", "used");
    kube.deploy_and_wait(json!({ "minReplicas": 3 }), 1);
    kube.wait_for_status("gs", "exceeded quota");
    kube.wait_for_status("gsd", "exceeded quota");
    kube.apply(&quota(3));
    kube.wait_for_free(3);
    assert_eq!(
        (kube.node.events("ServerStarted").len(), kube.node.events("ServerStopping").len()),
        (3, 0)
    );
}

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn a_nodes_address_going_missing_ends_no_match() {
    let mut kube = Kube::started();
    kube.deploy_and_wait(json!({ "minReplicas": 1 }), 1);
    let session = kube.node.active("match");
    let mut game = Match::join(&session);
    let machine = kube.wait_for_status("gs", "Running")["status"]["nodeName"].take();
    kube.kubectl(&[
        "patch",
        "node",
        text(&machine),
        "--subresource=status",
        "--type=merge",
        "-p",
        r#"{"status":{"addresses":null}}"#,
    ]);
    // A restart, so that nothing remembered can stand in for the address.
    kube.node.kill();
    kube.node.start();
    let _third = Player::join(&session);
    wait_until("a poll", || kube.node.list("servers")[0]["players"] == 3);
    assert_eq!(kube.node.options("match").expect(200), session);
    kube.wait_for_status("nodes", "InternalIP");
    game.assert_still_on();
    assert!(kube.node.events("ServerUnreachable").is_empty());
}

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn a_rollout_survives_the_operator_being_killed_at_each_step() {
    let mut kube = Kube::started();
    kube.deploy_and_wait(json!({ "buffer": 3 }), 3);
    let session = kube.node.active("match");
    let mut game = Match::join(&session);
    kube.wait_for_free(3);

    kube.deploy(
        json!({ "buffer": 3, "image": "example-game:2", "updateStrategy": { "maxSurge": 1 } }),
    );
    for (kind, count) in
        [("ServerStarted", 5), ("ServerStopping", 1), ("ServerStarted", 7), ("ServerGone", 2)]
    {
        wait_until(kind, || kube.node.events(kind).len() >= count);
        kube.node.kill();
        kube.node.start();
    }
    kube.wait_for_status("gsd", "3 of 3 up to date and ready, 1 draining");
    wait_until("the old spares to go", || kube.node.list("servers").len() == 4);
    assert_eq!(
        (kube.node.events("ServerStarted").len(), kube.list("gs").len(), kube.list("pods").len()),
        (7, 4, 4)
    );
    assert_eq!(kube.node.options("match").expect(200), session);
    game.assert_still_on();
}

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn while_the_api_server_is_unreachable_matches_go_on_and_warm_servers_are_handed_out() {
    let mut kube = Kube::new();
    let proxy = reach_through_a_proxy(&mut kube.node);
    kube.node.start();
    kube.deploy_and_wait(json!({ "buffer": 3 }), 3);
    let (playing, doomed) = (kube.node.active("playing"), kube.node.active("doomed"));
    let mut game = Match::join(&playing);
    kube.wait_for_free(3);

    drop(proxy);
    kube.node.allocate("meanwhile").expect(202);
    let meanwhile = kube.node.options("meanwhile").expect(200);
    Match::join(&meanwhile).assert_still_on();
    kube.kubectl(&["delete", "pod", text(&doomed["serverId"])]);
    wait_until("its polls to fail", || !kube.node.events("ServerUnreachable").is_empty());
    assert_eq!(
        kube.node.options("doomed").body["status"],
        "ACTIVE",
        "unknown is never read as gone"
    );

    let _proxy = reach_through_a_proxy(&mut kube.node);
    kube.node.wait_for_status("doomed", "DEALLOCATED");
    kube.wait_for_mirror(&meanwhile);
    kube.wait_for_free(3);
    assert_eq!((kube.node.events("ServerStarted").len(), kube.list("gs").len()), (6, 5));
    game.assert_still_on();
}

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn a_lost_store_ends_no_match_and_hands_out_no_server_twice() {
    let mut kube = Kube::started();
    kube.deploy_and_wait(json!({ "buffer": 1 }), 1);
    let on_old_build = kube.node.active("old");
    let mut game = Match::join(&on_old_build);
    kube.deploy(json!({ "buffer": 1, "image": "example-game:2" }));
    kube.wait_for_status("gsd", "1 of 1 up to date and ready, 1 draining");
    let group = kube.node.place("group", 2).expect(200)["result"].take();
    kube.wait_for_free(1);
    // Nobody has joined this one, so only its mirrored session keeps it from being free.
    let unjoined = kube.node.active("unjoined");
    [&on_old_build, &unjoined, &json!({ "sessionId": group["landId"] })]
        .iter()
        .for_each(|it| kube.wait_for_mirror(it));
    kube.wait_for("four servers to run", "gs", |all| {
        (all.len() == 4 && all.iter().all(|it| it["status"]["phase"] == "Running")).then_some(())
    });
    let servers = |kube: &Kube| {
        kube.node
            .list("servers")
            .iter()
            .map(|it| (it["serverId"].to_string(), it["outdated"] == true))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let before = servers(&kube);

    kube.node.kill();
    std::fs::remove_dir_all(&kube.node.data_dir).unwrap();
    kube.node.start();
    assert_contains(kube.node.log(), "holds the lease");
    kube.wait_for_free(1);
    assert_eq!(servers(&kube), before);
    assert_eq!(
        (kube.node.active("old"), kube.node.active("unjoined")),
        (on_old_build, unjoined.clone())
    );
    assert_eq!(
        kube.node.place("group", 2).expect(200)["result"]["connectUrl"],
        group["connectUrl"]
    );
    assert_ne!(kube.node.active("new")["serverId"], unjoined["serverId"]);
    game.assert_still_on();
}

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn an_operator_whose_lease_is_taken_stops_and_leaves_its_servers() {
    let kube = Kube::started();
    kube.deploy_and_wait(json!({ "minReplicas": 1 }), 1);
    let mut game = Match::join(&kube.node.active("match"));
    let lease = format!("operator.{}", kube.group);
    kube.kubectl(&[
        "patch",
        "lease",
        &lease,
        "--namespace",
        "kube-system",
        "--type=merge",
        "-p",
        r#"{"spec":{"holderIdentity":"other"}}"#,
    ]);
    wait_until("the operator to stop", || !is_running(kube.node.pid()));
    assert_contains(kube.node.log(), "installation other has taken over");
    game.assert_still_on();
}

#[test]
#[ignore = "needs a Kubernetes cluster and PostgreSQL"]
fn another_node_takes_the_cluster_over_from_one_that_is_frozen_or_dead() {
    let (postgres, mut kube) = (Postgres::started(), Kube::new());
    let mut first = kube.another_operator();
    first.join("first", &postgres.url());
    kube.node.join("second", &postgres.url());
    first.start();
    kube.node.start();
    kube.deploy_and_wait(json!({ "buffer": 1 }), 1);
    let session = kube.node.active("match");
    let mut game = Match::join(&session);
    assert_contains(kube.node.cli(&["logs", "--session", "match"]), "joined");

    signal(first.pid(), Signal::STOP);
    ["frozen", "still frozen"].iter().for_each(|id| _ = kube.node.active(id));
    signal(first.pid(), Signal::CONT);
    assert_contains(kube.node.cli(&["get", "nodes", "second"]), "drives the cluster");
    wait_until("the first to be back", || kube.node.list("nodes")[0]["ready"] == true);

    kube.node.kill();
    ["dead", "still dead"].iter().for_each(|id| _ = first.active(id));
    first.release("frozen");
    wait_until("a spare", || first.list("fleets")[0]["freeReplicas"] == 1);
    assert_eq!((first.events("ServerStarted").len(), kube.list("gs").len()), (6, 5));
    assert_eq!(first.options("match").expect(200), session);
    game.assert_still_on();
}

/// The node reaches the API server for as long as the result is kept.
fn reach_through_a_proxy(node: &mut Node) -> Background {
    let port = node.ports.last.to_string();
    let config = json!({
        "current-context": "proxy",
        "contexts": [{ "name": "proxy", "context": { "cluster": "proxy" } }],
        "clusters": [{ "name": "proxy", "cluster": { "server": format!("http://127.0.0.1:{port}") } }],
    });
    node.env.push(("KUBECONFIG", node.write("kubeconfig", config.to_string()).into()));
    let mut proxy = Background::start(Command::new("kubectl").args(["proxy", "--port", &port]));
    proxy.after("Starting to serve").unwrap();
    proxy
}

#[test]
#[ignore = "needs a Kubernetes cluster and PostgreSQL"]
fn another_node_takes_the_cluster_over_from_one_that_alone_cannot_reach_it() {
    let (postgres, mut kube) = (Postgres::started(), Kube::new());
    let mut first = kube.another_operator();
    first.join("first", &postgres.url());
    kube.node.join("second", &postgres.url());
    let proxy = reach_through_a_proxy(&mut first);
    first.start();
    wait_until("it to drive", || first.cli(&["get", "nodes"]).contains("drives the cluster"));
    kube.node.start();
    kube.deploy_and_wait(json!({ "buffer": 1 }), 1);
    let mut game = Match::join(&first.active("match"));
    kube.wait_for_free(1);

    drop(proxy);
    ["warm", "cold"].iter().for_each(|id| _ = first.active(id));
    assert_contains(first.cli(&["get", "nodes", "second"]), "drives the cluster");
    game.assert_still_on();
}

#[test]
#[ignore = "needs a Kubernetes cluster"]
fn a_pods_input_stays_open_and_its_last_lines_say_why_it_could_not_start() {
    let kube = Kube::started();
    kube.deploy(json!({ "keepFiles": ["core"] }));
    kube.wait_for_status("gsd", "`keepFiles` cannot be used with `kubernetes`");

    let game = r#"exec 3<&0; read line <&3 & sleep 1; kill $! && echo "open, with $QUERY_PORT-$GAME_PORT"; exit 3"#;
    kube.deploy(json!({
        "minReplicas": 1,
        "ports": [{ "name": "game", "containerPort": 2456 }, { "name": "query", "offset": 2 }],
        "template": { "spec": { "containers": [{ "name": "server", "command": ["sh", "-c", game] }] } },
    }));
    kube.wait_for_status("gsd", "its last lines: open, with 2458-2456");
}

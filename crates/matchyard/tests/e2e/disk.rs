//! A disk that is full, and servers' output that would fill it.

use std::fs;

use crate::support::*;

/// Allocates until the store refuses, and shows that nothing was lost once `free` has made room.
fn survives_a_full_disk(node: &mut Node, fill: impl Fn(&Node), free: impl Fn(&Node)) {
    node.apply(json!({ "maxReplicas": 2 }));
    let (playing, dying) = (node.active("playing"), node.active("dying"));
    fill(node);
    let (refused, reply) = (0..5000)
        .map(|n| (n, node.allocate(&n.to_string())))
        .find(|(_, reply)| reply.status != 202)
        .unwrap();
    assert_contains(&reply.head, "retry-after");
    assert_eq!(reply.expect(500)["error"]["retryable"], true);
    assert_eq!(node.options(&refused.to_string()).status, 404);
    assert_eq!(node.options("playing").expect(200), playing);
    let supervisor = node.pid_of(&dying, true);
    signal(node.pid_of(&dying, false), Signal::KILL);
    wait_until("the server to die", || !is_running(supervisor));

    free(node);
    assert_eq!(node.wait_for_status("dying", "DEALLOCATED")["exitCode"], 137);
    node.allocate(&refused.to_string()).expect(202);
    node.kill();
    node.start();
    (0..=refused).for_each(|n| _ = node.options(&n.to_string()).expect(200));
    Player::join(&playing).assert_heard_by(&mut Player::join(&playing));
}

#[test]
fn a_store_that_cannot_grow_gives_retryable_errors_and_loses_nothing() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let limit = |node: &Node, current| {
        prlimit(
            Pid::from_raw(node.pid() as i32),
            Resource::Fsize,
            Rlimit { current, maximum: None },
        )
        .unwrap();
    };
    let written = |node: &Node| node.data_dir.join("matchyard.db-wal").metadata().unwrap().len();
    survives_a_full_disk(
        &mut Node::started(&[]),
        |node| limit(node, Some(written(node) + 100_000)),
        |node| limit(node, None),
    );
}

#[test]
#[ignore = "needs root"]
fn a_really_full_disk_gives_retryable_errors_and_loses_nothing() {
    let mut node = Node::on_sqlite(&[]);
    let disk = SmallDisk::under(&node, 4);
    node.start();
    let free = |node: &Node| fs::remove_file(node.data_dir.join("filler")).unwrap();
    survives_a_full_disk(&mut node, |_| drop(disk.fill("filler")), free);
}

fn printing(megabytes: u32) -> Value {
    let process = script(&format!("head -c {megabytes}000000 /dev/zero | tr '\\0' x; serve"));
    json!({ "process": process })
}

fn play(node: &Node, session: &str) -> Value {
    node.active(session);
    node.release(session)
}

fn logs(node: &Node, session: &str) -> String {
    node.cli(&["logs", "--session", session])
}

#[test]
fn past_the_cap_the_oldest_output_is_dropped_and_logs_says_so() {
    let mut node = Node::started(&["--max-kept-logs-mb", "3"]);
    node.apply(printing(1));
    let is_dropped = |node: &Node, session| logs(node, session).contains("output was dropped");
    ["a", "b", "c", "d"].iter().for_each(|session| _ = play(&node, session));
    wait_until("the first to be dropped", || is_dropped(&node, "a"));
    assert!(logs(&node, "c").len() > 1_000_000);

    // What an earlier run left counts too, and a server that runs does not.
    node.active("playing");
    node.stop();
    node.flags = vec!["--max-kept-logs-mb=1".into()];
    node.start();
    wait_until("the third to be dropped", || is_dropped(&node, "c"));
    assert!(is_dropped(&node, "b"));
    assert!(logs(&node, "d").len() > 1_000_000 && logs(&node, "playing").len() > 1_000_000);
}

#[test]
#[ignore = "needs root"]
fn output_leaves_room_for_the_store() {
    let mut node = Node::on_sqlite(&[]);
    let disk = SmallDisk::under(&node, 64);
    node.start();
    node.apply(with(printing(7), json!({ "maxReplicas": 10 })));
    (0..12).for_each(|n| _ = play(&node, &format!("gone-{n}")));
    assert_contains(logs(&node, "gone-0"), "output was dropped");
    assert!(logs(&node, "gone-11").len() > 7_000_000);

    (0..10).for_each(|n| _ = node.active(&format!("playing-{n}")));
    // Which ones depends on how soon the gone servers' output made way.
    assert!(
        (0..10).any(|n| logs(&node, &format!("playing-{n}")).contains("the disk was nearly full"))
    );
    assert!(disk.free_mebibytes() > 8);
}

#[test]
#[ignore = "needs root"]
fn a_node_whose_disk_is_full_of_its_own_logs_starts() {
    let mut node = Node::on_sqlite(&[]);
    let disk = SmallDisk::under(&node, 16);
    node.start();
    node.apply(with(printing(1), json!({ "maxReplicas": 2 })));
    node.active("playing");
    let gone = play(&node, "gone");
    node.stop();
    disk.fill(&format!("servers/{}/log.1", text(&gone["serverId"])));

    node.start();
    assert_contains(logs(&node, "gone"), "output was dropped");
    assert!(logs(&node, "playing").len() > 1_000_000);
    node.active("next");
}

//! The files that a game leaves.

use std::fs;

use super::*;

#[test]
fn matching_files_outlive_their_server_and_no_link_is_followed() {
    let leaves = r#"here=$PWD; cd; mkdir -p crash/one; echo dump >crash/one/dump; : >'a "b".replay'; echo no >other
        ln -s "$here/outside" crash/file; ln -s "$here" crash/folder; ln "$here/outside" hard.replay; mkfifo pipe.replay
        serve"#;
    for kills_the_supervisor in [false, true] {
        let node = Node::with_fleet(
            json!({ "process": script(leaves), "keepFiles": ["crash/*", "*.replay"] }),
        );
        node.write("outside", "private");
        let session = node.active("match");
        assert_contains(node.cli_error(&["files", "--session", "match"]), "has not gone yet");
        signal(node.pid_of(&session, kills_the_supervisor), Signal::KILL);
        node.wait_for_status("match", "DEALLOCATED");

        let to = node.path("to");
        let listing = node.cli(&[
            "files",
            text(&session["serverId"]),
            "--to",
            to.to_str().unwrap(),
            "-o",
            "json",
        ]);
        let listing: Value = serde_json::from_str(&listing).unwrap();
        assert_eq!(
            listing["items"],
            json!([{ "path": "a \"b\".replay", "bytes": 0 }, { "path": "crash/one/dump", "bytes": 5 }])
        );
        let skipped = Vec::from_iter(
            listing["skipped"].as_array().unwrap().iter().map(|it| text(&it["path"])),
        );
        assert_eq!(skipped, ["crash/file", "crash/folder", "hard.replay", "pipe.replay"]);
        assert_eq!(fs::read_to_string(to.join("crash/one/dump")).unwrap(), "dump\n");
        node.admin("GET /v1/files/content?sessionId=match&path=../manifest.json", json!({}))
            .expect(404);
    }
}

#[test]
fn files_past_a_servers_limits_are_named_and_those_past_the_nodes_are_dropped() {
    let leaves = r#"cd; dd if=/dev/null of=a.huge bs=1048576 seek=5000; head -c 700000 /dev/zero >b
        [ "$(ulimit -c)" = "$(ulimit -Hc)" ] && : >core; serve"#;
    let node = Node::started(&["--max-kept-logs-mb", "1"]);
    node.apply(json!({ "process": script(leaves), "keepFiles": ["*"] }));
    let play = |id| (node.active(id), node.release(id));
    play("first");
    let listing = node.admin("GET /v1/files?sessionId=first", json!({})).expect(200);
    assert_eq!(
        listing["skipped"],
        json!([{ "path": "a.huge", "reason": "a server keeps at most 4096 MiB" }])
    );
    assert_eq!([&listing["items"][0]["path"], &listing["items"][1]["path"]], ["b", "core"]);
    play("second");
    wait_until("the first's to be dropped", || {
        node.admin("GET /v1/files?sessionId=first", json!({}))
            .body
            .to_string()
            .contains("was dropped")
    });
}

//! `matchyard backup` and `restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

on_both! {
    a_backup_taken_under_load_is_of_one_moment
    only_a_whole_backup_is_restored_and_only_over_nothing
}

pub(super) fn backup_of(ground: &Ground) -> String {
    let mut bytes = Vec::new();
    ground.place.back_up(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

fn a_backup_taken_under_load_is_of_one_moment(new: fn() -> Ground) {
    let (ground, stop) = (new(), AtomicBool::new(false));
    let mut writer = Writer::with_one_server(&ground);
    let backup = std::thread::scope(|scope| {
        let ids = (0..).take_while(|_| !stop.load(Ordering::Relaxed));
        scope.spawn(|| ids.for_each(|id: u32| writer.finish(&id.to_string())));
        let backup =
            wait_for("history", || Some(backup_of(&ground)).filter(|it| it.lines().count() > 200));
        stop.store(true, Ordering::Relaxed);
        backup
    });
    let other = new();
    let tally = other.place.restore(&mut backup.as_bytes(), false).unwrap();
    let restored = Writer::open(&other);
    // Each session took one key, and the server and its event two.
    let ledger =
        serde_json::to_value(&restored.records()[&matchyard_core::model::RecordKey::Ledger])
            .unwrap();
    assert_eq!(ledger["ledger"]["lastKey"], tally.sessions + tally.history + 1);
    assert_eq!(restored.store.installation(), writer.store.installation());
}

fn only_a_whole_backup_is_restored_and_only_over_nothing(new: fn() -> Ground) {
    let (source, target) = (Ground::sqlite(), new());
    Writer::with_one_server(&source).finish("done");
    let backup = backup_of(&source);
    let restore = |text: &str, replace| target.place.restore(&mut text.as_bytes(), replace);
    let without_its_end = &backup[..backup.trim_end().rfind('\n').unwrap()];
    for (text, cause) in [
        ("", "not a file that `matchyard backup` wrote"),
        (without_its_end, "cut short"),
        (&backup[..backup.len() / 2], "is damaged or cut short"),
        (&backup.replace("done", "d0ne"), "has been changed"),
        (&backup.repeat(2), "has been changed"),
        (&backup.replace("\"format\":2", "\"format\":99"), "has format 99"),
    ] {
        assert_contains(restore(text, false).unwrap_err(), cause);
        assert_contains(target.place.back_up(&mut Vec::new()).unwrap_err(), "holds no store");
    }
    restore(&format!("\u{feff}{}\r\n", backup.replace('\n', "\r\n")), false).unwrap();
    assert_eq!(backup_of(&target), backup);
    // As PowerShell's `>` saves it.
    let wide =
        Vec::from_iter(format!("\u{feff}{backup}").encode_utf16().flat_map(u16::to_le_bytes));
    target.place.restore(&mut &wide[..], true).unwrap();
    assert_eq!(backup_of(&target), backup);

    let mut running = Writer::open(&target);
    running.allocate("newer").unwrap();
    assert!(restore(&backup, true).is_err(), "it was replaced under a node");
    drop(running);
    assert_contains(restore(&backup, false).unwrap_err(), "--replace");
    wait_until("a damaged one to be read", || {
        restore(without_its_end, true).unwrap_err().to_string().contains("cut short")
    });
    assert_contains(backup_of(&target), "newer");
    restore(&backup, true).unwrap();
    assert_eq!(backup_of(&target), backup);
}

/// A node with a match goes on from its backup, in whatever store `move_it` gives it.
fn carries_an_installation(move_it: impl Fn(&mut Node) -> Vec<&'static str>) {
    let mut node = Node::with_fleet(json!({ "buffer": 1 }));
    let token = node.create_token("matchmaker");
    let (playing, _) = (node.active("playing"), node.active("over"));
    let over = node.release("over");
    let (mut first, mut second) = (Player::join(&playing), Player::join(&playing));
    node.wait_for_fleet("freeReplicas", 1);
    wait_until("the players to be counted", || node.list("servers")[0]["players"] == 2);
    let (file, events) = (node.path("backup"), node.list("events"));
    let file = file.to_str().unwrap();
    node.cli(&["backup", file]);
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(node.cli(&["backup", "-"]), fs::read_to_string(file).unwrap());
    assert_contains(
        node.cli_error(&["backup", node.data_dir.join("matchyard.db").to_str().unwrap()]),
        "is not a backup",
    );

    node.kill();
    let flags = move_it(&mut node);
    node.cli(&[&["restore", file], &flags[..]].concat());
    node.start();
    assert_eq!(
        (node.options("playing").expect(200), node.options("over").expect(200)),
        (playing.clone(), over)
    );
    assert_eq!(node.list("events"), events);
    node.bearing(&token, "GET /GetServerOptions?sessionId=playing", json!({})).expect(200);
    assert_ne!(node.active("next")["serverId"], playing["serverId"]);
    first.assert_heard_by(&mut second);
    let game = node.pid_of(&playing, false);
    node.release("playing");
    assert!(!is_running(game));
}

#[test]
fn a_backup_replaces_a_damaged_store_which_is_kept() {
    carries_an_installation(|node| {
        fs::write(node.data_dir.join("matchyard.db"), "damaged").unwrap();
        vec!["--replace"]
    });
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_backup_carries_an_installation_from_sqlite_to_postgres() {
    let postgres = Postgres::started();
    carries_an_installation(|node| {
        node.env.push(("MATCHYARD_DATABASE", postgres.url().into()));
        Vec::new()
    });
    assert_eq!(postgres.sql("SELECT count(*) FROM matchyard.finished_sessions"), "2");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_data_directory_changes_its_store_only_through_a_backup() {
    let (postgres, mut node) = (Postgres::started(), Node::stopped(&[]));
    node.start();
    node.stop();
    let file = node.write("backup", node.cli(&["backup", "-"]));
    node.env.push(("MATCHYARD_DATABASE", postgres.url().into()));
    assert_contains(node.refusal(), "move it there with `matchyard backup`");
    wait_until("the restore", || node.try_cli(&["restore", &file]).status.success());
    node.start();
    node.create_token("viewer");
    node.stop();
    let file = node.write("backup", node.cli(&["backup", "-"]));

    node.env.clear();
    for refusal in [node.refusal(), node.cli_error(&["backup", "-"])] {
        assert_contains(refusal, "was last used with PostgreSQL");
    }
    let stray = node.try_cli(&["serve", &postgres.url()]);
    assert!(!stray.status.success() && !format!("{stray:?}").contains(DATABASE_PASSWORD));
    node.cli(&["restore", "--replace", &file]);
    node.start();
    assert_contains(node.cli(&["token", "list"]), "viewer");
}

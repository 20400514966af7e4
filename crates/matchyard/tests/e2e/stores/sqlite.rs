//! What only SQLite must do.

use std::fs;

use super::*;

#[test]
fn a_heartbeat_rewrites_no_record() {
    let ground = Ground::sqlite();
    let mut writer = Writer::with_one_server(&ground);
    ground.edit(
        "CREATE TRIGGER frozen BEFORE UPDATE ON records BEGIN SELECT raise(FAIL, 'rewritten'); END",
    );
    writer.ahead = Seconds::whole(30);
    writer.register("server");
    writer.run(Flush).unwrap();
    writer.ahead = Seconds::whole(300);
    assert_contains(writer.run(Tick).unwrap_err(), "rewritten");
}

#[test]
fn a_newer_foreign_or_damaged_file_is_refused_and_left_untouched() {
    type Damage = fn(&mut Vec<u8>);
    let cases: [(&str, Damage, &str); 8] = [
        ("PRAGMA user_version = 99", |_| {}, "has format 99"),
        ("PRAGMA application_id = 7", |_| {}, "is not a Matchyard store"),
        ("UPDATE records SET record = '{'", |_| {}, "is damaged"),
        ("", |file| *file = "not a database".repeat(100).into(), "is damaged"),
        ("", Vec::clear, "is damaged (it is empty)"),
        ("", |file| file.truncate(file.len() / 2), "is damaged"),
        ("", |file| file[2 * 4096..3 * 4096].fill(0xff), "is damaged"),
        ("", |file| file.iter_mut().rev().take(4096).for_each(|byte| *byte = 0), "is damaged"),
    ];
    for (edit, damage, reason) in cases {
        let ground = Ground::sqlite();
        let mut writer = Writer::with_one_server(&ground);
        (0..20).for_each(|id| writer.finish(&id.to_string()));
        drop(writer);
        ground.edit(edit);
        let path = ground.place.directory.join("matchyard.db");
        let mut bytes = fs::read(&path).unwrap();
        damage(&mut bytes);
        fs::write(&path, &bytes).unwrap();
        assert_contains(ground.refusal(), reason);
        assert!(fs::read(&path).unwrap() == bytes, "{reason}: the file was changed");
    }
}

#[test]
fn a_killed_nodes_damaged_store_is_refused_without_its_log_being_written_into_it() {
    let mut node = Node::started(&[]);
    node.register("server", json!({})).expect(200);
    node.stop();
    node.start();
    node.active("match");
    node.kill();
    let files = ["matchyard.db", "matchyard.db-wal"].map(|name| node.data_dir.join(name));
    let mut damaged = fs::read(&files[0]).unwrap();
    damaged[4 * 4096..].fill(0xff);
    fs::write(&files[0], damaged).unwrap();

    let before = files.each_ref().map(|file| fs::read(file).unwrap());
    assert_contains(
        node.cli_error(&["serve", "--listen", "127.0.0.1:0"]),
        "matchyard restore --replace",
    );
    assert!(files.map(|file| fs::read(file).unwrap()) == before);
}

#[test]
fn a_backup_holds_no_snapshot_while_it_waits_for_its_reader() {
    struct Slow<F>(F);
    impl<F: FnMut()> std::io::Write for Slow<F> {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0();
            Ok(bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let ground = Ground::sqlite();
    let (mut writer, mut writes) = (Writer::with_one_server(&ground), 0);
    writer.finish("history");
    let file = rusqlite::Connection::open(ground.place.directory.join("matchyard.db")).unwrap();
    let mut reader = Slow(|| {
        writes += 1;
        writer.finish(&writes.to_string());
        wait_until("the log to be emptied", || {
            !file
                .query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))
                .unwrap()
        });
    });
    ground.place.back_up(&mut reader).unwrap();
    assert!(writes > 3);
}

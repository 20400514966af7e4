//! Stores as each released format wrote them, in `tests/formats`. Never change those files.

use std::fs;
use std::path::{Path, PathBuf};

use super::backups::backup_of;
use super::*;

fn formats() -> Vec<PathBuf> {
    let folders = in_repository("crates/matchyard/tests/formats").read_dir().unwrap();
    let folders: Vec<_> = folders.map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    assert!(!folders.is_empty());
    folders
}

fn assert_opens_whole(ground: &Ground, format: &Path) {
    let mut writer = Writer::open(ground);
    let lines = |backup: &str| -> Vec<Value> {
        let lines = backup.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        lines.filter(|line| line.get("record").or(line.get("event")).is_some()).collect()
    };
    let (now, then) = (
        lines(&backup_of(ground)),
        lines(&fs::read_to_string(format.join("backup.jsonl")).unwrap()),
    );
    assert_eq!(now.len(), then.len());
    for then in &then {
        assert!(now.iter().any(|now| includes(now, then)), "{format:?} has lost {then}");
    }
    let playing = writer.core.live_session("playing").unwrap().clone();
    assert_eq!(writer.core.session_state(playing).address.unwrap().port, 7000);
    writer.register("newcomer");
    writer.reopened(ground);
}

on_both!(every_backup_is_restored_whole);

fn every_backup_is_restored_whole(new: fn() -> Ground) {
    for format in formats() {
        let ground = new();
        ground.place.restore(&mut &*fs::read(format.join("backup.jsonl")).unwrap(), false).unwrap();
        assert_opens_whole(&ground, &format);
    }
}

#[test]
fn every_sqlite_store_opens_whole() {
    for format in formats() {
        let ground = Ground::sqlite();
        fs::copy(format.join("matchyard.db"), ground.place.directory.join("matchyard.db")).unwrap();
        assert_opens_whole(&ground, &format);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_postgres_store_opens_whole() {
    for format in formats() {
        let ground = Ground::postgres();
        ground.edit(&format!(
            "SET ROLE matchyard;\n{}",
            fs::read_to_string(format.join("postgres.sql")).unwrap()
        ));
        assert_opens_whole(&ground, &format);
    }
}

//! Stores as each released format wrote them, in `tests/formats`. Never change those files.

use std::fs;
use std::path::{Path, PathBuf};

use matchyard_core::Core;

use super::backups::backup_of;
use super::*;

fn formats() -> Vec<PathBuf> {
    let folders = in_repository("crates/matchyard/tests/formats").read_dir().unwrap();
    let folders: Vec<_> = folders.map(|it| it.unwrap().path()).filter(|it| it.is_dir()).collect();
    assert!(!folders.is_empty());
    folders
}

fn lines(backup: &str) -> Vec<Value> {
    let lines = backup.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines.filter(|line| line.get("record").or(line.get("event")).is_some()).collect()
}

/// Whether all that a line of format 1 says is still said.
fn is_kept(then: &Value, now: &[Value], core: &Core) -> bool {
    let has = |kind: &str, part: Value| now.iter().any(|it| includes(&it["record"][kind], &part));
    let renamed = |record: &Value| {
        let mut record = record.clone();
        record["site"] = record.as_object_mut().unwrap().remove("node").unwrap();
        record
    };
    let record = &then["record"];
    if let Some(ledger) = record.get("ledger") {
        let last_key = |it: &Value| it["record"]["ledger"]["lastKey"].as_u64();
        now.iter().filter_map(last_key).next() >= ledger["lastKey"].as_u64()
    } else if let Some(node) = record.get("node") {
        let mut config = node["config"].clone();
        let [home, address] =
            ["home", "publicAddress"].map(|it| config.as_object_mut().unwrap().remove(it));
        has("site", json!({ "key": node["key"], "config": config }))
            && (node["kind"] != "machine"
                || has("site", json!({ "node": { "home": home } }))
                    && has("host", json!({ "site": node["key"], "address": address })))
    } else if let Some(fleet) = record.get("fleet") {
        let mut rest = renamed(fleet);
        let [spec, outdated] =
            ["spec", "outdated"].map(|it| rest.as_object_mut().unwrap().remove(it).unwrap());
        let stored = &core.fleets[&serde_json::from_value(fleet["key"].clone()).unwrap()];
        let is_revision_kept = |(number, old): (&String, &Value)| {
            let past = core.past_revision(stored.key, number.parse().unwrap()).unwrap();
            json!(past.replaced_at) == old["at"]
                && past.revision == crate::conformance::revision(old["spec"].clone())
        };
        has("fleet", rest)
            && json!(stored.spec()) == spec
            && outdated.as_object().unwrap().iter().all(is_revision_kept)
    } else if let Some(launched) = record.pointer("/server/origin/launched") {
        has(
            "server",
            with(record["server"].clone(), json!({ "origin": { "launched": renamed(launched) } })),
        )
    } else {
        now.iter().any(|now| includes(now, then))
    }
}

fn assert_opens_whole(ground: &Ground, format: &Path) {
    let before_opening = lines(&backup_of(ground));
    let mut writer = Writer::open(ground);
    let now = lines(&backup_of(ground));
    assert!(before_opening.len() == now.len() && before_opening.iter().all(|it| now.contains(it)));
    for then in lines(&fs::read_to_string(format.join("backup.jsonl")).unwrap()) {
        assert!(is_kept(&then, &now, &writer.core), "{format:?} has lost {then}");
    }
    let playing = writer.core.live_session("playing").unwrap().clone();
    let address = writer.core.session_state(playing).address.unwrap();
    assert_eq!((&*address.host, address.port), ("127.0.0.1", 7000));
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

#[test]
fn a_store_that_cannot_be_migrated_is_left_as_it_was() {
    let ground = Ground::sqlite();
    let (old, file) =
        (formats().remove(0).join("matchyard.db"), ground.place.directory.join("matchyard.db"));
    fs::copy(old, &file).unwrap();
    ground.edit("UPDATE records SET record = replace(record, 'createdAt', 'made') WHERE key = 9");
    assert_contains(ground.refusal(), "could not migrate the store");
    let read =
        |sql| rusqlite::Connection::open(&file).unwrap().query_row(sql, [], |row| row.get(0));
    assert_eq!(
        [
            read("PRAGMA user_version"),
            read("SELECT count(*) FROM records WHERE record LIKE '{\"node%'")
        ],
        [Ok(1), Ok(2)]
    );
}

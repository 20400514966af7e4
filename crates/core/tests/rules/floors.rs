//! Each floor of the core uses only those below it.

use std::fs;
use std::path::{Path, PathBuf};

/// From the ground up.
const FLOORS: [&[&str]; 5] = [
    &["model"],
    &["state"],
    &["placement", "capacity", "rollout"],
    &["steps", "command"],
    &["engine.rs", "engine", "Core"],
];

fn files_under(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_under(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn no_floor_reaches_up_and_no_decider_can_write() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let floor_of = |name: &str| FLOORS.iter().position(|names| names.contains(&name));
    for file in files_under(source.clone()).into_iter().filter(|it| !it.ends_with("lib.rs")) {
        let folder = file.strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        let (own, text) = (floor_of(folder).expect(folder), fs::read_to_string(&file).unwrap());
        for path in text.split("crate::").skip(1) {
            let used = path.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            assert!(floor_of(used).is_some_and(|it| it <= own), "{file:?} uses crate::{used}");
        }
        assert!(floor_of("placement") != Some(own) || !text.contains("Transaction"), "{file:?}");
    }
}

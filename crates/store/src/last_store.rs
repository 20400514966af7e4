//! Which store a data directory was last used with. After a move to PostgreSQL the old file is still
//! there, with the same mark, and a node that fell back to it would give running servers out again.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::StoreError;
use crate::error::During;

pub(crate) struct LastStore {
    path: PathBuf,
    /// The kind of store and its installation, or nothing.
    last: String,
}

impl LastStore {
    pub fn of(directory: &Path) -> Result<LastStore, StoreError> {
        let path = directory.join("last-store");
        let last = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            other => other.during(&format!("read {}", path.display()))?,
        };
        Ok(LastStore { path, last })
    }

    pub fn check_sqlite(&self) -> Result<(), StoreError> {
        if !self.last.starts_with("postgres") {
            return Ok(());
        }
        Err(StoreError::Mismatch(format!(
            "this data directory was last used with PostgreSQL: pass --database. To go back to SQLite, restore a backup here; to start afresh, delete {}",
            self.path.display()
        )))
    }

    pub fn adopt(self, is_postgres: bool, installation: &str) -> Result<(), StoreError> {
        match self.last.trim().split_once(' ') {
            Some(("sqlite", earlier)) if is_postgres && earlier != installation => {
                return Err(StoreError::Mismatch(format!(
                    "this data directory has a SQLite store, of which the database knows nothing: move it there with `matchyard backup` and `restore`, or start afresh by deleting {}",
                    self.path.display()
                )));
            }
            Some((_, earlier)) if earlier != installation => {
                tracing::warn!(
                    "the store is a new one; processes and containers of the last one are left alone"
                );
            }
            _ => {}
        }
        self.set(is_postgres, installation)
    }

    pub fn set(self, is_postgres: bool, installation: &str) -> Result<(), StoreError> {
        let now = format!("{} {installation}\n", if is_postgres { "postgres" } else { "sqlite" });
        if now == self.last {
            return Ok(());
        }
        let written = crate::directory::private_file(&self.path).and_then(|file| {
            fs::write(&self.path, now)?;
            file.sync_all()
        });
        written.during(&format!("write {}", self.path.display()))
    }
}

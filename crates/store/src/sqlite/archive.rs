//! Backing up and restoring a SQLite store.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::finished::FinishedSessions;
use super::tables::{self, READING, each};
use super::{FILE, open};
use crate::StoreError;
use crate::backup::{Batches, Line, Origin, Sink};
use crate::error::During;
use crate::migration::Migration;
use crate::rows::decode;

pub(crate) fn export(directory: &Path, sink: Sink<'_>) -> Result<(), StoreError> {
    let path = directory.join(FILE);
    if !path.try_exists().during(&format!("read {}", path.display()))? {
        return Err(StoreError::Missing(directory.display().to_string()));
    }
    let db =
        Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY).during(READING)?;
    db.execute_batch("BEGIN").during(READING)?;
    let mut migration = Migration::from_format(open::check(&db, &path)?);
    let (installation, committed_at) = super::origin(&db)?;
    sink(Line::first(installation, committed_at))?;
    tables::each_live_record(&db, &mut migration, |record| sink(Line::Record(record)))?;
    migration.finish_into(|record| sink(Line::Record(record)))?;
    for table in ["finished_sessions", "gone_servers"] {
        let sql = format!("SELECT record FROM {table} ORDER BY position");
        each(&db, &sql, |text, _| sink(Line::Record(decode(text)?)))?;
    }
    each(&db, "SELECT record FROM events ORDER BY position", |text, _| {
        sink(Line::Event(decode(text)?))
    })
}

pub(crate) fn import(
    directory: &Path,
    origin: &Origin,
    batches: Batches<'_>,
    replace: bool,
) -> Result<(), StoreError> {
    const STEP: &str = "write the restored store";
    let path = directory.join(FILE);
    if path.exists() && !replace {
        return Err(StoreError::Occupied(directory.display().to_string()));
    }
    open::create(&path, |db| {
        let db = db.transaction().during(STEP)?;
        tables::run(&db, "UPDATE head SET installation = ?1", [&origin.installation])
            .during(STEP)?;
        let mut finished = FinishedSessions::load(&db).during(STEP)?;
        for batch in batches {
            finished
                .keep(tables::write(&db, &finished, &batch?, origin.committed_at).during(STEP)?);
        }
        db.commit().during(STEP)
    })
}

//! Makes the tables, or checks and migrates them.

use std::time::Duration;

use tokio_postgres::types::Type;

use super::link::Link;
use super::lock::{self, LockContention};
use super::write::Commit;
use super::{READING, archive, column, random};
use crate::StoreError;
use crate::error::During;
use crate::migration::{FORMAT, Migration};

/// What each format does to the tables. Never edit a released one.
const MIGRATIONS: [&str; FORMAT as usize] =
    [include_str!("0001_records.sql"), include_str!("0002_functions.sql")];
const MIGRATION_PATIENCE: Duration = Duration::from_secs(3600);

pub(super) struct SchemaStatus {
    pub has_schema: bool,
    /// Zero where there is no store.
    pub format: u32,
}

pub(super) fn inspect(link: &mut Link) -> Result<SchemaStatus, StoreError> {
    let sql = "SELECT current_setting('server_encoding'),
                      EXISTS (SELECT FROM pg_namespace WHERE nspname = 'matchyard'),
                      EXISTS (SELECT FROM pg_tables WHERE schemaname = 'matchyard'),
                      EXISTS (SELECT FROM pg_tables WHERE schemaname = 'matchyard' AND tablename = 'head')";
    let (row, database) =
        (link.query(sql, &[]).during(READING)?.remove(0), link.database.to_string());
    let encoding: &str = column(&row, 0)?;
    if !["UTF8", "SQL_ASCII"].contains(&encoding) {
        return Err(format!("its encoding is {encoding}, and must be UTF8"))
            .during(&format!("use {database}"));
    }
    let format = match (column(&row, 2)?, column(&row, 3)?) {
        (false, _) => 0,
        (true, false) => {
            return Err(StoreError::Foreign(format!("the schema `matchyard` of {database}")));
        }
        (true, true) => {
            let head = link.query("SELECT format FROM matchyard.head", &[]).during(READING)?.pop();
            column::<i64>(&head.ok_or("it has no head").during(READING)?, 0)? as u32
        }
    };
    StoreError::check_format(&database, format, FORMAT)?;
    Ok(SchemaStatus { has_schema: column(&row, 1)?, format })
}

pub(super) fn lock(link: &mut Link) -> Result<(), StoreError> {
    LockContention::default()
        .win(link, |link| link.run(&lock::statements()))
        .during("lock the store")
}

/// Nodes that start together take turns, and only the first finds anything to do.
pub(super) fn bring_up_to_date(link: &mut Link) -> Result<(), StoreError> {
    if inspect(link)?.format < FORMAT {
        lock(link)?;
        let found = inspect(link)?;
        migrate(link, &found)?;
        migrate_records(link, found.format)?;
        link.run("COMMIT").during("migrate the store")?;
    }
    Ok(())
}

/// Inside a transaction, so all the missing steps land together, or none does.
pub(super) fn migrate(link: &mut Link, found: &SchemaStatus) -> Result<(), StoreError> {
    let step = format!("make or migrate the tables in {}", link.database);
    // Someone may have made it for a role that may not.
    let schema = (!found.has_schema).then_some(&"CREATE SCHEMA matchyard");
    for sql in schema.into_iter().chain(&MIGRATIONS[found.format as usize..]) {
        link.call(MIGRATION_PATIENCE, async |client| client.batch_execute(sql).await)
            .during(&step)?;
    }
    let sql = "UPDATE matchyard.head SET format = $1";
    link.query(sql, &[(&i64::from(FORMAT), Type::INT8)]).during(&step).map(drop)
}

fn migrate_records(link: &mut Link, from: u32) -> Result<(), StoreError> {
    link.run("SET LOCAL statement_timeout = 0").during(READING)?;
    let mut migration = Migration::from_format(from);
    archive::each_live_record(link, &mut migration, drop)?;
    let (batch, (_, at)) = (migration.finish()?, archive::origin(link)?);
    if batch.is_empty() {
        return Ok(());
    }
    let commit = Commit { batch: &batch, at, stamp: random()?, log: None, then: "" };
    commit.send(link).during("migrate the store")
}

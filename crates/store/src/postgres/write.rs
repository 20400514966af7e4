//! A batch as one statement.

use std::time::Duration;

use matchyard_core::model::{Batch, Timestamp};
use tokio_postgres::types::Type;

use super::link::{Fault, Link, PATIENCE, Parameters};
use crate::rows::{Finished, Rows};

const SLOWEST_BYTES_PER_SECOND: usize = 1_000_000;

/// Planning is most of what the statement costs, so it has only the parts that a batch needs.
const PARTS: [&str; 6] = [
    "removed AS (DELETE FROM matchyard.records WHERE key = ANY ($1)),",
    "live AS (INSERT INTO matchyard.records SELECT unnest($2), unnest($3)
              ON CONFLICT (key) DO UPDATE SET record = excluded.record),",
    "sessions AS (INSERT INTO matchyard.finished_sessions (id, at, record) SELECT unnest($4), unnest($5), unnest($6)
                  ON CONFLICT (id) DO UPDATE SET position = DEFAULT, at = excluded.at, record = excluded.record),",
    "servers AS (INSERT INTO matchyard.gone_servers (id, at, record, node) SELECT unnest($7), unnest($8), unnest($9), unnest($10)
                 ON CONFLICT (id) DO UPDATE SET position = DEFAULT, at = excluded.at, record = excluded.record),",
    "events AS (INSERT INTO matchyard.events SELECT unnest($11), unnest($12), unnest($13), unnest($18)),",
    "logged AS (INSERT INTO matchyard.log SELECT revision + 1, stamp, $16, $14, $17 FROM matchyard.head),",
];
const HEAD: &str = "head AS (UPDATE matchyard.head
    SET revision = revision + 1, committed_at = $14, ledger = coalesce($15, ledger), stamp = $16) SELECT";

pub(super) struct Commit<'a> {
    pub batch: &'a Batch,
    pub at: Option<Timestamp>,
    pub stamp: i64,
    /// The batch, for the other nodes.
    pub log: Option<String>,
    /// Statements that follow, sent without waiting. If the write fails, so do they.
    pub then: &'a str,
}

impl Commit<'_> {
    pub fn send(self, link: &mut Link) -> Result<(), Fault> {
        let rows = Rows::of(self.batch, false);
        let (keys, records): (Vec<_>, Vec<_>) = rows.live.into_iter().unzip();
        let (sessions, servers) = (columns(rows.finished_sessions), columns(rows.gone_servers));
        let events: (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = rows.events.into_iter().collect();
        let (numbers, texts) = (Type::INT8_ARRAY, Type::TEXT_ARRAY);
        let parameters: Parameters<'_> = &[
            (&rows.removed, numbers.clone()),
            (&keys, numbers.clone()),
            (&records, texts.clone()),
            (&sessions.0, texts.clone()),
            (&sessions.1, numbers.clone()),
            (&sessions.2, texts.clone()),
            (&servers.0, texts.clone()),
            (&servers.1, numbers.clone()),
            (&servers.2, texts.clone()),
            (&servers.3, numbers.clone()),
            (&events.0, numbers.clone()),
            (&events.1, numbers),
            (&events.2, texts),
            (&self.at.map(|at| at.0), Type::INT8),
            (&rows.ledger, Type::TEXT),
            (&self.stamp, Type::INT8),
            (&self.log, Type::TEXT),
            (&events.3, Type::BOOL_ARRAY),
        ];
        let bytes = self.log.as_ref().map_or(0, String::len);
        let sizes = [
            rows.removed.len(),
            keys.len(),
            sessions.0.len(),
            servers.0.len(),
            events.0.len(),
            bytes,
        ];
        let parts =
            PARTS.into_iter().zip(sizes).filter(|(_, size)| *size > 0).map(|(part, _)| part);
        let sql: String = ["WITH "].into_iter().chain(parts).chain([HEAD]).collect();
        let patience = PATIENCE + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        link.call(patience, async |client| {
            let write = client.query_typed(&sql, parameters);
            tokio::try_join!(biased; write, client.batch_execute(self.then)).map(drop)
        })
    }
}

/// Ids, times, records and sites.
type Columns<'a> = (Vec<&'a str>, Vec<i64>, Vec<String>, Vec<Option<i64>>);

fn columns(rows: Vec<Finished<'_>>) -> Columns<'_> {
    rows.into_iter().map(|it| (it.id, it.at, it.record, it.site)).collect()
}

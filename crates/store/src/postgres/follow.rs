//! Following what has been committed: from the log, or else from a snapshot.

use matchyard_core::model::Timestamp;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use super::link::{Link, Parameters};
use super::{READING, column};
use crate::error::During;
use crate::migration::FORMAT;
use crate::rows::decode;
use crate::{Head, StoreError, StoreUpdate};

/// Bounds what a node that is behind reads while it holds the lock.
const COMMITS_AT_ONCE: i64 = 64;

pub(super) const LIVE_RECORDS: &str = "SELECT ledger, revision, stamp FROM matchyard.head
    UNION ALL SELECT record, NULL, NULL FROM matchyard.records";

/// One commit.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Position {
    pub revision: i64,
    pub stamp: i64,
}

pub(super) enum Progress {
    Current(Head),
    Behind,
    /// The log has been purged past its position, or the database went backwards.
    Lost,
}

pub(super) struct Follower {
    pub installation: String,
    /// The last commit that the store's user knows.
    pub position: Option<Position>,
}

impl Follower {
    pub fn new(installation: String) -> Follower {
        Follower { installation, position: None }
    }

    /// Reads the head and the commits that lead to it.
    pub async fn fetch(&self, client: &Client) -> Result<Vec<Row>, tokio_postgres::Error> {
        let known = self.position.map_or(i64::MAX, |position| position.revision);
        let parameters: Parameters<'_> = &[(&known, Type::INT8), (&COMMITS_AT_ONCE, Type::INT8)];
        client.query_typed("SELECT * FROM matchyard.news($1, $2)", parameters).await
    }

    pub fn take(
        &mut self,
        rows: &[Row],
        hear: &mut dyn FnMut(StoreUpdate),
    ) -> Result<Progress, StoreError> {
        let head = rows.first().ok_or("it has no head").during(READING)?;
        let number = |row: &Row, index: usize| row.try_get::<_, i64>(index).ok();
        let position = |row, revision, stamp| {
            Some(Position { revision: number(row, revision)?, stamp: number(row, stamp)? })
        };
        StoreError::check_format("the database", number(head, 0).unwrap_or(0) as u32, FORMAT)?;
        if column::<&str>(head, 1)? != self.installation {
            return Err(StoreError::Lost);
        }
        for row in rows {
            let (Some(commit), Some(batch)) = (position(row, 6, 8), column(row, 9)?) else { break };
            if self.position.map(|known| known.stamp) != number(row, 7) {
                return Ok(Progress::Lost);
            }
            hear(StoreUpdate::Commit(decode(batch)?));
            self.position = Some(commit);
        }
        if self.position != position(head, 2, 3) {
            return Ok(if rows.len() == COMMITS_AT_ONCE as usize {
                Progress::Behind
            } else {
                Progress::Lost
            });
        }
        let clock = number(head, 5).map(Timestamp).ok_or("it gave no time").during(READING)?;
        Ok(Progress::Current(Head { committed_at: number(head, 4).map(Timestamp), clock }))
    }

    pub fn reload(
        &mut self,
        link: &mut Link,
        hear: &mut dyn FnMut(StoreUpdate),
    ) -> Result<(), StoreError> {
        let (mut records, mut position) = (Vec::new(), None);
        link.each(LIVE_RECORDS, |row| {
            if let (Some(revision), Some(stamp)) = (column(row, 1)?, column(row, 2)?) {
                position = Some(Position { revision, stamp });
            }
            records.extend(column::<Option<&str>>(row, 0)?.map(decode).transpose()?);
            Ok(())
        })?;
        hear(StoreUpdate::Everything(records));
        self.position = position;
        Ok(())
    }
}

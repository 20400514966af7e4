//! Following what has been committed: from the log, or else from a snapshot.

use matchyard_core::model::Timestamp;
use tokio_postgres::{SimpleQueryMessage, SimpleQueryRow};

use super::link::{Fault, Link, PATIENCE};
use super::{READING, column};
use crate::error::During;
use crate::migration::FORMAT;
use crate::rows::decode;
use crate::{Head, StoreError, StoreUpdate};

/// Bounds what a node that is behind reads while it holds the lock.
const COMMITS_AT_ONCE: u32 = 64;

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

    /// Runs `before`, then reads the head and the commits that lead to it, in one round trip.
    pub fn fetch(&self, link: &mut Link, before: &str) -> Result<Vec<SimpleQueryRow>, Fault> {
        let known = self.position.map_or(i64::MAX, |position| position.revision);
        let sql = format!(
            "{before};
             SELECT format, installation, head.revision, head.stamp, committed_at,
                    (extract(epoch FROM clock_timestamp()) * 1000)::int8, log.revision, parent, log.stamp, batch
             FROM matchyard.head LEFT JOIN
                  (SELECT * FROM matchyard.log WHERE revision > {known} ORDER BY revision LIMIT {COMMITS_AT_ONCE}) AS log
                  ON true ORDER BY log.revision"
        );
        let messages = link.call(PATIENCE, async |client| client.simple_query(&sql).await)?;
        let last_answer =
            messages.iter().rposition(|it| matches!(it, SimpleQueryMessage::RowDescription(_)));
        let rows = messages.into_iter().skip(last_answer.unwrap_or(0));
        Ok(rows
            .filter_map(|it| if let SimpleQueryMessage::Row(row) = it { Some(row) } else { None })
            .collect())
    }

    pub fn take(
        &mut self,
        rows: &[SimpleQueryRow],
        hear: &mut dyn FnMut(StoreUpdate),
    ) -> Result<Progress, StoreError> {
        let head = rows.first().ok_or("it has no head").during(READING)?;
        let number = |row: &SimpleQueryRow, index: usize| row.get(index)?.parse::<i64>().ok();
        let position = |row, revision, stamp| {
            Some(Position { revision: number(row, revision)?, stamp: number(row, stamp)? })
        };
        StoreError::check_format("the database", number(head, 0).unwrap_or(0) as u32, FORMAT)?;
        if head.get(1) != Some(&self.installation) {
            return Err(StoreError::Lost);
        }
        for row in rows {
            let (Some(commit), Some(batch)) = (position(row, 6, 8), row.get(9)) else { break };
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

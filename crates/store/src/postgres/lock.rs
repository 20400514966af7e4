//! The one lock that writers take turns on, and the eviction of a holder that has frozen.
//!
//! It is an advisory lock of the transaction: its queue is fair, and taking it writes nothing.

use std::time::{Duration, Instant};

use tokio_postgres::types::Type;

use super::link::{Fault, Link};

/// "MYRD".
const KEY: i64 = 0x4d59_5244;
const FROZEN_AFTER: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Opens a transaction that holds the lock, and whose commit will be on disk when it returns.
/// Fails with [`Fault::Locked`] after a moment.
pub(super) fn statements() -> String {
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = 200;
         SELECT pg_advisory_xact_lock({KEY}), set_config('lock_timeout', '0', true),
                CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
    )
}

#[derive(Default)]
pub(super) struct LockContention {
    /// Since the last commit by anyone. A batch that really takes long would otherwise be ended
    /// on each node in turn, for ever.
    pub evictions: u32,
}

impl LockContention {
    /// Repeats `attempt`, which begins with [`statements`], while another connection holds the lock.
    pub fn win<T>(
        &mut self,
        link: &mut Link,
        attempt: impl Fn(&mut Link) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let started = Instant::now();
        loop {
            match attempt(link) {
                Err(Fault::Locked) => link.run("ROLLBACK")?,
                other => return other,
            }
            if started.elapsed() > LONGEST_WAIT {
                return Err(Fault::Locked);
            }
            self.evict_if_frozen(link)?;
        }
    }

    /// One that the database is waiting for is frozen, between statements or in the middle of one.
    /// One that is waiting for the database is not.
    fn evict_if_frozen(&mut self, link: &mut Link) -> Result<(), Fault> {
        let patience = FROZEN_AFTER.as_secs_f64() * f64::from(1 << self.evictions.min(6));
        let sql = "SELECT pid, pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
                   WHERE locktype = 'advisory' AND granted AND database = datid AND datname = current_database()
                     AND classid = 0 AND objid::int8 = $1 AND objsubid = 1 AND wait_event_type = 'Client'
                     AND xact_start < clock_timestamp() - make_interval(secs => $2)";
        for row in link.query(sql, &[(&KEY, Type::INT8), (&patience, Type::FLOAT8)])? {
            let pid: i32 = row.try_get(0)?;
            tracing::warn!("ended database connection {pid}, which held the lock for {patience} s");
            self.evictions += 1;
        }
        Ok(())
    }
}

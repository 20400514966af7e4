//! Finished sessions, and finding one by its id.
//!
//! Ids are random, so an ordinary index would cost a page of the log for each session. Instead the
//! newest are indexed in memory, from where they are filed in the order of their hashes, many to a
//! page. An entry is only a hint: the row that it names may have been purged, or be another id's.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, params};
use siphasher::sip::SipHasher13;

use super::tables::run;
use crate::rows::Finished;

/// More would file more to a page, and take longer to read again at a start.
const UNFILED_AT_MOST: usize = 128 * 1024;
/// A sweep is spread over many commits, so that none is held up by it.
const FILED_FOR_EACH_NEW_ONE: usize = 4;
const FILED_AT_LEAST: usize = 32;

/// A hash and a position.
type Entry = (i64, i64);

pub(super) struct FinishedSessions {
    unfiled: BTreeSet<Entry>,
    unfiled_at_most: usize,
    last_position: i64,
    sweep: Option<Sweep>,
}

#[derive(Clone, Copy)]
struct Sweep {
    /// The last position when it began.
    covers: i64,
    reached: Entry,
}

/// What a transaction has done, to be kept once it is committed.
pub(super) struct Progress {
    added: Vec<Entry>,
    filed: Vec<Entry>,
    sweep: Option<Sweep>,
}

/// Part of the store's format. 47 bits fit in six bytes.
fn hash(id: &str) -> i64 {
    (SipHasher13::new().hash(id.as_bytes()) >> 17) as i64
}

impl FinishedSessions {
    pub fn load(db: &Connection) -> rusqlite::Result<FinishedSessions> {
        let mut last_position =
            db.query_row("SELECT filed_through FROM head", [], |row| row.get(0))?;
        let mut newest =
            db.prepare("SELECT id, position FROM finished_sessions WHERE position > ?1")?;
        let entries = newest
            .query_map([last_position], |row| Ok((hash(row.get_ref(0)?.as_str()?), row.get(1)?)))?;
        let unfiled: BTreeSet<Entry> = entries.collect::<Result<_, _>>()?;
        last_position = unfiled.iter().map(|(_, position)| *position).fold(last_position, i64::max);
        Ok(FinishedSessions {
            unfiled,
            unfiled_at_most: UNFILED_AT_MOST,
            last_position,
            sweep: None,
        })
    }

    /// Its position and its record.
    pub fn find(&self, db: &Connection, id: &str) -> rusqlite::Result<Option<(i64, String)>> {
        let hash = hash(id);
        let mut filed = db.prepare_cached("SELECT position FROM finished_ids WHERE hash = ?1")?;
        let unfiled =
            self.unfiled.range((hash, 0)..(hash + 1, 0)).map(|(_, position)| Ok(*position));
        for position in unfiled.chain(filed.query_map([hash], |row| row.get(0))?) {
            let mut read = db.prepare_cached(
                "SELECT position, record FROM finished_sessions WHERE position = ?1 AND id = ?2",
            )?;
            if let Some(found) =
                read.query_row(params![position?, id], |row| row.try_into()).optional()?
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Each replaces any earlier one of its id.
    pub fn write(&self, db: &Connection, sessions: &[Finished<'_>]) -> rusqlite::Result<Progress> {
        let mut added = Vec::new();
        for (it, position) in sessions.iter().zip(self.last_position + 1..) {
            if let Some((earlier, _)) = self.find(db, it.id)? {
                run(db, "DELETE FROM finished_sessions WHERE position = ?1", [earlier])?;
            }
            run(
                db,
                "INSERT INTO finished_sessions VALUES (?1, ?2, ?3, ?4)",
                params![position, it.id, it.at, it.record],
            )?;
            added.push((hash(it.id), position));
        }
        let fresh = Sweep { covers: self.last_position, reached: (0, 0) };
        let mut progress = Progress { added, filed: Vec::new(), sweep: None };
        if let Some(sweep) =
            self.sweep.or((self.unfiled.len() >= self.unfiled_at_most).then_some(fresh))
        {
            self.file_some(db, sweep, &mut progress)?;
        }
        Ok(progress)
    }

    /// It also drops the purged sessions' entries from the pages that it passes.
    fn file_some(
        &self,
        db: &Connection,
        sweep: Sweep,
        progress: &mut Progress,
    ) -> rusqlite::Result<()> {
        let wanted = FILED_AT_LEAST.max(FILED_FOR_EACH_NEW_ONE * progress.added.len());
        progress.filed.extend(self.unfiled.range(sweep.reached..).take(wanted));
        let reached = progress.filed.last().copied().filter(|_| progress.filed.len() == wanted);
        for entry in &progress.filed {
            run(db, "INSERT OR IGNORE INTO finished_ids VALUES (?1, ?2)", *entry)?;
        }
        let purged = "DELETE FROM finished_ids WHERE hash BETWEEN ?1 AND ?2 AND position < \
            coalesce((SELECT min(position) FROM finished_sessions), ?3)";
        run(
            db,
            purged,
            [sweep.reached.0, reached.map_or(i64::MAX, |it| it.0), self.last_position + 1],
        )?;
        progress.sweep = reached.map(|reached| Sweep { reached, ..sweep });
        match reached {
            Some(_) => Ok(()),
            None => run(db, "UPDATE head SET filed_through = ?1", [sweep.covers]),
        }
    }

    pub fn keep(&mut self, Progress { added, filed, sweep }: Progress) {
        filed.iter().for_each(|entry| _ = self.unfiled.remove(entry));
        self.last_position += added.len() as i64;
        self.unfiled.extend(added);
        self.sweep = sweep;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn the_hash_never_changes() {
        assert_eq!(hash("match-1"), 79_600_137_287_418);
    }

    #[test]
    fn it_finds_what_a_map_would_through_sweeps_purges_failures_and_restarts() {
        const IDS: u32 = 3000;
        let (mut random, db) = (fastrand::Rng::with_seed(1), Connection::open_in_memory().unwrap());
        db.execute_batch(include_str!("0001_records.sql")).unwrap();
        let count = |sql| db.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
        let open =
            || FinishedSessions { unfiled_at_most: 200, ..FinishedSessions::load(&db).unwrap() };
        let (mut sessions, mut model) = (open(), HashMap::new());
        for at in 0..3000 {
            let ids: BTreeSet<_> =
                (0..random.u32(..12)).map(|_| random.u32(..IDS).to_string()).collect();
            let rows: Vec<_> = ids
                .iter()
                .map(|id| Finished { id, at, site: None, record: at.to_string() })
                .collect();
            let transaction = db.unchecked_transaction().unwrap();
            let progress = sessions.write(&db, &rows).unwrap();
            match random.u32(..100) {
                0..5 => transaction.rollback().unwrap(),
                fate => {
                    transaction.commit().unwrap();
                    model.extend(ids.into_iter().map(|id| (id, at)));
                    if fate < 8 { sessions = open() } else { sessions.keep(progress) }
                }
            }
            if at % 50 == 0 {
                let cutoff = if at % 500 == 0 { at } else { at - 200 };
                db.execute("DELETE FROM finished_sessions WHERE at <= ?1", [cutoff]).unwrap();
                model.retain(|_, at| *at > cutoff);
            }
            for id in (0..20).map(|_| random.u32(..IDS).to_string()) {
                let found =
                    sessions.find(&db, &id).unwrap().map(|(_, record)| record.parse().unwrap());
                assert_eq!(found, model.get(&id).copied(), "{id} at {at}");
            }
            assert_eq!(count("SELECT count(*) FROM finished_sessions"), model.len() as i64);
            assert!(
                sessions.unfiled.len() < 500 && count("SELECT count(*) FROM finished_ids") < 2000
            );
        }
        assert!(count("SELECT filed_through FROM head") > 10_000);
    }
}

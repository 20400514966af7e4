//! The one loop that writes. A batch is what arrived during the last commit.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use matchyard_core::Core;
use matchyard_core::command::{Register, Renew, StartNode, StartRefusal, Tick};
use matchyard_core::model::{Authority, Lease, NodeConfig, Seconds, Timestamp};
use matchyard_store::{HINTS_EVERY, Head, Store};

use crate::clock::StoreClock;
use crate::health::Health;
use crate::job::{Job, Waiting, Write, entropy};
use crate::lanes::Lanes;
use crate::node_config::{check, explain, name_only_node};
use crate::replica::Replica;
use crate::{Error, Reader};

pub(crate) const MAX_QUEUED_JOBS: usize = 16_384;
const RETRY_AFTER_FAILURE: Duration = Duration::from_millis(250);
/// Waking this late, or a shared store going this long without a renewal, means that nothing ran.
const LATE_ENOUGH_TO_BE_DOWNTIME: Seconds = Seconds::whole(2);
pub(crate) const LEASE_LASTS: Seconds = Seconds::whole(5);
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// In case a hint is lost, as all are behind some poolers.
const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(crate) struct Writer {
    pub replica: Replica,
    pub health: Arc<Health>,
    store: Box<dyn Store>,
    runtime: tokio::runtime::Handle,
    is_shared: bool,
    clock: StoreClock,
    /// Of the last transaction that succeeded.
    last_success: Option<Timestamp>,
    /// Set while the store is failing.
    retry_at: Option<Instant>,
    last_error: Option<Error>,
}

impl Writer {
    pub fn new(core: Core, store: Box<dyn Store>) -> Writer {
        Writer {
            is_shared: core.settings.lease.is_some(),
            replica: Replica::new(core),
            health: Arc::new(Health::new()),
            store,
            runtime: tokio::runtime::Handle::current(),
            clock: StoreClock::new(),
            last_success: None,
            last_error: None,
            retry_at: None,
        }
    }

    /// The first transaction. If it is refused nothing is stored, since whatever else was planned
    /// in it rests on servers that have not been looked at.
    pub fn start_node(
        &mut self,
        config: NodeConfig,
        name_is_default: bool,
    ) -> Result<(Lease, NodeConfig), Error> {
        let config = check(config)?;
        self.refuse_a_twin(&config.name)?;
        self.let_others_judge_the_clock()?;
        let started = self.transact(|writer, now| {
            let core = &mut writer.replica.core;
            let config = name_only_node(core, config, name_is_default)?;
            let started = core.execute(StartNode(config.clone()), now, entropy());
            Ok((started.map_err(|refusal| explain(refusal, &config.name))?, config))
        })?;
        self.health.set_store_works(true);
        self.health.note_renewal(self.clock.read_at);
        Ok(started)
    }

    /// A copy of a data directory has its mark too. A lease that is still being renewed gives it away.
    fn refuse_a_twin(&mut self, name: &str) -> Result<(), Error> {
        let mut look = || {
            self.store.catch_up(&mut |update| self.replica.hear(update))?;
            Ok::<_, Error>(self.replica.core.lease_named(name).filter(|_| self.is_shared))
        };
        let Some(before) = look()? else { return Ok(()) };
        std::thread::sleep(RENEW_EVERY + LOOK_EVERY);
        if look()?.is_none_or(|lease| lease == before) {
            return Ok(());
        }
        Err(explain(StartRefusal::NamesakeRuns, name).into())
    }

    /// A node that starts cannot tell a step of the clock from an outage. One that runs can, and
    /// records it with its next renewal.
    fn let_others_judge_the_clock(&mut self) -> Result<(), Error> {
        let head = self.store.catch_up(&mut |update| self.replica.hear(update))?;
        let core = &self.replica.core;
        let is_stale = |at| head.clock > core.show(at).0 + LATE_ENOUGH_TO_BE_DOWNTIME;
        if self.is_shared && !core.leases.is_empty() && head.committed_at.is_some_and(is_stale) {
            std::thread::sleep(RENEW_EVERY + LOOK_EVERY);
        }
        Ok(())
    }

    /// The lock is free only while the loop waits, when the core holds nothing uncommitted.
    pub fn run(shared: &Mutex<Writer>, jobs: &Receiver<Job>) {
        let (mut waiting, mut patience) = (Waiting::default(), Duration::ZERO);
        while !waiting.is_stopping || !waiting.is_empty() {
            let first = match waiting.is_empty().then(|| jobs.recv_timeout(patience)) {
                Some(Ok(job)) => Some(job),
                None | Some(Err(RecvTimeoutError::Timeout)) => None,
                Some(Err(RecvTimeoutError::Disconnected)) => return,
            };
            let Ok(mut writer) = shared.lock() else { return };
            waiting.gather(first.into_iter().chain(jobs.try_iter()), &mut writer.replica);
            if !waiting.is_stopping || !waiting.is_empty() {
                writer.health.clone().during_turn(|| writer.take_turn(&mut waiting, jobs));
            }
            patience = writer.time_to_next_transaction();
            if writer.is_shared && writer.retry_at.is_none() {
                // A commit that closely follows another has no hint of its own.
                let is_busy = writer.replica.changed_at.elapsed() < 2 * HINTS_EVERY;
                patience = patience.min(if is_busy { HINTS_EVERY } else { LOOK_EVERY });
            }
        }
    }

    /// Anything that is due goes first: it may be this very server's expiry. And another node may
    /// have changed the registration.
    pub fn take_heartbeat(&mut self, authority: &Authority, register: &Register) -> bool {
        let now = self.clock.estimate();
        !self.is_shared
            && self.retry_at.is_none()
            && !self.time_to_next_transaction().is_zero()
            && self.replica.core.take_heartbeat(authority, register, now)
    }

    fn time_to_next_transaction(&self) -> Duration {
        if let Some(retry_at) = self.retry_at {
            return retry_at.saturating_duration_since(Instant::now());
        }
        if self.clock.steps != self.replica.core.ledger.clock_steps {
            return Duration::ZERO;
        }
        let deadline = self.replica.core.next_deadline();

        deadline.map_or(Duration::MAX, |at| self.clock.until(at)).min(self.time_to_renewal())
    }

    fn time_to_renewal(&self) -> Duration {
        match self.is_shared {
            true => RENEW_EVERY.saturating_sub(self.health.since_renewal()),
            false => Duration::MAX,
        }
    }

    fn take_turn(&mut self, waiting: &mut Waiting, jobs: &Receiver<Job>) {
        let is_needed = !waiting.writes.is_empty() || self.time_to_next_transaction().is_zero();
        let committed = is_needed.then(|| {
            let (mut batch, is_far) = (Vec::new(), self.foresee(&waiting.writes));
            let committed = self.transact(|writer, now| {
                // Most of a batch arrives while another node has the lock.
                if !is_far {
                    waiting.gather(jobs.try_iter(), &mut writer.replica);
                }
                writer.run_batch(&mut waiting.writes, &mut batch, now)
            });
            if committed.is_err() {
                batch.extend(waiting.writes.take_all());
            }
            self.note_health(&committed);
            // Executors have their new orders before any caller hears of the commit.
            self.replica.give_orders();
            self.answer(batch, committed.clone());
            committed
        });
        let current = match committed {
            Some(committed) if committed.is_ok() || self.is_shared => committed,
            // A full disk can still be read.
            _ => self.catch_up(),
        };
        let mut reader =
            Reader { state: &self.replica.core, store: &mut *self.store, now: self.clock.now };
        match current {
            Ok(()) => waiting.reads.run(|read| read(Ok(&mut reader))),
            Err(error) => waiting.reads.take_all().for_each(|read| read(Err(error.clone()))),
        }
    }

    /// Returns whether the store is far. Then a batch is only what has been foreseen here, so that the
    /// lock is held for one round trip.
    fn foresee(&mut self, writes: &Lanes<Box<dyn Write>>) -> bool {
        let Some(peers) = self.store.peers() else { return false };
        let is_far = peers.is_far();
        peers.foresee(
            &mut writes.front().take_while(|_| is_far).filter_map(|write| write.session_id()),
        );
        is_far
    }

    /// Waking the runtime once costs less than waking it for each caller.
    fn answer(&self, writes: Vec<Box<dyn Write>>, committed: Result<(), Error>) {
        let are_many = writes.len() > 1;
        let answer = move || writes.into_iter().for_each(|write| write.answer(committed.clone()));
        if are_many { drop(self.runtime.spawn(async { answer() })) } else { answer() }
    }

    /// Moves those that it runs into `batch`.
    fn run_batch(
        &mut self,
        writes: &mut Lanes<Box<dyn Write>>,
        batch: &mut Vec<Box<dyn Write>>,
        now: Timestamp,
    ) -> Result<(), Error> {
        let renewal = self.time_to_renewal().is_zero().then(|| Renew(self.replica.leases()));
        let core = &mut self.replica.core;
        let asked = writes.front().filter_map(|write| write.session_id());
        let not_live: Vec<_> = asked.filter(|id| core.live_session(id).is_none()).collect();
        core.recall(self.store.finished_sessions(&not_live)?);
        if let Some(renewal) = renewal {
            core.execute(renewal, now, entropy());
        } else if writes.is_empty() {
            core.execute(Tick, now, entropy());
        }
        writes.run(|write| batch.push_mut(write).run(core, now));
        Ok(())
    }

    /// Stores what `work` does to the core, or undoes it.
    fn transact<T>(
        &mut self,
        work: impl FnOnce(&mut Writer, Timestamp) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let asked = Instant::now();
        let head = self.store.begin(&mut |update| self.replica.hear(update))?;
        let now = self.clock.read(head, asked, &self.replica.core);
        let renews = self.time_to_renewal().is_zero();
        self.downtime(head, now)
            .into_iter()
            .for_each(|span| self.replica.core.record_downtime(span));
        self.replica.core.record_clock_steps(self.clock.steps, now);
        let done = work(self, now).inspect_err(|_| self.store.roll_back());
        let batch = self.replica.core.batch();
        let began = Instant::now();
        let stored = done.and_then(|value| Ok(self.store.commit(now, &batch).map(|()| value)?));
        let value = stored.inspect_err(|_| self.replica.core.undo())?;
        if !batch.is_empty() {
            self.replica.metrics.note_commit(began.elapsed());
        }
        self.replica.keep(&batch);
        self.last_success = Some(now);
        if renews {
            self.health.note_renewal(self.clock.read_at);
        }
        Ok(value)
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        let asked = Instant::now();
        let head =
            self.store.catch_up(&mut |update| self.replica.hear(update)).map_err(Error::from);
        if let Ok(head) = head {
            let now = self.clock.read(head, asked, &self.replica.core);
            self.replica.core.look_over(now);
        } else {
            self.note_health(&head);
        }
        self.replica.give_orders();
        head.map(drop)
    }

    /// How long nothing could be committed before this transaction, if there was such a time.
    fn downtime(&self, head: Head, now: Timestamp) -> Option<Seconds> {
        let committed_at = head.committed_at?;
        let is_long_after = |at: Timestamp| now > at + LATE_ENOUGH_TO_BE_DOWNTIME;
        if self.is_shared {
            return is_long_after(committed_at).then(|| now.since(committed_at));
        }
        let last_alive = self.last_success.unwrap_or_default().max(committed_at);
        let was_down = self.last_success.is_none() || self.retry_at.is_some();
        let overslept =
            self.replica.core.next_deadline().is_some_and(|due| is_long_after(due.max(last_alive)));
        (was_down || overslept).then(|| now.since(last_alive))
    }

    fn note_health<T>(&mut self, outcome: &Result<T, Error>) {
        self.retry_at = match (outcome, self.retry_at) {
            (Ok(_), None) => None,
            (Ok(_), Some(_)) => {
                tracing::info!("the store works again");
                None
            }
            // Most often one connection was lost, and the next will work.
            (Err(_), None) => Some(Instant::now()),
            (Err(_), Some(_)) => Some(Instant::now() + RETRY_AFTER_FAILURE),
        };
        let earlier = std::mem::replace(&mut self.last_error, outcome.as_ref().err().cloned());
        match &self.last_error {
            Some(Error::StoreLost(why)) => _ = self.health.failure.set(why.clone()),
            Some(error) if self.last_error != earlier => {
                tracing::error!("{error}; changes are refused until the store works again")
            }
            _ => {}
        }
        self.health.set_store_works(outcome.is_ok());
    }
}

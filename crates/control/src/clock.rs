//! The time as the writer last read it from the store.

use std::time::{Duration, Instant};

use matchyard_core::model::{Clock, ClockSteps, Reading, Seconds, Timestamp};
use matchyard_core::state::State;
use matchyard_store::Head;

pub(crate) struct StoreClock {
    pub now: Timestamp,
    /// Perhaps not yet recorded.
    pub steps: ClockSteps,
    pub read_at: Instant,
    clock: Clock,
    born: Instant,
}

impl StoreClock {
    pub fn new() -> StoreClock {
        let (now, steps, clock) = Default::default();
        StoreClock { now, steps, read_at: Instant::now(), clock, born: Instant::now() }
    }

    /// `head` has just come, and `state` has caught up with it.
    pub fn read(&mut self, head: Head, asked: Instant, state: &State) -> Timestamp {
        self.read_at = Instant::now();
        let millis = |at: Instant| (at - self.born).as_millis() as i64;
        (self.now, self.steps) = self.clock.read(Reading {
            store_clock: head.clock,
            recorded_steps: state.ledger.clock_steps,
            committed_at: head.committed_at,
            between: (millis(asked), millis(self.read_at)),
        });
        self.now
    }

    pub fn estimate(&self) -> Timestamp {
        self.now + Seconds::from_millis(self.read_at.elapsed().as_millis() as i64)
    }

    pub fn until(&self, at: Timestamp) -> Duration {
        at.since(self.now).duration().saturating_sub(self.read_at.elapsed())
    }
}

//! Time that only passes. The store's clock can be stepped, by an operator, by NTP or when a machine
//! wakes, and a step is not time that has passed. So records bear the clock's time less all its steps.

use serde::{Deserialize, Serialize};

use crate::model::{Rfc3339, Seconds, Timestamp};

/// A smaller step cannot be told from drift. It counts as time, or makes time stand still that long.
const SMALLEST_STEP: Seconds = Seconds::whole(2);

/// How far the store's clock has been stepped in all, in milliseconds. Forward is positive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClockSteps(pub i64);

impl ClockSteps {
    /// As the store's clock, set as it is now, tells it. So ages and expiries agree with users' clocks.
    pub fn show(self, at: Timestamp) -> Rfc3339 {
        Rfc3339(Timestamp(at.0 + self.0))
    }
}

/// One look at the store.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub store_clock: Timestamp,
    pub recorded_steps: ClockSteps,
    pub committed_at: Option<Timestamp>,
    /// The look lay between these two, in milliseconds on the node's monotonic clock.
    pub between: (i64, i64),
}

/// Holds the store's clock against the node's monotonic one.
#[derive(Default)]
pub struct Clock {
    /// The last time that showed no step, and between which two it was read.
    anchor: Option<(Timestamp, (i64, i64))>,
    latest: Timestamp,
}

impl Clock {
    /// The time, and all the steps so far. If those are not the recorded ones, they must be recorded.
    ///
    /// The first reading cannot tell a step forward from the time that no node ran, and takes it for that.
    pub fn read(&mut self, reading: Reading) -> (Timestamp, ClockSteps) {
        let Reading { store_clock, recorded_steps, between: (asked, answered), .. } = reading;
        let claimed = Timestamp(store_clock.0 - recorded_steps.0);
        let (earliest, latest) = match self.anchor {
            Some((then, (from, until))) => {
                (Timestamp(then.0 + asked - until), Timestamp(then.0 + answered - from))
            }
            None => (claimed, claimed),
        };
        // This node's own clock may have stood still while others committed.
        let floor = self.latest.max(reading.committed_at.unwrap_or_default());
        let (earliest, latest) = (earliest.max(floor), latest.max(floor));

        if (earliest.minus(SMALLEST_STEP)..=latest + SMALLEST_STEP).contains(&claimed) {
            self.anchor = Some((claimed, reading.between));
            self.latest = claimed.max(floor);
            return (self.latest, recorded_steps);
        }
        self.anchor.get_or_insert((earliest, reading.between));
        self.latest = earliest;
        (earliest, ClockSteps(store_clock.0 - earliest.0))
    }
}

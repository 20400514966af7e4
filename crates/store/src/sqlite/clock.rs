//! The machine's time, made never to run backwards.

use std::time::{Instant, SystemTime};

use matchyard_core::model::{Seconds, Timestamp};

pub(super) struct Clock {
    anchor: (Timestamp, Instant),
}

impl Clock {
    pub fn not_before(floor: Timestamp) -> Clock {
        Clock { anchor: (floor, Instant::now()) }
    }

    /// While the system's clock is behind, time goes on from the anchor, so deadlines still pass.
    pub fn now(&mut self) -> Timestamp {
        let instant = Instant::now();
        let since_epoch =
            SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let system = Timestamp(since_epoch.as_millis() as i64);
        let carried =
            self.anchor.0 + Seconds::from_millis((instant - self.anchor.1).as_millis() as i64);
        if system > carried {
            self.anchor = (system, instant);
        }
        system.max(carried)
    }
}

//! Keeps one kind of call under a provider's rate limit, first come first served.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// Calls that leave evenly do not arrive evenly, so a part of the limit is left unused.
const SHARE_OF_THE_LIMIT: f64 = 0.92;
/// Timers fire a little late. That much is made up for, and no more, so there is never a burst.
const SLACK: Duration = Duration::from_millis(5);

pub(crate) struct RateLimiter {
    queue: tokio::sync::Mutex<()>,
    opens_at: Mutex<Instant>,
}

impl Default for RateLimiter {
    fn default() -> RateLimiter {
        RateLimiter { queue: Default::default(), opens_at: Instant::now().into() }
    }
}

impl RateLimiter {
    /// A caller that gives up uses no turn.
    pub async fn turn(&self, per_second: f64) {
        let _first = self.queue.lock().await;
        while self.opens_at() > Instant::now() {
            sleep_until(self.opens_at()).await;
        }
        let began = self.opens_at().max(Instant::now() - SLACK);
        self.close_until(began + Duration::from_secs_f64(1.0 / (per_second * SHARE_OF_THE_LIMIT)));
    }

    pub fn close_until(&self, until: Instant) {
        let mut opens_at = self.opens_at.lock().unwrap_or_else(PoisonError::into_inner);
        *opens_at = until.max(*opens_at);
    }

    fn opens_at(&self) -> Instant {
        *self.opens_at.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
#[tokio::test(start_paused = true)]
async fn no_second_has_more_turns_than_the_limit_even_after_a_pause() {
    let (limiter, mut turns) = (RateLimiter::default(), Vec::new());
    for turn in 0..200 {
        if turn == 100 {
            limiter.close_until(Instant::now() + Duration::from_secs(8));
        }
        limiter.turn(40.0).await;
        turns.push(Instant::now());
    }
    assert!(turns.windows(41).all(|it| it[40] - it[0] > Duration::from_secs(1)));
    assert_eq!(((turns[100] - turns[99]).as_secs(), (turns[199] - turns[0]).as_secs()), (8, 13));
}

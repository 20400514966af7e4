//! Trying again, with jitter: what failed together must not come back together.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder, Retryable};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(2);

fn pauses(first: Duration, longest: Duration) -> ExponentialBackoff {
    // The jitter adds up to as much again.
    let builder = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest / 2);
    builder.with_jitter().without_max_times().build()
}

/// Repeats a call until it works. Only its first error is passed to `warn`.
pub async fn insist<T, E, F>(call: impl FnMut() -> F, warn: impl FnOnce(&E)) -> T
where
    F: Future<Output = Result<T, E>>,
{
    let mut warn = Some(warn);
    let retries = call.retry(pauses(FIRST_PAUSE, LONGEST_PAUSE));
    let outcome = retries.notify(|error, _| warn.take().map_or((), |warn| warn(error))).await;
    outcome.unwrap_or_else(|_| unreachable!("the pauses never run out"))
}

/// The pauses of a loop that does more than repeat one call.
#[derive(Default)]
pub struct Backoff(Option<ExponentialBackoff>);

impl Backoff {
    pub fn next(&mut self, longest: Duration) -> Duration {
        self.0.get_or_insert_with(|| pauses(longest / 16, longest)).next().unwrap_or(longest)
    }

    pub fn is_first(&self) -> bool {
        self.0.is_none()
    }
}

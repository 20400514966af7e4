//! How long a fleet waits before it launches again.

use crate::model::{Backoff, EarlyExits, Launched, Reason, Seconds, ServerKey};
use crate::state::State;

const FIRST_DELAY: Seconds = Seconds::from_millis(500);
const LONGEST_DELAY: Seconds = Seconds::whole(10);
const SHORT_LIFE: Seconds = Seconds::whole(2);
const EARLY_EXITS_REMEMBERED: Seconds = Seconds::whole(60);

/// `None` for an outdated server, which says nothing of what its fleet runs now.
pub fn backoff_after_failure(
    state: &State,
    key: ServerKey,
    reason: &Reason,
    permanent: bool,
) -> Option<Backoff> {
    let Launched { fleet, revision, is_retry, .. } = *state.launched(key);
    if revision != state.fleet(fleet).revision {
        return None;
    }
    let earlier = state.fleet(fleet).backoff.as_ref();
    let delay = match earlier {
        None => FIRST_DELAY,
        Some(earlier) if is_retry => Seconds::from_millis(earlier.delay.millis() * 2),
        // Launches that were in flight together fail together, for one cause.
        Some(earlier) => earlier.delay,
    };
    let delay = delay.min(LONGEST_DELAY);
    Some(Backoff {
        failures: earlier.map_or(0, |earlier| earlier.failures).saturating_add(1),
        permanent,
        delay,
        retry_at: state.now + delay,
        reason: reason.clone(),
        server_id: state.server(key).id.clone(),
        passed_over: earlier.is_some_and(|earlier| earlier.passed_over),
    })
}

/// A server that dies soon after it is ready, unused, is no failed launch. But it must not be
/// replaced in a tight loop, nor unseen.
pub fn backoff_after_early_exit(
    state: &State,
    key: ServerKey,
    reason: &Reason,
) -> Option<(Backoff, EarlyExits)> {
    let launched = state.launched(key);
    let (fleet, now) = (state.fleet(launched.fleet), state.now);
    let early = launched.ready_at.is_some_and(|ready_at| now < ready_at + SHORT_LIFE);
    let unused = state.index.occupancy(key).activations.is_empty()
        && launched.sdk.as_ref().is_none_or(|sdk| sdk.turn == 0);
    if !early || !unused || launched.revision != fleet.revision || fleet.is_retrying() {
        return None;
    }
    // Those that die during one pause are one round.
    let rounds =
        fleet.early_exits.as_ref().map_or(0, |it| it.rounds) + u32::from(fleet.backoff.is_none());
    let delay = doubled_delay(rounds);
    let backoff = Backoff {
        failures: 0,
        permanent: false,
        delay,
        retry_at: now + delay,
        reason: reason.clone(),
        server_id: state.server(key).id.clone(),
        passed_over: false,
    };
    let early_exits =
        EarlyExits { rounds, last: reason.text.clone(), until: now + EARLY_EXITS_REMEMBERED };
    Some((backoff, early_exits))
}

pub(super) fn doubled_delay(rounds: u32) -> Seconds {
    Seconds::from_millis(FIRST_DELAY.millis() << (rounds.clamp(1, 10) - 1)).min(LONGEST_DELAY)
}

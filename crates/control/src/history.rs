//! The last half hour, in this node's memory, for the dashboard's charts. A sample is taken only after
//! a commit and kept only if it differs, so each one stands until the next.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use matchyard_core::model::{Event, EventKind, Fleet, Refusal, Rfc3339, Seconds, Timestamp};

use matchyard_view::{Overview, ServerCounts, overview, server_counts};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::Notify;

use crate::Control;

const SAMPLE_EVERY: Duration = Duration::from_secs(2);
const KEPT_FOR: Seconds = Seconds::whole(1800);

/// What happened in the two seconds up to `at`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// At the end of them.
    pub waiting_sessions: usize,
    /// Sessions that turned ACTIVE.
    pub allocations: u32,
    pub total_wait_seconds: Seconds,
    pub longest_wait_seconds: Seconds,
    pub failed_sessions: u32,
    pub failed_launches: u32,
    /// Groups and Agones allocations that found no room.
    pub refusals: u32,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[schemars(rename = "{T}Sample")]
pub struct Timed<T> {
    pub at: Rfc3339,
    #[serde(flatten)]
    pub value: T,
}

pub type Sample = Timed<Activity>;
pub type FleetSample = Timed<ServerCounts>;
type FleetSamples = BTreeMap<String, VecDeque<FleetSample>>;

#[derive(Default)]
pub(crate) struct History {
    kept: Mutex<Samples>,
    /// Registered servers are under the empty name.
    fleets: Mutex<FleetSamples>,
    committed: Notify,
}

#[derive(Default)]
struct Samples {
    since_last_sample: Activity,
    activity: VecDeque<Sample>,
}

fn append<T>(samples: &mut VecDeque<Timed<T>>, at: Timestamp, value: T) {
    samples.push_back(Timed { at: Rfc3339(at), value });
    // The last one before the window says how the window begins.
    while samples.get(1).is_some_and(|it| it.at.0 < at.minus(KEPT_FOR)) {
        samples.pop_front();
    }
}

impl History {
    fn kept(&self) -> MutexGuard<'_, Samples> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fleets(&self) -> MutexGuard<'_, FleetSamples> {
        self.fleets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_commit(&self, events: &[Event]) {
        let activity = &mut self.kept().since_last_sample;
        for event in events {
            match (event.kind, event.took) {
                (EventKind::SessionActive, Some(took)) => {
                    activity.allocations += 1;
                    activity.total_wait_seconds = activity.total_wait_seconds + took;
                    activity.longest_wait_seconds = activity.longest_wait_seconds.max(took);
                }
                (EventKind::SessionFailed, _) => activity.failed_sessions += 1,
                (EventKind::LaunchFailed, _) => activity.failed_launches += 1,
                _ => {}
            }
        }
        self.committed.notify_one();
    }

    fn sample(&self, now: Timestamp, overview: &Overview, fleets: &[(Arc<Fleet>, ServerCounts)]) {
        let mut kept = self.kept();
        let waiting_sessions = overview.waiting_sessions;
        let activity = Activity { waiting_sessions, ..std::mem::take(&mut kept.since_last_sample) };
        let unchanged = |last: &Sample| Activity {
            waiting_sessions: last.value.waiting_sessions,
            ..Activity::default()
        };
        if kept.activity.back().map(unchanged) != Some(activity) {
            append(&mut kept.activity, now, activity);
        }
        // Commits wait for that lock, and there may be thousands of fleets.
        drop(kept);
        let mut kept = self.fleets();
        let counts = fleets.iter().map(|(fleet, counts)| (fleet.name(), *counts));
        let counts = BTreeMap::from_iter(counts.chain([("", overview.registered_servers)]));
        kept.retain(|name, _| counts.contains_key(&**name));
        for (name, counts) in counts {
            let samples = kept.entry(name.into()).or_default();
            if samples.back().is_none_or(|last| last.value != counts) {
                append(samples, now, counts);
            }
        }
    }
}

pub(crate) async fn run(control: Control) {
    loop {
        let shared = control.shared.clone();
        let sampled = control.read_aside(
            |reader| (reader.now, overview(reader.state, reader.now), server_counts(reader.state)),
            move |copy| {
                let (now, overview, fleets) = copy?;
                shared.history.sample(now, &overview, &fleets);
                shared.metrics.keep_fleets(&fleets.iter().map(|(fleet, _)| fleet.name()).collect());
                Ok(())
            },
        );
        let _ = sampled.await;
        tokio::join!(tokio::time::sleep(SAMPLE_EVERY), control.shared.history.committed.notified());
    }
}

impl Control {
    /// The request changed nothing, so no event tells of it.
    pub fn note_refusal(&self, refusal: &Refusal) {
        if let Refusal::NoRoom(_) = refusal {
            self.shared.metrics.refusals.inc();
            self.shared.history.kept().since_last_sample.refusals += 1;
            self.shared.history.committed.notify_one();
        }
    }

    pub fn activity(&self) -> Vec<Sample> {
        self.shared.history.kept().activity.iter().map(|it| self.show(it)).collect()
    }

    /// Of the registered servers, for the empty name.
    pub fn fleet_history(&self, name: &str) -> Vec<FleetSample> {
        self.shared
            .history
            .fleets()
            .get(name)
            .into_iter()
            .flatten()
            .map(|it| self.show(it))
            .collect()
    }

    fn show<T: Copy>(&self, sample: &Timed<T>) -> Timed<T> {
        Timed { at: self.clock_steps().show(sample.at.0), ..*sample }
    }
}

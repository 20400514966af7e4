//! Waiting jobs, by their kind. Each kind gets a slice of every turn, so costly requests mostly delay
//! each other.

use std::any::TypeId;
use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

/// Storing what a lane has changed takes a few times as long again.
const SLICE: Duration = Duration::from_millis(3);
const MOST_IN_A_SLICE: usize = 512;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Lane(TypeId, u64);

impl Lane {
    /// For a command or a read of type `T`.
    pub fn of<T: 'static>(build: Option<&str>) -> Lane {
        let mut hasher = DefaultHasher::new();
        build.hash(&mut hasher);
        Lane(TypeId::of::<T>(), hasher.finish())
    }
}

pub(crate) struct Lanes<T>(BTreeMap<Lane, VecDeque<T>>);

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Lanes(BTreeMap::new())
    }
}

impl<T> Lanes<T> {
    pub fn push(&mut self, lane: Lane, job: T) {
        self.0.entry(lane).or_default().push_back(job);
    }

    pub fn len(&self) -> usize {
        self.0.values().map(VecDeque::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every job that the next [`Lanes::run`] may reach.
    pub fn front(&self) -> impl Iterator<Item = &T> {
        self.0.values().flat_map(|lane| lane.iter().take(MOST_IN_A_SLICE))
    }

    /// Hands over each lane's jobs in order, until its slice is used up.
    pub fn run(&mut self, mut run: impl FnMut(T)) {
        self.0.retain(|_, lane| {
            let until = Instant::now() + SLICE;
            for job in std::iter::from_fn(|| lane.pop_front()).take(MOST_IN_A_SLICE) {
                run(job);
                if Instant::now() >= until {
                    break;
                }
            }
            !lane.is_empty()
        });
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = T> + use<T> {
        std::mem::take(&mut self.0).into_values().flatten()
    }
}

#[test]
fn a_slow_lane_gets_one_job_a_turn_and_the_others_go_on() {
    let (mut lanes, mut turns) = (Lanes::default(), Vec::new());
    for (build, job) in [("slow", 1), ("slow", 2), ("slow", 3), ("quick", 0)] {
        lanes.push(Lane::of::<()>(Some(build)), job);
    }
    while !lanes.is_empty() {
        let turn = turns.push_mut(Vec::new());
        lanes.run(|job| std::thread::sleep(SLICE * *turn.push_mut(job)));
        turn.sort();
    }
    assert_eq!(turns, [vec![0, 1], vec![2], vec![3]]);
}

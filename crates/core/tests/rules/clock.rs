//! The time that the core is given follows what has passed, whatever is done to the store's clock.

use fastrand::Rng;

use crate::prelude::*;

const START: i64 = 1_800_000_000_000;
const HOUR: i64 = 3_600_000;

/// A store whose clock can be stepped, and the true time.
#[derive(Default)]
struct World {
    passed: i64,
    stepped: i64,
    recorded: ClockSteps,
    committed_at: Option<Timestamp>,
}

impl World {
    /// Returns how far the time that is read lies from the true one.
    fn transact(&mut self, clock: &mut Clock, there: i64, back: i64) -> i64 {
        let asked = self.passed;
        self.passed += there + back;
        let store_clock = Timestamp(START + asked + there + self.stepped);
        let (now, steps) = clock.read(Reading {
            store_clock,
            recorded_steps: self.recorded,
            committed_at: self.committed_at,
            between: (asked, self.passed),
        });
        assert!(Some(now) >= self.committed_at, "time ran backwards");
        assert!((steps.show(now).0.0 - store_clock.0).abs() <= 2000, "users see another time");
        (self.recorded, self.committed_at) = (steps, Some(now));
        now.0 - (START + asked + there)
    }
}

#[test]
fn steps_in_either_direction_are_left_out_by_whichever_node_sees_them_first() {
    for seed in 0..300 {
        let (mut random, mut world) = (Rng::with_seed(seed), World::default());
        let mut nodes: [Clock; 3] = Default::default();
        nodes.iter_mut().for_each(|clock| _ = world.transact(clock, 0, 0));
        let mut steps = 0;
        for _ in 0..200 {
            world.passed += random.i64(0..5000);
            if random.u8(..20) == 0 {
                world.stepped += random.i64(10_000..9 * HOUR) * [1, -1][random.usize(..2)];
                steps += 1;
            }
            let clock = &mut nodes[random.usize(..3)];
            let error = world.transact(clock, random.i64(0..20), random.i64(0..20));
            // A step is measured to within the round trips on either side of it.
            assert!((-80 * steps..=0).contains(&error), "seed {seed}: {error} ms off");
        }
    }
}

#[test]
fn a_slow_answer_is_no_step() {
    let (mut world, mut clock) = (World::default(), Clock::default());
    for (there, back) in [(0, 0), (HOUR, 0), (0, HOUR), (0, 0), (HOUR, HOUR), (0, 0)] {
        assert_eq!(world.transact(&mut clock, there, back), 0);
    }
    assert_eq!(world.recorded, ClockSteps(0));
}

#[test]
fn a_node_that_starts_behind_the_last_commit_goes_on_from_there() {
    let mut world = World::default();
    world.transact(&mut Clock::default(), 0, 0);
    world.stepped = -2 * HOUR;

    let mut clock = Clock::default();
    assert_eq!(world.transact(&mut clock, 0, 0), 0);
    world.passed += 60_000;
    assert_eq!(world.transact(&mut clock, 0, 0), 0);
    assert_eq!(world.recorded, ClockSteps(-2 * HOUR));
}

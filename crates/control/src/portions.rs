//! How many of the waiting writes a batch takes.
//!
//! Callers that are answered together ask again together. If a batch took them all they would travel
//! as one convoy, with the writer and the doors each idle while the other works. In thirds, one is
//! committed while another is answered.

use std::time::Duration;

/// Below this the extra commits cost more than the overlap gains.
const LEAST: usize = 16;
/// After a slower commit the disk is the limit, and then larger batches are better.
const QUICK: Duration = Duration::from_millis(1);

#[derive(Default)]
pub(crate) struct Portions {
    /// The sizes of the last two batches, whose callers may be on their way back.
    recent: [usize; 2],
    was_quick: bool,
}

impl Portions {
    pub fn next(&mut self, waiting: usize) -> usize {
        let [last, before] = self.recent;
        let third = (waiting + last + before).div_ceil(3).max(LEAST);
        let size = if self.was_quick { waiting.min(third) } else { waiting };
        self.recent = [size, last];
        size
    }

    pub fn note_commit(&mut self, took: Duration) {
        self.was_quick = took <= QUICK;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batches_of_a_burst(mut waiting: usize, commit: Duration) -> Vec<usize> {
        let (mut portions, mut sizes) = (Portions::default(), Vec::new());
        while waiting > 0 {
            portions.note_commit(commit);
            let size = portions.next(waiting);
            sizes.push(size);
            waiting -= size;
        }
        sizes
    }

    #[test]
    fn a_burst_goes_in_thirds_unless_it_is_small_or_the_disk_is_slow() {
        assert_eq!(batches_of_a_burst(64, QUICK), [22, 22, 20]);
        assert_eq!(batches_of_a_burst(16, QUICK), [16]);
        assert_eq!(batches_of_a_burst(64, QUICK * 2), [64]);
    }

    #[test]
    fn no_burst_takes_more_than_three_commits() {
        assert!((1..=2048).all(|waiting| batches_of_a_burst(waiting, QUICK).len() <= 3));
    }
}

//! The ports of one site, over all of its fleets.

use std::fmt;

use crate::model::PortRange;
use crate::state::Direction;

const WORDS: usize = 65_536 / 64;

#[derive(PartialEq)]
pub struct PortPool {
    held: Box<[u64; WORDS]>,
    set_aside: Box<[u64; WORDS]>,
}

impl Default for PortPool {
    fn default() -> PortPool {
        PortPool { held: Box::new([0; WORDS]), set_aside: Box::new([0; WORDS]) }
    }
}

impl fmt::Debug for PortPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = PortRange { start: 0, end: u16::MAX };
        write!(f, "{} free ports", self.free_count(all, u32::MAX))
    }
}

impl PortPool {
    pub(super) fn hold(&mut self, direction: Direction, port: u16) {
        mark(&mut self.held, direction, port);
    }

    /// Replaces those that were set aside before.
    pub(super) fn set_aside(&mut self, ports: Vec<u16>) {
        self.set_aside.fill(0);
        ports.into_iter().for_each(|port| mark(&mut self.set_aside, Direction::Add, port));
    }

    pub fn is_held(&self, port: u16) -> bool {
        self.held[usize::from(port) / 64] >> (port % 64) & 1 == 1
    }

    pub fn is_free(&self, port: u16) -> bool {
        self.free_count(PortRange { start: port, end: port }, 1) == 1
    }

    /// Lowest first.
    pub fn free(&self, range: PortRange) -> impl Iterator<Item = u16> {
        self.free_words(range).filter(|(_, bits)| *bits != 0).flat_map(|(word, bits)| {
            (0..64).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| (word * 64 + bit) as u16)
        })
    }

    /// Stops counting at `enough`.
    pub fn free_count(&self, range: PortRange, enough: u32) -> u32 {
        let mut count = 0;
        // From the top, where ports are most likely to be free.
        for (_, bits) in self.free_words(range).rev() {
            count += bits.count_ones();
            if count >= enough {
                return enough;
            }
        }
        count
    }

    fn free_words(&self, range: PortRange) -> impl DoubleEndedIterator<Item = (usize, u64)> {
        let (start, end) = (usize::from(range.start), usize::from(range.end));
        (start / 64..=end / 64).map(move |word| {
            let mut free = !(self.held[word] | self.set_aside[word]);
            if word == start / 64 {
                free &= u64::MAX << (start % 64);
            }
            if word == end / 64 {
                free &= u64::MAX >> (63 - end % 64);
            }
            (word, free)
        })
    }
}

fn mark(words: &mut [u64; WORDS], direction: Direction, port: u16) {
    let (word, bit) = (&mut words[usize::from(port) / 64], 1 << (port % 64));
    match direction {
        Direction::Add => *word |= bit,
        Direction::Remove => *word &= !bit,
    }
}

//! Servers that can take a session, in the order in which they should.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Bound;

use crate::model::ServerKey;
use crate::state::Direction;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offer {
    /// Lower is tried first.
    pub rank: (u32, u32),
    /// Roomiest first, so that one look tells whether a group fits anywhere in a rank.
    pub free_seats: Reverse<u32>,
    pub server: ServerKey,
}

#[derive(Debug, Default, PartialEq)]
pub struct OfferSet(BTreeSet<Offer>);

impl OfferSet {
    pub(super) fn update(&mut self, direction: Direction, offer: Offer) {
        direction.set(&mut self.0, offer);
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Of a shelf of registered servers, which are ranked by their load.
    pub fn in_use_or_not(&self, in_use: bool) -> impl Iterator<Item = &Offer> {
        let first_in_use =
            Offer { rank: (0, 1), free_seats: Reverse(u32::MAX), server: ServerKey(0) };
        if in_use { self.0.range(first_in_use..) } else { self.0.range(..first_in_use) }
    }

    /// The offers with at least `seats` free, best first. Ranks without room cost one step each.
    pub fn fitting(&self, seats: u32) -> impl Iterator<Item = Offer> {
        let mut after = Bound::Unbounded;
        std::iter::from_fn(move || {
            loop {
                let offer = *self.0.range((after, Bound::Unbounded)).next()?;
                if offer.free_seats.0 >= seats {
                    after = Bound::Excluded(offer);
                    return Some(offer);
                }
                let end_of_rank =
                    Offer { free_seats: Reverse(0), server: ServerKey(u64::MAX), ..offer };
                after = Bound::Excluded(end_of_rank);
            }
        })
    }
}

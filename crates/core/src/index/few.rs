//! A set that most often has one member, and then takes no memory of its own.

use std::collections::BTreeSet;

use super::Direction;

#[derive(Debug, Default, PartialEq)]
pub(crate) enum Few<T> {
    #[default]
    None,
    One(T),
    /// At least two.
    #[expect(clippy::box_collection, reason = "it halves the size of the usual case")]
    Many(Box<BTreeSet<T>>),
}

impl<T: Ord> Few<T> {
    pub(super) fn update(&mut self, direction: Direction, member: T) {
        *self = match (std::mem::replace(self, Few::None), direction) {
            (Few::None, Direction::Add) => Few::One(member),
            (Few::One(only), Direction::Add) if only != member => {
                Few::Many(Box::new([only, member].into()))
            }
            (Few::One(only), Direction::Remove) if only == member => Few::None,
            (Few::Many(mut all), _) => {
                direction.set(&mut all, member);
                if all.len() > 1 {
                    Few::Many(all)
                } else {
                    all.pop_first().map_or(Few::None, Few::One)
                }
            }
            (unchanged, _) => unchanged,
        }
    }

    /// In order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        let (one, many) = match self {
            Few::None => (None, None),
            Few::One(only) => (Some(only), None),
            Few::Many(all) => (None, Some(&**all)),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    pub fn first(&self) -> Option<&T> {
        self.iter().next()
    }

    pub fn len(&self) -> usize {
        if let Few::Many(all) = self { all.len() } else { usize::from(!self.is_empty()) }
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Few::None)
    }
}

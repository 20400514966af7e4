//! A hash map in many parts, each of which grows and shrinks by itself.
//!
//! One map of a million entries would hold every command up for a second when it doubled, and would
//! never give its memory back.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use foldhash::HashMap;
use foldhash::fast::FixedState;

const PARTS: usize = 256;
/// Until then it has one part.
const SPLIT_AT: usize = 4096;
/// A part that is not a quarter full is shrunk, unless it has no more room than this.
const ROOM_KEPT: usize = 28;

#[derive(Debug)]
pub struct Table<K, V> {
    parts: Vec<HashMap<K, V>>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Table<K, V> {
        Table { parts: vec![HashMap::default()] }
    }
}

impl<K: Hash + Eq, V> Table<K, V> {
    pub fn len(&self) -> usize {
        self.parts.iter().map(HashMap::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.parts.iter().all(HashMap::is_empty)
    }

    /// In no particular order.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.parts.iter().flat_map(HashMap::values)
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.parts[self.part_of(key)].get(key)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        self.part_to_add_to(&key).insert(key, value)
    }

    pub fn or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.part_to_add_to(&key).entry(key).or_default()
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let number = self.part_of(key);
        let part = &mut self.parts[number];
        let old = part.remove(key);
        if part.capacity() > ROOM_KEPT.max(4 * part.len()) {
            part.shrink_to_fit();
        }
        old
    }

    /// Makes room for so many entries in all.
    pub fn expect(&mut self, entries: usize) {
        if entries >= SPLIT_AT {
            self.split();
            let each = entries / PARTS;
            self.parts.iter_mut().for_each(|part| part.reserve(each.saturating_sub(part.len())));
        }
    }

    fn part_of<Q: Hash + ?Sized>(&self, key: &Q) -> usize {
        match self.parts.len() {
            1 => 0,
            _ => (FixedState::default().hash_one(key) >> 32) as usize % PARTS,
        }
    }

    fn part_to_add_to(&mut self, key: &K) -> &mut HashMap<K, V> {
        if self.parts[0].len() >= SPLIT_AT {
            self.split();
        }
        let number = self.part_of(key);
        &mut self.parts[number]
    }

    fn split(&mut self) {
        if let [only] = &mut self.parts[..] {
            let entries = std::mem::take(only);
            self.parts.resize_with(PARTS, HashMap::default);
            entries.into_iter().for_each(|(key, value)| _ = self.insert(key, value));
        }
    }
}

impl<K: Hash + Eq, V> std::ops::Index<&K> for Table<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("indexes name only what exists")
    }
}

impl<K: Hash + Eq, V: PartialEq> PartialEq for Table<K, V> {
    fn eq(&self, other: &Table<K, V>) -> bool {
        self.len() == other.len()
            && self.parts.iter().flatten().all(|(key, value)| other.get(key) == Some(value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Text;

    #[test]
    fn it_holds_what_a_map_would_in_even_parts_and_gives_the_room_back() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut model) = (Table::<Text, u32>::default(), HashMap::default());
        for step in 0..100_000 {
            let key = Text::from(format!("session-{}", random.u32(..60_000)));
            match random.u8(..5) {
                0 => assert_eq!(table.remove(&key), model.remove(&key)),
                1 => assert_eq!(table.or_default(key.clone()), model.entry(key).or_default()),
                2 => assert_eq!(table.get(&*key), model.get(&key)),
                _ => assert_eq!(table.insert(key.clone(), step), model.insert(key, step)),
            }
        }
        assert_eq!((table.len(), table.values().count()), (model.len(), model.len()));
        assert!(table.parts.iter().all(|part| part.len() < 2 * model.len() / PARTS));

        let mut copy = Table::default();
        copy.expect(model.len());
        model.iter().for_each(|(key, value)| _ = copy.insert(key.clone(), *value));
        assert!(table == copy);
        for (key, value) in model {
            assert_eq!(table.remove(&key), Some(value));
        }
        assert!(table != copy);
        assert!(table.parts.iter().all(|part| part.capacity() <= ROOM_KEPT));
    }
}

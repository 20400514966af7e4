//! What a game and its matchmaker note about one server.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Count, Labels, scalar};

pub const MAX_METADATA_BYTES: usize = 256 * 1024;
pub const MAX_LIST_CAPACITY: i64 = 1000;
const DEFAULT_CAPACITY: i64 = 1000;
/// A counter or a list of this name is the player count.
pub const PLAYERS: &str = "players";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Sheet")]
pub struct SdkMetadata {
    pub labels: Labels,
    pub annotations: Labels,
    pub counters: BTreeMap<String, Counter>,
    pub lists: BTreeMap<String, List>,
    /// Player tracking, once it is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub players: Option<List>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a block with `count` or `capacity`")]
pub struct Counter {
    #[serde(deserialize_with = "scalar::whole")]
    pub count: i64,
    #[serde(deserialize_with = "scalar::whole")]
    pub capacity: i64,
}

impl Default for Counter {
    fn default() -> Counter {
        Counter { count: 0, capacity: DEFAULT_CAPACITY }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a block with `values` or `capacity`")]
#[schemars(rename = "ValueList")]
pub struct List {
    #[serde(deserialize_with = "scalar::whole")]
    pub capacity: i64,
    pub values: Vec<String>,
}

impl Default for List {
    fn default() -> List {
        List { capacity: DEFAULT_CAPACITY, values: Vec::new() }
    }
}

impl Counter {
    pub fn available(self) -> i64 {
        self.capacity.saturating_sub(self.count)
    }
}

impl List {
    pub fn with_capacity(capacity: i64) -> List {
        List { capacity, values: Vec::new() }
    }

    pub fn as_counter(&self) -> Counter {
        Counter { count: self.values.len() as i64, capacity: self.capacity }
    }

    fn add(&mut self, value: &String) {
        if self.as_counter().available() > 0 && !self.values.contains(value) {
            self.values.push(value.clone());
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MetadataEdit {
    Label { key: String, value: String },
    Annotation { key: String, value: String },
    Counter { name: String, capacity: Option<i64>, count: Option<i64>, difference: i64 },
    List { name: String, capacity: Option<i64>, values: Option<Vec<String>> },
    AddValue { name: String, value: String },
    RemoveValue { name: String, value: String },
    Connect(String),
    Disconnect(String),
    PlayerCapacity(i64),
}

/// Why the metadata does not take an edit.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    OutOfRange(String),
    #[error("{0}")]
    AlreadyExists(String),
    #[error("a server's labels, annotations, lists and players may take {} KiB", MAX_METADATA_BYTES / 1024)]
    TooLarge,
}

fn within(what: &str, value: i64, most: i64) -> Result<(), EditError> {
    let outside = || EditError::OutOfRange(format!("{what} must be from 0 to {most}, not {value}"));
    (0..=most).contains(&value).then_some(()).ok_or_else(outside)
}

fn declared<'a, T>(
    all: &'a BTreeMap<String, T>,
    kind: &str,
    name: &str,
) -> Result<&'a T, EditError> {
    all.get(name).ok_or_else(|| {
        let name: String = name.chars().take(100).collect();
        EditError::NotFound(format!(
            "there is no {kind} {name:?}; declare it in the fleet's `probe.{kind}s`"
        ))
    })
}

impl SdkMetadata {
    pub fn counter(&self, name: &str) -> Result<&Counter, EditError> {
        declared(&self.counters, "counter", name)
    }

    pub fn list(&self, name: &str) -> Result<&List, EditError> {
        declared(&self.lists, "list", name)
    }

    /// The greatest of the three sources, so that none of them can hide a player.
    pub fn count(&self) -> Option<Count> {
        let lists = self.players.iter().chain(self.lists.get(PLAYERS)).map(List::as_counter);
        let most = lists
            .chain(self.counters.get(PLAYERS).copied())
            .max_by_key(|it| (it.count, it.capacity))?;
        let narrow = |number: i64| u32::try_from(number).unwrap_or(u32::MAX);
        Some(Count { players: narrow(most.count), seats: Some(narrow(most.capacity)) })
    }

    pub fn bytes(&self) -> usize {
        let pairs =
            self.labels.iter().chain(&self.annotations).flat_map(|(key, value)| [key, value]);
        let values = self.lists.values().chain(&self.players).flat_map(|list| &list.values);
        pairs.chain(values).map(|text| text.len() + 1).sum()
    }

    /// The metadata after an edit that fits it exactly.
    pub fn edited(&self, edit: &MetadataEdit) -> Result<SdkMetadata, EditError> {
        self.check_names(edit)?;
        self.check_ranges(edit)?;
        let mut edited = self.clone();
        edited.apply(edit);
        let is_too_large = edited.bytes() > MAX_METADATA_BYTES.max(self.bytes());
        if is_too_large { Err(EditError::TooLarge) } else { Ok(edited) }
    }

    pub fn check_names(&self, edit: &MetadataEdit) -> Result<(), EditError> {
        match edit {
            MetadataEdit::Counter { name, .. } => self.counter(name).map(drop),
            MetadataEdit::List { name, .. }
            | MetadataEdit::AddValue { name, .. }
            | MetadataEdit::RemoveValue { name, .. } => self.list(name).map(drop),
            _ => Ok(()),
        }
    }

    fn check_ranges(&self, edit: &MetadataEdit) -> Result<(), EditError> {
        match edit {
            MetadataEdit::Counter { name, capacity, count, difference } => {
                let old = self.counters[name];
                let capacity = capacity.unwrap_or(old.capacity);
                within("a capacity", capacity, i64::MAX)?;
                let count = count.unwrap_or(old.count.min(capacity));
                within("the count", count, capacity)?;
                within("the count", count.checked_add(*difference).unwrap_or(-1), capacity)
            }
            MetadataEdit::List { name, capacity, values } => {
                let capacity = capacity.unwrap_or(self.lists[name].capacity);
                within("a list's capacity", capacity, MAX_LIST_CAPACITY)?;
                let distinct = values.iter().flatten().collect::<BTreeSet<_>>().len();
                within("the number of values", distinct as i64, capacity)
            }
            MetadataEdit::AddValue { name, value } => match &self.lists[name] {
                list if list.values.contains(value) => {
                    Err(EditError::AlreadyExists(format!("list {name:?} already has that value")))
                }
                list => within("the number of values", list.values.len() as i64 + 1, list.capacity),
            },
            MetadataEdit::RemoveValue { name, value }
                if !self.lists[name].values.contains(value) =>
            {
                Err(EditError::NotFound(format!("list {name:?} does not have that value")))
            }
            MetadataEdit::Connect(id) => match &self.players {
                Some(players) if players.values.contains(id) => Ok(()),
                Some(players) if players.as_counter().available() > 0 => Ok(()),
                _ => Err(EditError::OutOfRange(
                    "players are already at capacity; SetPlayerCapacity raises it".into(),
                )),
            },
            MetadataEdit::PlayerCapacity(capacity) => within("a capacity", *capacity, i64::MAX),
            _ => Ok(()),
        }
    }

    /// Takes as much of the edit as fits. It may have been checked against an earlier metadata.
    pub fn apply(&mut self, edit: &MetadataEdit) {
        match edit {
            MetadataEdit::Label { key, value } => {
                _ = self.labels.insert(key.clone(), value.clone())
            }
            MetadataEdit::Annotation { key, value } => {
                _ = self.annotations.insert(key.clone(), value.clone())
            }
            MetadataEdit::Counter { name, capacity, count, difference } => {
                let Some(counter) = self.counters.get_mut(name) else { return };
                counter.capacity = capacity.unwrap_or(counter.capacity).max(0);
                let count = count.unwrap_or(counter.count).min(counter.capacity);
                counter.count = count.saturating_add(*difference).clamp(0, counter.capacity);
            }
            MetadataEdit::List { name, capacity, values } => {
                let Some(list) = self.lists.get_mut(name) else { return };
                list.capacity = capacity.unwrap_or(list.capacity).clamp(0, MAX_LIST_CAPACITY);
                if let Some(values) = values {
                    list.values.clear();
                    values.iter().for_each(|value| list.add(value));
                }
                list.values.truncate(list.capacity as usize);
            }
            MetadataEdit::AddValue { name, value } => {
                self.lists.get_mut(name).into_iter().for_each(|list| list.add(value));
            }
            MetadataEdit::RemoveValue { name, value } => {
                self.lists
                    .get_mut(name)
                    .into_iter()
                    .for_each(|it| it.values.retain(|it| it != value));
            }
            MetadataEdit::Connect(id) => {
                self.players.iter_mut().for_each(|players| players.add(id))
            }
            MetadataEdit::Disconnect(id) => {
                self.players.iter_mut().for_each(|players| players.values.retain(|it| it != id));
            }
            // Those who are connected stay so.
            MetadataEdit::PlayerCapacity(capacity) => {
                self.players.get_or_insert_default().capacity = *capacity.max(&0);
            }
        }
    }
}

//! Checks a request, and refuses by name whatever would otherwise be ignored.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use matchyard_core::command::{AllocateMatching, AndRead, Command};
use matchyard_core::model::sdk::{LabelsAndAnnotations, MAX_LIST_CAPACITY, MetadataEdit};
use matchyard_core::model::text::check_id;
use matchyard_core::model::{Labels, Refusal, Text, sdk};
use matchyard_core::placement::{Filter, PlacementRequest, Priority, Scope, Selector, Strategy};
use matchyard_core::state::State;
use matchyard_view::{FLEET_LABEL, Matched, matched};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tonic::Status;

use crate::Message;

const MAX_SELECTORS: usize = 64;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct AllocationRequest {
    namespace: String,
    multi_cluster_setting: Option<Clusters>,
    required_game_server_selector: Option<WrittenSelector>,
    preferred_game_server_selectors: Vec<WrittenSelector>,
    game_server_selectors: Vec<WrittenSelector>,
    scheduling: Scheduling,
    meta_patch: Option<LabelsAndAnnotations>,
    metadata: Option<LabelsAndAnnotations>,
    priorities: Vec<Preference>,
    counters: BTreeMap<String, CounterAction>,
    lists: BTreeMap<String, ListAction>,
}

#[derive(Deserialize, Serialize)]
struct Clusters {
    enabled: bool,
}

#[derive(Deserialize, Serialize, PartialEq)]
enum Scheduling {
    Packed,
    Distributed,
}

#[derive(Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase")]
struct WrittenSelector {
    match_labels: Labels,
    game_server_state: WantedState,
    players: Option<Bounds>,
    counters: BTreeMap<String, Bounds>,
    lists: BTreeMap<String, Bounds>,
}

#[derive(Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum WantedState {
    #[default]
    Ready,
    Allocated,
}

/// The fields of all three kinds of filter.
#[derive(Default, Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "camelCase", default)]
struct Bounds {
    min_count: i64,
    max_count: i64,
    min_available: i64,
    max_available: i64,
    contains_value: String,
}

#[derive(Deserialize, Serialize)]
struct Preference {
    r#type: Kind,
    key: String,
    order: Direction,
}

#[derive(Deserialize, Serialize, PartialEq)]
enum Kind {
    Counter,
    List,
}

#[derive(Deserialize, Serialize, PartialEq)]
enum Direction {
    Ascending,
    Descending,
}

#[derive(Deserialize, Serialize)]
struct CounterAction {
    action: Option<String>,
    amount: Option<i64>,
    capacity: Option<i64>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct ListAction {
    add_values: Vec<String>,
    delete_values: Vec<String>,
    capacity: Option<i64>,
}

fn require(holds: bool, field: &str, rule: &str) -> Result<(), Status> {
    if holds { Ok(()) } else { Err(Status::invalid_argument(format!("`{field}` {rule}"))) }
}

fn in_field(field: &str) -> impl Fn(String) -> Status {
    move |problem| Status::invalid_argument(format!("`{field}`: {problem}"))
}

pub fn command(
    message: &Message,
    idempotency_key: Option<&str>,
) -> Result<impl Command<Reply = Result<Matched, Refusal>> + use<>, Status> {
    if let Some(number) = message.unknown_field() {
        return Err(Status::invalid_argument(format!(
            "the field numbered {number} is not supported"
        )));
    }
    idempotency_key
        .map_or(Ok(()), check_id)
        .map_err(|problem| Status::invalid_argument(format!("`Idempotency-Key` {problem}")))?;
    let wanted: AllocationRequest = message.read()?;
    if wanted.multi_cluster_setting.as_ref().is_some_and(|it| it.enabled) {
        let advice = "`multiClusterSetting` is not supported: ask each cluster's node in turn";
        return Err(Status::invalid_argument(advice));
    }
    let digest =
        Sha256::digest(serde_json::to_vec(&(idempotency_key, &wanted)).unwrap_or_default());
    let marks = wanted.marks()?;
    let labels = marks.labels.clone();
    let allocate = AllocateMatching {
        idempotency_key: idempotency_key.map(Text::from),
        request_id: format!("agones-req-{}", hex::encode(&digest[..8])).into(),
        placement: wanted.placement()?,
        marks,
        edits: wanted.edits()?,
    };
    Ok(AndRead(allocate, move |state: &State, session| match session {
        Ok(session) => Ok(matched(state, session, labels)),
        Err(Refusal::NoRoom(_)) => {
            Err(Refusal::NoRoom("there is no available GameServer to allocate".into()))
        }
        Err(Refusal::Conflict(problem)) => {
            Err(Refusal::Conflict(format!("the Idempotency-Key {problem}")))
        }
        Err(other) => Err(other),
    }))
}

impl AllocationRequest {
    fn placement(&self) -> Result<PlacementRequest, Status> {
        let anything = WrittenSelector::default();
        let (newer, required) =
            (&self.game_server_selectors, self.required_game_server_selector.as_ref());
        let has_older = !self.preferred_game_server_selectors.is_empty()
            || required.is_some_and(|it| *it != anything);
        let both =
            "cannot be used with `requiredGameServerSelector` or `preferredGameServerSelectors`";
        require(newer.is_empty() || !has_older, "gameServerSelectors", both)?;
        let written: Vec<_> = match newer.is_empty() {
            true => self
                .preferred_game_server_selectors
                .iter()
                .chain([required.unwrap_or(&anything)])
                .collect(),
            false => newer.iter().collect(),
        };
        let many = format!("may have {MAX_SELECTORS} entries");
        require(written.len() <= MAX_SELECTORS, "gameServerSelectors", &many)?;
        require(self.priorities.len() <= MAX_SELECTORS, "priorities", &many)?;
        require(
            self.priorities.iter().all(|it| !it.key.is_empty()),
            "priorities",
            "must each have a `key`",
        )?;
        let priorities = self.priorities.iter().map(|it| Priority {
            is_list: it.r#type == Kind::List,
            name: it.key.clone(),
            is_descending: it.order == Direction::Descending,
        });
        let is_distributed = self.scheduling == Scheduling::Distributed;
        let strategy = Strategy::ByHost { is_distributed, priorities: priorities.collect() };
        let selectors =
            written.into_iter().map(WrittenSelector::checked).collect::<Result<_, _>>()?;
        let namespace = Some(&*self.namespace).filter(|it| !it.is_empty()).map(Text::from);
        Ok(PlacementRequest { strategy, ..PlacementRequest::new(selectors, namespace) })
    }

    fn marks(&self) -> Result<LabelsAndAnnotations, Status> {
        let mut given = [&self.metadata, &self.meta_patch]
            .into_iter()
            .flatten()
            .filter(|it| **it != LabelsAndAnnotations::default());
        let marks = given.next().cloned().unwrap_or_default();
        require(
            given.all(|it| *it == marks),
            "metaPatch",
            "differs from `metadata`; give only one",
        )?;
        for key in marks.labels.keys().chain(marks.annotations.keys()) {
            sdk::check_key(key).map_err(in_field("metadata"))?;
            let is_ours =
                [FLEET_LABEL, sdk::SESSION_ANNOTATION, sdk::DRAINING_ANNOTATION].contains(&&**key);
            require(!is_ours, "metadata", &format!("cannot set {key}"))?;
        }
        marks
            .labels
            .values()
            .try_for_each(|it| sdk::check_label_value(it))
            .map_err(in_field("metadata.labels"))?;
        Ok(marks)
    }

    fn edits(&self) -> Result<Vec<MetadataEdit>, Status> {
        let mut edits = Vec::new();
        for (name, CounterAction { action, amount, capacity }) in &self.counters {
            let field = format!("counters.{name}");
            let is_natural = amount.iter().chain(capacity).all(|it| *it >= 0);
            require(is_natural, &field, "must not have a negative `amount` or `capacity`")?;
            let difference = match (action.as_deref(), *amount) {
                (Some("Increment"), Some(amount)) => amount,
                (Some("Decrement"), Some(amount)) => -amount,
                (None, None) => 0,
                _ => {
                    return Err(in_field(&field)(
                        "`amount` goes with an `action` of Increment or Decrement".into(),
                    ));
                }
            };
            edits.push(MetadataEdit::Counter {
                name: name.clone(),
                capacity: *capacity,
                count: None,
                difference,
            });
        }
        for (name, ListAction { add_values, delete_values, capacity }) in &self.lists {
            let lengths = [add_values.len(), delete_values.len()].map(|it| it as i64);
            let fits =
                lengths.iter().chain(capacity).all(|it| (0..=MAX_LIST_CAPACITY).contains(it));
            let rule = format!(
                "must have a `capacity`, and numbers of values, from 0 to {MAX_LIST_CAPACITY}"
            );
            require(fits, &format!("lists.{name}"), &rule)?;
            edits.push(MetadataEdit::List {
                name: name.clone(),
                capacity: *capacity,
                values: None,
            });
            edits.extend(
                add_values
                    .iter()
                    .map(|it| MetadataEdit::AddValue { name: name.clone(), value: it.clone() }),
            );
            edits.extend(
                delete_values
                    .iter()
                    .map(|it| MetadataEdit::RemoveValue { name: name.clone(), value: it.clone() }),
            );
        }
        Ok(edits)
    }
}

impl WrittenSelector {
    fn checked(&self) -> Result<Selector, Status> {
        self.match_labels
            .keys()
            .try_for_each(|it| sdk::check_key(it))
            .map_err(in_field("matchLabels"))?;
        let filters = |kind: &str, all: &BTreeMap<String, Bounds>| -> Result<_, Status> {
            all.iter()
                .map(|(name, it)| Ok((name.clone(), it.checked(&format!("{kind}.{name}"))?)))
                .collect()
        };
        let mut labels = self.match_labels.clone();
        Ok(Selector {
            scope: labels.remove(FLEET_LABEL).map_or(Scope::Anywhere, Scope::Named),
            is_fallback: false,
            labels,
            allocated: Some(self.game_server_state == WantedState::Allocated),
            seats: (self.players.as_ref().filter(|it| **it != Bounds::default()))
                .map(|it| it.checked("players").map(|it| it.available))
                .transpose()?,
            counters: filters("counters", &self.counters)?,
            lists: filters("lists", &self.lists)?,
        })
    }
}

impl Bounds {
    fn checked(&self, field: &str) -> Result<Filter, Status> {
        let range = |least: i64, most: i64| -> Result<RangeInclusive<i64>, Status> {
            let most = if most == 0 { i64::MAX } else { most };
            let rule = "must have no minimum below 0, or above a maximum that is not 0";
            require((0..=most).contains(&least), field, rule).map(|()| least..=most)
        };
        Ok(Filter {
            count: range(self.min_count, self.max_count)?,
            available: range(self.min_available, self.max_available)?,
            contains: Some(self.contains_value.clone()).filter(|it| !it.is_empty()),
        })
    }
}

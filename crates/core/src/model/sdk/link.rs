//! What a node and an SDK server tell each other, as one line of JSON each. The node connects.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::sdk::{MetadataEdit, SdkMetadata};
use crate::model::{Health, Labels, Port, Seconds, Text, Timestamp};

/// Above the most that an SDK server keeps for a node that is away.
pub const MAX_LINE_BYTES: usize = 16 * 1024 * 1024;

/// The part of a server's record that its SDK has a say in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SdkState {
    #[serde(rename = "sheet")]
    pub metadata: Arc<SdkMetadata>,
    /// The number of the last call that took effect.
    pub heard: u64,
    /// How many sessions the server has been given.
    pub turn: u64,
    /// As it is shown.
    pub allocated_at: Option<Timestamp>,
    pub reservation: Option<Reservation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reservation {
    pub until: Option<Timestamp>,
}

/// Named as in Agones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GameServerState {
    Scheduled,
    Ready,
    Reserved,
    Allocated,
    Shutdown,
    Unhealthy,
}

/// A server as its game is shown it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GameServerSnapshot {
    pub name: Text,
    pub namespace: Option<Text>,
    pub created_at: Timestamp,
    pub address: String,
    pub ports: Vec<Port>,
    pub health: Health,
    pub stage: GameServerState,
    pub state: SdkState,
    /// Its fleet's labels and its sessions' metadata, which the metadata overrides.
    pub defaults: LabelsAndAnnotations,
    /// What nothing overrides.
    pub facts: LabelsAndAnnotations,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LabelsAndAnnotations {
    pub labels: Labels,
    pub annotations: Labels,
}

impl GameServerSnapshot {
    /// `own` with everything else that its labels and annotations show.
    pub fn complete(&self, own: &SdkMetadata) -> SdkMetadata {
        let layered = |layers: [&Labels; 3]| layers.into_iter().flat_map(Labels::clone).collect();
        let GameServerSnapshot { defaults, facts, .. } = self;
        SdkMetadata {
            labels: layered([&defaults.labels, &own.labels, &facts.labels]),
            annotations: layered([&defaults.annotations, &own.annotations, &facts.annotations]),
            ..own.clone()
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Call {
    Ready,
    Allocate,
    /// Zero is for good.
    Reserve(Seconds),
    Shutdown,
    /// No health ping came in time.
    Unhealthy,
    Edit(MetadataEdit),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NumberedCall {
    /// Rises, so that one that is sent again takes effect once.
    pub number: u64,
    /// The last that the server had been shown.
    pub turn: u64,
    pub call: Call,
}

/// Each one is answered, after every call that was made before it came.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SdkRequest {
    /// In the first, where the connection crosses a network.
    pub secret: Option<String>,
    #[serde(rename = "portrait")]
    pub snapshot: Option<Arc<GameServerSnapshot>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SdkReport {
    /// In the first: what it was last shown, for a store that has lost that.
    pub remembered: Option<Arc<GameServerSnapshot>>,
    pub calls: Vec<NumberedCall>,
    pub is_answer: bool,
}

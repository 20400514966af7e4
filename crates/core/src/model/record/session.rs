use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::model::{
    Address, FleetKey, Labels, Moment, Reason, ServerKey, SessionKey, Text, Timestamp,
};

/// In the order of a session's life: a status never moves backwards.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum SessionStatus {
    Requested,
    Provisioning,
    Active,
    Deallocating,
    Failed,
    Deallocated,
}

impl SessionStatus {
    /// Whether a caller that waits for a result has one.
    pub fn is_settled(self) -> bool {
        matches!(self, SessionStatus::Active | SessionStatus::Failed | SessionStatus::Deallocated)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub key: SessionKey,
    pub id: Text,
    pub request_id: Text,
    pub build: Text,
    pub region: Text,
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Option<Text>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub metadata: Labels,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<Box<Group>>,
    pub status: SessionStatus,
    pub place: SessionPlace,
    /// The server that it has or had, or the failed launch that failed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub server_id: Option<Text>,
    pub requested_at: Timestamp,
    pub timeout_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub activated: Option<Moment>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ended_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<Box<Reason>>,
}

impl Session {
    /// Whether it has yet to turn ACTIVE, and still may.
    pub fn is_pending(&self) -> bool {
        self.status < SessionStatus::Active
    }

    pub fn server(&self) -> Option<ServerKey> {
        match self.place {
            SessionPlace::Owner(server) | SessionPlace::Guest(server) => Some(server),
            _ => None,
        }
    }

    /// Whether a request that names this namespace must be about some other session.
    pub fn is_outside(&self, named: Option<&str>) -> bool {
        named.is_some() && self.namespace.as_deref() != named
    }

    pub fn seats(&self) -> u32 {
        self.group.as_ref().map_or(0, |group| group.size)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SessionPlace {
    /// Waits for any source of its build and region to have room.
    Queued,
    /// Waits for a server that this fleet is starting, or can start.
    Promised(FleetKey),
    /// Has the server to itself. The server is stopped afterwards.
    Owner(ServerKey),
    Guest(ServerKey),
    Released,
}

/// The players that an assignment holds seats for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    pub id: Text,
    pub size: u32,
    pub expires_at: Option<Timestamp>,
}

/// A session and, while it is ACTIVE, where to connect.
#[derive(Clone, Debug, PartialEq)]
pub struct SessionState {
    pub session: Arc<Session>,
    pub address: Option<Address>,
}

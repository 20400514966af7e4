//! A fleet's ports.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::scalar;

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a block with `start` and `end`")]
pub struct PortRange {
    #[serde(deserialize_with = "scalar::whole")]
    pub start: u16,
    #[serde(deserialize_with = "scalar::whole")]
    pub end: u16,
}

impl PortRange {
    pub(crate) fn size(self) -> u32 {
        (u32::from(self.end) + 1).saturating_sub(self.start.into())
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.start, self.end)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a block with `name`")]
pub struct PortSpec {
    pub name: String,
    #[serde(default)]
    pub protocol: Protocol,
    /// The fixed port inside a container, to which the allocated one is mapped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container_port: Option<u16>,
    /// This port is the first one plus this, for a game that derives it.
    #[serde(
        default,
        deserialize_with = "scalar::optional_whole",
        skip_serializing_if = "Option::is_none"
    )]
    pub offset: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[serde(alias = "UDP")]
    Udp,
    #[serde(alias = "TCP")]
    Tcp,
    #[default]
    Both,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Protocol::Udp => "udp",
            Protocol::Tcp => "tcp",
            Protocol::Both => "both",
        }
    }
}

/// A port that one server was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Port {
    pub name: String,
    pub port: u16,
    pub protocol: Protocol,
}

//! What the core and a server's Agones SDK share. Both change a [`SdkMetadata`] by the same rules.
//!
//! SDK servers outlive upgrades and records are stored, so the serialized forms here may only grow.

mod link;
mod metadata;
mod names;

pub use self::link::*;
pub use self::metadata::*;
pub use self::names::{check_key, check_label_value};

pub const FLEET_LABEL: &str = "agones.dev/fleet";
pub const SESSION_ANNOTATION: &str = "matchyard.dev/session-id";
pub const DRAINING_ANNOTATION: &str = "matchyard.dev/draining";
pub(crate) const LAST_ALLOCATED_ANNOTATION: &str = "agones.dev/last-allocated";

//! What the core and a server's Agones SDK share. Both change a [`SdkMetadata`] by the same rules.
//!
//! SDK servers outlive upgrades and records are stored, so the serialized forms here may only grow.

mod link;
mod metadata;
mod names;

pub use self::link::{
    Call, GameServerSnapshot, GameServerState, LabelsAndAnnotations, MAX_LINE_BYTES, NumberedCall,
    Reservation, SdkReport, SdkRequest, SdkState,
};
pub use self::metadata::{
    Counter, EditError, List, MAX_LIST_CAPACITY, MAX_METADATA_BYTES, MetadataEdit, PLAYERS,
    SdkMetadata,
};
pub use self::names::{check_key, check_label_value};

pub const SESSION_ANNOTATION: &str = "matchyard.dev/session-id";
pub const DRAINING_ANNOTATION: &str = "matchyard.dev/draining";

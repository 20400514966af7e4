//! Decides which server, or which fleet, a session goes to.

mod pools;
mod selection;

pub use self::pools::{
    Destination, PlacementRequest, destination, has_server_for, healthy_destination, server_in,
};
pub use self::selection::{
    Filter, Priority, Selection, Selector, fleet_to_wake, fleets_named_by, select,
};

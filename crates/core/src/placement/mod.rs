//! Decides which server, or which fleet, a session goes to.

mod namespace;
mod place;
mod request;
mod servers;

pub use self::namespace::choose_namespace;
pub use self::place::{Destination, Placement, fleets_in, place};
pub use self::request::{Filter, PlacementRequest, Priority, Scope, Selector, Strategy};

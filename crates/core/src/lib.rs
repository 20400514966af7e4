//! Every decision that Matchyard makes, and nothing else.
//!
//! [`Core`] is a synchronous state machine: a [`Command`], the time and some entropy go in; a reply,
//! the changed records, events and the next deadline come out. It has no I/O, clock or async.
//!
//! This crate is internal to Matchyard and has no stable API.

pub mod command;
mod engine;
mod index;
mod lifecycle;
mod orders;
mod plan;
mod record;
mod scalar;
mod schema;
pub mod sdk;
mod spec;
#[cfg(test)]
mod tests;
pub mod text;
mod time;
pub mod view;
mod write;

pub use self::command::{Command, Count, Poll, Refusal};
pub use self::engine::{Batch, Core, ID_ALPHABET, Settings};
pub use self::orders::{Claim, Draining, Launch, Orders, ServerSessions};
pub use self::plan::{Filter, Priority, Selection, Selector};
pub use self::record::*;
pub use self::spec::*;
pub use self::time::{Moment, Rfc3339, Seconds, Timestamp};

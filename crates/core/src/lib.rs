//! Every decision that Matchyard makes, and nothing else.
//!
//! [`Core`] is a synchronous state machine: a command, the time and some entropy go in; a reply,
//! the changed records, events and the next deadline come out. It has no I/O, clock or async.
//!
//! Each floor uses only those below it:
//!
//! | Floor | Holds |
//! | --- | --- |
//! | `engine` | Runs a batch, and keeps or undoes it. |
//! | [`command`], `steps` | What can be asked or reported, and the changes that those share. |
//! | [`placement`], [`capacity`], [`rollout`] | The deciders. They read the state and return what to do. |
//! | [`state`] | Records and their indexes. |
//! | [`model`] | Plain data. |
//!
//! This crate is internal to Matchyard and has no stable API.

pub mod capacity;
pub mod command;
mod engine;
pub mod model;
pub mod placement;
pub mod rollout;
pub mod state;
mod steps;

pub use self::engine::{Core, DryRun};

//! Decides which servers go: outdated, drained, or no longer needed.

mod retirement;
mod revisions;

pub use self::retirement::{
    Allowance, StopCause, allowance, has_waited, next_retirement, next_to_retire, surplus,
};
pub use self::revisions::{REVISIONS_KEPT, known_revision, revisions_to_forget};

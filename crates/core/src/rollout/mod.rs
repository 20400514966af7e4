//! Decides which servers go: outdated, drained, or no longer needed.

mod retirement;

pub use self::retirement::{
    Allowance, StopCause, allowance, has_waited, next_retirement, next_to_retire, surplus,
};

//! Decides which servers go: outdated, drained, or no longer needed.

mod progress;
mod retirement;
mod revisions;

pub use self::progress::{Progress, is_available, progress};
pub use self::retirement::{
    Retirement, next_retirement, next_scale_down, retirement_after_check, surplus,
};
pub use self::revisions::{REVISIONS_KEPT, known_revision, revisions_to_forget};

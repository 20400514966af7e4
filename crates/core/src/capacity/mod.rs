//! Decides how many servers each fleet should have, and which is launched next.

mod backoff;
mod explain;
mod launches;
mod limits;
mod rules;

pub use self::backoff::{backoff_after_early_exit, backoff_after_failure};
pub use self::explain::{at_limit, crashing, explain_wait, last_poll, suspect_launch};
pub use self::launches::{
    LaunchStep, host_for, next_launch, next_retry, ports_for, spare_launch, starved_from,
};
pub use self::limits::{coming_slots, is_due_a_trial, room_to_grow, unclaimed_launches};
pub use self::rules::{
    Need, Supply, desired_servers, greatest_need, is_satisfied, servers_for_waiting, unmet_need,
    wants_more,
};

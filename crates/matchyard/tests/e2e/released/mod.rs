//! What a release promised: its users' programs keep working, and its servers outlive an upgrade.

mod surface;
mod upgrade;

use crate::support::*;

/// `.ci/build-released` puts it here.
fn released_program() -> std::path::PathBuf {
    in_repository("target/released/matchyard")
}

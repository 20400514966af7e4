//! Games as they are: each test has a stand-in with one habit of real servers.

mod console;
mod failures;
mod files;
mod sessions;
mod stops;

use crate::support::*;

/// Runs the example server in the background, and then this.
fn beside_server(rest: &str) -> Value {
    script(&format!("(serve) </dev/null &\n{rest}"))
}

fn logs_of(node: &Node, session: &str) -> String {
    node.cli(&["logs", "--session", session])
}

fn wait_for_output(node: &Node, session: &str, text: &str) {
    wait_until(text, || logs_of(node, session).contains(text));
}

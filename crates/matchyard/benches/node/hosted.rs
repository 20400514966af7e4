//! A crowd of requests at each provider's double.

use std::time::{Duration, Instant};

use matchyard_hosted::Provider;

use crate::measure::*;
use crate::support::*;

const REQUESTS: usize = 1000;
const START_TIME: Duration = Duration::from_secs(2);

/// The most calls of this kind that arrived within any one second.
fn peak(double: &Double, call: Call) -> usize {
    let ledger = double.ledger();
    let times: Vec<Instant> =
        ledger.calls.iter().filter(|it| it.0 == call).map(|it| it.1).collect();
    let from = |at: usize| times[at..].partition_point(|it| (*it - times[at]).as_secs() < 1);
    (0..times.len()).map(from).max().unwrap_or(0)
}

/// The last of them may wait longer than one request can.
fn allocate(node: &Node, id: &str) {
    if node.settled(id)["status"] != "ACTIVE" {
        node.active(id);
    }
}

pub fn run() {
    for provider in Provider::ALL.into_iter().filter(|it| it.kind().unavailable.is_none()) {
        let double = Double::new(provider);
        double.ledger().start_time = START_TIME;
        let node = double.node(json!({ "maxReplicas": REQUESTS, "probe": {} }));
        let seconds =
            millis(|| _ = at_once(REQUESTS, |id| allocate(&node, &id.to_string()))) / 1000.0;
        assert_eq!(double.ledger().servers.len(), REQUESTS);

        println!("  {}: {REQUESTS} sessions ACTIVE in {seconds:.1} s", provider.name());
        if let Some(limit) = double.ledger().limit(Call::Create) {
            let least = REQUESTS as f64 / limit as f64 + START_TIME.as_secs_f64();
            println!(
                "    {:.0}% over the {least:.0} s that its limit allows",
                (seconds / least - 1.0) * 100.0
            );
        }
        for call in [Call::Create, Call::Describe, Call::List] {
            let limit = double.ledger().limit(call).map_or("none".into(), |it| it.to_string());
            println!(
                "    {call:?}: at most {} in a second; the limit is {limit}",
                peak(&double, call)
            );
        }
    }
}

//! One client that allocates on a build of its own, while someone else does something heavy.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use crate::measure::{millis, spread};
use crate::support::*;

const BETWEEN_REQUESTS: Duration = Duration::from_millis(1);
/// What `work` has set off may go on after it has returned.
const AFTERMATH: Duration = Duration::from_secs(1);

pub fn node(flags: &[&str]) -> Node {
    let quiet = ["--registration-ttl-seconds", "86400", "--log-level", "error"];
    let node = Node::started(&[&quiet, flags].concat());
    node.register("lone", json!({ "landType": "lone" })).expect(200);
    node
}

/// Prints its worst wait, and the worst that a thread which only sleeps and syncs a file met meanwhile.
pub fn beside(node: &Node, what: &str, work: impl FnOnce()) {
    let is_done = &AtomicBool::new(false);
    let repeat = |mut step: Box<dyn FnMut() + Send>| {
        move || {
            let mut timed = || {
                millis(|| {
                    std::thread::sleep(BETWEEN_REQUESTS);
                    step();
                }) - BETWEEN_REQUESTS.as_secs_f64() * 1000.0
            };
            spread(std::iter::from_fn(|| (!is_done.load(Relaxed)).then(&mut timed)).collect())
        }
    };
    let mut connection = Connection::open(node.address).unwrap();
    let mut file = std::fs::File::create(node.path("synced")).unwrap();
    let allocate = move || {
        let id = format!("{:032x}", fastrand::u128(..));
        let body = json!({ "buildId": "lone", "region": "local", "sessionId": id }).to_string();
        let reply = connection.request("POST /AllocateServer?wait=10", &[], body.as_bytes());
        assert_eq!(reply.unwrap().body["status"], "ACTIVE");
    };
    let sync = move || file.write_all(b".").and_then(|()| file.sync_data()).unwrap();
    std::thread::scope(|scope| {
        let lone = scope.spawn(repeat(Box::new(allocate)));
        let machine = scope.spawn(repeat(Box::new(sync)));
        // Or a failure would leave the other two running for ever.
        let took = catch_unwind(AssertUnwindSafe(|| millis(work)));
        std::thread::sleep(AFTERMATH);
        is_done.store(true, Relaxed);
        let took = took.unwrap();
        let ((median, worst), (_, floor)) = (lone.join().unwrap(), machine.join().unwrap());
        let verdict = if worst < 50.0_f64.max(2.0 * floor) { "" } else { " MISSED" };
        println!(
            "  {what} ({took:.0} ms): lone {median:.1} ms, at worst {worst:.0}; the machine's worst {floor:.0}{verdict}"
        );
    });
}

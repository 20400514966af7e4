//! Several nodes on one PostgreSQL.

use std::time::{Duration, Instant};

use crate::measure::*;
use crate::registry::heartbeats;
use crate::support::*;

const CLIENTS: usize = 40;
const WINDOW: Duration = Duration::from_secs(8);
const FAR: Duration = Duration::from_millis(30);

/// Each allocation is a new session with a random id, and is ACTIVE and on disk when it is answered.
fn allocate(connection: &mut Connection) -> bool {
    let body = format!(
        r#"{{"buildId":"game","region":"local","sessionId":"{:032x}"}}"#,
        fastrand::u128(..)
    );
    let reply = connection.request("POST /AllocateServer?wait=10", &[], body.as_bytes());
    reply.is_ok_and(|reply| reply.body["status"] == "ACTIVE")
}

fn node(name: &str, url: &str) -> Node {
    let mut node = Node::on_database(name, url);
    node.flags.extend(["--registration-ttl-seconds=3600", "--log-level=warn"].map(Into::into));
    node.start();
    node
}

/// A new database with warm servers, and this many nodes on it.
fn installation(nodes: usize) -> (Vec<Node>, Postgres) {
    let postgres = Postgres::started();
    let nodes: Vec<_> = (0..nodes).map(|n| node(&format!("node-{n}"), &postgres.url())).collect();
    heartbeats(&nodes[0], (0..10_000).collect(), Duration::ZERO, false);
    (nodes, postgres)
}

/// Spreads the clients over `nodes`, and returns how long each allocation took.
fn load(nodes: &[Node]) -> Vec<f64> {
    let started = Instant::now();
    let times = at_once(CLIENTS, |client| {
        let mut connection = Connection::open(nodes[client % nodes.len()].address).unwrap();
        let next =
            || (started.elapsed() < WINDOW).then(|| millis(|| assert!(allocate(&mut connection))));
        std::iter::from_fn(next).collect::<Vec<_>>()
    });
    times.concat()
}

/// Prints the rate, and where the processor time went. Returns the rate.
fn report(case: &str, nodes: &[Node], postgres: &Postgres) -> f64 {
    let backends = postgres.sql("SELECT pid FROM pg_stat_activity WHERE usename = 'matchyard'");
    let processes: [Vec<u32>; 3] = [
        nodes.iter().map(Node::pid).collect(),
        backends.lines().map(|pid| pid.parse().unwrap()).collect(),
        vec![std::process::id()],
    ];
    let used =
        || processes.each_ref().map(|pids| pids.iter().copied().map(cpu_seconds).sum::<f64>());
    let commits = || postgres.sql("SELECT revision FROM matchyard.head").parse::<f64>().unwrap();
    let (commits_before, before) = (commits(), used());
    let times = load(nodes);
    let (after, count, seconds) = (used(), times.len() as f64, WINDOW.as_secs_f64());
    let [in_nodes, in_database, in_clients] =
        [0, 1, 2].map(|n| (after[n] - before[n]) * 1e6 / count);
    let (rate, commits) = (count / seconds, (commits() - commits_before) / seconds);
    let (median, worst) = spread(times);
    println!(
        "  {case}: {rate:.0} allocations and {commits:.0} commits a second; {median:.1} ms each, at worst {worst:.0} ms; \
         each costs {in_nodes:.0} µs in the nodes, {in_database:.0} in the database and {in_clients:.0} in the clients"
    );
    rate
}

fn more_nodes() {
    let mut rate_of_one = None;
    for count in [1, 2, 5, 10] {
        let (nodes, postgres) = installation(count);
        let (median, _) =
            spread((0..3).map(|_| report(&format!("{count} nodes"), &nodes, &postgres)).collect());
        println!("    {:.0}% of one node", median * 100.0 / *rate_of_one.get_or_insert(median));
    }
}

fn far_node() {
    let (near, postgres) = installation(1);
    let alone = report("a near node alone", &near, &postgres);
    let tap = Wiretap::far_from(&postgres, FAR);
    let far = [node("far", &tap.url())];
    std::thread::scope(|scope| {
        scope.spawn(|| println!("  the far node answers in {:.0} ms", spread(load(&far)).0));
        let beside = report(&format!("beside a busy one {FAR:?} away"), &near, &postgres);
        println!("    {:.0}% of its rate alone", beside * 100.0 / alone);
    });
}

/// As during a long `pg_dump`, on a database that has never been analysed.
fn held_snapshot() {
    let (nodes, postgres) = installation(5);
    postgres.sql("ALTER SYSTEM SET autovacuum = off; SELECT pg_reload_conf()");
    report("five nodes before a snapshot is held", &nodes, &postgres);
    let snapshot = postgres.hold_snapshot();
    (0..7).for_each(|_| drop(load(&nodes)));
    report("after a minute of it", &nodes, &postgres);
    drop(snapshot);
    report("once it is let go", &nodes, &postgres);
}

pub fn run() {
    more_nodes();
    far_node();
    held_snapshot();
    let (nodes, postgres) = installation(1);
    for (fate, is_killed) in [("killed", true), ("frozen", false)] {
        let (median, worst) =
            spread((0..5).map(|_| stall(&postgres, &nodes[0], is_killed)).collect());
        println!(
            "  a node {fate} while it holds the lock stalls another for {median:.0} ms, at worst {worst:.0} ms of 5"
        );
    }
}

/// From the moment that a third node is caught with the lock, until `other` has allocated.
fn stall(postgres: &Postgres, other: &Node, is_killed: bool) -> f64 {
    let tap = Wiretap::before(postgres);
    let mut victim = node(&format!("victim-{}", fastrand::u32(..)), &tap.url());
    let mut connection = Connection::open(other.address).unwrap();
    tap.arm(Harm::Freeze { node: victim.pid(), mid_statement: true }, A_WRITE);
    tap.wait_until_sprung();
    millis(|| {
        if is_killed {
            victim.kill();
            tap.release();
        }
        assert!(allocate(&mut connection));
    })
}

//! Three nodes and one PostgreSQL, under load and under faults. What the clients saw is checked afterwards.
//!
//! `MATCHYARD_SEED` picks the faults' order, victims and moments. `MATCHYARD_ROUNDS` is how often
//! each kind strikes.

mod checker;
mod clients;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::checker::{Call, History};
use self::clients::Clients;
use crate::support::*;

const BUILDS: [&str; 6] = ["game", "game", "game", "lobby", "lobby", "lobby"];
/// Barely more than their clients hold, so that each is given again the moment that it is free.
const REGISTERED_SERVERS: u16 = 8;
const GRANTS_BETWEEN_STEPS: usize = 15;
const NODE_CLOCKS: [&str; 3] = ["+7m", "-7m", "+0"];

#[derive(Clone, Copy, Debug)]
enum Fault {
    KillAndRestart,
    KillUntilMissed,
    Freeze,
    FreezeWithTheLock { mid_statement: bool },
    CrashTheDatabase,
    CutAfterCommit,
    StepTheDatabasesClock,
    StepANodesClock,
}

struct Installation {
    nodes: Vec<Node>,
    taps: Vec<Wiretap>,
    postgres: Postgres,
    node_clocks: [FakeClock; 3],
    database_clock: FakeClock,
}

impl Installation {
    /// The first node's clock is seven minutes ahead, and the second's as far behind.
    fn start() -> Installation {
        let (mut postgres, database_clock) = (Postgres::started(), FakeClock::at("+0"));
        postgres.crash();
        postgres.env.extend(database_clock.env());
        postgres.start();
        let taps: Vec<_> = (0..3).map(|_| Wiretap::before(&postgres)).collect();
        let node_clocks = NODE_CLOCKS.map(FakeClock::at);
        let nodes = ["a", "b", "c"].into_iter().zip(&node_clocks).zip(&taps).map(|((name, clock), tap)| {
            let mut node = Node::on_database(name, &tap.url());
            node.flags.push("--registration-ttl-seconds=86400".into());
            node.env.extend(clock.env());
            node.start();
            node.apply(json!({ "name": name, "buildId": "game", "buffer": 1, "maxReplicas": 6, "provisionTimeoutSeconds": 120 }));
            node
        });
        let nodes: Vec<_> = nodes.collect();
        let minutes: BTreeSet<_> = nodes.iter().map(|node| node.log()[..15].to_owned()).collect();
        assert!(minutes.len() > 1, "the nodes' clocks agree");
        for port in 1..=REGISTERED_SERVERS {
            let listing = json!({ "landType": "lobby", "port": port, "maxSessions": 1 });
            nodes[0].register(&format!("registered-{port}"), listing).expect(200);
        }
        Installation { nodes, taps, postgres, node_clocks, database_clock }
    }

    fn is_missed(&self, victim: usize) -> bool {
        let nodes = self.nodes[(victim + 1) % 3].admin("GET /v1/nodes", json!({})).body;
        nodes["items"][victim]["silentSince"].is_string()
    }

    fn strike(&mut self, fault: Fault, victim: usize, clients: &Clients) {
        let (pid, tap) = (self.nodes[victim].pid(), &self.taps[victim]);
        let others_go_on = || clients.wait_for_grants(GRANTS_BETWEEN_STEPS);
        match fault {
            Fault::KillAndRestart | Fault::KillUntilMissed => {
                self.nodes[victim].kill();
                if matches!(fault, Fault::KillUntilMissed) {
                    wait_until("the node to be missed", || self.is_missed(victim));
                    others_go_on();
                }
                self.nodes[victim].start();
            }
            Fault::Freeze => {
                signal(pid, Signal::STOP);
                wait_until("the node to be missed", || self.is_missed(victim));
                signal(pid, Signal::CONT);
            }
            Fault::FreezeWithTheLock { mid_statement } => {
                tap.arm(Harm::Freeze { node: pid, mid_statement }, A_WRITE);
                tap.wait_until_sprung();
                others_go_on();
                tap.release();
                signal(pid, Signal::CONT);
            }
            Fault::CrashTheDatabase => {
                self.postgres.crash();
                self.postgres.start();
            }
            Fault::CutAfterCommit => (0..3).for_each(|_| {
                tap.arm(Harm::CutAfterCommit, "dsm-req-");
                tap.wait_until_sprung();
            }),
            Fault::StepTheDatabasesClock => {
                let lasting =
                    json!({ "maxSessionSeconds": 3600, "name": "long", "maxReplicas": 1 });
                let node = &self.nodes[victim];
                node.apply(lasting);
                let id = format!("long-{}", fastrand::u64(..));
                let request = json!({ "buildId": "long", "region": "local", "sessionId": id });
                node.post("/AllocateServer", request).expect(202);
                node.wait_for_status(&id, "ACTIVE");
                for offset in ["+2h", "-2h", "+0"] {
                    let last_step =
                        || node.events("ClockStepped").pop().and_then(|it| it["id"].as_u64());
                    let before = last_step();
                    self.database_clock.set(offset);
                    wait_until("the step to be seen", || last_step() > before);
                    others_go_on();
                }
                assert_eq!(node.options(&id).body["status"], "ACTIVE");
                node.release(&id);
                node.cli(&["delete", "fleet", "long"]);
            }
            Fault::StepANodesClock => {
                for offset in ["+2h", NODE_CLOCKS[victim]] {
                    self.node_clocks[victim].set(offset);
                    others_go_on();
                }
            }
        }
        others_go_on();
    }

    /// What is left beside the registered servers, once no fleet is.
    fn leftovers(&self) -> Vec<String> {
        let servers = self.nodes[0]
            .list("servers")
            .into_iter()
            .filter(|it| it["fleet"].is_string() || it["sessions"] != 0);
        let records = servers.chain(self.nodes[1].list("sessions")).map(|it| it.to_string());
        records
            .chain(self.nodes.iter().flat_map(Node::processes).map(|it| format!("{it:?}")))
            .collect()
    }
}

/// Stops the clients even if the test has failed.
struct Ending<'a>(&'a Clients);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.stop.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "needs PostgreSQL and faketime"]
fn no_fault_loses_doubles_reverses_or_leaks_anything() {
    let seed = setting("MATCHYARD_SEED", 1);
    let (mut random, mut installation) = (Rng::with_seed(seed), Installation::start());
    let clients = Clients::new(installation.nodes.iter().map(|node| node.address).collect());
    std::thread::scope(|scope| {
        let _ending = Ending(&clients);
        for (name, build) in (0..).zip(BUILDS) {
            let (clients, random) = (&clients, random.fork());
            scope.spawn(move || clients.run(name, build, random));
        }
        for _ in 0..setting("MATCHYARD_ROUNDS", 1) {
            let frozen = |mid_statement| Fault::FreezeWithTheLock { mid_statement };
            let mut faults = [
                Fault::KillAndRestart,
                Fault::KillUntilMissed,
                Fault::Freeze,
                frozen(false),
                frozen(true),
                Fault::CrashTheDatabase,
                Fault::CutAfterCommit,
                Fault::StepTheDatabasesClock,
                Fault::StepANodesClock,
            ];
            random.shuffle(&mut faults);
            for fault in faults {
                // Not a wait for anything: it chooses the moment.
                std::thread::sleep(Duration::from_millis(random.u64(..500)));
                let victim = random.usize(..3);
                eprintln!("{fault:?}, at node {victim}");
                installation.strike(fault, victim, &clients);
            }
        }
    });

    // Without force, so a server that is held for nobody would stay.
    ["a", "b", "c"]
        .iter()
        .for_each(|name| _ = installation.nodes[2].cli(&["delete", "fleet", name]));
    let healed = Instant::now();
    let leftovers = wait_for("the end", || {
        Some(installation.leftovers()).filter(|it| it.is_empty() || healed.elapsed() > PATIENCE / 2)
    });
    let sessions: BTreeSet<_> =
        clients.exchanges.lock().unwrap().iter().map(|it| it.session.clone()).collect();
    for id in &sessions {
        clients.insist(Call::Get, &json!({ "sessionId": id }), &mut random);
    }

    let history = History { exchanges: clients.exchanges.into_inner().unwrap(), leftovers };
    let failed = history.exchanges.iter().filter(|it| it.body().is_none()).count();
    eprintln!(
        "{} sessions, {} requests, of which {failed} failed",
        sessions.len(),
        history.exchanges.len()
    );
    let faults = history.faults(|server| server.starts_with("registered-"));
    if !faults.is_empty() {
        let path =
            std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("history-{seed}.txt"));
        std::fs::write(
            &path,
            history.exchanges.iter().map(|it| format!("{it:?}\n")).collect::<String>(),
        )
        .unwrap();
        panic!("seed {seed}, whose history is in {}: {faults:#?}", path.display());
    }
    assert!(failed > 0, "no fault reached a client");
}

//! Seeded runs with a faulty back end, store and node. The harness checks safety at every step;
//! once the faults end, the run must converge.
//!
//! `MATCHYARD_SEED=n` replays one seed, and `MATCHYARD_SEEDS=n` runs that many.

mod backend;
mod requests;

use std::panic::catch_unwind;

use fastrand::Rng;

use self::backend::Backend;
use self::requests::pick;
use super::invariants::check_matches_store;
use super::prelude::*;

const USUAL_SEEDS: u64 = 24;
const FAULTY_BATCHES: usize = 200;

#[test]
fn every_seed_stays_safe_and_converges() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seeds = match number("MATCHYARD_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("MATCHYARD_SEEDS").unwrap_or(USUAL_SEEDS),
    };
    for seed in seeds {
        assert!(
            catch_unwind(|| Simulation::new(seed).run()).is_ok(),
            "replay with: MATCHYARD_SEED={seed} cargo test -p matchyard-core simulation"
        );
    }
}

struct Simulation {
    rng: Rng,
    yard: Harness,
    backend: Backend,
    late_reports: Vec<Report>,
}

impl Simulation {
    fn new(seed: u64) -> Simulation {
        let mut rng = Rng::with_seed(seed);
        let settings = Settings {
            failed_hold: span(pick(&mut rng, &[0.0, 10.0])),
            retention: span(pick(&mut rng, &[0.0, 100.0])),
            max_waiting_sessions: 8,
            max_registrations: 3,
            ..Settings::default()
        };
        let max_starting = pick(&mut rng, &[1, 3, 100]);
        let max_servers = pick(&mut rng, &[None, None, Some(5)]);
        let mut yard =
            Harness::with(settings, NodeConfig { max_starting, max_servers, ..node("main") });
        yard.start_node(node("second"));
        Simulation { rng, yard, backend: Backend::default(), late_reports: Vec::new() }
    }

    fn run(mut self) {
        for _ in 0..FAULTY_BATCHES {
            self.run_batch();
        }
        self.heal();
        self.check_convergence();
    }

    fn run_batch(&mut self) {
        for _ in 0..self.rng.u8(1..=4) {
            // On its own, so that the invariants see each decision beside the state that led to it.
            if self.yard.core.next_deadline().is_some_and(|at| at <= self.yard.now) {
                self.yard.stage(Tick);
            }
            if self.rng.u8(..10) < 6 { self.act_as_executor() } else { self.act_as_user() }
        }
        match self.rng.u8(..60) {
            0 => self.restart(),
            1..=4 => self.yard.fail_commit(self.rng.bool()),
            _ => self.yard.commit(),
        }
        match self.rng.u8(..60) {
            0..=3 => self.adopt(),
            4 => self.preview(),
            26 => self.fall_silent(),
            5 => self.yard.now = self.yard.now + span(pick(&mut self.rng, &[30.0, 310.0, 3600.0])),
            6..=25 => self.yard.now = self.yard.now + span(pick(&mut self.rng, &[0.1, 0.5, 5.0])),
            _ => {}
        }
    }

    fn act_as_user(&mut self) {
        let Simulation { rng, yard, .. } = self;
        let force = rng.u8(..4) == 0;
        match rng.u8(..if yard.core.index.fleet_names.is_empty() { 5 } else { 40 }) {
            0..=4 => {
                let fleets = vec![requests::fleet(rng, &yard.core)];
                _ = yard.stage(Apply { node: yard.node, fleets });
            }
            5 => _ = yard.stage(DeleteFleet { name: requests::fleet_name(rng).into(), force }),
            6 => {
                if let Some(server) = rng.choice(
                    list_servers(&yard.core, Paging::first(100), &ServerFilter::default()).items,
                ) {
                    yard.stage(DrainServer { server_id: server.server_id.to_string(), force })
                        .unwrap();
                }
            }
            7 => _ = yard.stage(Deregister { server_id: requests::registered_id(rng).into() }),
            8..=10 => _ = yard.stage(requests::heartbeat(rng)),
            11..=17 => _ = yard.stage(requests::party(rng)),
            18..=24 => {
                let live = rng.choice(
                    list_sessions(&yard.core, Paging::first(100), &SessionFilter::default()).items,
                );
                let session_id = live.map_or(requests::session_id(rng).into(), |it| it.session_id);
                _ = yard.stage(Deallocate { session_id });
            }
            _ => _ = yard.stage(requests::session(rng)),
        }
    }

    fn act_as_executor(&mut self) {
        let Simulation { rng, yard, backend, late_reports } = self;
        if !late_reports.is_empty() && rng.u8(..8) == 0 {
            return yard.stage(late_reports.swap_remove(rng.usize(..late_reports.len())));
        }
        let any_will_do = rng.bool();
        let has_work = |it: &Orders| it.phase != Phase::Ready || it.check.is_some();
        let driven = yard.orders.iter().filter(|(_, it)| yard.core.lease_on(it.site).is_some());
        let candidates = driven.filter(|(_, it)| any_will_do || has_work(it));
        let Some((&server, orders)) = rng.choice(Vec::from_iter(candidates)) else { return };
        if rng.u8(..4) == 0 {
            backend.disturb(server, rng);
        }
        let report = Report { server, observation: backend.follow(server, orders, rng) };
        match rng.u8(..10) {
            0 => late_reports.push(report),
            1 => {
                late_reports.push(report.clone());
                yard.stage(report);
            }
            _ => yard.stage(report),
        }
    }

    /// Before the commit, or after it and before any of its effects.
    fn restart(&mut self) {
        if self.rng.bool() {
            self.yard.commit();
        }
        self.late_reports.clear();
        self.yard.restart(span(pick(&mut self.rng, &[0.0, 2.0, 500.0])));
        if self.rng.u8(..4) > 0 {
            self.adopt();
        }
    }

    /// The others take a node for silent. What it still has to report is refused.
    fn fall_silent(&mut self) {
        let node = *self.rng.choice(self.yard.core.sites.keys()).unwrap();
        self.yard.run(Tick);
        self.yard.run(Resign(node));
        let core = &self.yard.core;
        let undriven = core.sites.keys().filter(|it| core.lease_on(**it).is_none());
        let servers: Vec<_> = undriven.flat_map(|it| core.servers_on(*it)).collect();
        self.late_reports.retain(|report| !servers.contains(&report.server));
    }

    fn adopt(&mut self) {
        let yard = &mut self.yard;
        let mut nodes = Vec::from_iter(yard.core.sites.values().cloned());
        nodes.sort_by_key(|node| !node.is_machine());
        for node in nodes {
            if yard.core.is_site_adopted(node.key) || !yard.core.sites.contains_key(&node.key) {
                continue;
            }
            yard.run(Tick);
            if node.is_machine() {
                yard.run(StartNode(config_of(&yard.core, node.key))).unwrap();
            } else {
                yard.run(Join { site: node.config.clone(), holder: yard.node }).unwrap();
            }
            for server in yard.core.servers_on(node.key) {
                if self.backend.has_exited(server) {
                    yard.crash(server);
                }
            }
            self.backend.stop_where(|server| {
                let record = yard.store.get(&RecordKey::Server(server));
                matches!(record, Some(Record::Server(it)) if it.launched().is_some_and(|it| it.site == node.key && it.gone_at.is_some()))
            });
            yard.run(Adopt { site: node.key, running: self.backend.running_on(node.key) });
        }
        assert!(yard.core.servers.values().all(|server| !server.is_stray()), "a process leaked");
    }

    fn preview(&mut self) {
        let fleets = vec![requests::fleet(&mut self.rng, &self.yard.core)];
        _ = self.yard.core.dry_run(Apply { node: self.yard.node, fleets });
        check_matches_store(&self.yard.core, self.yard.stored_live());
    }

    fn heal(&mut self) {
        self.backend.heal();
        self.adopt();
        self.yard.run(Tick);
        for report in std::mem::take(&mut self.late_reports) {
            self.yard.run(report);
        }
        for session in
            list_sessions(&self.yard.core, Paging::first(usize::MAX), &SessionFilter::default())
                .items
        {
            _ = self.yard.run(Deallocate { session_id: session.session_id });
        }
        self.follow_orders(|_| true);
        for _ in 0..200 {
            let has_work = |it: &Orders| it.phase != Phase::Ready || it.check.is_some();
            if self.yard.orders.values().any(has_work) {
                self.follow_orders(has_work);
            } else if let Some(deadline) = self.yard.core.next_deadline() {
                self.yard.now = deadline;
                self.yard.run(Tick);
            } else {
                return;
            }
        }
        panic!("it never comes to rest");
    }

    fn follow_orders(&mut self, chosen: impl Fn(&Orders) -> bool) {
        for (server, orders) in self.yard.orders.clone().iter().filter(|(_, it)| chosen(it)) {
            let observation = self.backend.follow(*server, orders, &mut self.rng);
            self.yard.stage(Report { server: *server, observation });
        }
        self.yard.commit();
    }

    fn check_convergence(&self) {
        let core = &self.yard.core;
        assert_eq!(core.sessions.len(), 0, "sessions leaked");
        assert!(core.fleets.values().all(|fleet| fleet.deleted_at.is_none()), "a fleet leaked");
        let running = core.sites.keys().map(|node| self.backend.running_on(*node).len());
        assert_eq!(running.sum::<usize>(), core.servers.len(), "a process or a record leaked");

        for fleet in list_fleets(core, 0, usize::MAX).items {
            use ConditionKind::{NodeFull, PortsExhausted};
            let spec = &fleet.spec;
            let buffer = match spec.buffer {
                Amount::Count(count) => count,
                Amount::Percent(_) => 1,
            };
            let wanted = spec
                .min_replicas
                .max(buffer)
                .min(core.maximum(core.fleet_named(&fleet.name).unwrap()));
            // Other fleets may hold the room that it needs.
            if fleet.conditions.iter().any(|it| matches!(it.kind, NodeFull | PortsExhausted)) {
                assert!(fleet.updated_replicas <= wanted, "{fleet:#?}");
                let made_room = core.fleet_named(&fleet.name).unwrap().made_room;
                assert!(fleet.draining_replicas == 0 || made_room, "{fleet:#?}");
            } else {
                assert_eq!((fleet.replicas, fleet.free_replicas), (wanted, wanted), "{fleet:#?}");
                assert!(fleet.satisfied, "{fleet:#?}");
            }
        }
    }
}

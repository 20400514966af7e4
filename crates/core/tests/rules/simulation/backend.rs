//! A model of the processes on the nodes, and of the executors that look after them.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Life {
    Hung,
    Serving,
    Silent,
    Exited,
}

struct Process {
    node: SiteKey,
    launch: Launch,
    life: Life,
    players: u32,
}

#[derive(Default)]
pub struct Backend {
    /// Those that exited stay, so that nothing is started twice.
    processes: BTreeMap<ServerKey, Process>,
    healed: bool,
}

impl Backend {
    /// One step of a server's executor.
    pub fn follow(&mut self, server: ServerKey, orders: &Orders, rng: &mut Rng) -> Observation {
        let Some(process) = self.processes.get_mut(&server) else {
            return self.start(server, orders, rng);
        };
        if orders.phase == Phase::Stopping {
            if !self.healed && !orders.launch.ports.is_empty() && rng.u8(..8) == 0 {
                return Observation::StopFailed("no answer".into());
            }
            process.life = Life::Exited;
        }
        let count = Count { players: process.players, seats: Some(5) };
        let poll = match process.life {
            Life::Exited if !self.healed && rng.u8(..4) == 0 => {
                return Observation::Ending(exit(1));
            }
            Life::Exited => return Observation::Gone(rng.bool().then(|| exit(1))),
            _ if !orders.undelivered.is_empty() => {
                return Observation::Delivered(orders.undelivered.clone());
            }
            Life::Hung | Life::Silent => Poll::Failed("no answer".into()),
            Life::Serving => {
                Poll::Answered(orders.launch.revision.probe.counts_players().then_some(count))
            }
        };
        Observation::Polled { poll, check: orders.check }
    }

    fn start(&mut self, server: ServerKey, orders: &Orders, rng: &mut Rng) -> Observation {
        let Orders { site: node, launch, .. } = orders.clone();
        let is_broken = json!(launch.revision).to_string().contains("broken");
        let life = match rng.u8(..if is_broken { 4 } else { 24 }) {
            _ if orders.phase != Phase::Launching => Life::Exited,
            _ if self.healed => Life::Serving,
            0 => return Observation::Refused { why: "refused".into(), permanent: rng.bool() },
            1 => Life::Hung,
            2 | 3 => Life::Exited,
            4 if !launch.ports.is_empty() => return Observation::PortTaken(launch.ports[0]),
            _ => Life::Serving,
        };
        let clashes = |other: Launch| other.ports.iter().any(|port| launch.ports.contains(port));
        assert!(!self.running_on(node).into_iter().any(clashes), "{launch:?} has a bound port");
        self.processes.insert(server, Process { node, launch, life, players: 0 });
        Observation::Launched
    }

    /// Players come or go; or the process falls silent, recovers or dies.
    pub fn disturb(&mut self, server: ServerKey, rng: &mut Rng) {
        let running = self.processes.get_mut(&server).filter(|it| it.life != Life::Exited);
        let Some(process) = running else { return };
        match rng.u8(..10) {
            0 => process.life = Life::Exited,
            1 | 2 => process.life = Life::Silent,
            3 => process.life = Life::Serving,
            4..=6 => process.players = 0,
            _ => process.players = rng.u32(1..=6),
        }
    }

    /// Faults end, and every player leaves.
    pub fn heal(&mut self) {
        self.healed = true;
        for process in self.processes.values_mut().filter(|it| it.life != Life::Exited) {
            (process.life, process.players) = (Life::Serving, 0);
        }
    }

    pub fn stop_where(&mut self, chosen: impl Fn(ServerKey) -> bool) {
        let processes = self.processes.iter_mut().filter(|(server, _)| chosen(**server));
        processes.for_each(|(_, process)| process.life = Life::Exited);
    }

    pub fn has_exited(&self, server: ServerKey) -> bool {
        self.processes.get(&server).is_some_and(|process| process.life == Life::Exited)
    }

    pub fn running_on(&self, node: SiteKey) -> Vec<Launch> {
        let running =
            self.processes.values().filter(|it| it.life != Life::Exited && it.node == node);
        running.map(|process| process.launch.clone()).collect()
    }
}

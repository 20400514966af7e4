//! When and where one server is polled.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use matchyard_core::model::{Count, Observation, Phase, Poll, ProbeKind, ProbeSpec};
use matchyard_probe::Query;
use matchyard_view::Orders;
use tokio::time::{Instant, sleep, sleep_until};

use super::runner::Runner;
use crate::backend::{BackendError, Location};

const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
/// Looking for the port costs the game nothing, so this can be short: it bounds what we add to a start.
const LONGEST_PAUSE_WHILE_UNBOUND: Duration = Duration::from_millis(20);
const LONGEST_PAUSE_WHILE_STARTING: Duration = Duration::from_millis(250);
const SLOW_START: Duration = Duration::from_secs(60);
/// The first failures of a start are expected, and not worth a commit.
const QUIET_START: Duration = Duration::from_millis(100);
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Prober<'a> {
    runner: &'a Runner,
    /// Where the server's own socket was last found, and since when.
    bound: Option<(Option<SocketAddr>, Instant)>,
}

impl<'a> Prober<'a> {
    pub fn new(runner: &'a Runner) -> Prober<'a> {
        Prober { runner, bound: None }
    }

    pub async fn run(mut self) -> Infallible {
        self.runner.until(|orders| !orders.launch.revision.probe.is_sdk()).await;
        self.await_readiness().await;
        loop {
            let probe = self.runner.current().launch.revision.probe.clone();
            let runner = self.runner;
            tokio::select! {
                never = self.follow(&probe) => match never {},
                () = runner.until(|orders| orders.launch.revision.probe != probe) => self.bound = None,
            }
        }
    }

    async fn await_readiness(&mut self) {
        let started = Instant::now();
        loop {
            let orders = self.runner.current();
            if orders.phase >= Phase::Ready {
                return;
            }
            let poll = self.poll(&orders).await;
            if matches!(poll, Poll::Answered(_)) || started.elapsed() > QUIET_START {
                self.tell(&orders, poll).await;
            }
            let (waited, longest) = match self.bound {
                Some((_, since)) => (since.elapsed(), LONGEST_PAUSE_WHILE_STARTING),
                None if started.elapsed() < SLOW_START => {
                    (started.elapsed(), LONGEST_PAUSE_WHILE_UNBOUND)
                }
                None => (started.elapsed(), LONGEST_PAUSE_WHILE_STARTING),
            };
            sleep((waited / 10).clamp(SHORTEST_PAUSE, longest)).await;
        }
    }

    async fn follow(&mut self, probe: &ProbeSpec) -> Infallible {
        if !probe.counts_players() {
            return self.follow_without_counting().await;
        }
        let period = probe.period_seconds.duration();
        // A random phase spreads a fleet's polls over the period.
        let mut next = Instant::now() + period.mul_f64(fastrand::f64());
        let mut last_check = None;
        loop {
            tokio::select! {
                () = sleep_until(next) => next = (next + period).max(Instant::now()),
                () = self.runner.until(|orders| orders.check.is_some() && orders.check != last_check) => {}
            }
            let orders = self.runner.current();
            last_check = orders.check;
            let poll = self.poll(&orders).await;
            self.tell(&orders, poll).await;
        }
    }

    /// There is nothing to poll, unless its back end has lost sight of it.
    async fn follow_without_counting(&mut self) -> Infallible {
        loop {
            while self.runner.current().unreachable {
                self.bound = None;
                if self.locate(&self.runner.current()).await.is_ok() {
                    break;
                }
                sleep(SHORTEST_TIMEOUT).await;
            }
            // This also clears a count that an earlier probe left.
            self.tell(&self.runner.current(), Poll::Answered(None)).await;
            self.runner.until(|orders| orders.unreachable).await;
        }
    }

    /// `orders` are those from before the poll began, so that it bears no later check's number.
    async fn tell(&self, orders: &Orders, poll: Poll) {
        if orders.is_news(&poll) {
            self.runner.report(Observation::Polled { poll, check: orders.check }).await;
        }
    }

    async fn poll(&mut self, orders: &Orders) -> Poll {
        let poll = match self.locate(orders).await {
            Ok(None) => Poll::Answered(None),
            Ok(Some(address)) => poll_once(&orders.launch.revision.probe, address).await,
            Err(why) => Poll::Failed(why.to_string()),
        };
        self.runner.backend.polled(&orders.launch.server_id, &poll);
        poll
    }

    async fn locate(&mut self, orders: &Orders) -> Result<Option<SocketAddr>, BackendError> {
        if let Some((address, _)) = self.bound {
            return Ok(address);
        }
        let Location { probe_at, public_host, at_provider } =
            self.runner.backend.locate(&orders.launch).await?;
        if let Some(host) = public_host.filter(|host| orders.address.as_ref() != Some(host)) {
            self.runner.report(Observation::Located { host, at_provider }).await;
        }
        Ok(self.bound.insert((probe_at, Instant::now())).0)
    }
}

/// Asks a server that is known to have bound its port.
pub async fn poll_once(probe: &ProbeSpec, address: SocketAddr) -> Poll {
    let query = match probe.kind {
        ProbeKind::Port => return Poll::Answered(None),
        ProbeKind::Agones => {
            return Poll::Failed("the Agones SDK is only served to a fleet's servers".into());
        }
        ProbeKind::Http => Query::Http { path: probe.http_path().into() },
        ProbeKind::Minecraft => Query::Minecraft,
        ProbeKind::A2s => Query::A2s,
        ProbeKind::Quake3 => Query::Quake3,
        ProbeKind::Teeworlds => Query::Teeworlds,
    };
    let timeout = probe.period_seconds.duration().clamp(SHORTEST_TIMEOUT, LONGEST_TIMEOUT);
    // Boxed, so that a server's task is small between its polls.
    match Box::pin(matchyard_probe::poll(&query, address, timeout)).await {
        Ok(count) => {
            Poll::Answered(Some(Count { players: count.players, seats: count.max_players }))
        }
        Err(error) => Poll::Failed(error.to_string()),
    }
}

//! The servers that a run registers. Nothing runs behind them, and only the run knows their build.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use hyper::Method;
use indicatif::ProgressBar;
use tokio::time::{Instant, sleep_until};

use crate::Work;
use crate::wire::{Target, Wire, on_each};

pub const REGION: &str = "bench";
const CONNECTIONS: u32 = 64;
const CONNECTIONS_FOR_HEARTBEATS: u32 = 16;

pub struct Servers<'a> {
    pub target: &'a Target,
    pub build: String,
    pub count: u32,
    /// How many registrations have been sent.
    pub begun: Cell<u32>,
}

impl Servers<'_> {
    pub fn register<'a>(&'a self, bar: &'a ProgressBar) -> Work<'a, anyhow::Result<()>> {
        Box::pin(async move {
            self.each(self.count, &self.begun, bar, async |wire, number| {
                self.announce(wire, number).await
            })
            .await
        })
    }

    /// That also ends any session that is left.
    pub fn deregister<'a>(&'a self, bar: &'a ProgressBar) -> Work<'a, anyhow::Result<()>> {
        Box::pin(async move {
            self.each(self.begun.get(), &Cell::new(0), bar, async |wire, number| {
                let path = format!("/v1/provisioning/servers/{}-{number}", self.build);
                wire.call(Method::DELETE, &path, String::new()).await?.success()
            })
            .await
        })
    }

    /// After one period of silence, each server beats once in every period.
    pub fn heartbeat(&self, period: Duration) -> Work<'_, Infallible> {
        Box::pin(async move {
            let (first, sent) = (Instant::now() + period, Cell::new(0_u64));
            let _ = on_each(0..CONNECTIONS_FOR_HEARTBEATS, async |_| {
                let mut wire = self.target.wire();
                loop {
                    let turn = sent.replace(sent.get() + 1);
                    sleep_until(first + period.mul_f64(turn as f64 / f64::from(self.count))).await;
                    // A server that is missed expires, and the allocations then show it.
                    let _ = self.announce(&mut wire, (turn % u64::from(self.count)) as u32).await;
                }
            })
            .await;
            std::future::pending().await
        })
    }

    async fn announce(&self, wire: &mut Wire<'_>, number: u32) -> anyhow::Result<()> {
        let build = &self.build;
        let body = format!(
            r#"{{"serverId":"{build}-{number}","landType":"{build}","region":"{REGION}","host":"game-{number}.invalid","port":7000,"maxSessions":1}}"#
        );
        wire.call(Method::POST, "/v1/provisioning/servers/register", body).await?.success()
    }

    async fn each(
        &self,
        count: u32,
        next: &Cell<u32>,
        bar: &ProgressBar,
        call: impl AsyncFn(&mut Wire<'_>, u32) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        bar.set_length(count.into());
        on_each(0..CONNECTIONS, async |_| {
            let mut wire = self.target.wire();
            while next.get() < count {
                bar.set_position(next.get().into());
                call(&mut wire, next.replace(next.get() + 1)).await?;
            }
            Ok(())
        })
        .await
    }
}

//! What the machine allows at best. On a noisy one, only the ratios to these hold.

use std::cell::Cell;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Context;
use hyper::Method;
use serde::Serialize;

use crate::Work;
use crate::report::Times;
use crate::wire::{Target, on_each};

const CLIENTS: u32 = 64;
const PAGE: [u8; 4096] = [0x5a; 4096];
const PAGES: u64 = 64;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    /// With 64 clients.
    pub healthz_per_second: f64,
    /// The median, with one client.
    pub round_trip_ms: f64,
    /// The median. Of the machine that runs the benchmark.
    pub fsync_ms: f64,
}

/// Takes about twice `span`. `None` if the target has no `/healthz`.
pub fn measure<'a>(
    target: &'a Target,
    directory: &'a Path,
    span: Duration,
) -> Work<'a, anyhow::Result<Option<Limits>>> {
    Box::pin(async move {
        let mut wire = target.wire();
        if !wire.call(Method::GET, "/healthz", String::new()).await?.status.is_success() {
            return Ok(None);
        }
        let (mut round_trips, until) = (Times::default(), Instant::now() + span / 2);
        while round_trips.count() == 0 || Instant::now() < until {
            let began = Instant::now();
            wire.call(Method::GET, "/healthz", String::new()).await?.success()?;
            round_trips.note(began.elapsed());
        }

        let clients = target.wires(CLIENTS).await?;
        let (answered, began) = (Cell::new(0.0), Instant::now());
        on_each(clients, async |mut wire| {
            while answered.get() == 0.0 || began.elapsed() < span {
                wire.call(Method::GET, "/healthz", String::new()).await?.success()?;
                answered.set(answered.get() + 1.0);
            }
            Ok(())
        })
        .await?;
        let healthz_per_second = answered.get() / began.elapsed().as_secs_f64();

        let failed = || {
            format!(
                "could not write in {}; name a folder on the node's disk with --data-dir",
                directory.display()
            )
        };
        let fsyncs = sync_pages(directory, span / 2).with_context(failed)?;
        Ok(Some(Limits {
            healthz_per_second,
            round_trip_ms: round_trips.ms_at(0.5),
            fsync_ms: fsyncs.ms_at(0.5),
        }))
    })
}

/// The cheapest write that lasts: one page, over one that the file has already.
fn sync_pages(directory: &Path, span: Duration) -> std::io::Result<Times> {
    let file = tempfile::tempfile_in(directory)?;
    let write = |page: u64| file.write_all_at(&PAGE, page % PAGES * PAGE.len() as u64);
    (0..PAGES).try_for_each(write)?;
    file.sync_all()?;
    let (mut times, until) = (Times::default(), Instant::now() + span);
    while times.count() == 0 || Instant::now() < until {
        let began = Instant::now();
        write(times.count())?;
        file.sync_data()?;
        times.note(began.elapsed());
    }
    Ok(times)
}

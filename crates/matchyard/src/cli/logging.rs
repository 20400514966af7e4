//! The node's log. Lines are dropped rather than let a slow reader stall allocation.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

const LINES_QUEUED: usize = 4096;
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

static DROPPED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
}

/// Writes what is queued when it is dropped.
pub(super) struct Log {
    lines: SyncSender<Option<Vec<u8>>>,
    flushed: mpsc::Receiver<()>,
}

pub(super) fn start(level: tracing::Level, format: Format) -> io::Result<Log> {
    let (lines, queue) = mpsc::sync_channel::<Option<Vec<u8>>>(LINES_QUEUED);
    let (on_flushed, flushed) = mpsc::channel();
    std::thread::Builder::new().name("log".into()).spawn(move || {
        while let Ok(Some(line)) = queue.recv() {
            let _ = io::stderr().write_all(&line);
            if let dropped @ 1.. = DROPPED.swap(0, Ordering::Relaxed) {
                let message =
                    format!("{dropped} log lines were dropped; `matchyard events` has them");
                let _ = match format {
                    Format::Text => writeln!(io::stderr(), "({message})"),
                    Format::Json => writeln!(
                        io::stderr(),
                        "{}",
                        serde_json::json!({ "level": "WARN", "message": message })
                    ),
                };
            }
        }
        drop(on_flushed);
    })?;
    let sender = lines.clone();
    let writer = move || Line(sender.clone());
    // The Kubernetes client logs each failed call, which the operator then explains once.
    let ours = Targets::new().with_target("matchyard", level);
    let log =
        tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(writer);
    match format {
        Format::Text => log.finish().with(ours).init(),
        Format::Json => log.json().flatten_event(true).finish().with(ours).init(),
    }
    Ok(Log { lines, flushed })
}

impl Drop for Log {
    fn drop(&mut self) {
        let _ = self.lines.try_send(None);
        let _ = self.flushed.recv_timeout(FLUSH_PATIENCE);
    }
}

struct Line(SyncSender<Option<Vec<u8>>>);

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.try_send(Some(bytes.to_vec())).is_err() {
            DROPPED.fetch_add(1, Ordering::Relaxed);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

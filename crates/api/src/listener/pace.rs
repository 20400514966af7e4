//! How long a client may take. hyper has one limit for both an idle connection and a slow head,
//! and the first must be far longer than the second.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, sleep_until};

/// From the connection, or from a later request's first byte, to the end of its head.
const HEAD_LIMIT: Duration = Duration::from_secs(10);
/// Longer than most clients and load balancers keep one, so that they are the ones to close it.
const IDLE_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Copy)]
enum Phase {
    ReadingHead(Instant),
    /// So many requests.
    Serving(u32),
    Idle(Instant),
    /// HTTP/2 has traffic of its own, which is no request's head.
    IdleMultiplexed(Instant),
}

#[derive(Clone)]
pub(super) struct Pace(Arc<Mutex<Phase>>);

/// The connection is idle again when this is dropped.
pub(super) struct Serving {
    pace: Pace,
    is_multiplexed: bool,
}

impl Pace {
    pub fn new() -> Pace {
        Pace(Arc::new(Mutex::new(Phase::ReadingHead(Instant::now()))))
    }

    pub fn watch<S>(&self, stream: S) -> TimedStream<S> {
        TimedStream { stream, pace: self.clone() }
    }

    pub fn serving(&self, is_multiplexed: bool) -> Serving {
        let mut phase = self.phase();
        *phase = Phase::Serving(if let Phase::Serving(others) = *phase { others + 1 } else { 1 });
        Serving { pace: self.clone(), is_multiplexed }
    }

    /// Since when it has been waiting for a request. `None` while one is being answered.
    pub fn quiet_since(&self) -> Option<Instant> {
        match *self.phase() {
            Phase::Serving(_) => None,
            Phase::ReadingHead(since) | Phase::Idle(since) | Phase::IdleMultiplexed(since) => {
                Some(since)
            }
        }
    }

    pub async fn overdue(&self) {
        loop {
            // No phase that begins meanwhile can end before the next look.
            let (now, phase) = (Instant::now(), *self.phase());
            let deadline = match phase {
                Phase::ReadingHead(since) => since + HEAD_LIMIT,
                Phase::Serving(_) => now + HEAD_LIMIT,
                Phase::Idle(since) | Phase::IdleMultiplexed(since) => since + IDLE_LIMIT,
            };
            if deadline <= now {
                return;
            }
            sleep_until(deadline.min(now + HEAD_LIMIT)).await;
        }
    }

    fn phase(&self) -> MutexGuard<'_, Phase> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let mut phase = self.pace.phase();
        *phase = match *phase {
            Phase::Serving(requests @ 2..) => Phase::Serving(requests - 1),
            _ if self.is_multiplexed => Phase::IdleMultiplexed(Instant::now()),
            _ => Phase::Idle(Instant::now()),
        };
    }
}

pub(super) struct TimedStream<S> {
    stream: S,
    pace: Pace,
}

impl<S: AsyncRead + Unpin> AsyncRead for TimedStream<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = std::task::ready!(Pin::new(&mut self.stream).poll_read(context, buffer));
        let mut phase = self.pace.phase();
        if let Phase::Idle(_) = *phase {
            *phase = Phase::ReadingHead(Instant::now());
        }
        Poll::Ready(read)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for TimedStream<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, parts)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::time::{sleep, timeout};

    use super::*;

    /// On a paused clock.
    async fn seconds_until_overdue(pace: &Pace) -> Option<u64> {
        let started = Instant::now();
        let waited = timeout(Duration::from_secs(1000), pace.overdue()).await;
        waited.ok().map(|()| started.elapsed().as_secs())
    }

    #[tokio::test(start_paused = true)]
    async fn a_multiplexed_connection_is_idle_after_its_last_request_whatever_it_reads() {
        let pace = Pace::new();
        let (first, second) = (pace.serving(true), pace.serving(true));
        drop(first);
        assert_eq!(seconds_until_overdue(&pace).await, None);
        drop(second);
        pace.watch(&b"ping"[..]).read_u8().await.unwrap();
        assert_eq!(seconds_until_overdue(&pace).await, Some(120));
    }

    #[tokio::test(start_paused = true)]
    async fn only_waiting_for_the_client_is_limited_and_a_trickle_buys_no_time() {
        assert_eq!(seconds_until_overdue(&Pace::new()).await, Some(10));
        let pace = Pace::new();
        let serving = pace.serving(false);
        assert_eq!(seconds_until_overdue(&pace).await, None);
        drop(serving);
        assert_eq!(seconds_until_overdue(&pace).await, Some(120));

        drop(pace.serving(false));
        let mut stream = pace.watch(&b"GET"[..]);
        let trickle = async {
            for pause in [33, 4, 4] {
                sleep(Duration::from_secs(pause)).await;
                stream.read_u8().await.unwrap();
            }
        };
        assert_eq!(tokio::join!(seconds_until_overdue(&pace), trickle).0, Some(43));
    }
}

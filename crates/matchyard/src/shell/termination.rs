//! The signals that ask a program to end.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// They are caught from the moment that this is made.
pub(crate) struct Termination(Vec<Signal>);

impl Termination {
    pub fn catch() -> io::Result<Termination> {
        Ok(Termination(vec![signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    /// For a program that must clean up when its terminal closes. Catching this defeats `nohup`.
    pub fn and_hangup(mut self) -> io::Result<Termination> {
        self.0.push(signal(SignalKind::hangup())?);
        Ok(self)
    }

    pub async fn requested(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv())))
            .await;
    }
}

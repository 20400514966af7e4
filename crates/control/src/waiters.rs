//! Requests that are held until their session settles.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use matchyard_core::model::{Batch, Record, SessionState, Text};
use matchyard_core::state::State;
use tokio::sync::watch;

type Channels = HashMap<Text, watch::Sender<Option<SessionState>>>;

#[derive(Default)]
pub(crate) struct Waiters(Mutex<Channels>);

pub(crate) struct Waiter<'a> {
    waiters: &'a Waiters,
    id: Text,
    // In an Option so that it can be dropped while the map is locked.
    receiver: Option<watch::Receiver<Option<SessionState>>>,
}

impl Waiters {
    pub fn subscribe(&self, id: Text) -> Waiter<'_> {
        let receiver = self.channels().entry(id.clone()).or_default().subscribe();
        Waiter { waiters: self, id, receiver: Some(receiver) }
    }

    pub fn wake(&self, committed: &Batch, state: &State) {
        let channels = self.channels();
        for (_, record) in &committed.changes {
            if let Some(Record::Session(session)) = record
                && session.status.is_settled()
                && let Some(channel) = channels.get(&session.id)
            {
                channel.send_replace(Some(state.session_state(session.clone())));
            }
        }
    }

    /// Has each of them read its session again.
    pub fn wake_all(&self) {
        self.channels().values().for_each(|channel| _ = channel.send_replace(None));
    }

    fn channels(&self) -> MutexGuard<'_, Channels> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiter<'_> {
    /// `None` if the session must be read again.
    pub async fn settled(&mut self) -> Option<SessionState> {
        let receiver = self.receiver.as_mut()?;
        receiver.changed().await.ok()?;
        receiver.borrow().clone()
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let mut channels = self.waiters.channels();
        self.receiver = None;
        if channels.get(&self.id).is_some_and(watch::Sender::is_closed) {
            channels.remove(&self.id);
        }
    }
}

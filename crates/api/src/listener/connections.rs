//! The open connections, and how many there may be. A node's descriptors are its servers' first.

use std::collections::HashMap;

use tokio::task::{AbortHandle, Id, JoinSet};

use super::pace::Pace;

/// For the store, the back ends, and files that are open for a moment.
const KEPT_FOR_THE_NODE: usize = 128;
/// To its supervisor, to its probe or SDK server, and for a look at its files.
const KEPT_FOR_A_SERVER: usize = 3;
/// A node with too many servers must still be able to hear that it should stop some.
const FEWEST: usize = 32;
const MOST_BEING_REFUSED: usize = 256;

/// How many connections may be served, and how many more may be told that they cannot be.
pub(super) fn room(open_files: usize, servers: usize) -> (usize, usize) {
    let left = open_files.saturating_sub(KEPT_FOR_THE_NODE + KEPT_FOR_A_SERVER * servers);
    let room = left.max(FEWEST);
    let being_refused = MOST_BEING_REFUSED.min(room / 8);
    (room - being_refused, being_refused)
}

#[derive(Default)]
pub(super) struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<Id, (Pace, AbortHandle)>,
}

impl Connections {
    pub fn add(&mut self, pace: Pace, task: impl Future<Output = ()> + Send + 'static) {
        let task = self.tasks.spawn(task);
        self.open.insert(task.id(), (pace, task));
    }

    pub fn count(&mut self) -> usize {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
        }
        self.open.len()
    }

    /// Closes connections until `most` are left, those that have been quiet longest first. Of those
    /// that are being answered, `most_busy` are spared.
    pub async fn close_down_to(&mut self, most: usize, most_busy: usize) {
        let count = self.count();
        let mut open: Vec<_> = self.open.values().map(|it| (it.0.quiet_since(), &it.1)).collect();
        open.sort_unstable_by_key(|(since, _)| (since.is_none(), *since));
        let quiet = open.iter().filter(|(since, _)| since.is_some()).count();
        let closing = count.saturating_sub(most).min(quiet).max(count.saturating_sub(most_busy));
        open[..closing].iter().for_each(|(_, task)| task.abort());
        while self.count() > count - closing {
            tokio::task::yield_now().await;
        }
    }

    pub async fn ended(mut self) {
        while self.tasks.join_next().await.is_some() {}
    }
}

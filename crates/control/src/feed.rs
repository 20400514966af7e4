//! Committed events, handed to those who follow them. An event costs nothing for a follower of
//! another name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use matchyard_core::model::Event;
use tokio::sync::broadcast::error::TryRecvError;
use tokio::sync::broadcast::{Receiver, Sender};

/// A follower that is further behind has missed some.
const COMMITS_KEPT: usize = 256;
/// For one name. There may be thousands of these, and few commits are about any one.
const COMMITS_KEPT_FOR_A_NAME: usize = 64;

/// One commit's events, or those of them that are about one name.
pub type Events = Arc<[Event]>;

#[derive(Default)]
pub(crate) struct Feed(Mutex<Channels>);

#[derive(Default)]
struct Channels {
    all: Option<Sender<Events>>,
    by_name: HashMap<String, Sender<Events>>,
    last_key: u64,
}

impl Feed {
    fn channels(&self) -> MutexGuard<'_, Channels> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn publish(&self, events: &[Event]) {
        let Some(last) = events.last() else { return };
        let mut channels = self.channels();
        channels.last_key = last.key;
        if let Some(all) = channels.all.as_ref().filter(|it| it.receiver_count() > 0) {
            let _ = all.send(events.into());
        }
        let mut followed: HashMap<_, Vec<Event>> = HashMap::new();
        for event in events {
            for name in event.names().filter(|name| channels.by_name.contains_key(*name)) {
                let list = followed.entry(name).or_default();
                // A session may have its server's name, or its fleet's.
                if list.last().is_none_or(|it| it.key != event.key) {
                    list.push(event.clone());
                }
            }
        }
        followed
            .into_iter()
            .for_each(|(name, events)| _ = channels.by_name[name].send(events.into()));
    }

    /// Commits were taken in without their events.
    pub fn interrupt(&self) {
        *self.channels() = Channels::default();
    }

    fn subscribe(&self, about: Option<&str>) -> Receiver<Events> {
        let mut channels = self.channels();
        match about {
            None => channels.all.get_or_insert_with(|| Sender::new(COMMITS_KEPT)).subscribe(),
            Some(name) => channels
                .by_name
                .entry(name.into())
                .or_insert_with(|| Sender::new(COMMITS_KEPT_FOR_A_NAME))
                .subscribe(),
        }
    }
}

pub struct Subscription {
    feed: Arc<Feed>,
    about: Option<String>,
    receiver: Receiver<Events>,
}

/// Some events have not been handed over, and only the store has them. Later ones will be.
pub struct Missed;

impl Subscription {
    pub(crate) fn new(feed: Arc<Feed>, about: Option<String>) -> Subscription {
        Subscription { receiver: feed.subscribe(about.as_deref()), feed, about }
    }

    /// Waits for one commit's, and adds those of any that have come since. Nothing is lost if it is cancelled.
    pub async fn next(&mut self) -> Result<Vec<Events>, Missed> {
        if let Ok(first) = self.receiver.recv().await {
            let mut commits = vec![first];
            loop {
                match self.receiver.try_recv() {
                    Ok(events) => commits.push(events),
                    Err(TryRecvError::Empty) => return Ok(commits),
                    Err(_) => break,
                }
            }
        }
        self.receiver = self.feed.subscribe(self.about.as_deref());
        Err(Missed)
    }

    /// The latest event of any name, unless this follower has yet to take something before it.
    pub fn caught_up_to(&self) -> Option<u64> {
        let channels = self.feed.channels();
        (self.receiver.is_empty() && !self.receiver.is_closed()).then_some(channels.last_key)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (Some(name), mut channels) = (&self.about, self.feed.channels()) else { return };
        // Let go of while the map is locked, or two that leave together would each leave it to the other.
        self.receiver = Sender::new(1).subscribe();
        if channels.by_name.get(name).is_some_and(|it| it.receiver_count() == 0) {
            channels.by_name.remove(name);
        }
    }
}

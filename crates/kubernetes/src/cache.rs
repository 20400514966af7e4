//! A copy of every object of one kind, kept current by a watch.
//!
//! kube's own store does not say what vanished while a watch was down, and that is a pod whose
//! match has ended.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use kube::api::ApiResource;
use kube::core::DeserializeGuard;
use kube::runtime::watcher::{self, Event};
use kube::{Client, Resource, ResourceExt};
use matchyard_control::retry::Backoff;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::api::Key;
use crate::wakeups::lock;

const LONGEST_RECONNECT: Duration = Duration::from_secs(4);
const LISTED_AT_ONCE: u32 = 200;

pub(crate) struct Cache<T> {
    pub kind: ApiResource,
    objects: Mutex<BTreeMap<Key, Arc<T>>>,
    /// The numbers of the latest listing that was asked for, and of the latest that is done.
    wanted: watch::Sender<u64>,
    listed: watch::Sender<u64>,
    /// Each is sent every new object.
    reconcilers: Mutex<Vec<mpsc::UnboundedSender<Arc<T>>>>,
}

impl<T> Cache<T>
where
    T: Resource<DynamicType = ApiResource>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static,
{
    pub fn new(kind: ApiResource) -> Cache<T> {
        Cache {
            kind,
            objects: Mutex::default(),
            wanted: watch::Sender::default(),
            listed: watch::Sender::default(),
            reconcilers: Mutex::default(),
        }
    }

    pub fn get(&self, key: &Key) -> Option<Arc<T>> {
        lock(&self.objects).get(key).cloned()
    }

    /// The latest copy of this very object, and not of a later one with its name.
    pub fn latest(&self, object: &T) -> Option<Arc<T>> {
        self.get(&Key::of(object)).filter(|found| found.meta().uid == object.meta().uid)
    }

    /// In every namespace.
    pub fn named(&self, name: &str) -> Vec<Arc<T>> {
        let objects = lock(&self.objects);
        let from_here = objects.range(Key::new("", name)..);
        from_here
            .take_while(|(key, _)| key.name == name)
            .map(|(_, object)| object.clone())
            .collect()
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        lock(&self.objects).values().cloned().collect()
    }

    /// Waits for a listing that began after this call.
    pub async fn listed(&self) {
        self.wanted.send_modify(|number| *number += 1);
        let wanted = *self.wanted.borrow();
        let _ = self.listed.subscribe().wait_for(|listed| *listed >= wanted).await;
    }

    /// `changed` is told of each object that came, changed or went, once the cache shows it.
    pub async fn watch(&self, client: Client, labels: &str, changed: impl Fn(&T)) -> Infallible {
        let mut wanted = self.wanted.subscribe();
        loop {
            let number = *wanted.borrow_and_update();
            tokio::select! {
                never = self.follow(client.clone(), labels, number, &changed) => return never,
                _ = wanted.changed() => {}
            }
        }
    }

    async fn follow(
        &self,
        client: Client,
        labels: &str,
        number: u64,
        changed: impl Fn(&T),
    ) -> Infallible {
        let api = kube::Api::<DeserializeGuard<T>>::all_with(client, &self.kind);
        let config = watcher::Config::default().labels(labels).page_size(LISTED_AT_ONCE);
        let mut events = watcher::watcher(api, config).boxed();
        let (mut unseen, mut backoff) = (BTreeSet::new(), Backoff::default());
        loop {
            let Some(event) = events.next().await else { return std::future::pending().await };
            match event {
                Ok(Event::Init) => {
                    unseen = lock(&self.objects).keys().cloned().collect();
                    continue;
                }
                Ok(Event::InitApply(object) | Event::Apply(object)) => {
                    let key = Key::of(&object);
                    unseen.remove(&key);
                    // Another's CRD may admit what ours does not. The last readable copy stands.
                    match object.0 {
                        Ok(object) => changed(&self.insert(object)),
                        Err(it) => {
                            tracing::warn!("{} {key} cannot be read: {}", self.kind.kind, it.error)
                        }
                    }
                }
                Ok(Event::Delete(object)) => {
                    let deleted = lock(&self.objects).remove(&Key::of(&object));
                    deleted.iter().for_each(|object| changed(object));
                }
                Ok(Event::InitDone) => {
                    for key in std::mem::take(&mut unseen) {
                        let vanished = lock(&self.objects).remove(&key);
                        vanished.iter().for_each(|object| changed(object));
                    }
                    self.listed.send_replace(number);
                }
                Err(error) => {
                    if backoff.is_first() {
                        tracing::warn!(
                            "cannot watch {}, and will keep trying: {error}",
                            self.kind.plural
                        );
                    }
                    tokio::time::sleep(backoff.next(LONGEST_RECONNECT)).await;
                    continue;
                }
            }
            backoff = Backoff::default();
        }
    }

    fn insert(&self, mut object: T) -> Arc<T> {
        // These are most of an object, and of no use here.
        object.meta_mut().managed_fields = None;
        object.annotations_mut().remove("kubectl.kubernetes.io/last-applied-configuration");
        let (object, mut objects) = (Arc::new(object), lock(&self.objects));
        let earlier = objects.insert(Key::of(&*object), object.clone());
        if earlier.is_none_or(|earlier| earlier.meta().uid != object.meta().uid) {
            lock(&self.reconcilers).retain(|reconciler| reconciler.send(object.clone()).is_ok());
        }
        object
    }

    /// Runs one task for each object, now and to come. So one object's steps never overlap, and no
    /// object waits for another.
    pub async fn reconcile_each<F>(&self, task: impl Fn(Arc<T>) -> F) -> Infallible
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (mut tasks, (reconciler, mut new_objects)) =
            (JoinSet::new(), mpsc::unbounded_channel());
        {
            let objects = lock(&self.objects);
            objects.values().for_each(|object| _ = reconciler.send(object.clone()));
            lock(&self.reconcilers).push(reconciler);
        }
        loop {
            tokio::select! {
                Some(object) = new_objects.recv() => drop(tasks.spawn(task(object))),
                Some(_) = tasks.join_next() => {}
            }
        }
    }
}

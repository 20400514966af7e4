//! One account at a provider: its calls, paced and repeated, and one listing that all its servers share.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use matchyard_core::model::{Launch, Revision, Text};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::api::{Api, Failure, ServerDescription};
use crate::limiter::RateLimiter;
use crate::provider::hosting;
use crate::provider_token::{ProviderToken, ProviderTokens};

const USUAL_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(300);
/// After this many, being throttled is the answer.
const THROTTLED_TRIES: u32 = 8;
const DOUBT_LASTS: Duration = Duration::from_secs(3600);
const MAX_PAGES: usize = 10_000;

/// A provider's limits are for a whole account, so all its fleets share these.
#[derive(Default)]
pub(crate) struct RateLimiters {
    create: RateLimiter,
    list: RateLimiter,
    describe: RateLimiter,
    stop: RateLimiter,
}

/// Our servers, by their ids. One id has several only if the provider has made a duplicate.
pub(crate) type Listed = HashMap<Text, Vec<ServerDescription>>;

#[derive(Clone)]
pub(crate) struct ServerList {
    pub begun: Instant,
    pub servers: Result<Arc<Listed>, Failure>,
}

pub(crate) struct Account {
    pub api: Box<dyn Api>,
    pub provider_tokens: Arc<ProviderTokens>,
    pub limiters: Arc<RateLimiters>,
    pub latest: Mutex<Option<(ServerList, Instant)>>,
    /// The last request that went unanswered, and so may yet make a server.
    pub doubt: Mutex<Option<(Arc<Revision>, Instant)>>,
}

impl Account {
    fn launch_rate(&self, launch: &Launch) -> f64 {
        hosting(&launch.revision)
            .and_then(|it| it.launches_per_second)
            .unwrap_or(self.api.limits().create)
    }

    pub async fn turn_to_create(&self, launch: &Launch) {
        self.limiters.create.turn(self.launch_rate(launch)).await;
    }

    /// The caller has waited for its turn, and waits again after an error.
    pub async fn create(
        &self,
        provider_token: &ProviderToken,
        launch: &Launch,
    ) -> Result<ServerDescription, Failure> {
        let create = || self.api.create(provider_token, launch);
        let outcome = self.attempt(&self.limiters.create, self.launch_rate(launch), create).await;
        if matches!(outcome, Err(Failure::Unsure(_))) {
            *self.doubt.lock().await = Some((launch.revision.clone(), Instant::now()));
        }
        outcome
    }

    /// The fleet as it was, while a request of its may still land here.
    pub async fn in_doubt(&self) -> Option<Arc<Revision>> {
        let doubt = self.doubt.lock().await.clone();
        doubt.filter(|(_, since)| since.elapsed() < DOUBT_LASTS).map(|(revision, _)| revision)
    }

    /// `None` if the provider says that there is no such server.
    pub async fn describe(&self, handle: &str) -> Result<Option<ServerDescription>, Failure> {
        let (limits, limiters) = (self.api.limits(), &self.limiters);
        let (limiter, rate) = limits
            .describe
            .map_or((&limiters.list, limits.list), |rate| (&limiters.describe, rate));
        unless_missing(self.paced(limiter, rate, || self.api.describe(handle)).await)
    }

    pub async fn stop(&self, handle: &str, by_force: bool) -> Result<(), Failure> {
        let stopped = self
            .paced(&self.limiters.stop, self.api.limits().stop, || self.api.stop(handle, by_force));
        unless_missing(stopped.await).map(drop)
    }

    /// The last listing, or its failure, unless that was finished more than `age` ago.
    pub async fn listing(&self, age: Duration) -> ServerList {
        let (asked, mut latest) = (Instant::now(), self.latest.lock().await);
        if let Some((listing, _)) = latest.as_ref().filter(|(_, finished)| *finished + age >= asked)
        {
            return listing.clone();
        }
        let listing = ServerList {
            begun: Instant::now(),
            servers: self.list_every_page().await.map(Arc::new),
        };
        latest.insert((listing, Instant::now())).0.clone()
    }

    async fn list_every_page(&self) -> Result<Listed, Failure> {
        let (mut listed, mut next) = (Listed::new(), None::<String>);
        for _ in 0..MAX_PAGES {
            let page = self.paced(&self.limiters.list, self.api.limits().list, || {
                self.api.list(next.as_deref())
            });
            // A fleet or build that the provider does not have has no servers.
            let page = unless_missing(page.await)?.unwrap_or_default();
            for (names, seen) in page.servers {
                if let Some(id) = names.iter().find_map(|name| self.provider_tokens.server_id(name))
                {
                    let namesakes = listed.entry(id).or_default();
                    // Pages shift, so one server may be on two.
                    namesakes.retain(|it| it.handle != seen.handle);
                    namesakes.push(seen);
                }
            }
            next = page.next;
            if next.is_none() {
                return Ok(listed);
            }
        }
        Err(Failure::Unsure("its listing does not end".into()))
    }

    async fn paced<T, F>(
        &self,
        limiter: &RateLimiter,
        rate: f64,
        call: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        for _ in 1..THROTTLED_TRIES {
            limiter.turn(rate).await;
            match self.attempt(limiter, rate, &call).await {
                Err(Failure::Throttled(_)) => {}
                outcome => return outcome,
            }
        }
        Err(Failure::Throttled(None))
    }

    async fn attempt<T, F>(
        &self,
        limiter: &RateLimiter,
        rate: f64,
        call: impl Fn() -> F,
    ) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut outcome = call().await;
        if matches!(outcome, Err(Failure::Denied(_))) {
            self.api.forget_credentials();
            limiter.turn(rate).await;
            outcome = call().await;
        }
        if let Err(Failure::Throttled(delay)) = outcome {
            limiter.close_until(Instant::now() + delay.unwrap_or(USUAL_DELAY).min(LONGEST_DELAY));
        }
        outcome
    }
}

fn unless_missing<T>(outcome: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(Failure::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}

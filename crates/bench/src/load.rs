//! The clients. Each takes whatever is due next: a session to end, or else one to begin.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use anyhow::ensure;
use hyper::{Method, StatusCode};
use serde::Deserialize;
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, timeout_at};

use crate::Work;
use crate::report::Times;
use crate::servers::REGION;
use crate::wire::{Wire, on_each};

/// A run that meets this many has nothing more to say.
const MOST_ERRORS: u64 = 1000;
/// The gRPC code with which Agones says that no server is left.
const RESOURCE_EXHAUSTED: u64 = 8;

pub enum Door {
    Dsm {
        build: String,
        servers: u32,
        hold: Duration,
    },
    /// It has no deallocation.
    Agones {
        request: String,
    },
}

pub struct Load {
    pub door: Door,
    pub rate: Option<u32>,
    pub began: Instant,
    pub until: Instant,
    pub tally: RefCell<Tally>,
}

#[derive(Default)]
pub struct Tally {
    pub allocate: Times,
    pub deallocate: Times,
    pub given_twice: u64,
    pub errors: u64,
    pub first_error: Option<anyhow::Error>,
    pub ran_out: bool,
    pub is_over: bool,
    begun: u64,
    /// Servers that are held, or are being asked for or given back.
    taken: u32,
    held: HashSet<String>,
    /// In the order in which they are due to end.
    playing: VecDeque<Match>,
}

struct Match {
    ends: Instant,
    session: String,
    server: String,
}

enum Step {
    /// With the time from which it counts.
    Begin(Instant),
    End(Match),
    Stop,
}

impl Load {
    pub fn run<'a>(&'a self, clients: Vec<Wire<'a>>) -> Work<'a, anyhow::Result<()>> {
        Box::pin(async move {
            let (watch, changed) = (Mutex::new(()), Notify::new());
            on_each(clients, async |mut wire| {
                loop {
                    let outcome = match self.wait_for_step(&watch, &changed).await {
                        Step::Begin(due) => self.begin(&mut wire, due).await,
                        Step::End(game) => self.end(&mut wire, game).await,
                        Step::Stop => return Ok(()),
                    };
                    changed.notify_one();
                    if let Err(error) = outcome {
                        let mut tally = self.tally.borrow_mut();
                        tally.errors += 1;
                        tally.is_over |= tally.errors >= MOST_ERRORS;
                        tally.first_error.get_or_insert(error);
                    }
                }
            })
            .await
        })
    }

    /// Those that were due at a fixed rate, and that the clients never got to.
    pub fn unsent(&self) -> u64 {
        let tally = self.tally.borrow();
        let rate = self.rate.filter(|_| !tally.ran_out && !tally.is_over).unwrap_or(0);
        let due = (u128::from(rate) * (self.until - self.began).as_millis()).div_ceil(1000);
        (due as u64).saturating_sub(tally.begun)
    }

    /// One idle client watches the clock for all, so that each step wakes only one.
    async fn wait_for_step(&self, watch: &Mutex<()>, changed: &Notify) -> Step {
        let mut watching = None;
        loop {
            match self.next_step() {
                Ok(step) => return step,
                Err(_) if watching.is_none() => watching = Some(watch.lock().await),
                Err(until) => _ = timeout_at(until, changed.notified()).await,
            }
        }
    }

    /// Or else when to look again.
    fn next_step(&self) -> Result<Step, Instant> {
        let (mut tally, now) = (self.tally.borrow_mut(), Instant::now());
        // At a fixed rate, a request that is sent late has been waiting since it was due.
        let due = self.rate.map_or(now, |rate| {
            self.began + Duration::from_secs_f64(tally.begun as f64 / f64::from(rate))
        });
        let give_up = self.until + (self.until - self.began);
        if tally.is_over || due.min(now) >= self.until || now >= give_up {
            return Ok(Step::Stop);
        }
        let next_end = tally.playing.front().map(|it| it.ends);
        if let Some(game) = tally.playing.pop_front_if(|it| it.ends <= now) {
            // From here on the node may give it to another.
            tally.held.remove(&game.server);
            return Ok(Step::End(game));
        }
        if due > now {
            return Err(due.min(next_end.unwrap_or(due)).min(self.until));
        }
        if matches!(self.door, Door::Dsm { servers, .. } if tally.taken >= servers) {
            tally.ran_out = true;
            return match next_end {
                Some(at) if at >= self.until => Ok(Step::Stop),
                at => Err(at.unwrap_or(give_up)),
            };
        }
        tally.begun += 1;
        tally.taken += 1;
        Ok(Step::Begin(due))
    }

    async fn begin(&self, wire: &mut Wire<'_>, due: Instant) -> anyhow::Result<()> {
        let session = format!("{:032x}", fastrand::u128(..));
        let given = match &self.door {
            Door::Dsm { build, .. } => allocate(wire, build, &session).await.map(Some),
            Door::Agones { request } => allocate_as_agones(wire, request).await,
        };
        let mut tally = self.tally.borrow_mut();
        let Some(server) = given.inspect_err(|_| tally.taken -= 1)? else {
            (tally.ran_out, tally.is_over) = (true, true);
            return Ok(());
        };
        tally.allocate.note(due.elapsed());
        tally.given_twice += u64::from(!tally.held.insert(server.clone()));
        if let Door::Dsm { hold, .. } = self.door {
            tally.playing.push_back(Match { ends: Instant::now() + hold, session, server });
        }
        Ok(())
    }

    async fn end(&self, wire: &mut Wire<'_>, Match { session, .. }: Match) -> anyhow::Result<()> {
        let began = Instant::now();
        wire.call(Method::POST, "/DeallocateServer", format!(r#"{{"sessionId":"{session}"}}"#))
            .await?
            .success()?;
        let mut tally = self.tally.borrow_mut();
        tally.deallocate.note(began.elapsed());
        tally.taken -= 1;
        Ok(())
    }
}

/// Returns the server's id.
async fn allocate(wire: &mut Wire<'_>, build: &str, session: &str) -> anyhow::Result<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Given<'a> {
        status: &'a str,
        #[serde(default)]
        server_id: String,
    }
    let request = format!(r#"{{"buildId":"{build}","region":"{REGION}","sessionId":"{session}"}}"#);
    let reply = wire.call(Method::POST, "/AllocateServer?wait=10", request).await?;
    let Given { status, server_id } = reply.json()?;
    ensure!(
        status == "ACTIVE",
        "a session is {status}, although a server should be free; is --heartbeat-seconds below the node's --registration-ttl-seconds?"
    );
    Ok(server_id)
}

/// `None` once there is no server left.
async fn allocate_as_agones(wire: &mut Wire<'_>, request: &str) -> anyhow::Result<Option<String>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Given {
        game_server_name: String,
    }
    let reply = wire.call(Method::POST, "/gameserverallocation", request.into()).await?;
    // A proxy that limits the rate has the same status, but not the code.
    let says_so = |it: serde_json::Value| it["code"] == RESOURCE_EXHAUSTED;
    if reply.status == StatusCode::TOO_MANY_REQUESTS
        && serde_json::from_slice(&reply.body).is_ok_and(says_so)
    {
        return Ok(None);
    }
    Ok(Some(reply.json::<Given>()?.game_server_name))
}

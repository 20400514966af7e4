//! What is queued for the writer.

use std::cell::RefCell;

use matchyard_core::Core;
use matchyard_core::command::{Authorized, Command};
use matchyard_core::model::{Lease, Timestamp};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::executor::Executors;
use crate::lanes::{Lane, Lanes};
use crate::replica::Replica;
use crate::{Error, Reader};

const MAX_TAKEN: usize = 16_384;

/// It is given an error if nothing current can be read.
pub(crate) type Read = Box<dyn FnOnce(Result<&mut Reader<'_>, Error>) + Send>;

pub(crate) enum Job {
    Write(Lane, Box<dyn Write>),
    Read(Lane, Read),
    /// Renew this lease until the token is cancelled, and cancel the token if the lease is lost.
    Hold(Lease, CancellationToken),
    StartExecutors(Lease, Executors),
    /// Another node has committed.
    Look,
    Stop,
}

/// What the writer has taken from its queue, and not yet run.
#[derive(Default)]
pub(crate) struct Waiting {
    pub writes: Lanes<Box<dyn Write>>,
    pub reads: Lanes<Read>,
    pub is_stopping: bool,
}

impl Waiting {
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.reads.is_empty()
    }

    /// Past this, jobs stay in the queue, which refuses more once it is full.
    fn room(&self) -> usize {
        MAX_TAKEN.saturating_sub(self.writes.len() + self.reads.len())
    }

    pub fn gather(&mut self, jobs: impl Iterator<Item = Job>, replica: &mut Replica) {
        for job in jobs.take(self.room()) {
            match job {
                Job::Write(lane, write) => self.writes.push(lane, write),
                Job::Read(lane, read) => self.reads.push(lane, read),
                Job::Hold(lease, lost) => replica.hold(lease, lost),
                Job::StartExecutors(lease, executors) => replica.start_executors(lease, executors),
                Job::Look => {}
                Job::Stop => self.is_stopping = true,
            }
        }
    }
}

/// A command of any type, with its caller.
pub(crate) trait Write: Send {
    fn session_id(&self) -> Option<&str>;
    fn run(&mut self, core: &mut Core, now: Timestamp);
    fn answer(self: Box<Self>, committed: Result<(), Error>);
}

pub(crate) struct Submitted<C: Command> {
    command: Option<Authorized<C>>,
    reply: Result<C::Reply, Error>,
    caller: oneshot::Sender<Result<C::Reply, Error>>,
}

impl<C: Command> Submitted<C> {
    pub fn new(
        command: Authorized<C>,
        caller: oneshot::Sender<Result<C::Reply, Error>>,
    ) -> Submitted<C> {
        Submitted { command: Some(command), reply: Err(Error::Stopped), caller }
    }
}

impl<C: Command<Reply: Send> + Send> Write for Submitted<C> {
    fn session_id(&self) -> Option<&str> {
        self.command.as_ref()?.session_id()
    }

    fn run(&mut self, core: &mut Core, now: Timestamp) {
        if let Some(command) = self.command.take() {
            self.reply = core.execute(command, now, entropy()).map_err(Error::Refused);
        }
    }

    fn answer(self: Box<Self>, committed: Result<(), Error>) {
        let Submitted { reply, caller, .. } = *self;
        let _ = caller.send(committed.and(reply));
    }
}

/// Players are given ids that come from this, so it is the system's, but fetched in bulk.
pub(crate) fn entropy() -> u64 {
    thread_local!(static DRAWN: RefCell<Vec<[u8; 8]>> = const { RefCell::new(Vec::new()) });
    DRAWN.with_borrow_mut(|drawn| {
        if drawn.is_empty() {
            drawn.resize(256, [0; 8]);
            getrandom::fill(drawn.as_flattened_mut())
                .expect("the operating system gives random numbers");
        }
        u64::from_ne_bytes(drawn.pop().unwrap_or_default())
    })
}

//! Everything that can be asked of the core, or reported to it.

mod authority;
mod cluster;
mod fleets;
mod groups;
mod leases;
mod matching;
mod node;
mod preview;
mod registry;
mod reports;
mod sdk;
mod sessions;
mod tokens;

pub use self::authority::{Authority, Authorized};
pub use self::cluster::{ApplyManaged, DeleteManaged, Recover, ReservePorts};
pub use self::fleets::{Applied, Apply, ApplyFiles, DeleteFleet, DrainServer, Outcome};
pub use self::groups::{AllocateGroup, Assignment, MAX_GROUP_SIZE};
pub use self::leases::{Join, Renew, Resign};
pub use self::matching::{AllocateMatching, Matched};
pub use self::node::{Adopt, StartNode, TakeIn};
pub use self::preview::Preview;
pub use self::registry::{Deregister, Flush, Register};
pub use self::reports::{Count, Observation, Poll, Report};
pub use self::sessions::{Accepted, Allocate, Deallocate};
pub use self::tokens::{CreateToken, RevokeToken};
use crate::{Core, Invalid};

/// Run by [`Core::execute`].
pub trait Command {
    type Reply;

    /// A session that may have finished, and must then be given to [`Core::recall`] first.
    fn session_id(&self) -> Option<&str> {
        None
    }

    /// Whether it must take effect before anything that has fallen due is acted on.
    fn precedes_deadlines(&self) -> bool {
        false
    }

    fn run(self, core: &mut Core) -> Self::Reply;
}

/// Only lets time pass.
pub struct Tick;

impl Command for Tick {
    type Reply = ();

    fn run(self, _: &mut Core) {}
}

/// Why a command was not carried out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    LimitReached(String),
    #[error("{0}")]
    NoRoom(String),
    #[error("{0}")]
    Unauthorized(String),
    #[error("{0}")]
    Forbidden(String),
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Refusal {
        Refusal::Invalid(invalid.to_string())
    }
}

impl Refusal {
    pub fn no_session(id: &str) -> Refusal {
        Refusal::NotFound(format!("there is no session {id:?}"))
    }

    pub fn no_server(id: &str) -> Refusal {
        Refusal::NotFound(format!("there is no server {id:?}"))
    }

    pub fn no_fleet(name: &str) -> Refusal {
        Refusal::NotFound(format!("there is no fleet {name:?}"))
    }
}

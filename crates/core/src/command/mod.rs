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
mod sessions;
mod tokens;

pub use self::authority::{Authorized, admit};
pub use self::cluster::{ApplyManaged, DeleteManaged, Recover, ReservePorts};
pub use self::fleets::{Apply, ApplyFiles, DeleteFleet, DrainServer};
pub use self::groups::{AllocateGroup, Assignment, MAX_GROUP_SIZE};
pub use self::leases::{Join, Renew, Resign};
pub use self::matching::AllocateMatching;
pub use self::node::{Adopt, StartNode, TakeIn, name_only_node};
pub use self::preview::{Preview, preview};
pub use self::registry::{Deregister, Flush, Register, take_heartbeat};
pub use self::reports::Report;
pub use self::sessions::{Accepted, Allocate, Deallocate, choose_namespace};
pub use self::tokens::{CreateToken, RevokeToken};

use crate::state::{State, Transaction};

/// Run by the engine.
pub trait Command {
    type Reply;

    /// A session that may have finished, and must then be given to the engine first.
    fn session_id(&self) -> Option<&str> {
        None
    }

    /// Whether it must take effect before anything that has fallen due is acted on.
    fn precedes_deadlines(&self) -> bool {
        false
    }

    fn run(self, tx: &mut Transaction) -> Self::Reply;
}

/// A command whose reply is turned into a view before any other command has run.
pub struct AndRead<C, F>(pub C, pub F);

impl<C: Command, T, F: FnOnce(&State, C::Reply) -> T> Command for AndRead<C, F> {
    type Reply = T;

    fn session_id(&self) -> Option<&str> {
        self.0.session_id()
    }

    fn run(self, tx: &mut Transaction) -> T {
        let reply = self.0.run(tx);
        self.1(tx, reply)
    }
}

/// Only lets time pass.
pub struct Tick;

impl Command for Tick {
    type Reply = ();

    fn run(self, _: &mut Transaction) {}
}

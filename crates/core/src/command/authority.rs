//! On whose authority a command is given. It is checked in the command's own transaction, so a
//! revoked token or a lost lease is refused on every node from the moment that it is committed.

use crate::command::Command;
use crate::model::{Authority, Refusal, TokenKey};
use crate::state::{State, Transaction};

pub struct Authorized<C>(pub Authority, pub C);

impl<C: Command> Command for Authorized<C> {
    type Reply = Result<C::Reply, Refusal>;

    fn session_id(&self) -> Option<&str> {
        self.1.session_id()
    }

    fn build(&self) -> Option<&str> {
        self.1.build()
    }

    fn precedes_deadlines(&self) -> bool {
        self.1.precedes_deadlines()
    }

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let Authorized(authority, command) = self;
        admit(tx, &authority)?;
        if let Authority::Lease(key) = authority
            && !command.is_confined_to(tx.leases[&key].site, tx)
        {
            return Err(Refusal::Forbidden("a lease may act only on its own site".into()));
        }
        tx.caller = authority.token().cloned();
        let reply = command.run(tx);
        tx.caller = None;
        Ok(reply)
    }
}

pub fn admit(state: &State, authority: &Authority) -> Result<(), Refusal> {
    match authority {
        Authority::Token(it) if it.key != TokenKey::BUILT_IN && state.token(&it.hash).is_none() => {
            Err(Refusal::Unauthorized("the token has been revoked".into()))
        }
        Authority::Lease(key) if !state.leases.contains_key(key) => {
            Err(Refusal::Conflict("this node no longer holds the lease".into()))
        }
        _ => Ok(()),
    }
}

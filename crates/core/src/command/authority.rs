//! On whose authority a command is given. It is checked in the command's own transaction, so a
//! revoked token or a lost lease is refused on every node from the moment that it is committed.

use std::sync::Arc;

use super::{Command, Refusal};
use crate::*;

#[derive(Clone, Debug, Default)]
pub enum Authority {
    /// The node itself, or a caller that it trusts without a token.
    #[default]
    Open,
    Token(Arc<Token>),
    /// What drives the servers of one machine or cluster.
    Lease(LeaseKey),
}

impl Authority {
    pub fn token(&self) -> Option<&Arc<Token>> {
        if let Authority::Token(token) = self { Some(token) } else { None }
    }
}

pub struct Authorized<C>(pub Authority, pub C);

impl<C: Command> Command for Authorized<C> {
    type Reply = Result<C::Reply, Refusal>;

    fn session_id(&self) -> Option<&str> {
        self.1.session_id()
    }

    fn precedes_deadlines(&self) -> bool {
        self.1.precedes_deadlines()
    }

    fn run(self, core: &mut Core) -> Self::Reply {
        let Authorized(authority, command) = self;
        core.admit(&authority)?;
        core.caller = authority.token().cloned();
        let reply = command.run(core);
        core.caller = None;
        Ok(reply)
    }
}

impl Core {
    pub fn admit(&self, authority: &Authority) -> Result<(), Refusal> {
        match authority {
            Authority::Token(it)
                if it.key != TokenKey::BUILT_IN && self.token(&it.hash).is_none() =>
            {
                Err(Refusal::Unauthorized("the token has been revoked".into()))
            }
            Authority::Lease(key) if !self.leases.contains_key(key) => {
                Err(Refusal::Conflict("this node no longer holds the lease".into()))
            }
            _ => Ok(()),
        }
    }

    /// The name under which the running command's events are recorded.
    pub(crate) fn acting_admin(&self) -> Option<Text> {
        self.caller.as_ref().filter(|it| it.role == Role::Admin).map(|it| it.name.clone())
    }
}

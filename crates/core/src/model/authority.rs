//! On whose authority a command is given.

use std::sync::Arc;

use crate::model::{LeaseKey, Token};

#[derive(Clone, Debug, Default)]
pub enum Authority {
    /// The node itself, or a caller that it trusts without a token.
    #[default]
    Open,
    Token(Arc<Token>),
    /// What drives the servers of one site.
    Lease(LeaseKey),
}

impl Authority {
    pub fn token(&self) -> Option<&Arc<Token>> {
        if let Authority::Token(token) = self { Some(token) } else { None }
    }
}

//! Making and revoking tokens.

use std::sync::Arc;

use crate::model::text::check_id;

use crate::command::Command;
use crate::model::{EventKind, Invalid, Record, RecordKey, Refusal, Role, Text, Token, TokenKey};
use crate::state::{Subject, Transaction};

const MAX_TOKENS: usize = 100_000;

pub struct CreateToken {
    /// By default the role, and something random.
    pub name: Option<String>,
    pub role: Role,
    pub hash: Text,
}

impl Command for CreateToken {
    type Reply = Result<Arc<Token>, Refusal>;

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let CreateToken { name, role, hash } = self;
        let name = name.map_or_else(|| tx.fresh_id(role.name(), '-'), |it| it.trim().into());
        check_id(&name).map_err(Invalid::at("name"))?;
        if name == Token::built_in().name || tx.index.token_names.contains_key(&name) {
            return Err(Refusal::Conflict(format!("there is a token named {name:?} already")));
        }
        if tx.tokens.len() >= MAX_TOKENS {
            return Err(Refusal::Invalid(format!("there can be at most {MAX_TOKENS} tokens")));
        }
        let message = format!("token {name:?} created, with the role {}", role.name());
        tx.event(Subject::Installation, EventKind::TokenCreated, message);
        let token = Token { key: TokenKey(tx.next_key()), name, role, hash, created_at: tx.now };
        let token = Arc::new(token);
        tx.write(Record::Token(token.clone()));
        Ok(token)
    }
}

pub enum RevokeToken {
    Named(String),
    Hashed(String),
}

impl Command for RevokeToken {
    type Reply = Result<Arc<Token>, Refusal>;

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let found = match &self {
            RevokeToken::Named(name) => tx.index.token_names.get(name.trim()),
            RevokeToken::Hashed(hash) => tx.index.token_hashes.get(&**hash),
        };
        // What was asked for is not quoted, because it may be a secret.
        let unknown = "there is no such token; a node's own admin token cannot be revoked, only changed by a restart";
        let key = *found.ok_or_else(|| Refusal::NotFound(unknown.into()))?;
        let token = tx.tokens[&key].clone();
        tx.event(
            Subject::Installation,
            EventKind::TokenRevoked,
            format!("token {:?} revoked", token.name),
        );
        tx.erase(RecordKey::Token(key));
        Ok(token)
    }
}

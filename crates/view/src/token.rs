use std::ops::Bound;

use matchyard_core::model::{ClockSteps, Page, Rfc3339, Role, Text, Token, TokenKey};
use matchyard_core::state::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TokenView {
    pub name: Text,
    pub role: Role,
    pub created_at: Rfc3339,
}

impl TokenView {
    pub fn new(token: &Token, clock: ClockSteps) -> TokenView {
        let (name, role) = (token.name.clone(), token.role);
        TokenView { name, role, created_at: clock.show(token.created_at) }
    }
}

pub fn list_tokens(state: &State, after: u64, limit: usize) -> Page<TokenView> {
    let tokens = state.tokens.range((Bound::Excluded(TokenKey(after)), Bound::Unbounded));
    Page::of(
        tokens.map(|(key, token)| (key.0, TokenView::new(token, state.ledger.clock_steps))),
        limit,
    )
}

//! Making, listing and revoking tokens.

use axum::Json;
use matchyard_core::command::{CreateToken, RevokeToken};
use matchyard_core::model::Page;
use matchyard_view::{TokenView, list_tokens};

use crate::access::{Allowed, to, tokens};
use crate::extract::Body;
use crate::openapi::{Routes, With};
use crate::query::{Cursor, Query};
use crate::wire::Error;
use crate::wire::admin::{NewToken, Revocation, TokenRequest};

pub(super) fn routes() -> Routes {
    Routes::default()
        .add("GET /v1/tokens", "listTokens", "Tokens' names and roles", list)
        .add("POST /v1/tokens", "createToken", "Makes a token, which is shown only here", create)
        .add("POST /v1/tokens/revoke", "revokeToken", "Revokes a token on every node", revoke)
}

async fn list(
    service: Allowed<to::Administer>,
    Query(page): Query<Cursor>,
) -> Result<Json<Page<TokenView>>, Error> {
    let (cursor, limit) = (page.cursor, page.limit()?);
    let page = service
        .control
        .read(move |reader| Ok(list_tokens(reader.state, cursor.unwrap_or(0), limit)));
    Ok(Json(page.await?))
}

async fn create(
    service: Allowed<to::Administer>,
    Body(TokenRequest { name, role }): Body<TokenRequest>,
) -> Result<With<201, Json<NewToken>>, Error> {
    if name.as_deref().and_then(tokens::hash_if_token).is_some() {
        return Err(Error::invalid("`name` must not look like a token"));
    }
    let (token, hash) = tokens::draw()?;
    let stored = service.control.execute(CreateToken { name, role, hash: hash.into() }).await??;
    Ok(With(Json(NewToken { view: TokenView::new(&stored, service.control.clock_steps()), token })))
}

async fn revoke(
    service: Allowed<to::Administer>,
    Body(Revocation { name }): Body<Revocation>,
) -> Result<Json<TokenView>, Error> {
    // Whoever finds a token that has leaked does not know its name.
    let revoke = match tokens::hash_if_token(&name) {
        Some(hash) => RevokeToken::Hashed(hash),
        None => RevokeToken::Named(name),
    };
    let revoked = service.control.execute(revoke).await??;
    Ok(Json(TokenView::new(&revoked, service.control.clock_steps())))
}

//! From a bearer token to what it stands for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use axum::http::HeaderValue;
use matchyard_control::Control;
use matchyard_core::model::Token;
use sha2::{Digest, Sha256};

use super::Right;
use crate::wire::Error;

/// Remembering only saves a look-up. The writer checks a token again with all that it does.
const REMEMBERED_FOR: Duration = Duration::from_secs(1);

/// Lets a scanner find a token that has leaked.
const PREFIX: &str = "myt_";

type Hash = [u8; 32];

pub struct Tokens {
    /// Hashes are compared, so the time that a comparison takes says nothing of the token.
    built_in: (Hash, Arc<Token>),
    recent: Mutex<(Instant, HashMap<Hash, Arc<Token>>)>,
}

/// A token is 256 random bits, so a slow hash would add nothing.
fn hash(secret: &str) -> Hash {
    Sha256::digest(secret).into()
}

/// A new token, and the hash to store.
pub(crate) fn draw() -> Result<(String, String), Error> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| Error::new("UNAVAILABLE", error.to_string()))?;
    let secret = format!("{PREFIX}{}", hex::encode(bytes));
    Ok((secret.clone(), hex::encode(hash(&secret))))
}

pub(crate) fn hash_if_token(text: &str) -> Option<String> {
    Some(hex::encode(hash(text[text.find(PREFIX)?..].trim())))
}

impl Tokens {
    pub fn new(admin_token: &str) -> Tokens {
        let recent = Mutex::new((Instant::now(), HashMap::new()));
        Tokens { built_in: (hash(admin_token), Token::built_in().into()), recent }
    }

    pub(super) async fn find(
        &self,
        authorization: &HeaderValue,
        wanted: Right,
        control: &Control,
    ) -> Result<Arc<Token>, Error> {
        let unknown = || {
            Error::new(
                "UNAUTHORIZED",
                "the `Authorization` header holds no bearer token that this node knows",
            )
        };
        let words = authorization.to_str().ok().and_then(|value| value.split_once(' '));
        let bearer = words.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let hash = hash(bearer.ok_or_else(unknown)?.1.trim());
        if hash == self.built_in.0 {
            return Ok(self.built_in.1.clone());
        }
        // One that lacks the right never reaches the writer, so it is looked up each time.
        if let Some(token) = self.recent().1.get(&hash).filter(|it| wanted.is_held_by(it.role)) {
            return Ok(token.clone());
        }
        let found = control.read(move |reader| Ok(reader.state.token(&hex::encode(hash)).cloned()));
        let token = found.await?.ok_or_else(unknown)?;
        self.recent().1.insert(hash, token.clone());
        Ok(token)
    }

    fn recent(&self) -> MutexGuard<'_, (Instant, HashMap<Hash, Arc<Token>>)> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if recent.0.elapsed() > REMEMBERED_FOR {
            *recent = (Instant::now(), HashMap::new());
        }
        recent
    }
}

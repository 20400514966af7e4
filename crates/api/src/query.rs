//! Reads queries, with errors that name the parameter. A handler may take several, each with some of them.

use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use matchyard_core::model::{Paging, Seconds};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::service::bad_wait;
use crate::wire::Error;

const MAX_PAGE: usize = 1000;

pub(crate) struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Query<T>, Error> {
        let query = parts.uri.query().unwrap_or_default();
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(pairs).map(Query).map_err(|tracked| {
            let error = tracked.inner();
            match Some(tracked.path().to_string()).filter(|path| path != ".") {
                Some(path) => Error::invalid(format!("`{path}` in the query: {error}")),
                None => Error::invalid(format!("the query is wrong: {error}")),
            }
        })
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Cursor {
    /// The `next` of the page before.
    pub cursor: Option<u64>,
    /// By default 1000.
    #[schemars(range(min = 1, max = MAX_PAGE))]
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Order {
    #[serde(default)]
    pub newest_first: bool,
}

impl Cursor {
    pub fn limit(&self) -> Result<usize, Error> {
        let limit = Some(self.limit.unwrap_or(MAX_PAGE)).filter(|it| (1..=MAX_PAGE).contains(it));
        limit.ok_or_else(|| {
            Error::invalid(format!("`limit` must be a whole number from 1 to {MAX_PAGE}"))
        })
    }

    pub fn paging(&self, Order { newest_first }: Order) -> Result<Paging, Error> {
        Ok(Paging { cursor: self.cursor, limit: self.limit()?, newest_first })
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Wait {
    /// Holds the reply for up to this many seconds, until the session is ACTIVE, FAILED or DEALLOCATED.
    #[schemars(with = "Option<f64>", range(min = 0, max = 60))]
    wait: Option<String>,
}

impl Wait {
    pub fn duration(&self) -> Result<Option<Duration>, Error> {
        self.wait
            .as_ref()
            .map(|it| it.parse().map(Seconds::duration).map_err(|_| bad_wait()))
            .transpose()
    }
}

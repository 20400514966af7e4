//! A server's output, as one streamed reply.

use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, stream};
use matchyard_control::{Control, Reader};
use matchyard_core::model::{Refusal, Text};
use matchyard_view::server_with_logs_of;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::OwnedSemaphorePermit;

use crate::access::{Allowed, to};
use crate::openapi;
use crate::openapi::Routes;
use crate::query::Query;
use crate::wire::Error;

/// A follower looks less often the longer a server is quiet.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Twice what is kept, so that a reply ends even if the server writes faster than it is read.
const MAX_UNFOLLOWED_BYTES: usize = 16 * 1024 * 1024;

pub(super) fn routes() -> Routes {
    Routes::default().add(
        "GET /v1/logs",
        "getLogs",
        "A server's output, also after it has gone",
        stream,
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Whose {
    server_id: Option<String>,
    /// In place of `serverId`: the server that this session has or had.
    session_id: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Following {
    /// Goes on until the server is gone.
    #[serde(default)]
    follow: bool,
    /// Leaves out what has been printed so far.
    #[serde(default)]
    from_now: bool,
}

async fn stream(
    service: Allowed<to::View>,
    Query(whose): Query<Whose>,
    Query(Following { follow, from_now }): Query<Following>,
) -> Result<openapi::Text, Error> {
    let server = service.control.read(|reader| whose.find_server(reader)).await?;
    let (control, place) = (service.control.clone(), service.control.place_to_wait()?);
    // Read before the reply begins, so that what is wrong can be said.
    let (mut first, mut skipped) = (control.logs(&server, 0).await?, 0);
    while from_now && !first.bytes.is_empty() && skipped < MAX_UNFOLLOWED_BYTES {
        skipped += first.bytes.len();
        first = control.logs(&server, first.next_offset).await?;
    }
    let (offset, sent) = (first.next_offset, first.bytes.len());
    let tail = Tail { control, server, follow, offset, sent, _place: place };
    let rest = stream::try_unfold(tail, async |mut tail| {
        Ok::<_, Error>(tail.next().await?.map(|bytes| (bytes, tail)))
    });
    let chunks = stream::iter([Ok(first.bytes)]).chain(rest);
    Ok(openapi::Text(Body::from_stream(chunks)))
}

impl Whose {
    pub fn find_server(self, reader: &mut Reader<'_>) -> Result<Text, matchyard_control::Error> {
        match (self.server_id, self.session_id) {
            (Some(server), None) => Ok(server.into()),
            (None, Some(id)) => {
                let none = || {
                    Refusal::NotFound(format!(
                        "session {id:?} has had no server, so it has no logs or files"
                    ))
                };
                let session = reader.session(&id)?;
                Ok(server_with_logs_of(reader.state, &session).ok_or_else(none)?)
            }
            _ => {
                Err(Refusal::Invalid("the query must have either `serverId` or `sessionId`".into())
                    .into())
            }
        }
    }
}

struct Tail {
    control: Control,
    server: Text,
    follow: bool,
    offset: u64,
    sent: usize,
    _place: OwnedSemaphorePermit,
}

impl Tail {
    async fn next(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let (mut was_live, mut pause) = (self.follow, FIRST_PAUSE);
        while self.follow || self.sent < MAX_UNFOLLOWED_BYTES {
            let chunk = self.control.logs(&self.server, self.offset).await?;
            if !chunk.bytes.is_empty() {
                (self.offset, self.sent) = (chunk.next_offset, self.sent + chunk.bytes.len());
                return Ok(Some(chunk.bytes));
            }
            if !was_live {
                break;
            }
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                () = self.control.closing() => return Err(matchyard_control::Error::Stopped.into()),
            }
            pause = pause.mul_f64(1.25).min(LONGEST_PAUSE);
            // Asked before the next read, so that a server's last words are not missed.
            let id = self.server.clone();
            was_live = self
                .control
                .read(move |reader| Ok(reader.state.servers_named(&id).next().is_some()))
                .await?;
        }
        Ok(None)
    }
}

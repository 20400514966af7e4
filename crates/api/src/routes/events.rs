//! Events: as a listing for people, and as a stream for programs.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use futures_util::{StreamExt, stream};
use matchyard_control::{Control, Reader};
use matchyard_core::model::{Event, Paging};
use matchyard_view::EventView;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{OwnedSemaphorePermit, broadcast};
use tokio::time::{Instant, sleep, sleep_until};

use super::admin::PageReply;
use crate::access::{Allowed, Right, to};
use crate::openapi::{Routes, Streamed};
use crate::query::{Cursor, Query};
use crate::wire::Error;

const READ_AT_ONCE: usize = 500;
/// So that a busy node's events are read in batches.
const BETWEEN_READS: Duration = Duration::from_millis(10);
/// Keeps proxies from closing a quiet stream, and finds a reader that has left.
const SIGN_OF_LIFE_EVERY: Duration = Duration::from_secs(15);

pub(super) fn routes() -> Routes {
    Routes::default()
        .add("GET /v1/events", "listEvents", "Decisions and their reasons, newest first", list)
        .add(
            "GET /v1/events/stream",
            "followEvents",
            "Events as they are committed, each an EventView",
            follow,
        )
}

#[derive(Deserialize, JsonSchema)]
struct About {
    /// Only those of the fleet, server or session of this name.
    about: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct After {
    /// Begins after the event with this id, as does the header `Last-Event-ID`, which comes first.
    after: Option<u64>,
}

async fn list(
    service: Allowed<to::View>,
    Query(About { about }): Query<About>,
    Query(page): Query<Cursor>,
) -> PageReply<EventView> {
    let (before, limit) = (page.cursor.unwrap_or(u64::MAX), page.limit()?);
    let page = service
        .control
        .read(move |reader| Ok(reader.store.events(about.as_deref(), before, limit)?));
    Ok(Json(page.await?.map(EventView::from)))
}

async fn follow(
    service: Allowed<to::FollowSessions>,
    Query(About { about }): Query<About>,
    Query(After { after }): Query<After>,
    headers: HeaderMap,
) -> Result<Streamed, Error> {
    let resumed = headers
        .get("last-event-id")
        .map(|id| id.to_str().ok().and_then(|it| it.trim().parse().ok()));
    let resumed = resumed
        .map(|id| id.ok_or_else(|| Error::invalid("`Last-Event-ID` must be an event's id")))
        .transpose()?;
    let (control, place) = (service.control.clone(), service.control.place_to_wait()?);
    let committed = control.events();
    let (after, is_whole) =
        control.read(move |reader| starting_point(reader, resumed.or(after))).await?;
    // The id makes even a stream that has had no event yet resumable.
    let opening =
        format!("{}id: {after}\n\n", if is_whole { "" } else { "event: gap\ndata: {}\n" });
    let only_sessions = !Right::View.is_held_by(service.role());
    let follower = Follower { control, committed, after, about, only_sessions, _place: place };
    let rest = stream::try_unfold(follower, async |mut it| {
        Ok::<_, Error>(it.next().await?.map(|text| (text, it)))
    });
    Ok(Streamed(Body::from_stream(stream::iter([Ok(opening)]).chain(rest))))
}

/// Where to go on from, and whether nothing can have been missed: the caller's last event may have been
/// purged, or lost to a restored backup.
fn starting_point(
    reader: &mut Reader<'_>,
    wanted: Option<u64>,
) -> Result<(u64, bool), matchyard_control::Error> {
    let cursor = wanted.map(|id| id.saturating_add(1));
    let found =
        reader.store.all_events(Paging { cursor, limit: 1, newest_first: true })?.items.pop();
    let found = found.map_or(0, |event| event.key);
    Ok((found, wanted.is_none_or(|id| id == found)))
}

struct Follower {
    control: Control,
    /// Only says when to look.
    committed: broadcast::Receiver<Arc<Event>>,
    after: u64,
    about: Option<String>,
    only_sessions: bool,
    _place: OwnedSemaphorePermit,
}

impl Follower {
    /// `None` once the node is stopping.
    async fn next(&mut self) -> Result<Option<String>, Error> {
        let quiet_until = Instant::now() + SIGN_OF_LIFE_EVERY;
        loop {
            self.committed = self.committed.resubscribe();
            let paging = Paging { cursor: Some(self.after), ..Paging::first(READ_AT_ONCE) };
            let page =
                self.control.read(move |reader| Ok(reader.store.all_events(paging)?)).await?;
            self.after = page.items.last().map_or(self.after, |event| event.key);
            let text: String =
                page.items.into_iter().filter(|it| self.wants(it)).map(frame).collect();
            if !text.is_empty() {
                return Ok(Some(text));
            }
            if page.next.is_none() {
                tokio::select! {
                    biased;
                    () = self.control.closing() => return Ok(None),
                    () = sleep_until(quiet_until) => return Ok(Some(format!("id: {}\n\n", self.after))),
                    _ = self.committed.recv() => sleep(BETWEEN_READS).await,
                }
            }
        }
    }

    fn wants(&self, event: &Event) -> bool {
        let names =
            [event.fleet.as_deref(), event.server_id.as_deref(), event.session_id.as_deref()];
        (!self.only_sessions || event.session_id.is_some())
            && self.about.as_deref().is_none_or(|it| names.contains(&Some(it)))
    }
}

fn frame(event: Event) -> String {
    let event = EventView::from(event);
    format!("id: {}\ndata: {}\n\n", event.id, serde_json::to_string(&event).unwrap_or_default())
}

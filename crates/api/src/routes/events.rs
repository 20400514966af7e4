//! Events: as a listing for people, and as a stream for programs.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::HeaderMap;
use futures_util::{StreamExt, stream};
use matchyard_control::{Control, Missed, Reader, Subscription};
use matchyard_core::model::{Event, Paging};
use matchyard_view::EventView;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep, sleep_until};

use super::admin::PageReply;
use crate::access::{Allowed, Right, to};
use crate::openapi::{Routes, Streamed};
use crate::query::{Cursor, Query};
use crate::wire::Error;

const READ_AT_ONCE: usize = 500;
/// So that a busy node's events are sent in batches.
const BETWEEN_SENDS: Duration = Duration::from_millis(10);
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
    Ok(Json(page.await?.map(|event| EventView::new(event, service.control.clock_steps()))))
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
    let committed = control.events(about.clone());
    let (after, is_whole) =
        control.read(move |reader| starting_point(reader, resumed.or(after))).await?;
    // The id makes even a stream that has had no event yet resumable.
    let opening =
        format!("{}id: {after}\n\n", if is_whole { "" } else { "event: gap\ndata: {}\n" });
    let only_sessions = !Right::View.is_held_by(service.role());
    let follower = Follower {
        control,
        committed,
        after,
        is_behind: true,
        about,
        only_sessions,
        _place: place,
    };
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
    committed: Subscription,
    /// Every event up to this one has been sent, or was not wanted.
    after: u64,
    /// There may be later ones that only the store has.
    is_behind: bool,
    about: Option<String>,
    only_sessions: bool,
    _place: OwnedSemaphorePermit,
}

impl Follower {
    /// `None` once the node is stopping.
    async fn next(&mut self) -> Result<Option<String>, Error> {
        let quiet_until = Instant::now() + SIGN_OF_LIFE_EVERY;
        loop {
            let text = if self.is_behind {
                let paging = Paging { cursor: Some(self.after), ..Paging::first(READ_AT_ONCE) };
                let page =
                    self.control.read(move |reader| Ok(reader.store.all_events(paging)?)).await?;
                self.is_behind = page.next.is_some();
                self.take(&page.items)
            } else {
                sleep(BETWEEN_SENDS).await;
                let Some(text) = self.wait_for_commits(quiet_until).await else { return Ok(None) };
                if !text.is_empty() {
                    self.control.check_authority().await?;
                }
                text
            };
            if !text.is_empty() {
                return Ok(Some(text));
            }
        }
    }

    async fn wait_for_commits(&mut self, quiet_until: Instant) -> Option<String> {
        tokio::select! {
            biased;
            () = self.control.closing() => None,
            () = sleep_until(quiet_until) => {
                self.after = self.after.max(self.committed.caught_up_to().unwrap_or(0));
                Some(format!("id: {}\n\n", self.after))
            }
            commits = self.committed.next() => {
                self.is_behind = matches!(commits, Err(Missed));
                Some(commits.iter().flatten().map(|events| self.take(events)).collect())
            }
        }
    }

    /// Those that are new and wanted, as they are sent.
    fn take(&mut self, events: &[Event]) -> String {
        let clock = self.control.clock_steps();
        let text = events
            .iter()
            .filter(|it| it.key > self.after && self.wants(it))
            .map(|event| frame(EventView::new(event.clone(), clock)))
            .collect();
        self.after = self.after.max(events.last().map_or(0, |it| it.key));
        text
    }

    fn wants(&self, event: &Event) -> bool {
        (!self.only_sessions || event.session_id.is_some())
            && self.about.as_deref().is_none_or(|about| event.names().any(|name| name == about))
    }
}

fn frame(event: EventView) -> String {
    format!("id: {}\ndata: {}\n\n", event.id, serde_json::to_string(&event).unwrap_or_default())
}

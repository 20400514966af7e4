//! Reads a node's server-sent events, and takes up where it left off.

use reqwest::{Method, Response};
use serde_json::Value;

use super::{Client, FOLLOW_TIMEOUT};
use crate::Error;

pub(crate) struct EventStream<'a> {
    client: &'a Client,
    filter: &'a [(&'a str, &'a str)],
    response: Option<Response>,
    unread: Vec<u8>,
    pub last_id: Option<u64>,
}

pub(crate) enum StreamItem {
    Event(Value),
    Gap,
    Nothing,
}

impl<'a> EventStream<'a> {
    pub async fn open(client: &'a Client, filter: &'a [(&'a str, &'a str)]) -> Result<Self, Error> {
        let mut stream =
            EventStream { client, filter, response: None, unread: Vec::new(), last_id: None };
        stream.next().await.map(|_| stream)
    }

    /// After an error, the next call connects again.
    pub async fn next(&mut self) -> Result<StreamItem, Error> {
        loop {
            if let Some(end) = self.unread.windows(2).position(|it| it == b"\n\n") {
                let frame: Vec<_> = self.unread.drain(..end + 2).collect();
                return Ok(self.read(&String::from_utf8_lossy(&frame)));
            }
            let mut response = match self.response.take() {
                Some(response) => response,
                None => self.connect().await?,
            };
            let chunk = response.chunk().await.map_err(|error| self.client.no_answer(&error))?;
            self.unread
                .extend(chunk.ok_or_else(|| Error::new("UNAVAILABLE", "the node has stopped"))?);
            self.response = Some(response);
        }
    }

    async fn connect(&mut self) -> Result<Response, Error> {
        self.unread.clear();
        let request =
            self.client.request(Method::GET, &["v1", "events", "stream"]).query(self.filter);
        self.client.send(request.query(&[("after", self.last_id)]).timeout(FOLLOW_TIMEOUT)).await
    }

    fn read(&mut self, frame: &str) -> StreamItem {
        let field = |name| frame.lines().find_map(|line| line.strip_prefix(name));
        self.last_id = field("id: ").and_then(|id| id.parse().ok()).or(self.last_id);
        match (field("event: "), field("data: ").map(serde_json::from_str)) {
            (Some("gap"), _) => StreamItem::Gap,
            (None, Some(Ok(event))) => StreamItem::Event(event),
            _ => StreamItem::Nothing,
        }
    }
}

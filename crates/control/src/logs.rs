//! A server's output is on the node that drives it. Any other node asks that one, through the store.

use crate::kept_logs::DROPPED;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use matchyard_core::model::{Refusal, SiteKey, Text};
use matchyard_store::{Peers, StoreError};
use matchyard_view::{LogKeeper, log_keeper};
use tokio::time::sleep;

use crate::backend::LogChunk;
use crate::{Control, Error};

const ANSWER_PATIENCE: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 1024 * 1024;
const LOOK_WHILE_ASKED: Duration = Duration::from_millis(50);
const LOOK_OTHERWISE: Duration = Duration::from_secs(1);
/// In place of an offset, before a message.
const FAILED: u64 = u64::MAX;

impl Control {
    /// Output from `offset` on, or from the oldest that is kept. It may be only a part, and is empty
    /// if there is no more yet.
    pub async fn logs(&self, server: &Text, offset: u64) -> Result<LogChunk, Error> {
        let (id, own) = (server.clone(), self.node());
        let keeper = self.read(move |reader| {
            let server = match reader.state.servers_named(&id).next() {
                Some(live) => live.clone(),
                None => {
                    reader.store.gone_server(&id)?.ok_or_else(|| Refusal::no_server(&id))?.into()
                }
            };
            Ok(log_keeper(reader.state, &server, own)?)
        });
        match keeper.await? {
            LogKeeper::ThisNode => self.own_logs(server, offset).await,
            LogKeeper::DriverOf(site) => {
                self.ask_for_logs(site, format!("{offset} {server}")).await
            }
            LogKeeper::OutOfReach(why) => {
                Err(Error::Unavailable(format!("{why}, so the server's logs are out of reach")))
            }
        }
    }

    async fn own_logs(&self, server: &str, offset: u64) -> Result<LogChunk, Error> {
        let mut chunk = LogChunk { bytes: Vec::new(), next_offset: offset };
        for backend in &self.shared.backends {
            let found = backend.logs(server, offset).await;
            if let Some(found) = found.map_err(|error| Error::Unavailable(error.to_string()))? {
                chunk = found;
                break;
            }
        }
        if chunk.next_offset == 0 && self.shared.kept_logs.was_dropped(server).await {
            return Ok(LogChunk { bytes: DROPPED.into(), next_offset: DROPPED.len() as u64 });
        }
        Ok(chunk)
    }

    async fn ask_for_logs(&self, keeper: SiteKey, question: String) -> Result<LogChunk, Error> {
        let (number, asked) =
            (self.with_peers(move |it| it.ask(keeper, &question)).await?, Instant::now());
        while asked.elapsed() < ANSWER_PATIENCE {
            sleep(LOOK_WHILE_ASKED).await;
            let answer = self.with_peers(move |it| it.collect(number)).await?;
            if let Some((offset, bytes)) = answer.as_ref().and_then(|it| it.split_first_chunk()) {
                return match u64::from_be_bytes(*offset) {
                    FAILED => Err(Error::Unavailable(String::from_utf8_lossy(bytes).into())),
                    next_offset => Ok(LogChunk { bytes: bytes.into(), next_offset }),
                };
            }
        }
        Err(Error::Unavailable("the node that has the server's logs did not answer".into()))
    }

    pub(crate) async fn answer_for_logs(self, site: SiteKey) -> Infallible {
        let mut pause = LOOK_OTHERWISE;
        loop {
            sleep(pause).await;
            pause = pause.mul_f64(1.2).min(LOOK_OTHERWISE);
            for (number, question) in
                self.with_peers(move |it| it.questions(site)).await.unwrap_or_default()
            {
                let answer = match self.read_for_another(&question).await {
                    Ok(chunk) => [&chunk.next_offset.to_be_bytes()[..], &chunk.bytes].concat(),
                    Err(error) => [&FAILED.to_be_bytes(), error.to_string().as_bytes()].concat(),
                };
                let _ = self.with_peers(move |it| it.answer(number, &answer)).await;
                pause = LOOK_WHILE_ASKED;
            }
        }
    }

    async fn read_for_another(&self, question: &str) -> Result<LogChunk, Error> {
        let parts =
            question.split_once(' ').and_then(|(offset, id)| Some((offset.parse().ok()?, id)));
        let (next_offset, server) =
            parts.ok_or_else(|| Error::Unavailable("the nodes' versions differ".into()))?;
        let mut all = LogChunk { bytes: Vec::new(), next_offset };
        while all.bytes.len() < ANSWER_BYTES {
            let chunk = self.own_logs(server, all.next_offset).await?;
            if chunk.bytes.is_empty() {
                break;
            }
            all.bytes.extend(chunk.bytes);
            all.next_offset = chunk.next_offset;
        }
        Ok(all)
    }

    async fn with_peers<T: Default + Send + 'static>(
        &self,
        call: impl FnOnce(&mut dyn Peers) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Error> {
        self.read(|reader| Ok(reader.store.peers().map(call).transpose()?.unwrap_or_default()))
            .await
    }
}

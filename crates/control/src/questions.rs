//! What only the node that drives a server can tell or do. Any other asks that one, through the store.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use matchyard_core::model::{Refusal, Server, SiteKey, Text};
use matchyard_store::{Peers, StoreError};
use matchyard_view::LogKeeper;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::{Control, Error, Reader};

pub(crate) const ANSWER_BYTES: usize = 1024 * 1024;
const ANSWER_PATIENCE: Duration = Duration::from_secs(10);
const LOOK_WHILE_ASKED: Duration = Duration::from_millis(50);
const LOOK_OTHERWISE: Duration = Duration::from_secs(1);
const ANSWERS_REMEMBERED: usize = 256;

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    Logs { server: Text, offset: u64 },
    TypeLine { server: Text, line: String },
    Files { server: Text },
    File { server: Text, number: usize, offset: u64 },
    Usage,
}

/// An answer's first byte says which of these the rest is.
const DONE: u8 = 0;
const NOT_FOUND: u8 = 1;
const CONFLICT: u8 = 2;
const UNAVAILABLE: u8 = 3;

impl Reader<'_> {
    /// A live server, or a gone one that is still retained.
    pub(crate) fn server(&mut self, id: &str) -> Result<std::sync::Arc<Server>, Error> {
        match self.state.servers_named(id).next() {
            Some(live) => Ok(live.clone()),
            None => Ok(self.store.gone_server(id)?.ok_or_else(|| Refusal::no_server(id))?.into()),
        }
    }
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(bytes)
        .map_err(|_| Error::Unavailable("the nodes' versions differ".into()))
}

fn encode(value: impl Serialize) -> Result<Vec<u8>, Error> {
    serde_json::to_vec(&value).map_err(|_| Error::Internal)
}

impl Control {
    pub(crate) async fn ask(&self, whom: LogKeeper, question: Question) -> Result<Vec<u8>, Error> {
        let site = match whom {
            LogKeeper::ThisNode => return self.answer(question).await,
            LogKeeper::DriverOf(site) => site,
            LogKeeper::OutOfReach(why) => {
                return Err(Error::Unavailable(format!("{why}, so the server is out of reach")));
            }
        };
        let question = serde_json::to_string(&question).map_err(|_| Error::Internal)?;
        let (number, asked) =
            (self.with_peers(move |it| it.ask(site, &question)).await?, Instant::now());
        while asked.elapsed() < ANSWER_PATIENCE {
            sleep(LOOK_WHILE_ASKED).await;
            let answer = self.with_peers(move |it| it.collect(number)).await?;
            if let Some((kind, rest)) = answer.as_deref().and_then(<[u8]>::split_first) {
                let message = || String::from_utf8_lossy(rest).into();
                return match *kind {
                    DONE => Ok(rest.into()),
                    NOT_FOUND => Err(Refusal::NotFound(message()).into()),
                    CONFLICT => Err(Refusal::Conflict(message()).into()),
                    _ => Err(Error::Unavailable(message())),
                };
            }
        }
        // Withdrawn, or a line could be typed long after its sender was told that it had not been.
        self.with_peers(move |it| it.answer(number, &[]).and_then(|()| it.collect(number))).await?;
        Err(Error::Unavailable("the node that has the server did not answer".into()))
    }

    async fn answer(&self, question: Question) -> Result<Vec<u8>, Error> {
        match question {
            Question::Logs { server, offset } => self.logs_for_another(&server, offset).await,
            Question::TypeLine { server, line } => {
                self.type_here(server, &line).await.map(|()| Vec::new())
            }
            Question::Files { server } => encode(self.own_files(server).await?),
            Question::File { server, number, offset } => {
                self.own_file(server, number, offset).await
            }
            Question::Usage => encode(&*self.own_usage().await?),
        }
    }

    pub(crate) async fn answer_questions(self, site: SiteKey) -> Infallible {
        let (mut pause, mut taken) = (LOOK_OTHERWISE, VecDeque::new());
        loop {
            sleep(pause).await;
            pause = pause.mul_f64(1.2).min(LOOK_OTHERWISE);
            for (number, question) in
                self.with_peers(move |it| it.questions(site)).await.unwrap_or_default()
            {
                // Its answer could not be stored, and a line must not be typed twice.
                if taken.contains(&number) {
                    continue;
                }
                taken.push_front(number);
                taken.truncate(ANSWERS_REMEMBERED);
                let (kind, rest) = match async { self.answer(decode(question.as_bytes())?).await }
                    .await
                {
                    Ok(bytes) => (DONE, bytes),
                    Err(Error::Refused(Refusal::NotFound(message))) => (NOT_FOUND, message.into()),
                    Err(Error::Refused(Refusal::Conflict(message))) => (CONFLICT, message.into()),
                    Err(error) => (UNAVAILABLE, error.to_string().into()),
                };
                let _ =
                    self.with_peers(move |it| it.answer(number, &[&[kind], &*rest].concat())).await;
                pause = LOOK_WHILE_ASKED;
            }
        }
    }

    async fn with_peers<T: Default + Send + 'static>(
        &self,
        call: impl FnOnce(&mut dyn Peers) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, Error> {
        self.read(|reader| Ok(reader.store.peers().map(call).transpose()?.unwrap_or_default()))
            .await
    }
}

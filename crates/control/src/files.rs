//! The files that a gone server has left, which are on the node that drove it.

use std::io::{Read, Seek, SeekFrom};

use matchyard_core::model::{Phase, Refusal, Text};
use matchyard_view::{LogKeeper, log_keeper};
use tokio::task::spawn_blocking;

use crate::backend::KeptFiles;
use crate::questions::{ANSWER_BYTES, Question, decode};
use crate::{Control, Error};

impl Control {
    pub async fn files(&self, server: Text) -> Result<KeptFiles, Error> {
        decode(
            &self
                .ask(self.keeper_of_files(server.clone()).await?, Question::Files { server })
                .await?,
        )
    }

    /// Part of the file that is at `number` in the listing. Empty at its end.
    pub async fn file(&self, server: Text, number: usize, offset: u64) -> Result<Vec<u8>, Error> {
        self.ask(
            self.keeper_of_files(server.clone()).await?,
            Question::File { server, number, offset },
        )
        .await
    }

    async fn keeper_of_files(&self, id: Text) -> Result<LogKeeper, Error> {
        let own = self.node();
        self.read(move |reader| {
            let server = reader.server(&id)?;
            if server.launched().is_some_and(|it| it.phase != Phase::Gone) {
                let message =
                    format!("server {id:?} has not gone yet, and its files are kept only then");
                return Err(Refusal::Conflict(message).into());
            }
            Ok(log_keeper(reader.state, &server, own)?)
        })
        .await
    }

    pub(crate) async fn own_files(&self, server: Text) -> Result<KeptFiles, Error> {
        let entries = self.shared.kept_logs.entries_of(&server);
        let found = spawn_blocking(move || entries.iter().find_map(|dir| KeptFiles::read(dir)));
        let found = found.await.map_err(|_| Error::Internal)?;
        match (self.shared.kept_logs.was_dropped(&server).await, found) {
            (true, _) => Err(dropped(&server)),
            (false, Some(files)) => Ok(files),
            (false, None) => {
                let message =
                    format!("server {server:?} was started without `keepFiles`, or never ran");
                Err(Refusal::NotFound(message).into())
            }
        }
    }

    pub(crate) async fn own_file(
        &self,
        server: Text,
        number: usize,
        offset: u64,
    ) -> Result<Vec<u8>, Error> {
        let entries = self.shared.kept_logs.entries_of(&server);
        let read = move || {
            let mut file = entries
                .iter()
                .find_map(|dir| std::fs::File::open(KeptFiles::content(dir, number)).ok())?;
            let mut bytes = Vec::new();
            let read = file
                .seek(SeekFrom::Start(offset))
                .and_then(|_| file.take(ANSWER_BYTES as u64).read_to_end(&mut bytes));
            Some(read.map(|_| bytes).map_err(|error| Error::Unavailable(error.to_string())))
        };
        spawn_blocking(read).await.map_err(|_| Error::Internal)?.ok_or_else(|| dropped(&server))?
    }
}

fn dropped(server: &str) -> Error {
    let why = "to stay under --max-kept-logs-mb or to keep room on the disk";
    Refusal::NotFound(format!("what server {server:?} left was dropped, {why}")).into()
}

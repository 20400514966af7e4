//! A copy on the node of output that goes with its container.

use std::io::{self, ErrorKind, SeekFrom, Write};
use std::path::PathBuf;
use std::time::Duration;

use tokio::fs;
use tokio::io::{AsyncReadExt, AsyncSeekExt};

use super::{LogChunk, NO_ROOM_FOR_OUTPUT, has_room_for_output};

const FRESH_FOR: Duration = Duration::from_secs(1);
const CHUNK_BYTES: u64 = 64 * 1024;

pub struct LogCopy(pub PathBuf);

impl LogCopy {
    /// Whether it should be made again before a read from `offset`.
    pub async fn is_stale(&self, offset: u64) -> bool {
        let Ok(copy) = fs::metadata(&self.0).await else { return true };
        let is_recent =
            copy.modified().is_ok_and(|at| at.elapsed().is_ok_and(|age| age < FRESH_FOR));
        offset == 0 || !(offset < copy.len() || is_recent)
    }

    pub async fn replace(&self, bytes: Vec<u8>) -> io::Result<()> {
        let path = self.0.clone();
        let written = tokio::task::spawn_blocking(move || {
            let directory = path.parent().ok_or(ErrorKind::InvalidInput)?;
            std::fs::create_dir_all(directory)?;
            let mut draft = tempfile::NamedTempFile::new_in(directory)?;
            let fits = has_room_for_output(directory);
            draft.write_all(if fits { &bytes } else { NO_ROOM_FOR_OUTPUT.as_bytes() })?;
            Ok(draft.persist(&path).map(drop)?)
        });
        written.await?
    }

    pub async fn read(&self, offset: u64) -> io::Result<Option<LogChunk>> {
        let mut file = match fs::File::open(&self.0).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        // A shorter copy means that the original has begun a new file.
        let offset = if offset > file.metadata().await?.len() { 0 } else { offset };
        file.seek(SeekFrom::Start(offset)).await?;
        let mut bytes = Vec::new();
        file.take(CHUNK_BYTES).read_to_end(&mut bytes).await?;
        Ok(Some(LogChunk { next_offset: offset + bytes.len() as u64, bytes }))
    }
}

//! A server's output, as one stream cut into numbered files of which only the last two are kept.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use matchyard_control::backend::{NO_ROOM_FOR_OUTPUT, has_room_for_output};

use crate::files::{open_private, unless_missing};

const SEGMENT_BYTES: u64 = 4 * 1024 * 1024;
const CHUNK_BYTES: usize = 64 * 1024;

fn segment_path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("log.{number}"))
}

pub(crate) struct LogWriter {
    dir: PathBuf,
    offset: u64,
    segment: Option<File>,
    is_dropping: bool,
}

impl LogWriter {
    pub fn new(dir: &Path) -> LogWriter {
        LogWriter { dir: dir.into(), offset: 0, segment: None, is_dropping: false }
    }

    /// Drops what cannot be written: a full disk must not block or end a match.
    pub fn append(&mut self, bytes: &[u8]) {
        let was_dropping =
            std::mem::replace(&mut self.is_dropping, !has_room_for_output(&self.dir));
        match (was_dropping, self.is_dropping) {
            (_, false) => self.write(bytes),
            (false, true) => self.write(NO_ROOM_FOR_OUTPUT.as_bytes()),
            (true, true) => {}
        }
    }

    fn write(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match self.write_some(bytes) {
                Ok(written @ 1..) => bytes = &bytes[written..],
                _ => return,
            }
        }
    }

    fn write_some(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (number, position) = (self.offset / SEGMENT_BYTES, self.offset % SEGMENT_BYTES);
        let segment = match &self.segment {
            Some(segment) => segment,
            None => {
                if let Some(expired) = number.checked_sub(2) {
                    unless_missing(fs::remove_file(segment_path(&self.dir, expired)))?;
                }
                self.segment.insert(open_private(&segment_path(&self.dir, number))?)
            }
        };
        let room = (SEGMENT_BYTES - position) as usize;
        let written = segment.write_at(&bytes[..bytes.len().min(room)], position)?;
        self.offset += written as u64;
        if written == room {
            self.segment = None;
        }
        Ok(written)
    }
}

/// Some bytes from `offset` on, or from the oldest that are kept, and the offset after them.
pub(crate) fn read(dir: &Path, mut offset: u64) -> io::Result<(Vec<u8>, u64)> {
    loop {
        let number = offset / SEGMENT_BYTES;
        if let Some(segment) = unless_missing(File::open(segment_path(dir, number)))? {
            let mut bytes = vec![0; CHUNK_BYTES];
            let length = segment.read_at(&mut bytes, offset % SEGMENT_BYTES)?;
            bytes.truncate(length);
            return Ok((bytes, offset + length as u64));
        }
        let names =
            fs::read_dir(dir)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        let kept = names.filter_map(|name| name.strip_prefix("log.")?.parse::<u64>().ok());
        match kept.filter(|kept| *kept > number).min() {
            Some(later) => offset = later * SEGMENT_BYTES,
            None => return Ok((Vec::new(), offset)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_output_is_kept_in_order_within_the_cap() {
        let dir = tempfile::tempdir().unwrap();
        let written: Vec<u8> = (0..=250).collect::<Vec<u8>>().repeat(60_000);
        let mut writer = LogWriter::new(dir.path());
        written.chunks(100_003).for_each(|chunk| writer.append(chunk));

        let (mut kept, mut offset) = (Vec::new(), 0);
        while let (bytes, next) = read(dir.path(), offset).unwrap()
            && !bytes.is_empty()
        {
            kept.extend(bytes);
            offset = next;
        }
        assert_eq!(offset, written.len() as u64);
        assert!((SEGMENT_BYTES..=2 * SEGMENT_BYTES).contains(&(kept.len() as u64)));
        assert!(written.ends_with(&kept));
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    }
}

//! Writing to standard output.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

/// Standard output was closed, as by `head`. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output was closed")]
pub(crate) struct ReaderLeft;

pub(crate) fn print_bytes(bytes: &[u8]) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    match output.write_all(bytes).and_then(|()| output.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ReaderLeft.into()),
        other => Ok(other?),
    }
}

pub(crate) fn print_line(line: impl Display) -> anyhow::Result<()> {
    print_bytes(format!("{line}\n").as_bytes())
}

/// What a game or a file said must not steer the terminal.
pub(crate) fn printable(text: &str) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if c.is_control() || reorders(c) { ' ' } else { c }).collect()
}

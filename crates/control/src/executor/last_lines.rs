//! The end of a server's output.

use crate::backend::{Backend, PlainText};

const BYTES: usize = 4096;
const LINES: usize = 10;

/// Empty if it cannot be read.
pub(super) async fn last_lines(backend: &dyn Backend, server_id: &str) -> String {
    let (mut tail, mut offset, mut is_cut) = (Vec::new(), 0, false);
    while let Ok(Some(chunk)) = backend.logs(server_id, offset).await
        && !chunk.bytes.is_empty()
    {
        offset = chunk.next_offset;
        tail.extend(chunk.bytes);
        is_cut |= tail.drain(..tail.len().saturating_sub(BYTES)).len() > 0;
    }
    let plain = PlainText::default().of(&tail);
    let text = String::from_utf8_lossy(&plain);
    // Half a line may hold half a secret, which would not be known for one.
    let lines = Vec::from_iter(text.lines().skip(is_cut.into()).filter(|it| !it.trim().is_empty()));
    lines[lines.len().saturating_sub(LINES)..].join("\n")
}

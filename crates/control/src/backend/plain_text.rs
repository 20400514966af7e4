//! What a game prints to a terminal, as text for a log.

use anstream::adapter::StripBytes;

/// Drops colours and cursor movements, and makes a carriage return a line end.
#[derive(Default)]
pub struct PlainText {
    escapes: StripBytes,
    /// The line has been ended by a carriage return.
    is_returned: bool,
}

impl PlainText {
    /// `bytes` may begin or end in the middle of anything.
    pub fn of(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut text = Vec::with_capacity(bytes.len());
        for &byte in self.escapes.strip_next(bytes).flatten() {
            match byte {
                b'\r' | b'\n' if self.is_returned => {}
                b'\r' => text.push(b'\n'),
                _ => text.push(byte),
            }
            self.is_returned = byte == b'\r';
        }
        text
    }
}

#[test]
fn it_is_the_same_however_the_output_is_cut() {
    let output = "\x1b[1;31mé\x1b[0m\r\n\r\n\x1b]0;title\x0710%\r\r20%\n\n".as_bytes();
    for size in 1..=output.len() {
        let mut plain = PlainText::default();
        let text = Vec::from_iter(output.chunks(size).flat_map(|it| plain.of(it)));
        assert_eq!(str::from_utf8(&text), Ok("é\n\n10%\n20%\n\n"));
    }
}

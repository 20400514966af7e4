//! Text as editors and shells really save it.

use std::borrow::Cow;

/// Reads UTF-8, or UTF-16 with a byte-order mark. The error is the rest of a sentence about the text.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if !is_damaged {
        return Ok(text);
    }
    let line = 1 + text.chars().take_while(|it| *it != '\u{fffd}').filter(|it| *it == '\n').count();
    Err(format!("is not {} on line {line}; save it as UTF-8", encoding.name()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_encodings_are_read_and_others_named() {
        for bytes in
            [&b"\xc3\xa9"[..], b"\xef\xbb\xbf\xc3\xa9", b"\xff\xfe\xe9\0", b"\xfe\xff\0\xe9"]
        {
            assert_eq!(decode_text(bytes).unwrap(), "é");
        }
        for (bytes, cause) in [
            (&b"a\ncaf\xe9"[..], "not UTF-8 on line 2"),
            (b"\xff\xfea\0b", "not UTF-16LE on line 1"),
        ] {
            assert!(decode_text(bytes).unwrap_err().contains(cause), "{cause}");
        }
    }
}

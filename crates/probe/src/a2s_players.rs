//! Valve's `A2S_PLAYER`, against which a count of zero is checked.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::PollError;
use crate::reader::Reader;
use crate::udp::Conversation;

const REQUEST: &[u8] = b"\xff\xff\xff\xffU";
const LIST: &[u8] = b"\xff\xff\xff\xffD";
/// The only entry of a Counter-Strike server that hides its players.
const PLACEHOLDER: &[u8] = b"Max Players";

/// The people in the list. Zero if the server gives none.
pub(crate) async fn count_listed(server: &mut Conversation, bots: u8, patience: Duration) -> u32 {
    let mut is_long = false;
    match tokio::time::timeout(patience, fetch(server, &mut is_long)).await {
        Ok(Ok(list)) if list.starts_with(LIST) => entries(&list).saturating_sub(bots.into()),
        // A list that needs several datagrams is not empty, even if it is compressed or one is lost.
        _ => (is_long && bots == 0).into(),
    }
}

async fn fetch(server: &mut Conversation, is_long: &mut bool) -> Result<Vec<u8>, PollError> {
    server.ask([[REQUEST, &[0xff; 4]].concat()]);
    let mut replies = BTreeMap::<_, BTreeMap<_, _>>::new();
    loop {
        let datagram = server.receive().await?.to_vec();
        let mut reader = Reader::new(&datagram);
        match datagram[..] {
            [0xff, 0xff, 0xff, 0xff, b'A', ref challenge @ ..] => {
                server.ask([[REQUEST, challenge].concat()])
            }
            [0xff, 0xff, 0xff, 0xff, b'D', ..] => return Ok(datagram),
            [0xfe, 0xff, 0xff, 0xff, ..] => {
                *is_long = true;
                let [_, _, _, _, id @ .., total, number, _, _] = reader.array::<12>()?;
                let parts = replies.entry(id).or_default();
                parts.insert(number, datagram[12..].to_vec());
                if parts.len() == usize::from(total) {
                    return Ok(parts.values().flatten().copied().collect());
                }
            }
            // Answers to a resent `A2S_INFO` may still be arriving.
            _ => {}
        }
    }
}

/// Its own count is one byte too, so the entries are counted.
fn entries(list: &[u8]) -> u32 {
    let mut reader = Reader::new(list.get(LIST.len() + 1..).unwrap_or_default());
    // An index, the name, a score and a duration.
    let mut entry = || {
        reader.byte().and_then(|_| reader.until(0)).and_then(|name| reader.bytes(8).map(|_| name))
    };
    std::iter::from_fn(|| entry().ok()).filter(|name| *name != PLACEHOLDER).count() as u32
}

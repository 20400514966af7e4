//! Valve's `A2S_INFO`, which Source, GoldSrc and most other Steam servers answer.

use std::net::SocketAddr;
use std::time::Duration;

use crate::reader::{Reader, decimal};
use crate::udp::Conversation;
use crate::{Count, PollError, a2s_players};

const REQUEST: &[u8] = b"\xff\xff\xff\xffTSource Engine Query\0";
/// The one game that puts three bytes of its own before the version.
const THE_SHIP: u16 = 2400;
/// Some games never give their player list.
const LIST_PATIENCE: Duration = Duration::from_millis(400);

#[derive(Debug, PartialEq)]
enum Reply {
    Challenge([u8; 4]),
    Info(Info),
}

#[derive(Debug, PartialEq)]
struct Info {
    count: Count,
    bots: u8,
}

pub(crate) async fn poll(address: SocketAddr, timeout: Duration) -> Result<Count, PollError> {
    let mut server = Conversation::open(address).await?;
    server.ask([REQUEST.to_vec()]);
    let Info { mut count, bots } = loop {
        match parse(server.receive().await?)? {
            Reply::Challenge(challenge) => server.ask([[REQUEST, &challenge].concat()]),
            Reply::Info(info) => break info,
        }
    };
    // The count is one byte, so 256 players look like none, and zero lets a server be stopped.
    if count.players == 0 {
        let patience = LIST_PATIENCE.min(timeout / 2);
        count.players = a2s_players::count_listed(&mut server, bots, patience).await;
    }
    Ok(count)
}

fn parse(datagram: &[u8]) -> Result<Reply, PollError> {
    let mut reader = Reader::new(datagram);
    match &reader.array()? {
        b"\xff\xff\xff\xffA" => reader.array().map(Reply::Challenge),
        b"\xff\xff\xff\xffI" => source_info(reader).map(Reply::Info),
        b"\xff\xff\xff\xffm" => goldsrc_info(reader).map(Reply::Info),
        [0xfe, 0xff, 0xff, 0xff, _] => {
            Err(PollError::Malformed("split A2S replies are not supported"))
        }
        _ => Err(PollError::Malformed("not A2S_INFO")),
    }
}

fn source_info(mut reader: Reader) -> Result<Info, PollError> {
    let _protocol = reader.byte()?;
    reader.skip_strings(4)?; // name, map, folder, game
    let app = u16::from_le_bytes(reader.array()?);
    let [clients, seats, bots, _kind, _system, _password, _vac] = reader.array()?;
    if app == THE_SHIP {
        reader.bytes(3)?;
    }
    // The version is the last field that every server sends, so it shows that the reply is whole.
    reader.skip_strings(1)?;
    let mut info = info(clients, seats, bots);
    // Rust's are right where the bytes are not. Either alone may be another game's tag.
    let keywords = keywords(reader).unwrap_or_default();
    let number = |prefix| {
        keywords.split(|it| *it == b',').find_map(|it| decimal(it.strip_prefix(prefix)?).ok())
    };
    if let (Some(players), Some(seats)) = (number(b"cp"), number(b"mp")) {
        info.count = Count::new(players.max(info.count.players), Some(seats));
    }
    Ok(info)
}

/// From the optional fields at the end, which a byte of flags announces.
fn keywords(mut reader: Reader<'_>) -> Result<&[u8], PollError> {
    let flags = reader.byte()?;
    // The game's port, its Steam id, and a relay's port, which its name follows.
    for (flag, bytes) in [(0x80, 2), (0x10, 8), (0x40, 2)] {
        reader.bytes(if flags & flag == 0 { 0 } else { bytes })?;
    }
    reader.skip_strings((flags & 0x40 != 0).into())?;
    if flags & 0x20 == 0 { Ok(&[]) } else { reader.until(0) }
}

fn goldsrc_info(mut reader: Reader) -> Result<Info, PollError> {
    reader.skip_strings(5)?; // address, name, map, folder, game
    let [clients, seats, _protocol, _kind, _system, _password, is_mod] = reader.array()?;
    if is_mod == 1 {
        reader.skip_strings(2)?; // two links
        reader.bytes(11)?; // a NUL, the mod's version and size, two flags
    }
    let [_vac, bots] = reader.array()?;
    Ok(info(clients, seats, bots))
}

fn info(clients: u8, seats: u8, bots: u8) -> Info {
    // More bots than clients means that this game leaves bots out of its clients already.
    let people = clients.checked_sub(bots).unwrap_or(clients);
    Info { count: Count::new(people.into(), Some(seats.into())), bots }
}

#[cfg(test)]
#[path = "tests/a2s.rs"]
mod tests;

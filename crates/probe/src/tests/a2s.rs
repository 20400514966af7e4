use super::*;
use crate::Query;
use crate::tests::{V4, ask, check_mutations, check_prefixes, count, loopbacks, udp_double};

const GOLDSRC: &[u8] =
    b"\xff\xff\xff\xffm127.0.0.1:27015\0name\0map\0valve\0game\0\x05\x10\x2fdl\0\0\x01\x02";
const GOLDSRC_MOD: &[u8] =
    b"\xff\xff\xff\xffm127.0.0.1:27015\0name\0map\0mod\0game\0\x05\x10\x2fdl\0\x01\
    site\0download\0\0\x01\0\0\0\x09\0\0\0\0\x01\x01\x02";

fn info(app: u16, [clients, seats, bots]: [u8; 3], rest: &[u8]) -> Vec<u8> {
    let head = b"\xff\xff\xff\xffI\x11caf\xe9\0map\0folder\0game\0";
    [head, &app.to_le_bytes()[..], &[clients, seats, bots], b"dl\0\x01", rest].concat()
}

fn challenge(number: u8) -> Vec<u8> {
    [b"\xff\xff\xff\xffA", &[number; 4][..]].concat()
}

#[test]
fn counts_people() {
    for (reply, expected) in [
        (info(440, [5, 24, 0], b"1.0\0"), count(5, 24)),
        (info(440, [5, 24, 2], b"1.0\0\x80\x87\x69"), count(3, 24)),
        (info(440, [5, 24, 5], b"1.0\0"), count(0, 24)),
        (info(440, [1, 24, 6], b"1.0\0"), count(1, 24)),
        (info(440, [1, 0, 0], b"1.0\0"), Count { players: 1, max_players: None }),
        (
            info(440, [0, 44, 0], b"1\0\xb1\x87\x69steam-idmp300,cp256,qp0\0game--id"),
            count(256, 300),
        ),
        (info(440, [5, 24, 0], b"1\0\x60\x87\x69relay\0cp0,mp24\0"), count(5, 24)),
        (info(440, [0, 24, 0], b"1\0\x20cp,cp5,payload\0"), count(0, 24)),
        (GOLDSRC.to_vec(), count(3, 16)),
        (GOLDSRC_MOD.to_vec(), count(3, 16)),
    ] {
        let Reply::Info(info) = parse(&reply).unwrap() else { panic!() };
        assert_eq!(info.count, expected, "{}", reply.escape_ascii());
    }
}

#[test]
fn damaged_replies_fail() {
    let ship = info(THE_SHIP, [5, 24, 2], b"\0\x03\x051.0\0");
    for good in [&info(440, [5, 24, 2], b"1.0\0"), &ship, &challenge(1), GOLDSRC, GOLDSRC_MOD] {
        check_prefixes(good, good.len(), parse);
        check_mutations(good, parse);
    }
}

#[tokio::test]
async fn answers_new_and_repeated_challenges() {
    for on in loopbacks() {
        let mut challenges = vec![2, 2, 1];
        let address = udp_double(on, move |request| match challenges.pop() {
            Some(number) => vec![challenge(number)],
            None if request == b"\xff\xff\xff\xffTSource Engine Query\0\x02\x02\x02\x02" => {
                vec![info(440, [5, 24, 2], b"1.0\0")]
            }
            None => vec![challenge(2)],
        })
        .await;
        assert_eq!(ask(&Query::A2s, address).await, Ok(count(3, 24)));
    }
}

#[tokio::test]
async fn endless_challenges_fail() {
    let address = udp_double(V4, |_| vec![challenge(1)]).await;
    let expected = "bad reply: the server keeps replying without giving a count";
    assert_eq!(ask(&Query::A2s, address).await, Err(expected.into()));
}

#[tokio::test]
async fn a_zero_is_checked_against_the_player_list() {
    let list = |name: &str, entries: usize| {
        let entry = [b"\0", name.as_bytes(), &[0; 9]].concat();
        [b"\xff\xff\xff\xffD", &[entries as u8][..], &entry.repeat(entries)].concat()
    };
    let split = |whole: Vec<u8>| {
        let total = whole.len().div_ceil(1248) as u8;
        let part = |(number, bytes)| {
            [b"\xfe\xff\xff\xff\x07\0\0\0", &[total, number as u8, 0xe0, 4][..], bytes].concat()
        };
        Vec::from_iter(whole.chunks(1248).enumerate().map(part).rev())
    };
    for (bots, datagrams, people) in [
        (0, split(list("player", 256)), 256),
        (3, split(list("", 259)), 256),
        (0, split(list("player", 256))[1..].to_vec(), 1),
        (0, vec![list("player", 2)], 2),
        (2, vec![list("bot", 2)], 0),
        (0, vec![list("Max Players", 1)], 0),
        (0, vec![list("", 0)], 0),
        (0, vec![], 0),
    ] {
        let address = udp_double(V4, move |request| match &request[4..] {
            b"U\x09\x09\x09\x09" => datagrams.clone(),
            [b'U', ..] => vec![challenge(9)],
            _ => vec![info(440, [bots, 44, bots], b"1.0\0")],
        })
        .await;
        assert_eq!(ask(&Query::A2s, address).await, Ok(count(people, 44)));
    }
}

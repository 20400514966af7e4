//! Stands between a node and its database, to do harm at an exact moment.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::*;

/// In the statement that writes a batch, which a node sends only while it holds the lock.
pub const A_WRITE: &str = "matchyard.write";

#[derive(Clone, Copy, Debug)]
pub enum Harm {
    /// The database gets everything up to the COMMIT, and the node never hears back.
    CutAfterCommit,
    /// The node gets SIGSTOP, and the database nothing more, or half of a statement.
    Freeze { node: u32, mid_statement: bool },
    /// Nothing gets through on any connection, and none is closed.
    Swallow,
}

#[derive(Default)]
struct State {
    /// What to do, once the node has sent this text.
    armed: Option<(Harm, String)>,
    is_holding: bool,
    is_closed: bool,
    round_trip: Duration,
}

pub struct Wiretap {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

impl Wiretap {
    pub fn before(database: &Postgres) -> Wiretap {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let tap = Wiretap { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let (state, target) = (tap.state.clone(), database.port);
        thread::spawn(move || {
            for node in
                listener.incoming().flatten().take_while(|_| !state.lock().unwrap().is_closed)
            {
                if let Ok(database) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)) {
                    let state = state.clone();
                    thread::spawn(move || carry(&node, &database, &state));
                }
            }
        });
        tap
    }

    /// As if the database were in another region.
    pub fn far_from(database: &Postgres, round_trip: Duration) -> Wiretap {
        let tap = Wiretap::before(database);
        tap.state.lock().unwrap().round_trip = round_trip;
        tap
    }

    pub fn url(&self) -> String {
        Postgres::url_at(self.port)
    }

    pub fn arm(&self, harm: Harm, after: &str) {
        self.state.lock().unwrap().armed = Some((harm, after.into()));
    }

    pub fn wait_until_sprung(&self) {
        wait_until("the harm to be done", || self.state.lock().unwrap().armed.is_none());
    }

    /// Lets through what was held back.
    pub fn release(&self) {
        self.state.lock().unwrap().is_holding = false;
    }
}

impl Drop for Wiretap {
    fn drop(&mut self) {
        *self.state.lock().unwrap() = State { is_closed: true, ..State::default() };
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

fn carry(mut node: &TcpStream, mut database: &TcpStream, state: &Mutex<State>) {
    [node, database].iter().for_each(|stream| _ = stream.set_nodelay(true));
    let (mut buffer, mut cuts) = (vec![0; 1 << 16], false);
    thread::scope(|scope| {
        let round_trip = state.lock().unwrap().round_trip;
        scope.spawn(move || carry_back(database, node, round_trip));
        while let Ok(length @ 1..) = node.read(&mut buffer) {
            let mut bytes = &buffer[..length];
            let has =
                |text: &str| buffer[..length].windows(text.len()).any(|it| it == text.as_bytes());
            let mut locked = state.lock().unwrap();
            match locked.armed.take_if(|(_, after)| has(after)).map(|(harm, _)| harm) {
                Some(Harm::CutAfterCommit) => cuts = true,
                Some(Harm::Swallow) => locked.is_holding = true,
                Some(Harm::Freeze { node, mid_statement }) => {
                    signal(node, Signal::STOP);
                    locked.is_holding = true;
                    let (sent, held) = bytes.split_at(if mid_statement { 100 } else { 0 });
                    (_, bytes) = (database.write_all(sent), held);
                }
                None => {}
            }
            drop(locked);
            wait_until("the wiretap's release", || !state.lock().unwrap().is_holding);
            if cuts && has("COMMIT\0") {
                let _ = node.shutdown(Shutdown::Both);
            }
            if database.write_all(bytes).is_err() {
                break;
            }
        }
        let _ = database.shutdown(Shutdown::Write);
    });
}

fn carry_back(mut database: &TcpStream, mut node: &TcpStream, delay: Duration) {
    let (sent, on_the_way) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            while let Ok(length @ 1..) = database.read(&mut buffer)
                && sent.send((Instant::now() + delay, buffer[..length].to_vec())).is_ok()
            {
            }
        });
        let _ = on_the_way.into_iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            node.write_all(&bytes)
        });
        let _ = node.shutdown(Shutdown::Both);
    });
}

//! What an executor can see of a launched server.

use crate::model::{Exit, ProviderServer, Seconds, SessionKey, sdk};

#[derive(Clone, Debug)]
pub enum Observation {
    /// The back end has the server.
    Launched,
    /// The back end did not start it.
    Refused {
        why: String,
        permanent: bool,
    },
    PortTaken(u16),
    /// Something that may need mending keeps it from starting. Repeated for as long as that lasts.
    Stuck(String),
    /// Players reach it at this host. Comes before its first answer, where the node has no address.
    Located {
        host: String,
        at_provider: Option<ProviderServer>,
    },
    /// Its back end cannot be asked, so whether it still runs is not known.
    Unknown(String),
    /// The back end goes on trying.
    StopFailed(String),
    /// `check` is the number that the orders held before the poll began.
    Polled {
        poll: Poll,
        check: Option<u64>,
    },
    /// What its SDK server has sent. `check` is as for a poll.
    Sdk {
        report: sdk::SdkReport,
        check: Option<u64>,
    },
    /// The session file names these sessions.
    Delivered(Vec<SessionKey>),
    /// Its program has ended, but not everything that it started.
    Ending(Exit),
    Gone(Option<Exit>),
    /// It has ended before it was ready, and this is the end of its output. `Ending` or `Gone` follows.
    DiedStarting {
        exit: Exit,
        output: String,
        port_in_time_wait: Option<u16>,
    },
    /// For this long it ran and was polled, and no poll was answered.
    Unanswered(Seconds),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Poll {
    /// With no count from a probe that gives none.
    Answered(Option<Count>),
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub players: u32,
    pub seats: Option<u32>,
}

impl Count {
    /// A game that reports no seats does not know its capacity.
    pub fn as_recorded(self) -> Count {
        Count { seats: self.seats.filter(|seats| *seats > 0), ..self }
    }
}

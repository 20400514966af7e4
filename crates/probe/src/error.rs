use std::io;
use std::time::Duration;

/// Why a poll gave no count.
///
/// No variant can hold text from a reply, so the message is safe to log and to show.
#[derive(Debug, thiserror::Error)]
pub enum PollError {
    #[error("no complete reply within {0:?}")]
    Timeout(Duration),
    #[error("nothing is listening on the port")]
    Refused,
    #[error("the server closed the connection before its reply was complete")]
    Closed,
    #[error("network error: {0}")]
    Io(io::Error),
    #[error("the probe's path is not a valid HTTP path")]
    InvalidPath,
    #[error("the server answered with HTTP status {0}")]
    Status(u16),
    #[error("the reply is larger than {limit_bytes} bytes")]
    TooLarge { limit_bytes: usize },
    #[error("bad reply: {0}")]
    Malformed(&'static str),
}

impl PollError {
    /// Whether the server gave no answer at all. A wrong one, or a fault of the asker's, is not that.
    pub fn is_silence(&self) -> bool {
        match self {
            Self::Timeout(_) | Self::Refused | Self::Closed => true,
            Self::Io(error) => error.kind() == io::ErrorKind::ConnectionReset,
            _ => false,
        }
    }
}

impl From<io::Error> for PollError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::ConnectionRefused => Self::Refused,
            io::ErrorKind::UnexpectedEof => Self::Closed,
            _ => Self::Io(error),
        }
    }
}

//! The node's end of a supervisor's socket. The files say what is; the socket only says when to look.

use std::io;
use std::time::Duration;

use matchyard_control::backend::connect_in;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::files::{ServerDir, State};

/// The answer to `type`. Any other means that the game did not take the line.
pub(crate) const TYPED: u8 = b'+';
const ANSWER_PATIENCE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct SupervisorStatus {
    pub supervised: bool,
    pub state: State,
}

/// The lock is tested first: if it was free, the state read afterwards is final.
pub(crate) fn look(dir: &ServerDir) -> io::Result<SupervisorStatus> {
    Ok(SupervisorStatus { supervised: dir.is_supervised()?, state: dir.state()? })
}

/// Returns whether the game took it.
pub(crate) async fn type_line(dir: &ServerDir, line: &str) -> io::Result<bool> {
    let mut socket = connect_in(dir.path(), "control")?;
    socket.write_all(format!("type {line}\n").as_bytes()).await?;
    Ok(tokio::time::timeout(ANSWER_PATIENCE, socket.read_u8()).await?? == TYPED)
}

/// Waits for a condition, having given the supervisor any order, which is `stop` or `abort`, with a grace.
pub(crate) async fn wait_for(
    dir: &ServerDir,
    order: Option<(&str, Duration)>,
    condition: impl Fn(&SupervisorStatus) -> bool,
) -> io::Result<SupervisorStatus> {
    let mut pause = FIRST_PAUSE;
    loop {
        // Connected before looking, so that no change falls between the two.
        let socket = connect_in(dir.path(), "control");
        let seen = look(dir)?;
        if condition(&seen) {
            return Ok(seen);
        }
        if let Ok(mut socket) = socket {
            if let Some((order, grace)) = order {
                let _ =
                    socket.write_all(format!("{order} {}\n", grace.as_millis()).as_bytes()).await;
            }
            let _ = socket.read(&mut [0]).await;
            let seen = look(dir)?;
            if condition(&seen) {
                return Ok(seen);
            }
        }
        // A dying supervisor's socket closes a moment before its lock does.
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

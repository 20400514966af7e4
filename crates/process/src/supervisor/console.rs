//! The game's input and output. The supervisor holds the other ends, so they outlast any node.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, Winsize};

use crate::files::Run;

/// Wide, so that a game does not wrap its lines.
const WINDOW: Winsize = Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };

pub(super) struct GamesEnds {
    pub input: OwnedFd,
    pub output: OwnedFd,
}

pub(super) struct Console(File);

/// Also returns where the game's output is read. Neither of the supervisor's ends ever blocks.
pub(super) fn open(run: &Run) -> io::Result<(Console, File, GamesEnds)> {
    let (typed, printed, ends): (OwnedFd, OwnedFd, _) = if run.tty {
        let (ours, theirs) = terminal()?;
        (ours.try_clone()?, ours, GamesEnds { input: theirs.try_clone()?, output: theirs })
    } else {
        let ((input, typed), (printed, output)) = (io::pipe()?, io::pipe()?);
        (typed.into(), printed.into(), GamesEnds { input: input.into(), output: output.into() })
    };
    ioctl_fionbio(&typed, true)?;
    ioctl_fionbio(&printed, true)?;
    // So that a game that runs as another user can open /dev/stdin and /dev/stdout.
    for end in [&ends.input, &ends.output] {
        let _ = std::os::unix::fs::fchown(end, run.account.map(|it| it.uid), None);
    }
    Ok((Console(typed.into()), printed.into(), ends))
}

/// It controls no session, so nothing on it can signal or stop the game.
fn terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let ours = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&ours, FdFlags::CLOEXEC)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let theirs = rustix::fs::open(pty::ptsname(&ours, Vec::new())?, flags, Mode::empty())?;
    let mut modes = termios::tcgetattr(&theirs)?;
    // What is typed may be a password, and must not reach the log.
    modes.local_modes.remove(LocalModes::ECHO);
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&theirs, WINDOW)?;
    Ok((ours, theirs))
}

impl Console {
    /// False if the game has closed its input, or has left too much of it unread.
    pub fn type_line(&mut self, line: &str) -> bool {
        self.0.write_all(format!("{line}\n").as_bytes()).is_ok()
    }
}

//! The game's process tree: starting it, reaping it, and stopping all of it.

use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use matchyard_core::model::{FilePatterns, StopSignal, StopSpec, console_line};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};

use super::console::{Console, GamesEnds};
use super::ports;
use crate::files::{End, Identity, Run, Status};
use crate::launch::is_permanent;
use crate::os;

/// Not every end in the tree is signalled to the supervisor, so while stopping it also looks.
const LOOK_EVERY: Duration = Duration::from_millis(50);

pub(super) struct Game {
    /// Also the id of its process group.
    leader: Pid,
    status: Option<Status>,
    kill_at: Option<Instant>,
    /// Whether every process has had a signal to stop, and not just the main one.
    all_were_told: bool,
    stop: StopSpec,
    pub console: Console,
}

impl Game {
    pub fn start(run: &Run, console: Console, ends: GamesEnds) -> Result<Game, End> {
        if let Some(port) = run.ports.iter().find(|port| ports::is_taken(**port)) {
            return Err(End::PortTaken(*port));
        }
        let leader = spawn(run, ends).map_err(|error| End::NotStarted {
            why: explain(run, &error),
            permanent: is_permanent(&error),
        })?;
        Ok(Game {
            leader,
            status: None,
            kill_at: None,
            all_were_told: false,
            stop: run.stop.clone(),
            console,
        })
    }

    pub fn identity(&self) -> Identity {
        Identity { pid: self.leader.as_raw_pid(), birth: os::birth(self.leader) }
    }

    /// The game is told once, and then what its main process leaves behind. A later call can only
    /// bring SIGKILL forward.
    pub fn stop_within(&mut self, grace: Duration) {
        let signal = self.stop.signal.map_or(Signal::TERM, number_of);
        let command = self.stop.command.as_deref().and_then(|it| console_line(it).ok());
        match (self.status, self.kill_at) {
            (Some(_), _) => self.tell_all(signal),
            (None, Some(_)) => {}
            (None, None) if command.is_some_and(|line| self.console.type_line(line)) => {}
            // It has not been reaped, so its id is still its own.
            (None, None) if self.stop.main_only == Some(true) => {
                _ = process::kill_process(self.leader, signal)
            }
            (None, None) => self.tell_all(signal),
        }
        self.kill_after(grace);
    }

    /// All of it, since the process that hangs may be under a wrapper.
    pub fn abort_within(&mut self, grace: Duration) {
        self.tell_all(Signal::ABORT);
        self.kill_after(grace);
    }

    fn tell_all(&mut self, signal: Signal) {
        if !std::mem::replace(&mut self.all_were_told, true) {
            self.signal(signal);
        }
    }

    fn kill_after(&mut self, grace: Duration) {
        if self.kill_at.is_none() {
            // A stopped process would not hear that it should end.
            self.signal(Signal::CONT);
        }
        let kill_at = Instant::now() + grace;
        self.kill_at = Some(self.kill_at.map_or(kill_at, |earlier| earlier.min(kill_at)));
    }

    /// Reaps what has ended, and kills what is overdue. Returns the program's status once it has one.
    pub fn tend(&mut self) -> Option<Status> {
        if self.kill_at.is_some_and(|at| at <= Instant::now()) {
            self.signal(Signal::KILL);
        }
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if pid == self.leader && self.status.is_none() {
                let signal = status.terminating_signal().map(Status::Signal);
                self.status = status.exit_status().map(Status::Code).or(signal);
            }
        }
        self.status
    }

    pub fn is_all_gone(&self) -> bool {
        tree().is_empty()
    }

    pub fn next_look(&self) -> Option<Duration> {
        self.kill_at.map(|_| LOOK_EVERY)
    }

    /// The group is signalled as one, so that nothing forks past it, and only while a member of our
    /// tree proves that its id is still ours. Those that have left it are signalled one by one.
    fn signal(&self, signal: Signal) {
        let in_group = |pid: &Pid| os::group_of(*pid) == Some(self.leader);
        os::signal_each(|| tree().into_iter().filter(|pid| !in_group(pid)).collect(), signal);
        if tree().iter().any(in_group) {
            let _ = process::kill_process_group(self.leader, signal);
        }
    }
}

fn number_of(signal: StopSignal) -> Signal {
    match signal {
        StopSignal::SigTerm => Signal::TERM,
        StopSignal::SigInt => Signal::INT,
        StopSignal::SigQuit => Signal::QUIT,
        StopSignal::SigHup => Signal::HUP,
        StopSignal::SigUsr1 => Signal::USR1,
        StopSignal::SigUsr2 => Signal::USR2,
        StopSignal::SigKill => Signal::KILL,
    }
}

fn tree() -> Vec<Pid> {
    os::tree(std::process::id() as i32)
}

fn spawn(run: &Run, GamesEnds { input, output }: GamesEnds) -> io::Result<Pid> {
    if let current @ Some(_) = run.open_files {
        let _ = process::setrlimit(
            Resource::Nofile,
            Rlimit { current, ..process::getrlimit(Resource::Nofile) },
        );
    }
    let keeps =
        |name: &str| FilePatterns::new(&run.keep_files).is_ok_and(|it| it.keeps(name.as_ref()));
    if keeps("core") || keeps("core.1") {
        let limit = process::getrlimit(Resource::Core);
        let _ = process::setrlimit(Resource::Core, Rlimit { current: limit.maximum, ..limit });
    }
    let mut command = Command::new(&run.program);
    command
        .args(&run.arguments)
        .env_clear()
        .envs(&run.env)
        .current_dir(&run.working_dir)
        .process_group(0);
    command.stdin(input).stderr(output.try_clone()?).stdout(output);
    if let Some(account) = run.account {
        // This also drops root's supplementary groups.
        command.uid(account.uid).gid(account.gid);
    }
    command.spawn().map(|child| Pid::from_child(&child))
}

fn explain(run: &Run, error: &io::Error) -> String {
    let program = run.program_as_written.as_ref().map_or(run.program.to_string_lossy(), Into::into);
    let folder =
        run.working_dir_as_written.as_ref().map_or(run.working_dir.to_string_lossy(), Into::into);
    if !run.working_dir.is_dir() {
        return format!(
            "could not run {program:.400}: its workingDir {folder:.400} is not a directory"
        );
    }
    let hint = match error.kind() {
        ErrorKind::NotFound if run.program.is_absolute() && run.program.exists() => {
            "; it exists, so its interpreter is missing, or its first line has a Windows line end"
                .into()
        }
        ErrorKind::NotFound if run.arguments.is_empty() && program.contains(' ') => {
            "; no shell is involved, so give each word of the command separately".into()
        }
        ErrorKind::NotFound if run.program.components().count() == 1 => {
            format!(
                "; it is not on the server's PATH, so for one beside the fleet file write ./{program:.100}"
            )
        }
        ErrorKind::PermissionDenied if run.account.is_some() => {
            "; its `user` must be able to run it, and to enter its workingDir".into()
        }
        ErrorKind::PermissionDenied => "; is it executable?".into(),
        _ => String::new(),
    };
    format!("could not run {program:.400}: {error}{hint}")
}

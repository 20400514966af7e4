//! The record of an admin's use of a console.

use crate::command::Command;
use crate::model::{EventKind, Refusal, Text};
use crate::state::{Subject, Transaction};

/// The line is left out: it may hold a password.
pub struct NoteConsoleUse {
    pub server_id: Text,
}

impl Command for NoteConsoleUse {
    type Reply = Result<(), Refusal>;

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let server = tx.servers_named(&self.server_id).next().map(|it| it.key);
        let server = server.ok_or_else(|| Refusal::no_server(&self.server_id))?;
        tx.event(Subject::Server(server), EventKind::ConsoleUsed, "a line was sent to its console");
        Ok(())
    }
}

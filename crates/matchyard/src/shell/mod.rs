//! What every command of the program gets from whoever runs it: flags, variables, output and signals.

mod arguments;
mod output;
mod termination;

pub(crate) use self::arguments::{key_value, positive_seconds, variable};
pub(crate) use self::output::{ReaderLeft, print_bytes, print_line, printable};
pub(crate) use self::termination::Termination;

//! Stopping servers that nobody uses.

use crate::capacity::spare_launch;
use crate::model::{FleetKey, Reason, ReasonCode, ServerKey};
use crate::rollout::{Retirement, next_retirement, retirement_after_check};
use crate::state::{Task, Transaction};
use crate::steps::servers::stop_server;

pub fn retire(tx: &mut Transaction, fleet: FleetKey) {
    while let Some(step) = next_retirement(tx, fleet)
        && tx.step_or_postpone(|| Task::Review(fleet))
    {
        carry_out(tx, step);
    }
}

/// A poll made for the server's check has counted zero.
pub fn retire_checked(tx: &mut Transaction, server: ServerKey) {
    retirement_after_check(tx, server).into_iter().for_each(|step| carry_out(tx, step));
}

fn carry_out(tx: &mut Transaction, step: Retirement) {
    match step {
        Retirement::Check(server) => begin_check(tx, server),
        Retirement::Stop { server, reason, makes_room } => {
            if makes_room {
                tx.edit_fleet(tx.launched(server).fleet, |fleet| fleet.made_room = true);
            }
            stop_server(tx, server, reason);
        }
    }
}

pub fn begin_check(tx: &mut Transaction, server: ServerKey) {
    let number = tx.next_key();
    tx.edit_launched(server, |launched| launched.check = Some(number));
}

/// Gives up a launch that was made for a session that has failed.
pub fn cancel_spare_launch(tx: &mut Transaction, fleet: FleetKey) {
    if let Some(server) = spare_launch(tx, fleet) {
        let text = "the session that it was starting for timed out";
        stop_server(tx, server, Reason::new(ReasonCode::NotNeeded, text));
    }
}

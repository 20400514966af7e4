//! Stopping servers that nobody uses.

use crate::capacity::{Supply, greatest_need, unclaimed_launches};
use crate::model::{FleetKey, Reason, ReasonCode, ServerKey};
use crate::rollout::{Allowance, StopCause, allowance, has_waited, next_to_retire};
use crate::state::{Cohort, Transaction, Usage};
use crate::steps::servers::stop_server;

pub fn retire(tx: &mut Transaction, key: FleetKey) {
    for cohort in [Cohort::Drained, Cohort::Outdated] {
        // A rollout leaves one be that is its session's already.
        let starting = tx.index.fleet(key).cohort(cohort).starting.iter().copied();
        for server in starting
            .filter(|it| cohort == Cohort::Drained || !tx.was_launched_for_a_session(*it))
            .collect::<Vec<_>>()
        {
            let text = "it began draining before it was ready";
            stop_server(tx, server, Reason::new(ReasonCode::Drained, text));
        }
    }
    for cohort in [Cohort::Drained, Cohort::Outdated, Cohort::Current] {
        while let Some((server, since, cause)) = next_to_retire(tx, key, cohort)
            && has_waited(tx, key, since, cause)
        {
            if tx.revision_of(tx.launched(server)).probe.can_be_asked() {
                begin_check(tx, server);
            } else {
                stop_empty(tx, server, cause);
            }
        }
    }
}

pub fn begin_check(tx: &mut Transaction, server: ServerKey) {
    let number = tx.next_key();
    tx.edit_launched(server, |launched| launched.check = Some(number));
}

/// A poll made for the server's check has counted zero. The fleet may have changed meanwhile,
/// so the rules are asked again.
pub fn retire_checked(tx: &mut Transaction, server: ServerKey) {
    let (fleet, classification) = (tx.launched(server).fleet, tx.classification(server));
    if let Usage::Empty { since, .. } = classification.usage
        && let Allowance { servers: 1.., cause } = allowance(tx, fleet, classification.cohort)
        && has_waited(tx, fleet, since, cause)
        && tx.is_adopted(fleet)
    {
        stop_empty(tx, server, cause);
    }
}

fn stop_empty(tx: &mut Transaction, server: ServerKey, cause: StopCause) {
    let fleet = tx.launched(server).fleet;
    let reason = match cause {
        StopCause::NotNeeded => {
            let window = tx.fleet(fleet).policy.scale_down_zero_seconds;
            Reason::new(ReasonCode::NotNeeded, format!("empty for {window}, and no rule needs it"))
        }
        StopCause::Replaced => {
            Reason::new(ReasonCode::Drained, "outdated, empty and no longer needed")
        }
        StopCause::MakingRoom => {
            tx.edit_fleet(fleet, |fleet| fleet.made_room = true);
            Reason::new(ReasonCode::Drained, "outdated and empty; its replacement needs the room")
        }
        StopCause::Drained => Reason::new(ReasonCode::Drained, "drained and empty"),
    };
    stop_server(tx, server, reason);
}

/// Gives up a launch that was made for a session that has failed.
pub fn cancel_spare_launch(tx: &mut Transaction, key: FleetKey) {
    let current = &tx.index.fleet(key).current;
    if unclaimed_launches(tx, key) > 0
        && greatest_need(tx, key, Supply::ready_or_starting(current)).shortfall() < 0
        && let Some(&oldest) = current.starting.first()
    {
        let text = "the session that it was starting for timed out";
        stop_server(tx, oldest, Reason::new(ReasonCode::NotNeeded, text));
    }
}

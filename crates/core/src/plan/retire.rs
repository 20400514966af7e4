//! Stopping servers that nobody uses: scale-down, rollout and drain.

use super::rules::Supply;
use crate::index::{Cohort, Usage};
use crate::time::{Deadline, Uptime};
use crate::*;

/// How many of a cohort's empty servers may go, and on what ground.
#[derive(Clone, Copy)]
struct Allowance {
    servers: i64,
    cause: StopCause,
}

#[derive(Clone, Copy, PartialEq)]
enum StopCause {
    NotNeeded,
    Replaced,
    MakingRoom,
    Drained,
}

impl Core {
    pub(super) fn retire(&mut self, key: FleetKey) {
        for cohort in [Cohort::Drained, Cohort::Outdated] {
            // A hosted one is its session's already, so a rollout leaves it be.
            let starting = self.index.fleet(key).cohort(cohort).starting.iter().copied();
            for server in starting
                .filter(|it| cohort == Cohort::Drained || !self.is_hosted(*it))
                .collect::<Vec<_>>()
            {
                let text = "it began draining before it was ready";
                self.stop_server(server, Reason::new(ReasonCode::Drained, text));
            }
        }
        for cohort in [Cohort::Drained, Cohort::Outdated, Cohort::Current] {
            while let Some((server, since, cause)) = self.next_to_retire(key, cohort)
                && self.has_waited(key, since, cause)
            {
                if self.spec_of(self.launched(server)).probe.can_be_asked() {
                    self.begin_check(server);
                } else {
                    self.stop_empty(server, cause);
                }
            }
        }
    }

    pub(super) fn begin_check(&mut self, server: ServerKey) {
        let number = self.next_key();
        self.edit_launched(server, |launched| launched.check = Some(number));
    }

    /// A poll made for the server's check has counted zero. The fleet may have changed meanwhile,
    /// so the rules are asked again.
    pub(crate) fn retire_checked(&mut self, server: ServerKey) {
        let (fleet, classification) = (self.launched(server).fleet, self.classification(server));
        if let Usage::Empty { since, .. } = classification.usage
            && let Allowance { servers: 1.., cause } = self.allowance(fleet, classification.cohort)
            && self.has_waited(fleet, since, cause)
            && self.is_adopted(fleet)
        {
            self.stop_empty(server, cause);
        }
    }

    pub(super) fn next_retirement(&self, key: FleetKey) -> Option<Deadline> {
        let (_, since, _) = self.next_to_retire(key, Cohort::Current)?;
        Some(since.after(self.fleet(key).spec.scale_down_zero_seconds))
    }

    /// Free servers that no rule needs, longest empty first.
    pub(crate) fn surplus(&self, key: FleetKey) -> impl Iterator<Item = ServerKey> {
        let current = &self.index.fleet(key).current;
        let count = self.allowance(key, Cohort::Current).servers - i64::from(current.being_checked);
        current.unchecked.iter().take(count.max(0) as usize).map(|(_, server)| *server)
    }

    fn next_to_retire(
        &self,
        key: FleetKey,
        cohort: Cohort,
    ) -> Option<(ServerKey, Uptime, StopCause)> {
        let index = self.index.fleet(key).cohort(cohort);
        let &(since, server) = index.unchecked.first()?;
        let allowance = self.allowance(key, cohort);
        (allowance.servers > index.being_checked.into()).then_some((server, since, allowance.cause))
    }

    fn has_waited(&self, key: FleetKey, since: Uptime, cause: StopCause) -> bool {
        cause != StopCause::NotNeeded
            || self.is_due(since.after(self.fleet(key).spec.scale_down_zero_seconds))
    }

    /// Only ready servers count here: one that is still starting may never be.
    fn allowance(&self, key: FleetKey, cohort: Cohort) -> Allowance {
        let (fleet, index) = (self.fleet(key), self.index.fleet(key));
        let staying = index.servers.len() as i64 - i64::from(index.stopping);
        let over_maximum = staying - i64::from(fleet.spec.maximum());
        let beyond_need = |supply| -self.greatest_need(key, supply).shortfall();
        match cohort {
            Cohort::Drained => Allowance { servers: i64::MAX, cause: StopCause::Drained },
            Cohort::Current => Allowance {
                servers: beyond_need(Supply::ready(&index.current)).max(over_maximum),
                cause: StopCause::NotNeeded,
            },
            Cohort::Outdated => {
                let unavailable = fleet.spec.update_strategy.max_unavailable;
                let replaced =
                    beyond_need(Supply::ready(&index.current) + Supply::ready(&index.outdated))
                        + unavailable.rounded_down(self.desired_servers(key));
                match replaced.max(over_maximum) {
                    ..=0 if self.must_make_room(key) => {
                        Allowance { servers: 1, cause: StopCause::MakingRoom }
                    }
                    servers => Allowance { servers, cause: StopCause::Replaced },
                }
            }
        }
    }

    fn must_make_room(&self, key: FleetKey) -> bool {
        let (fleet, index) = (self.fleet(key), self.index.fleet(key));
        let room_is_coming = index.stopping > 0 || !index.current.starting.is_empty();
        !fleet.made_room
            && !room_is_coming
            && self.unmet_need(key).is_some()
            && self.room_to_grow(key, 1).is_err()
    }

    fn stop_empty(&mut self, server: ServerKey, cause: StopCause) {
        let fleet = self.launched(server).fleet;
        let reason = match cause {
            StopCause::NotNeeded => {
                let window = self.fleet(fleet).spec.scale_down_zero_seconds;
                Reason::new(
                    ReasonCode::NotNeeded,
                    format!("empty for {window}, and no rule needs it"),
                )
            }
            StopCause::Replaced => {
                Reason::new(ReasonCode::Drained, "outdated, empty and no longer needed")
            }
            StopCause::MakingRoom => {
                self.edit_fleet(fleet, |fleet| fleet.made_room = true);
                Reason::new(
                    ReasonCode::Drained,
                    "outdated and empty; its replacement needs the room",
                )
            }
            StopCause::Drained => Reason::new(ReasonCode::Drained, "drained and empty"),
        };
        self.stop_server(server, reason);
    }

    /// Gives up a launch that was made for a session that has failed.
    pub(super) fn cancel_spare_launch(&mut self, key: FleetKey) {
        let current = &self.index.fleet(key).current;
        if self.unclaimed_launches(key) > 0
            && self.greatest_need(key, Supply::ready_or_starting(current)).shortfall() < 0
            && let Some(&oldest) = current.starting.first()
        {
            let text = "the session that it was starting for timed out";
            self.stop_server(oldest, Reason::new(ReasonCode::NotNeeded, text));
        }
    }
}

//! Says what holds a fleet back.

use crate::write::Subject;
use crate::*;

impl Core {
    pub(super) fn update_conditions(&mut self, key: FleetKey) {
        let found: Vec<_> = self.crashing(key).into_iter().chain(self.at_limit(key)).collect();
        let fleet = self.fleet(key).clone();
        let old = &fleet.conditions;
        if old
            .iter()
            .map(|c| (c.kind, &c.message))
            .eq(found.iter().map(|(kind, text)| (*kind, text)))
        {
            return;
        }
        for gone in old.iter().filter(|old| found.iter().all(|(kind, _)| *kind != old.kind)) {
            let message = format!("{:?} no longer holds", gone.kind);
            self.event(Subject::Fleet(key), EventKind::ConditionCleared, message);
        }
        let mut conditions = Vec::new();
        for (kind, message) in found {
            let since = old.iter().find(|old| old.kind == kind).map(|old| old.since);
            if since.is_none() {
                self.event(
                    Subject::Fleet(key),
                    EventKind::ConditionSet,
                    format!("{kind:?}: {message}"),
                );
            }
            conditions.push(Condition { kind, message, since: since.unwrap_or(self.now) });
        }
        self.edit_fleet(key, |fleet| fleet.conditions = conditions);
    }

    pub(crate) fn crashing(&self, key: FleetKey) -> Option<(ConditionKind, String)> {
        let fleet = self.fleet(key);
        let message = match (
            fleet.backoff.as_ref().map(|it| (it.failures, &it.reason.text)),
            &fleet.early_exits,
        ) {
            (Some((1, cause)), _) => format!("a launch failed: {cause}"),
            (Some((many @ 2.., cause)), _) => format!("{many} launches failed in a row: {cause}"),
            (_, Some(EarlyExits { rounds: 3.., last, .. })) => {
                format!("servers keep ending soon after they are ready: {last}")
            }
            _ => return None,
        };
        Some((ConditionKind::Crashing, message))
    }

    fn at_limit(&self, key: FleetKey) -> Option<(ConditionKind, String)> {
        if !self.agenda.wanting.contains_key(&key) {
            return None;
        }
        let limit = self.room_to_grow(key, 1).err()?;
        Some((limit, self.explain_limit(key, limit)))
    }

    fn explain_limit(&self, key: FleetKey, limit: ConditionKind) -> String {
        let fleet = self.fleet(key);
        match limit {
            ConditionKind::PortsExhausted => {
                let range = fleet.spec.port_range;
                let taken = self.node(fleet.node).set_aside.range(range.start..=range.end).next();
                let taken = taken.map(|(port, _)| format!("; ports such as {port} were bound by another program, and are set aside for a minute"));
                let sdk =
                    fleet.spec.sdk_port_range().map(|it| format!(" or in probe.sdkPortRange {it}"));
                format!(
                    "no port is free in portRange {range}{}{}",
                    sdk.unwrap_or_default(),
                    taken.unwrap_or_default()
                )
            }
            ConditionKind::NodeFull => {
                let node = &self.node(fleet.node).config;
                format!("node {} is at --max-servers {}", node.name, node.max_servers.unwrap_or(0))
            }
            _ => format!("it is at maxReplicas {}", fleet.spec.maximum()),
        }
    }

    /// Why a pending session has no server yet.
    pub(crate) fn explain_wait(&self, session: &Session) -> String {
        match session.server() {
            Some(server) if self.is_hosted(server) => return self.explain_start(server),
            Some(_) => return "its metadata has not reached the server".into(),
            None => {}
        }
        let pool = self.index.pool(&session.build, &session.region);
        let fleets = pool
            .into_iter()
            .flat_map(|pool| self.fleets_open_to(pool, session.namespace.as_deref()))
            .map(|fleet| fleet.key);
        let asked = fleets.filter(|key| {
            [SessionPlace::Queued, SessionPlace::Promised(*key)].contains(&session.place)
        });
        let causes: Vec<_> = asked.take(5).map(|key| self.explain_fleet(key)).collect();
        if causes.is_empty() { "no registered server has room".into() } else { causes.join("; ") }
    }

    fn explain_fleet(&self, key: FleetKey) -> String {
        let starting = self
            .index
            .fleet(key)
            .current
            .starting
            .first()
            .filter(|_| self.unclaimed_launches(key) > 0);
        let cause = match (self.crashing(key), starting, self.room_to_grow(key, 1)) {
            _ if !self.is_adopted(key) => match self.explain_silence(self.fleet(key).node) {
                Some((_, silence)) => silence,
                None => "its back end has not been reached since the node started".into(),
            },
            (Some((_, crashing)), ..) => crashing,
            (_, Some(&server), _) => self.explain_start(server),
            (.., Err(ConditionKind::AtMaximum)) => {
                let spec = &self.fleet(key).spec;
                return format!("fleet {} is at maxReplicas {}", spec.name, spec.maximum());
            }
            (.., Err(limit)) => self.explain_limit(key, limit),
            _ => "other launches on its node go first (see --max-starting)".into(),
        };
        format!("fleet {}: {cause}", self.fleet(key).spec.name)
    }

    fn explain_start(&self, server: ServerKey) -> String {
        format!("server {} is still starting{}", self.server(server).id, self.last_poll(server))
    }

    pub(super) fn last_poll(&self, server: ServerKey) -> String {
        let silence = self.launched(server).silence.as_ref();
        silence.map_or(String::new(), |silence| format!(" (last probe: {})", silence.error))
    }
}

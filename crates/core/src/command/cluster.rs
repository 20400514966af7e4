//! The Kubernetes door: fleets that resources define, and servers that the cluster remembers.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Command, Observation, Refusal, Report};
use crate::write::Subject;
use crate::*;

/// Makes a GSDeployment's fleet match it.
pub struct ApplyManaged {
    pub cluster: NodeKey,
    pub spec: FleetSpec,
}

impl Command for ApplyManaged {
    type Reply = Result<(), Refusal>;

    fn run(self, core: &mut Core) -> Self::Reply {
        let mut spec = self.spec;
        spec.validate()?;
        spec.build_id = Some(spec.build().into());
        spec.region.get_or_insert_with(|| core.node(self.cluster).config.region.clone());
        if let Some(former) =
            core.fleet_named(&spec.name).filter(|it| uid(&it.spec) != uid(&spec)).cloned()
        {
            core.delete_fleet(&former, false);
        }
        core.apply(self.cluster, spec);
        Ok(())
    }
}

pub struct DeleteManaged {
    pub uid: String,
    pub force: bool,
}

impl Command for DeleteManaged {
    type Reply = ();

    fn run(self, core: &mut Core) {
        let fleets: Vec<_> = core.managed_fleets(&self.uid).cloned().collect();
        fleets.iter().for_each(|fleet| core.delete_fleet(fleet, self.force));
    }
}

/// Keeps fleets off the ports of GameServers that belong to none.
pub struct ReservePorts {
    pub cluster: NodeKey,
    pub ports: BTreeSet<u16>,
}

impl Command for ReservePorts {
    type Reply = ();

    fn run(self, core: &mut Core) {
        core.edit_node(self.cluster, |cluster| cluster.reserved = self.ports);
    }
}

/// Takes back a server that the store has no record of, with the sessions that were mirrored onto it.
pub struct Recover {
    pub cluster: NodeKey,
    pub launch: Launch,
    pub tenancy: ServerSessions,
    /// Where it was last known to be ready. `None` if it never was.
    pub host: Option<String>,
    /// One made just now. Without an answer the server is not free, and its fleet starts another.
    pub poll: Option<Poll>,
}

impl Command for Recover {
    type Reply = ();

    fn run(self, core: &mut Core) {
        let Recover { cluster, launch, tenancy, host, poll } = self;
        let is_known = core.servers_named(&launch.server_id).next().is_some();
        if is_known || !core.clear_ports(cluster, &launch.ports, Server::was_seen) {
            return;
        }
        let (fleet, revision) = core.revision_for(cluster, launch.spec);
        let was_ready = host.is_some();
        let phase =
            if tenancy.claims.is_empty() && !was_ready { Phase::Starting } else { Phase::Ready };
        let launched =
            Launched { revision, phase, host, ..Launched::new(core.fleet(fleet), launch.ports) };
        let key = core.add_server(launch.server_id, None, Origin::Launched(launched.into()));
        let message = format!("recovered from the cluster, with {} sessions", tenancy.claims.len());
        core.event(Subject::Server(key), EventKind::ServerRecovered, message);

        if tenancy.draining == Some(Draining::ByItself) {
            core.drain_server(key, DrainCause::Admin, "it was draining before");
        }
        tenancy.claims.into_iter().for_each(|claim| core.recover_session(key, claim));
        if let Some(poll) = poll {
            Report { server: key, observation: Observation::Polled { poll, check: None } }
                .run(core);
        }
    }
}

fn uid(spec: &FleetSpec) -> Option<&str> {
    spec.kubernetes.as_ref().map(|it| it.uid.as_str())
}

impl Core {
    /// The fleets of one GSDeployment, newest first. There is a second only if servers were
    /// recovered while its spec could not be applied.
    pub(crate) fn managed_fleets(&self, of: &str) -> impl Iterator<Item = &Arc<Fleet>> {
        self.fleets.values().rev().filter(move |fleet| uid(&fleet.spec) == Some(of))
    }

    /// The GSDeployments that have a fleet which is not deleted.
    pub fn managed_uids(&self) -> Vec<String> {
        let living = self.fleets.values().filter(|fleet| fleet.deleted_at.is_none());
        living.filter_map(|fleet| uid(&fleet.spec).map(String::from)).collect()
    }

    /// The fleet and revision that a server with this spec runs, which are made if they are missing.
    fn revision_for(&mut self, cluster: NodeKey, spec: Arc<FleetSpec>) -> (FleetKey, u32) {
        let known =
            self.managed_fleets(uid(&spec).unwrap_or_default()).next().map(|fleet| fleet.key);
        let key = known.unwrap_or_else(|| self.add_fleet(cluster, spec.clone(), Some(self.now)));
        let fleet = self.fleet(key).clone();
        if let Some((number, _)) =
            fleet.revisions().find(|(_, known)| known.runs_the_same_as(&spec))
        {
            return (key, number);
        }
        // The cluster keeps what a server runs, and nothing else of its fleet.
        let spec = Arc::new(FleetSpec {
            connect_url: fleet.spec.connect_url.clone(),
            ..FleetSpec::clone(&spec)
        });
        let (number, at) = (fleet.generation + 1, self.now);
        self.edit_fleet(key, |fleet| {
            fleet.generation = number;
            fleet.outdated.insert(number, Superseded { spec, at });
        });
        (key, number)
    }

    fn recover_session(&mut self, server: ServerKey, claim: Claim) {
        let placed_again =
            claim.group.as_ref().is_some_and(|it| self.index.group_ids.contains_key(&it.id));
        if placed_again || self.live_session(&claim.session_id).is_some() {
            return self.drain_server(server, DrainCause::Stray, "its session has another record");
        }
        let session = Session {
            request_id: claim.request_id,
            metadata: claim.metadata,
            group: claim.group.map(Box::new),
            status: SessionStatus::Active,
            place: if claim.owns_server {
                SessionPlace::Owner(server)
            } else {
                SessionPlace::Guest(server)
            },
            server_id: Some(self.server(server).id.clone()),
            activated: Some(self.moment()),
            ..self.new_session_on(server, claim.session_id)
        };
        self.write(Record::Session(session.into()));
    }
}

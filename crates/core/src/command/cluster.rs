//! The Kubernetes door: fleets that resources define, and servers that the cluster remembers.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::command::{Command, Report};
use crate::model::{
    Claim, DrainCause, Draining, EventKind, FleetKey, FleetSpec, Launch, Launched, Observation,
    Origin, Phase, Poll, Record, Refusal, Server, ServerKey, ServerSessions, Session, SessionPlace,
    SessionStatus, SiteKey, Superseded,
};
use crate::state::{State, Subject, Transaction};
use crate::steps::fleets::{add_fleet, apply, delete_fleet};
use crate::steps::hosts::locate_server;
use crate::steps::servers::{add_server, drain_server};
use crate::steps::sessions::new_session_on;
use crate::steps::sites::clear_ports;

/// Makes a GSDeployment's fleet match it.
pub struct ApplyManaged {
    pub cluster: SiteKey,
    pub spec: FleetSpec,
}

impl Command for ApplyManaged {
    type Reply = Result<(), Refusal>;

    fn is_confined_to(&self, site: SiteKey, _: &State) -> bool {
        self.cluster == site
    }

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let mut spec = self.spec;
        spec.validate()?;
        spec.build_id = Some(spec.build().into());
        spec.region.get_or_insert_with(|| tx.site(self.cluster).config.region.clone());
        if let Some(former) =
            tx.fleet_named(&spec.name).filter(|it| it.spec.uid() != spec.uid()).cloned()
        {
            delete_fleet(tx, &former, false);
        }
        apply(tx, self.cluster, spec);
        Ok(())
    }
}

pub struct DeleteManaged {
    pub uid: String,
    pub force: bool,
}

impl Command for DeleteManaged {
    type Reply = ();

    fn is_confined_to(&self, site: SiteKey, state: &State) -> bool {
        state.managed_fleets(&self.uid).all(|fleet| fleet.site == site)
    }

    fn run(self, tx: &mut Transaction) {
        let fleets: Vec<_> = tx.managed_fleets(&self.uid).cloned().collect();
        fleets.iter().for_each(|fleet| delete_fleet(tx, fleet, self.force));
    }
}

/// Keeps fleets off the ports of GameServers that belong to none.
pub struct ReservePorts {
    pub cluster: SiteKey,
    pub ports: BTreeSet<u16>,
}

impl Command for ReservePorts {
    type Reply = ();

    fn is_confined_to(&self, site: SiteKey, _: &State) -> bool {
        self.cluster == site
    }

    fn run(self, tx: &mut Transaction) {
        tx.edit_site(self.cluster, |cluster| cluster.reserved = self.ports);
    }
}

/// Takes back a server that the store has no record of, with the sessions that were mirrored onto it.
pub struct Recover {
    pub cluster: SiteKey,
    pub launch: Launch,
    pub sessions: ServerSessions,
    /// Where it was last known to be ready. `None` if it never was.
    pub host: Option<String>,
    /// One made just now. Without an answer the server is not free, and its fleet starts another.
    pub poll: Option<Poll>,
}

impl Command for Recover {
    type Reply = ();

    fn is_confined_to(&self, site: SiteKey, _: &State) -> bool {
        self.cluster == site
    }

    fn run(self, tx: &mut Transaction) {
        let Recover { cluster, launch, sessions, host, poll } = self;
        let is_known = tx.servers_named(&launch.server_id).next().is_some();
        if is_known || !clear_ports(tx, cluster, &launch.ports, Server::was_seen) {
            return;
        }
        let (fleet, revision) = revision_for(tx, cluster, launch.spec);
        let was_ready = host.is_some();
        let phase =
            if sessions.claims.is_empty() && !was_ready { Phase::Starting } else { Phase::Ready };
        let launched =
            Launched { revision, phase, ..Launched::new(tx.fleet(fleet), None, launch.ports) };
        let key = add_server(tx, launch.server_id, None, Origin::Launched(launched.into()));
        host.into_iter().for_each(|address| locate_server(tx, key, address));
        let message =
            format!("recovered from the cluster, with {} sessions", sessions.claims.len());
        tx.event(Subject::Server(key), EventKind::ServerRecovered, message);

        if sessions.draining == Some(Draining::ByItself) {
            drain_server(tx, key, DrainCause::Admin, "it was draining before");
        }
        sessions.claims.into_iter().for_each(|claim| recover_session(tx, key, claim));
        if let Some(poll) = poll {
            Report { server: key, observation: Observation::Polled { poll, check: None } }.run(tx);
        }
    }
}

/// The fleet and revision that a server with this spec runs, which are made if they are missing.
fn revision_for(tx: &mut Transaction, cluster: SiteKey, spec: Arc<FleetSpec>) -> (FleetKey, u32) {
    let known = tx.managed_fleets(spec.uid().unwrap_or_default()).next().map(|fleet| fleet.key);
    let key = known.unwrap_or_else(|| add_fleet(tx, cluster, spec.clone(), Some(tx.now)));
    let fleet = tx.fleet(key).clone();
    if let Some((number, _)) = fleet.revisions().find(|(_, known)| known.runs_the_same_as(&spec)) {
        return (key, number);
    }
    // The cluster keeps what a server runs, and nothing else of its fleet.
    let spec = Arc::new(FleetSpec {
        connect_url: fleet.spec.connect_url.clone(),
        ..FleetSpec::clone(&spec)
    });
    let (number, at) = (fleet.generation + 1, tx.now);
    tx.edit_fleet(key, |fleet| {
        fleet.generation = number;
        fleet.outdated.insert(number, Superseded { spec, at });
    });
    (key, number)
}

fn recover_session(tx: &mut Transaction, server: ServerKey, claim: Claim) {
    let placed_again =
        claim.group.as_ref().is_some_and(|it| tx.index.group_ids.contains_key(&it.id));
    if placed_again || tx.live_session(&claim.session_id).is_some() {
        return drain_server(tx, server, DrainCause::Stray, "its session has another record");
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
        server_id: Some(tx.server(server).id.clone()),
        activated: Some(tx.moment()),
        ..new_session_on(tx, server, claim.session_id)
    };
    tx.write(Record::Session(session.into()));
}

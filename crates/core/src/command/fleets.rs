//! An admin's commands: apply and delete fleets, and drain servers.

use std::collections::{BTreeMap, BTreeSet};

use crate::command::Command;
use crate::model::text::quote_some;
use crate::model::{
    Applied, DrainCause, FleetSpec, Hosting, Invalid, Reason, ReasonCode, Refusal, SiteKey,
};
use crate::state::{State, Transaction};
use crate::steps::fleets::{apply, delete_fleet};
use crate::steps::servers::{drain_server, force_stop};
use crate::steps::sessions::end_sessions_on;

const MAX_FLEETS: usize = 10_000;

/// Creates or updates all of these fleets, or none.
#[derive(Clone)]
pub struct Apply {
    /// Where a fleet runs unless it says otherwise.
    pub node: SiteKey,
    pub fleets: Vec<FleetSpec>,
}

impl Command for Apply {
    type Reply = Result<Vec<Applied>, Refusal>;

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let fleets = resolve_all(tx, self)?;
        Ok(fleets.into_iter().map(|(node, spec)| apply(tx, node, spec)).collect())
    }
}

/// Applies the fleets that changed since this node last read them, so that a restart does not undo
/// what an admin has applied or deleted since.
pub struct ApplyFiles(pub Apply);

impl Command for ApplyFiles {
    /// The fleets that were left out, because their node has never started. Nodes that share their
    /// files could not otherwise start in any order.
    type Reply = Result<Vec<FleetSpec>, Refusal>;

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let ApplyFiles(Apply { node: reader, fleets }) = self;
        let (left_out, fleets) = fleets.into_iter().partition(|spec| {
            let is_unknown = |name: &String| tx.node_named(name).is_none();
            tx.settings.lease.is_some() && spec.node.as_ref().is_some_and(is_unknown)
        });
        let mut fleets = resolve_all(tx, Apply { node: reader, fleets })?;
        let hashes: BTreeMap<_, _> =
            fleets.iter().map(|(_, spec)| (spec.name.clone(), spec.hash())).collect();
        let earlier = &tx.site(reader).node.file_hashes;
        fleets.retain(|(_, spec)| earlier.get(&spec.name) != hashes.get(&spec.name));
        tx.edit_site(reader, |site| site.node.file_hashes = hashes);
        fleets.into_iter().for_each(|(node, spec)| _ = apply(tx, node, spec));
        Ok(left_out)
    }
}

pub struct DeleteFleet {
    pub name: String,
    /// Stops its servers at once, and those of earlier fleets of this name that are still draining.
    pub force: bool,
}

impl Command for DeleteFleet {
    type Reply = Result<(), Refusal>;

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let namesakes = tx.fleets.values().filter(|fleet| fleet.spec.name == self.name);
        let namesakes: Vec<_> = namesakes.cloned().collect();
        if namesakes.is_empty() {
            return Err(Refusal::no_fleet(&self.name));
        }
        if namesakes.iter().any(|fleet| fleet.spec.kubernetes.is_some()) {
            let name = &self.name;
            return Err(Refusal::Conflict(format!(
                "fleet {name:?} is a GSDeployment's: delete that resource with kubectl, and its fleet follows"
            )));
        }
        namesakes.iter().for_each(|fleet| delete_fleet(tx, fleet, self.force));
        Ok(())
    }
}

pub struct DrainServer {
    pub server_id: String,
    /// Ends its sessions at once, and stops it if it was launched.
    pub force: bool,
}

impl Command for DrainServer {
    type Reply = Result<(), Refusal>;

    fn is_confined_to(&self, site: SiteKey, state: &State) -> bool {
        state.servers_named(&self.server_id).all(|server| server.is_on(site))
    }

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let keys: Vec<_> = tx.servers_named(&self.server_id).map(|server| server.key).collect();
        if keys.is_empty() {
            return Err(Refusal::no_server(&self.server_id));
        }
        let forced = Reason::new(ReasonCode::Forced, "the server was drained by force");
        for key in keys {
            drain_server(tx, key, DrainCause::Admin, "an admin asked");
            match (self.force, tx.server(key).launched()) {
                (false, _) => {}
                (true, Some(_)) => force_stop(tx, key, forced.clone()),
                (true, None) => end_sessions_on(tx, key, &forced),
            }
        }
        Ok(())
    }
}

fn resolve_all(state: &State, apply: Apply) -> Result<Vec<(SiteKey, FleetSpec)>, Refusal> {
    let new = apply.fleets.iter().filter(|spec| state.fleet_named(&spec.name).is_none()).count();
    if new > 0 && state.index.fleet_names.len() + new > MAX_FLEETS {
        return Err(Refusal::Invalid(format!("there can be at most {MAX_FLEETS} fleets")));
    }
    let mut names = BTreeSet::new();
    let resolve = |spec: FleetSpec| {
        let name = spec.name.clone();
        Invalid::unless(names.insert(name.clone()), "name", "is given to two fleets")
            .and_then(|()| resolve(state, apply.node, spec))
            .map_err(|invalid| Refusal::Invalid(format!("fleet {name:?}: {invalid}")))
    };
    apply.fleets.into_iter().map(resolve).collect()
}

/// Validates a spec, and fills in the defaults that depend on its node.
fn resolve(
    state: &State,
    default: SiteKey,
    mut spec: FleetSpec,
) -> Result<(SiteKey, FleetSpec), Invalid> {
    spec.validate_as_written()?;
    spec.build_id.get_or_insert_with(|| spec.name.clone());
    if let Some(Hosting { provider, .. }) = spec.hosting() {
        let missing = format!(
            "is not in this build of Matchyard; build it with `--features {}`",
            provider.name()
        );
        Invalid::unless(
            !state.settings.missing_providers.contains(&provider),
            provider.name(),
            &missing,
        )?;
        let region = state.sites.get(&default).map(|node| node.config.region.clone());
        spec.region = spec.region.or(region);
        return Ok((default, spec));
    }
    let node = match &spec.node {
        None if state.settings.lease.is_some() => {
            let known = quote_some(state.node_names());
            let problem = format!("is required with PostgreSQL; known nodes: {known}");
            return Err(Invalid::new("node", problem));
        }
        None => state.site(default),
        Some(name) => state.node_named(name).ok_or_else(|| {
            let known = quote_some(state.node_names());
            Invalid::new("node", format!("{name:?} is unknown; known nodes: {known}"))
        })?,
    };
    let block = if spec.docker.is_some() { "docker" } else { "process" };
    let unreachable = "needs an address to give players: start the node with --public-address";
    Invalid::unless(
        state.hosts_of(node.key).any(|host| host.address.is_some()),
        block,
        unreachable,
    )?;
    spec.region.get_or_insert_with(|| node.config.region.clone());
    spec.node = Some(node.config.name.clone());
    Ok((node.key, spec))
}

//! Where a server's output is.

use matchyard_core::model::{Refusal, Server, SiteKey};
use matchyard_core::state::State;

#[derive(Debug, PartialEq)]
pub enum LogKeeper {
    ThisNode,
    /// The node that drives this site.
    DriverOf(SiteKey),
    /// With why nobody can be asked.
    OutOfReach(String),
}

/// For a server that is live, or gone.
pub fn log_keeper(state: &State, server: &Server, own: SiteKey) -> Result<LogKeeper, Refusal> {
    let not_kept = |why| Refusal::NotFound(format!("server {:?} {why}", server.id));
    let launched = server
        .launched()
        .ok_or_else(|| not_kept("registered itself, so its logs and files are not kept here"))?;
    if launched.ports.is_empty() {
        return Err(not_kept("is hosted, so its provider has its logs"));
    }
    if !state.sites.contains_key(&launched.site) {
        return Err(not_kept("ran on a node that has been removed, with its logs"));
    }
    Ok(keeper_at(state, launched.site, own))
}

pub fn keeper_at(state: &State, site: SiteKey, own: SiteKey) -> LogKeeper {
    match (state.lease_on(site), state.explain_silence(site)) {
        (Some(lease), _) if lease.holder != own => LogKeeper::DriverOf(site),
        (None, Some((_, silence))) => LogKeeper::OutOfReach(silence),
        _ => LogKeeper::ThisNode,
    }
}

//! Which servers have a console.

use matchyard_core::model::{Launch, Phase, Refusal, Server};
use matchyard_core::state::State;

/// For a server that is live, or gone.
pub fn launch_with_console(state: &State, server: &Server) -> Result<Launch, Refusal> {
    let has_none = |why| Err(Refusal::Conflict(format!("server {:?} {why}", server.id)));
    let Some(launched) = server.launched() else {
        return has_none("registered itself, so its console is not here");
    };
    match launched.phase {
        Phase::Launching => return has_none("has not started yet"),
        Phase::Gone => return has_none("has gone"),
        _ => {}
    }
    let revision = state.revision_of(launched);
    match (state.can(revision).is_at_hand, revision.namespace()) {
        (true, _) => Ok(Launch::new(server.id.clone(), revision.clone(), launched.ports.clone())),
        (false, Some(_)) => has_none("is a pod; reach its console with `kubectl attach -i`"),
        (false, None) => has_none("is hosted, so it has no console here"),
    }
}

//! Which namespace serves a request. Fleets and servers outside Kubernetes have none, and serve all.

use std::collections::BTreeSet;

use crate::model::text::quote_some;
use crate::model::{Invalid, Text};
use crate::placement::{Selector, fleets_in};
use crate::state::State;

/// The one that the request names, or else the only one that has a fleet for these selectors.
pub fn choose_namespace(
    state: &State,
    selectors: &[Selector],
    named: Option<&str>,
) -> Result<Option<Text>, Invalid> {
    let fleets = selectors.iter().flat_map(|it| fleets_in(state, &it.scope));
    let known: BTreeSet<_> = fleets.filter_map(|fleet| fleet.current.namespace()).collect();
    let is_for_a_build = selectors.iter().all(|it| it.scope.pool().is_some());
    let problem = match named {
        None if known.len() < 2 => return Ok(known.first().copied().map(Text::from)),
        // Agones's clients always name one, wherever their fleets run.
        Some(name) if known.contains(name) || !is_for_a_build => return Ok(Some(name.into())),
        None if is_for_a_build => "is required, because several offer this build".into(),
        None => "is required, because several have such fleets".into(),
        Some(name) => format!("{name:?} does not offer this build; those that do"),
    };
    Err(Invalid::new("namespace", format!("{problem}: {}", quote_some(known.into_iter()))))
}

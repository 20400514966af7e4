//! Checks a node's flags, and says which to change when it may not start.

use matchyard_core::command::StartRefusal;
use matchyard_core::model::text::{check_id, is_wildcard, parse_host, quote_some};
use matchyard_core::model::{Invalid, NodeConfig, Refusal};
use matchyard_core::state::State;

/// Returns it with its address in the spelling that is stored.
pub(crate) fn check(mut config: NodeConfig) -> Result<NodeConfig, Invalid> {
    check_id(&config.name).map_err(Invalid::at("--node"))?;
    check_id(&config.region).map_err(Invalid::at("--region"))?;
    Invalid::unless(config.max_starting > 0, "--max-starting", "must be at least 1")?;
    let address = config.public_address.as_deref().map(parse_host).transpose();
    config.public_address = address.map_err(Invalid::at("--public-address"))?;
    let is_reachable = !config.public_address.as_deref().is_some_and(is_wildcard);
    Invalid::unless(is_reachable, "--public-address", "must be an address that players can reach")?;
    Ok(config)
}

/// Where a store serves one node, that node keeps the name of its first start.
pub(crate) fn name_only_node(
    state: &State,
    config: NodeConfig,
    name_is_default: bool,
) -> Result<NodeConfig, Refusal> {
    let is_open = state.settings.lease.is_some() || state.node_named(&config.name).is_some();
    match state.node_names().next().filter(|_| !is_open) {
        Some(_) if state.node_names().count() > 1 => Err(Refusal::Invalid(format!(
            "this store has several nodes; say which this is with --node: {}",
            quote_some(state.node_names())
        ))),
        Some(saved) if name_is_default => Ok(NodeConfig { name: saved.into(), ..config }),
        Some(saved) => Err(Refusal::Invalid(format!(
            "this data directory belongs to node {saved:?}, not {:?}",
            config.name
        ))),
        None => Ok(config),
    }
}

pub(crate) fn explain(refusal: StartRefusal, name: &str) -> Refusal {
    match refusal {
        StartRefusal::NeedsAddress(fleet) => Invalid::new(
            "--public-address",
            format!("is required: fleet {fleet} runs on this node"),
        )
        .into(),
        StartRefusal::NamesakeRuns => Refusal::Conflict(format!(
            "node {name:?} is running with another data directory: give this one another --node, and an empty --data-dir"
        )),
        StartRefusal::NamesakeHasServers => Refusal::Conflict(format!(
            "node {name:?} has servers in another data directory: pass that --data-dir, or another --node, or first end them with `matchyard drain --force`"
        )),
    }
}

#[test]
fn a_flag_that_cannot_work_is_named() {
    let usual = NodeConfig {
        name: "main".into(),
        home: String::new(),
        region: "eu".into(),
        public_address: Some("[::1]".into()),
        max_starting: 1,
        max_servers: None,
    };
    for (config, flag) in [
        (
            NodeConfig { public_address: Some("0.0.0.0".into()), ..usual.clone() },
            "--public-address",
        ),
        (NodeConfig { max_starting: 0, ..usual.clone() }, "--max-starting"),
        (NodeConfig { name: String::new(), ..usual.clone() }, "--node"),
    ] {
        assert_eq!(check(config).unwrap_err().field, flag);
    }
    assert_eq!(check(usual).unwrap().public_address.unwrap(), "::1");
}

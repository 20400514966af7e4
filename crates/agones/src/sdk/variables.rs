//! How a game's SDK is told where its SDK server listens.

use matchyard_core::model::{Invalid, Launch, Revision, ServerPaths, port_variable};

/// For gRPC and for REST.
pub const PORT_VARIABLES: [&str; 2] = ["AGONES_SDK_GRPC_PORT", "AGONES_SDK_HTTP_PORT"];

/// Empty for a server without the SDK.
pub fn port_variables(launch: &Launch) -> ServerPaths {
    let ports = launch.sdk_ports().into_iter().flatten().map(|port| port.to_string());
    PORT_VARIABLES.into_iter().zip(ports).collect()
}

/// Refuses a fleet that would set them itself.
pub fn check_port_variables(revision: &Revision) -> Result<(), Invalid> {
    PORT_VARIABLES.into_iter().filter(|_| revision.probe.is_sdk()).try_for_each(|name| {
        let is_port = revision.ports.iter().any(|it| port_variable(&it.name) == name);
        let is_free = !is_port && !revision.env.contains_key(name);
        Invalid::unless(is_free, &format!("env.{name}"), "is set by Matchyard")
    })
}

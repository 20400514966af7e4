//! The container that serves the Agones SDK to a pod's game.
//!
//! It holds no credential for the cluster or the node. The node connects to it, and proves itself
//! with a secret that is this pod's alone.

use matchyard_agones::sdk::{SECRET_VARIABLE, SIDECAR_ARGUMENT};
use matchyard_core::model::SDK_PORTS;
use serde_json::{Value, json};

use crate::resources::ApiGroup;

pub(crate) const SECRET_ANNOTATION: &str = "sidecar-secret";

pub(super) fn draw_secret() -> Result<String, String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map(|()| hex::encode(bytes)).map_err(|error| error.to_string())
}

/// An init container that keeps running: it starts before the game, and is stopped after it.
pub(super) fn container(
    group: &ApiGroup,
    image: Option<&str>,
    ports: [u16; SDK_PORTS],
) -> Result<Value, String> {
    let image = image.ok_or("`probe: {type: agones}` needs an image for its sidecar: start the node with --sidecar-image")?;
    let [grpc, rest, node] = ports.map(|port| port.to_string());
    let secret = format!("metadata.annotations['{}']", group.name(SECRET_ANNOTATION));
    Ok(json!({
        "name": "matchyard-sdk",
        "image": image,
        "args": [SIDECAR_ARGUMENT, grpc, rest, node],
        "restartPolicy": "Always",
        "env": [{ "name": SECRET_VARIABLE, "valueFrom": { "fieldRef": { "fieldPath": secret } } }],
        "resources": { "requests": { "cpu": "5m", "memory": "8Mi" }, "limits": { "cpu": "1", "memory": "128Mi" } },
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65532,
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] },
            "seccompProfile": { "type": "RuntimeDefault" },
        },
    }))
}

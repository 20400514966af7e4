use std::sync::Arc;

use matchyard_control::backend::Backend;
use matchyard_core::model::Launch;
use matchyard_docker::{DockerBackend, DockerOptions};

use super::*;
use crate::conformance::{Rig, conform, revision};

conform!(Host, #[ignore = "needs a Docker engine"]);

impl Rig for Host {
    fn new() -> Host {
        Host::stopped()
    }

    async fn connect(&self, installation: &str) -> Arc<dyn Backend> {
        Arc::new(DockerBackend::new(DockerOptions {
            program: PROGRAM.into(),
            host: Some(engine()),
            directory: self.node.data_dir.join("containers"),
            installation: installation.into(),
            home: self.node.ports.first.to_string(),
        }))
    }

    fn launch(&self) -> Launch {
        let (spec, port) =
            (json!({ "name": "game", "docker": { "image": GAME } }), self.node.ports.first);
        Launch::new(format!("game-{port}").into(), revision(spec), vec![port])
    }

    fn copies(&self, launch: &Launch) -> usize {
        docker(&["ps", "-q", "--filter", &format!("name={}", launch.server_id)]).lines().count()
    }

    fn crash(&self, launch: &Launch) {
        docker(&["kill", &format!("matchyard-{}", launch.server_id)]);
    }
}

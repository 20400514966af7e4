use std::sync::Arc;

use matchyard_control::backend::Backend;
use matchyard_core::model::Launch;
use matchyard_hosted::Provider;
use matchyard_hosted::{HostedBackend, Variables};

use crate::conformance::Rig;
use crate::support::*;

/// The provider is given by its place in [`Provider::ALL`].
pub struct Rentals<const PROVIDER: usize>(Double);

impl<const PROVIDER: usize> Rig for Rentals<PROVIDER> {
    const IS_HOSTED: bool = true;

    fn new() -> Self {
        Rentals(Double::new(Provider::ALL[PROVIDER]))
    }

    /// Given a key and a region, the AWS SDK has no chain to look through.
    async fn connect(&self, installation: &str) -> Arc<dyn Backend> {
        let secret = self.0.ledger().secret();
        let variables = Variables(Arc::new(move |_| Some(secret.clone())));
        Arc::new(HostedBackend::new(self.0.provider, installation, variables))
    }

    fn launch(&self) -> Launch {
        let id = format!("{}-0123456789ab", self.0.provider.name());
        Launch::new(id.into(), crate::conformance::revision(self.0.fleet(json!({}))), Vec::new())
    }

    fn copies(&self, _: &Launch) -> usize {
        self.0.ledger().running()
    }

    fn crash(&self, _: &Launch) {
        self.0.ledger().servers[0].has_ended = true;
    }
}

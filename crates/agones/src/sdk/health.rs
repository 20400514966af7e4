//! Ends a server whose health pings have stopped.

use std::sync::Arc;
use std::time::Duration;

use matchyard_core::model::sdk::Call;
use tokio::time::{sleep, timeout};

use super::hub::SdkHub;

/// If this process was the one that stood still, pings are waiting to be read.
const SECOND_LOOK: Duration = Duration::from_millis(100);

/// The clock starts when a node first connects, which is once the game runs: in a pod, that may be a
/// long pull after the sidecar's start.
pub(super) async fn watch(hub: Arc<SdkHub>) {
    hub.introduced().await;
    let health = hub.state.borrow().snapshot.as_ref().map(|it| it.health).unwrap_or_default();
    if health.disabled {
        return;
    }
    sleep(health.initial_delay_seconds.duration()).await;
    let is_pinged = async |within| timeout(within, hub.pinged.notified()).await.is_ok();
    while is_pinged(health.patience().duration()).await || is_pinged(SECOND_LOOK).await {}
    let _ = hub.make(Call::Unhealthy, |_, _| ()).await;
}

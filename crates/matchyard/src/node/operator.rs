//! The Kubernetes operator, as one of a node's tasks.

use std::sync::Arc;
use std::time::Duration;

use matchyard_control::Running;
use matchyard_kubernetes::Operator;
use tokio::sync::{SetOnce, watch};

/// Long enough for a dead installation's lease to run out. After it the node serves what it can,
/// and is unready until the cluster is reached.
const ADOPTION_PATIENCE: Duration = Duration::from_secs(25);

pub(crate) struct OperatorTask {
    operator: Option<Arc<Operator>>,
    pub has_adopted: watch::Receiver<bool>,
    failure: Arc<SetOnce<String>>,
}

impl OperatorTask {
    /// Waits for the cluster's fleets, so that no caller is told that a build or session is unknown.
    pub async fn start(
        operator: Option<Operator>,
        running: &Running,
    ) -> anyhow::Result<OperatorTask> {
        let (adoption, mut has_adopted) = watch::channel(operator.is_none());
        let operator_task = OperatorTask {
            operator: operator.map(Arc::new),
            has_adopted: has_adopted.clone(),
            failure: Arc::default(),
        };
        if let Some(operator) = operator_task.operator.clone() {
            let (sites, failure) = (running.sites(), operator_task.failure.clone());
            running.spawn(async move {
                _ = failure.set(operator.run(sites, || _ = adoption.send_replace(true)).await)
            });
        }
        tokio::select! {
            biased;
            reason = operator_task.failed() => anyhow::bail!(reason),
            _ = tokio::time::timeout(ADOPTION_PATIENCE, has_adopted.wait_for(|adopted| *adopted)) => {}
        }
        Ok(operator_task)
    }

    pub async fn failed(&self) -> String {
        self.failure.wait().await.clone()
    }

    pub async fn resign(self) {
        if let Some(operator) = self.operator {
            operator.resign().await;
        }
    }
}

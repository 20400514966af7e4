//! A GSDeployment's status, from the core's view of its fleet.

use matchyard_view::FleetView;

use crate::resources::{Condition, Controlled, Deployment, DeploymentStatus};

pub(super) struct Findings {
    /// The fleet and its ports. `None` if its spec has never been usable.
    pub fleet: Option<(FleetView, Vec<u16>)>,
    /// Why the latest spec was not applied.
    pub refusal: Option<String>,
    /// Why one of its servers is not running yet.
    pub delay: Option<String>,
}

pub(super) fn next(
    deployment: &Deployment,
    Findings { fleet, refusal, delay }: Findings,
) -> DeploymentStatus {
    let earlier = deployment.status.as_ref().map_or(&[][..], |status| &status.conditions);
    let condition =
        |kind, holds, reason, message: &str| Condition::new(earlier, kind, holds, reason, message);
    let mut status = DeploymentStatus {
        observed_generation: deployment.metadata.generation,
        ..DeploymentStatus::default()
    };
    let (mut ready, mut progressing) =
        ((false, "InvalidSpec", String::new()), (false, "InvalidSpec", String::new()));
    let mut limits = Vec::new();

    if let Some((fleet, ports)) = &fleet {
        status.replicas = fleet.replicas as i32;
        status.ready_replicas = fleet.ready_replicas as i32;
        status.updated_replicas = fleet.updated_replicas as i32;
        status.allocated_ports = ports.iter().map(|port| i32::from(*port)).collect();
        limits = fleet
            .conditions
            .iter()
            .map(|it| (format!("{:?}", it.kind), it.message.as_str()))
            .collect();

        let cause = limits.first().map(|(_, message)| *message).or(delay.as_deref());
        let cause = cause.map(|cause| format!("; {cause}")).unwrap_or_default();
        let (updated, desired, draining) =
            (fleet.updated_ready_replicas, fleet.desired_replicas, fleet.draining_replicas);
        let progress =
            format!("{updated} of {desired} up to date and ready, {draining} draining{cause}");
        // Not the whole buffer, which every allocation dips into.
        let is_ready = fleet.ready_replicas >= desired.min(fleet.spec.min_replicas.max(1));
        ready = (
            is_ready,
            if is_ready { "EnoughServers" } else { "TooFewServers" },
            format!("{} ready{cause}", fleet.ready_replicas),
        );
        progressing = match (fleet.satisfied, draining) {
            _ if deployment.is_being_deleted() => {
                (true, "Deleting", format!("waiting for the matches on {} servers", fleet.replicas))
            }
            (false, _) if fleet.failing => (false, "Failed", progress),
            (false, 0) => (true, "Scaling", progress),
            (false, _) => (true, "RollingOut", progress),
            (true, 0) => (false, "Complete", progress),
            (true, _) => (false, "Draining", progress),
        };
        // A bad build's old servers still serve, but whoever applied it should hear of it.
        ready = if progressing.1 == "Failed" { progressing.clone() } else { ready };
    }
    if let Some(refusal) = refusal {
        (ready, progressing) =
            ((false, "InvalidSpec", refusal.clone()), (false, "InvalidSpec", refusal));
    }
    let main = [("Ready", &ready), ("Progressing", &progressing)];
    status.conditions = main
        .map(|(kind, (holds, reason, message))| condition(kind, *holds, reason, message))
        .into();
    status
        .conditions
        .extend(limits.iter().map(|(kind, message)| condition(kind, true, kind, message)));
    status
}

//! Fleets that GSDeployments define.

use super::prelude::*;

fn within(namespace: &str, id: &str) -> Allocate {
    Allocate { namespace: Some(namespace.into()), ..request(id) }
}

#[test]
fn a_full_namespace_neither_borrows_from_another_nor_holds_it_up() {
    let (mut yard, cluster) = joined();
    yard.run(ApplyManaged { cluster, spec: managed("live", "1", json!({"maxReplicas": 0})) })
        .unwrap();
    assert_eq!(yard.allocate("only one so far"), Requested);
    yard.run(ApplyManaged { cluster, spec: managed("test", "2", json!({"buffer": 1})) }).unwrap();
    yard.obey();
    assert!(yard.run(request("vague")).is_err() && yard.run(within("other", "wrong")).is_err());

    yard.run(Allocate { namespace: Some("test".into()), ..request_with_metadata("later") })
        .unwrap();
    assert_eq!((yard.status("only one so far"), yard.status("later")), (Requested, Active));
    assert!(matches!(yard.run(within("live", "later")), Err(Refusal::Conflict(_))));
    yard.run(DeleteManaged { uid: "1".into(), force: false });
    assert_eq!(yard.outcome("only one so far"), (Failed, ReasonCode::FleetRemoved));
}

#[test]
fn a_group_falls_back_to_another_region_but_not_to_another_namespace() {
    let (mut yard, cluster) = joined();
    yard.run(ApplyManaged { cluster, spec: managed("live", "1", json!({"maxReplicas": 0})) })
        .unwrap();
    yard.run(ApplyManaged {
        cluster,
        spec: managed("test", "2", json!({"region": "us", "buffer": 1})),
    })
    .unwrap();
    yard.obey();
    let keyed = |key: &str| AllocateGroup { queue_key: key.into(), ..group("g", 1) };
    assert!(matches!(yard.run(keyed("arena:eu")), Err(Refusal::NoRoom(_))));
    assert!(matches!(yard.run(keyed("arena")), Err(Refusal::Invalid(_))));
    assert!(
        yard.run(AllocateGroup { namespace: Some("test".into()), ..keyed("arena:eu") }).is_ok()
    );
}

#[test]
fn a_resource_that_is_made_again_is_another_fleet_and_avoids_reserved_ports() {
    let (mut yard, cluster) = joined();
    yard.run(ReservePorts { cluster, ports: [7001].into() });
    yard.run(ApplyManaged { cluster, spec: managed("live", "1", json!({})) }).unwrap();
    yard.allocate("a");
    yard.obey();
    yard.run(ApplyManaged { cluster, spec: managed("live", "2", json!({"buffer": 1})) }).unwrap();
    let ports = |uid| managed_view(&yard.core, uid).unwrap().1;
    assert_eq!((ports("1"), ports("2"), yard.status("a")), (vec![7000], vec![7002], Active));
    assert_eq!(yard.core.managed_uids(), ["2"]);
}

#[test]
fn a_restart_offers_no_pod_until_the_cluster_is_adopted() {
    let (mut yard, cluster) = joined();
    yard.run(ApplyManaged { cluster, spec: managed("live", "1", json!({"buffer": 1})) }).unwrap();
    yard.obey();
    yard.restart_and_adopt(span(1.0));
    assert_eq!(yard.allocate("a"), Requested);
    yard.join_cluster(yard.node).unwrap();
    yard.run(Adopt { site: cluster, running: Vec::new() });
    assert_eq!(yard.status("a"), Active);
}

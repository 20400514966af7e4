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
    let ports = |uid| managed_view(&yard.core, uid).unwrap().ports;
    assert_eq!((ports("1"), ports("2"), yard.status("a")), (vec![7000], vec![7002], Active));
    assert_eq!(yard.core.fleet_named("live/arena").unwrap().current.uid(), Some("2"));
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

#[test]
fn a_launch_that_stays_stuck_for_ten_seconds_has_failed() {
    let (mut yard, cluster) = joined();
    yard.run(ApplyManaged { cluster, spec: managed("live", "1", json!({"buffer": 2})) }).unwrap();
    let [hiccup, broken] = yard.launching()[..] else { panic!() };
    let stuck = || Observation::Stuck("no such image".into());
    [hiccup, broken].into_iter().for_each(|server| yard.report(server, stuck()));
    yard.advance(9.9);
    yard.report(broken, stuck());
    yard.advance(0.1);
    assert_eq!(yard.stopping(), []);
    yard.report(broken, stuck());
    yard.count(hiccup, 0);
    let expected = "launch failed: the server could not start (no such image) before it was ready";
    assert_eq!(
        (yard.stopping(), yard.messages(EventKind::LaunchFailed)),
        (vec![broken], vec![expected])
    );
}

#[test]
fn a_fleet_whose_resource_went_while_nobody_watched_is_deleted() {
    let (mut yard, cluster) = joined();
    for (namespace, uid) in [("live", "1"), ("test", "2")] {
        yard.run(ApplyManaged { cluster, spec: managed(namespace, uid, json!({})) }).unwrap();
    }
    yard.apply(json!({}));
    yard.run(RetainManaged { cluster, uids: ["2".into()].into() });
    assert!(yard.core.index.fleet_names.keys().eq(["arena", "test/arena"]));
}

#[test]
fn a_rollout_says_how_far_it_has_got() {
    use matchyard_core::rollout::Progress::*;
    let (mut yard, cluster) = joined();
    let apply = |yard: &mut Harness, map: &str| {
        let spec = managed("live", "1", json!({"buffer": 1, "env": {"MAP": map}}));
        yard.run(ApplyManaged { cluster, spec }).unwrap();
    };
    let look = |yard: &Harness| {
        managed_view(&yard.core, "1").map(|it| (it.progress, it.is_available)).unwrap()
    };
    apply(&mut yard, "reef");
    assert_eq!(look(&yard), (Scaling, false));
    yard.allocate("a");
    yard.obey();
    assert_eq!(look(&yard), (Complete, true));
    apply(&mut yard, "dunes");
    assert_eq!(look(&yard), (RollingOut, true));
    yard.report(yard.launching()[0], Observation::Refused { why: "no".into(), permanent: true });
    assert_eq!(look(&yard), (Failed, true));
    yard.advance(1.0);
    yard.obey();
    assert_eq!(look(&yard), (Draining, true));
    yard.run(DeleteManaged { uid: "1".into(), force: false });
    assert_eq!(look(&yard).0, Deleting);
}

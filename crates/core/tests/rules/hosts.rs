//! The machines of a site.

use super::invariants::check_matches_store;
use super::prelude::*;

#[test]
fn a_cordoned_host_keeps_its_servers_and_gets_no_new_one() {
    let mut yard = Harness::warm(json!({"buffer": 1}));
    let host = yard.core.only_host(yard.node).unwrap().key;
    yard.run(Cordon { host, cordoned: true });
    assert_eq!([yard.allocate("a"), yard.allocate("b")], [Active, Requested]);
    assert_eq!(yard.fleet().conditions[0].message, "host main is cordoned");

    yard.restart_and_adopt(span(1.0));
    assert_eq!(yard.launching(), []);
    yard.run(Cordon { host, cordoned: false });
    assert_eq!((yard.status("b"), yard.launching().len()), (Provisioning, 2));
}

#[test]
fn a_host_that_a_back_end_picked_is_known_for_as_long_as_it_has_servers() {
    let mut yard = Harness::new();
    yard.apply(hosted("v1", json!({})));
    yard.drive_provider();
    for id in ["a", "b"] {
        yard.allocate(id);
        let located = Observation::Located { host: "192.0.2.7".into(), at_provider: None };
        yard.report(yard.server_of(id), located);
    }
    yard.obey();
    assert_eq!(yard.session("b").ip_address.unwrap(), "192.0.2.7");
    let hosts_left = ["a", "b"].map(|id| {
        yard.crash(yard.server_of(id));
        Vec::from_iter(yard.core.hosts.values().map(|host| host.name.to_string()))
    });
    assert_eq!(hosts_left, [vec!["main", "192.0.2.7"], vec!["main"]]);
}

#[test]
fn another_node_follows_a_server_that_leaves_its_host_and_returns_within_one_commit() {
    let mut yard = Harness::new();
    yard.apply(hosted("v1", json!({})));
    yard.drive_provider();
    yard.allocate("a");
    let server = yard.server_of("a");
    let located = |host: &str| Observation::Located { host: host.into(), at_provider: None };
    yard.report(server, located("first"));
    let mut other = check_matches_store(&yard.core, yard.stored_live());
    for host in ["second", "first"] {
        yard.stage(Report { server, observation: located(host) });
    }
    other.restore(yard.core.changes());
    assert_eq!(other.index, yard.core.index);
}

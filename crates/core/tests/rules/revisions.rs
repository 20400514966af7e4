//! What a fleet keeps of what it has run.

use super::prelude::*;

fn kept(yard: &Harness) -> Vec<u32> {
    let fleet = yard.core.fleet_named("arena").unwrap();
    yard.core.past_revisions_of(fleet.key).map(|it| it.number).chain([fleet.revision]).collect()
}

fn ship(yard: &mut Harness, versions: std::ops::RangeInclusive<u32>) {
    for version in versions {
        yard.apply(running(&format!("v{version}"), &json!({})));
    }
}

#[test]
fn the_last_ten_are_kept_and_any_that_a_server_still_runs() {
    let mut yard = Harness::warm(json!({}));
    yard.allocate("long match");
    yard.obey();
    ship(&mut yard, 2..=13);
    assert_eq!(kept(&yard), [1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13]);
    yard.deallocate("long match");
    yard.obey();
    assert_eq!(kept(&yard), Vec::from_iter(4..=13));
    yard.delete("arena", false);
    assert!(yard.core.past_revisions.is_empty());
}

#[test]
fn a_kept_one_can_be_launched_again_under_its_number() {
    let mut yard = Harness::new();
    ship(&mut yard, 1..=10);
    yard.restart_and_adopt(Seconds::ZERO);
    let fleet = yard.core.fleet_named("arena").unwrap();
    let first = Revision::clone(yard.core.revision(fleet, 1));
    let fleets = vec![FleetSpec::join(first, Policy { min_replicas: 1, ..Policy::default() })];
    yard.run(Apply { node: yard.node, fleets }).unwrap();
    assert_eq!(yard.programs(), ["v1"]);
    ship(&mut yard, 11..=11);
    assert_eq!(kept(&yard), [1, 3, 4, 5, 6, 7, 8, 9, 10, 12], "it is among the last ten again");
}

#[test]
fn a_launch_with_fields_from_another_release_is_read() {
    let mut written =
        json!(Launch::new("s".into(), spec(json!({})).split().unwrap().revision.into(), vec![1]));
    let usual: Launch = serde_json::from_value(written.clone()).unwrap();
    written["spec"]["buffer"] = 3.into();
    assert_eq!(serde_json::from_value::<Launch>(written).unwrap(), usual);
}

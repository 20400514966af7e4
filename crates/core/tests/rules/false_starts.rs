//! Games that call for more servers by themselves.

use matchyard_core::model::ConditionKind::Crashing;
use serde_json::{Value, json};

use crate::harness::Harness;

/// Each new server counts a bot `after` it is ready.
fn run_with_bots(fields: Value, after: f64, seconds: u32) -> Harness {
    let mut yard = Harness::new();
    yard.apply(fields);
    for _ in 0..seconds {
        let new = yard.launching();
        if after > 0.0 {
            new.iter().for_each(|server| yard.count(*server, 0));
            yard.advance(after);
        }
        new.iter().for_each(|server| yard.count(*server, 1));
        yard.advance(1.0);
    }
    yard
}

#[test]
fn a_fleet_whose_servers_count_bots_stops_growing_and_says_why() {
    for after in [0.0, 1.0, 10.0] {
        let yard = run_with_bots(json!({"buffer": 2}), after, 100);
        let fleet = yard.fleet();
        assert!(fleet.replicas <= 8 && !fleet.satisfied, "{fleet:#?}");
        assert_eq!(yard.conditions("arena"), [Crashing]);
        assert!(fleet.conditions[0].message.contains("perhaps bots"));
    }
}

#[test]
fn with_a_maximum_it_grows_slowly_to_that() {
    let fields = json!({"buffer": 2, "maxReplicas": 16});
    assert_eq!(run_with_bots(fields.clone(), 0.0, 10).fleet().replicas, 14);
    assert_eq!(run_with_bots(fields, 0.0, 60).fleet().replicas, 16);
}

#[test]
fn players_who_come_later_are_demand() {
    let yard = run_with_bots(json!({"buffer": 2}), 15.0, 10);
    assert_eq!((yard.fleet().replicas, yard.conditions("arena")), (22, vec![]));
}

#[test]
fn a_session_a_free_server_or_a_new_definition_lets_it_grow_again() {
    let mends: [fn(&mut Harness); 3] = [
        |yard| _ = yard.allocate("a"),
        |yard| yard.count(*yard.ready().last().unwrap(), 0),
        |yard| _ = yard.apply(json!({"buffer": 2, "priority": 1})),
    ];
    for mend in mends {
        let mut yard = run_with_bots(json!({"buffer": 2}), 0.0, 100);
        mend(&mut yard);
        yard.obey();
        assert_eq!((yard.fleet().free_replicas, yard.conditions("arena")), (2, vec![]));
    }
}

#[test]
fn servers_that_sessions_take_at_once_hold_nothing_back() {
    let mut yard = Harness::warm(json!({"buffer": 1}));
    for number in 0..20 {
        let id = number.to_string();
        yard.allocate(&id);
        yard.count(yard.server_of(&id), 2);
        assert_eq!(yard.launching().len(), 1);
        yard.obey();
    }
}

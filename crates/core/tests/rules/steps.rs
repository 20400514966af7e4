//! Work for many sessions or servers is done a few at a time, and comes to the same end.

use super::prelude::*;

const STEPS: usize = 8;
const MANY: usize = 40;

fn yard() -> Harness {
    Harness::with(Settings { steps_at_once: STEPS, ..Settings::default() }, node("main"))
}

fn ids() -> impl Iterator<Item = String> {
    (0..MANY).map(|number| number.to_string())
}

/// Sessions wait for a server that is starting. It has room for all of them, or for one.
fn crowded(is_promised: bool) -> Harness {
    let mut yard = yard();
    yard.apply(json!({"maxReplicas": 1, "sessionsPerServer": if is_promised { MANY } else { 1 }}));
    ids().for_each(|id| _ = yard.allocate(&id));
    yard
}

/// Runs `change`, and then batches until all that follows is done.
fn in_steps(yard: &mut Harness, change: impl FnOnce(&mut Harness)) {
    let (before, mut batches) = (yard.events.len(), 0);
    change(yard);
    let mut seen = before;
    loop {
        let sessions = yard.events[seen..].iter().filter(|it| it.session_id.is_some()).count();
        assert!(sessions <= 2 * STEPS, "{sessions} sessions in one batch");
        (seen, batches) = (yard.events.len(), batches + 1);
        if yard.core.next_deadline().is_none_or(|at| at > yard.now) {
            return assert!(batches >= MANY / (2 * STEPS));
        }
        yard.run(Tick);
    }
}

#[test]
fn waiting_sessions_fail_in_steps() {
    let refuse = |yard: &mut Harness| {
        let observation = Observation::Refused { why: "no such program".into(), permanent: true };
        yard.report(yard.launching()[0], observation);
    };
    let time_out = |yard: &mut Harness| {
        yard.now = yard.core.sessions.values().next().unwrap().timeout_at;
        yard.run(Tick);
    };
    let ways: [(fn(&mut Harness), _); 4] = [
        (|yard| yard.delete("arena", false), ReasonCode::FleetRemoved),
        (|yard| _ = yard.apply(json!({"buildId": "other"})), ReasonCode::FleetRemoved),
        (refuse, ReasonCode::LaunchFailed),
        (time_out, ReasonCode::ProvisionTimeout),
    ];
    for (change, reason) in ways {
        for is_promised in [false, true] {
            let mut yard = crowded(is_promised);
            in_steps(&mut yard, change);
            yard.obey_except_launches();
            yard.work_off();
            ids().for_each(|id| assert_eq!(yard.outcome(&id), (Failed, reason), "{is_promised}"));
        }
    }
}

#[test]
fn waiting_sessions_are_seated_in_steps_and_in_order() {
    let ways: [(fn(&mut Harness), _); 3] = [
        (|yard| yard.count(yard.launching()[0], 0), true),
        (|yard| yard.run(listing("r")).unwrap(), true),
        (|yard| yard.run(listing("r")).unwrap(), false),
    ];
    for (change, is_promised) in ways {
        let mut yard = crowded(is_promised);
        in_steps(&mut yard, change);
        let seated = yard.events.iter().filter(|it| it.kind == EventKind::SessionActive);
        assert!(seated.map(|it| it.session_id.as_deref().unwrap()).eq(ids()));
    }
}

#[test]
fn another_build_is_served_at_once_meanwhile() {
    let mut yard = crowded(true);
    yard.run(Register { land_type: "other".into(), ..listing("r") }).unwrap();
    yard.delete("arena", false);
    let accepted = yard.run(Allocate { build: "other".into(), ..request("lone") }).unwrap();
    assert_eq!(accepted.state.session.status, Active);
    assert!(yard.core.index.waiting_sessions > 0);
}

#[test]
fn a_failed_commit_loses_none_of_the_work_that_was_left() {
    let mut yard = crowded(false);
    yard.delete("arena", true);
    yard.stage(Tick);
    yard.fail_commit(false);
    yard.work_off();
    assert_eq!(yard.core.index.waiting_sessions, 0);
}

#[test]
fn a_server_with_many_sessions_is_removed_in_steps_and_takes_no_more() {
    let mut yard = yard();
    yard.run(listing("r")).unwrap();
    ids().for_each(|id| assert_eq!(yard.allocate(&id), Active));
    let deregister = Deregister { server_id: "r".into() };
    assert_eq!(yard.run(deregister.clone()), Ok(Completion::Partial));
    assert_eq!(yard.core.sessions.len(), MANY - STEPS);
    assert_eq!(yard.allocate("late"), Requested);
    while yard.run(deregister.clone()) == Ok(Completion::Partial) {}
    ids().for_each(|id| assert_eq!(yard.outcome(&id), (Deallocated, ReasonCode::Deregistered)));
    assert_eq!(yard.core.servers.len(), 0);
}

#[test]
fn every_one_of_many_heartbeats_is_written() {
    let mut yard = yard();
    let beat = |yard: &mut Harness| {
        (0..4 * MANY).for_each(|id| yard.run(listing(&id.to_string())).unwrap())
    };
    beat(&mut yard);
    yard.advance(30.0);
    beat(&mut yard);
    let heard_at = yard.now;
    yard.now = yard.now + span(1.0);
    assert!(yard.work_off() > 1);
    assert!(
        yard.core.servers.values().all(|it| it.registration().unwrap().last_seen.at == heard_at)
    );
}

#[test]
fn labels_are_matched_together() {
    let mut yard = yard();
    for (id, mode, map, size) in [
        ("ax", "a", "x", "s"),
        ("by", "b", "y", "s"),
        ("ay", "a", "y", "l"),
        ("ays", "a", "y", "s"),
    ] {
        let labels = labels(&[("mode", mode), ("map", map), ("size", size)]);
        yard.run(Register { labels, max_players: Some(id.len() as u32), ..listing(id) }).unwrap();
    }
    let mut server_for = |size, wanted: &[(&str, &str)]| {
        let reply = yard.stage(AllocateGroup { constraints: labels(wanted), ..group("g", size) });
        yard.fail_commit(false);
        reply.ok().map(|it| it.server_id.to_string())
    };
    assert_eq!(server_for(1, &[("mode", "b"), ("map", "x")]), None);
    assert_eq!(server_for(1, &[("mode", "a"), ("map", "y"), ("size", "l")]).unwrap(), "ay");
    assert_eq!(server_for(3, &[("mode", "a"), ("map", "y")]).unwrap(), "ays");
    assert_eq!(server_for(3, &[("mode", "a"), ("map", "y"), ("size", "l")]), None);
}

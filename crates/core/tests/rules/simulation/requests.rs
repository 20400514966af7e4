//! What users ask for. Names, ports and seats are few, so that they are fought over.

use fastrand::Rng;

use crate::prelude::*;

pub fn pick<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

/// The first option, two times in three.
fn mostly<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    if rng.u8(..3) == 0 { pick(rng, &options[1..]) } else { options[0].clone() }
}

fn build(rng: &mut Rng) -> &'static str {
    mostly(rng, &["arena", "arena", "lobby"])
}

fn region(rng: &mut Rng) -> &'static str {
    mostly(rng, &["eu", "eu", "eu", "us"])
}

fn some_labels(rng: &mut Rng) -> Labels {
    labels(mostly(rng, &[&[][..], &[("mode", "duel")], &[("mode", "duel"), ("map", "reef")]]))
}

pub fn fleet_name(rng: &mut Rng) -> &'static str {
    mostly(rng, &["a", "b", "c"])
}

pub fn session_id(rng: &mut Rng) -> String {
    format!("session-{}", rng.u8(..60))
}

pub fn registered_id(rng: &mut Rng) -> &'static str {
    pick(rng, &["r", "s"])
}

/// A new fleet, or an existing one with a few fields changed. It may be invalid.
pub fn fleet(rng: &mut Rng, core: &Core) -> FleetSpec {
    let name = fleet_name(rng);
    let (start, minimum) = (rng.u16(1..4), rng.u32(..4));
    let fresh = json!({
        "name": name,
        "buildId": build(rng),
        "region": region(rng),
        "node": mostly(rng, &["main", "main", "second"]),
        "priority": rng.i32(0..2),
        "labels": some_labels(rng),
        "maxPlayers": pick(rng, &[None, Some(4)]),
        "process": {"command": [pick(rng, &["v1", "v1", "v2", "v2", "v3", "broken"])]},
        "portRange": {"start": start, "end": start + pick(rng, &[2, 5, 30])},
        "ports": mostly(rng, &[json!([{"name": "game"}]), json!([{"name": "a"}, {"name": "b"}])]),
        "probe": {"type": mostly(rng, &["http", "port"])},
        "sessionsPerServer": pick(rng, &[1, 3]),
        "minReplicas": minimum,
        "maxReplicas": pick(rng, &[None, Some(minimum), Some(minimum + 2), Some(6)]),
        "buffer": pick(rng, &["0", "0", "1", "2", "40%"]),
        "scaleDownZeroSeconds": pick(rng, &[0, 5, 60]),
        "provisionTimeoutSeconds": pick(rng, &[20, 300]),
        "emptySessionSeconds": mostly(rng, &[None, Some(15)]),
        "maxSessionSeconds": mostly(rng, &[None, Some(40)]),
        "updateStrategy": {
            "maxSurge": pick(rng, &[None, Some("1"), Some("50%")]),
            "maxUnavailable": mostly(rng, &["0", "1", "50%"]),
            "drainTimeoutSeconds": mostly(rng, &[None, Some(25)]),
        },
    });
    if rng.u8(..if name == "c" { 2 } else { 12 }) == 0 {
        let Value::Object(mut fields) = fresh else { unreachable!() };
        let kept = [
            "name",
            "buildId",
            "region",
            "priority",
            "provisionTimeoutSeconds",
            "maxSessionSeconds",
            "updateStrategy",
        ];
        fields.retain(|field, _| kept.contains(&field.as_str()));
        return spec(hosted(pick(rng, &["v1", "v2", "broken"]), fields.into()));
    }
    let existing = fleet_view(core, name).filter(|it| it.spec.edgegap.is_none());
    let Some(existing) = existing else { return spec(fresh) };
    let Value::Object(mut changes) = fresh else { unreachable!() };
    changes.retain(|field, _| rng.u8(..if field == "process" { 2 } else { 8 }) == 0);
    spec(merged(json!(existing.spec), changes.into()))
}

pub fn session(rng: &mut Rng) -> Allocate {
    let id = session_id(rng);
    let request = if rng.u8(..4) == 0 { request_with_metadata(&id) } else { request(&id) };
    Allocate { build: build(rng).into(), region: region(rng).into(), ..request }
}

pub fn party(rng: &mut Rng) -> AllocateGroup {
    AllocateGroup {
        queue_key: format!("{}:{}", build(rng), region(rng)),
        constraints: some_labels(rng),
        ..group(&format!("group-{}", rng.u8(..12)), rng.u32(1..=5))
    }
}

pub fn heartbeat(rng: &mut Rng) -> Register {
    let usual =
        Register { max_sessions: Some(2), max_players: Some(6), ..listing(registered_id(rng)) };
    if rng.bool() {
        return usual;
    }
    Register {
        land_type: build(rng).into(),
        region: region(rng).into(),
        labels: some_labels(rng),
        players: pick(rng, &[None, Some(0), Some(3), Some(7)]),
        draining: rng.u8(..5) == 0,
        ..usual
    }
}

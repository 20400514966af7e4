//! Requests and answers that are taken a piece at a time.

use crate::support::*;

#[test]
fn a_file_of_many_pieces_is_refused_whole_or_applied_whole_and_listed_whole() {
    let node = Node::started(&[]);
    let fleet = |number| {
        json!({
            "name": format!("fleet-{number:02}"),
            "node": node.name,
            "process": { "command": ["sleep", "600"] },
            "portRange": { "start": node.ports.first, "end": node.ports.last },
            "env": { "LARGE": "x".repeat(20_000) },
        })
    };
    let mut fleets = Vec::from_iter((0..40).map(fleet));
    let apply = |fleets: &[Value]| node.admin("POST /v1/fleets", json!({ "fleets": fleets }));
    for last in [with(fleet(40), json!({ "node": "missing" })), fleet(0)] {
        fleets.push(last);
        assert_eq!(apply(&fleets).status, 400);
        assert_eq!(node.list("fleets").len(), 0);
        fleets.pop();
    }

    let names = |items: &Value| {
        Vec::from_iter(items.as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    let all = names(&json!(fleets));
    assert_eq!(names(&apply(&fleets).expect(200)["items"]), all);
    assert!((1..40).contains(&node.list("fleets").len()), "a page ends at its size");
    assert_eq!(
        names(&serde_json::from_str(&node.cli(&["get", "fleets", "-o", "json"])).unwrap()),
        all
    );
}

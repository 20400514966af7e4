//! A step of the wall clock is not time that has passed.

use crate::support::*;

fn hours_ahead(time: &Value) -> i64 {
    let shown: jiff::Timestamp = text(time).parse().unwrap();
    (shown.duration_since(jiff::Timestamp::now()).as_secs_f64() / 3600.).round() as i64
}

#[test]
#[ignore = "needs faketime"]
fn a_step_ends_no_match_frees_no_seat_and_does_not_outlast_its_correction() {
    let (clock, mut node) = (FakeClock::at("+0"), Node::on_sqlite(&[]));
    node.env.extend(clock.env());
    node.start();
    node.apply(json!({ "maxSessionSeconds": 3600 }));
    node.active("match");
    node.register("lobby", json!({ "landType": "lobby", "maxPlayers": 4 })).expect(200);
    let place = |node: &Node, group| {
        let request = json!({ "queueKey": "lobby", "groupId": group, "groupSize": 4 });
        node.admin("POST /v1/provisioning/allocate", request).status
    };
    let now = |node: &Node| hours_ahead(&node.admin("GET /v1/overview", json!({})).body["now"]);
    assert_eq!(place(&node, "first"), 200);

    for (steps, (offset, hours)) in (1..).zip([("+2h", 2), ("-2h", -2), ("+0", 0)]) {
        clock.set(offset);
        wait_until("the step to be seen", || node.events("ClockStepped").len() == steps);
        assert_eq!(now(&node), hours);
        assert_eq!(hours_ahead(&node.list("sessions?sessionId=match")[0]["requestedAt"]), hours);
        assert_eq!(node.options("match").body["status"], "ACTIVE");
        assert_eq!(place(&node, "second"), 503);
    }
    node.kill();
    node.start();
    assert_eq!(now(&node), 0);
    assert_eq!(node.options("match").body["status"], "ACTIVE");

    // Put back while no node runs.
    node.kill();
    clock.set("-3h");
    node.start();
    assert_eq!(now(&node), -3);
    assert_eq!(node.options("match").body["status"], "ACTIVE");
}

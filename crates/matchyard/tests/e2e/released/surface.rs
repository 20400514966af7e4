//! The routes, flags, fleet-file fields, resource fields and metrics in `tests/surface.txt`.
//! That file may only grow. `MATCHYARD_ADD_TO_SURFACE=1` adds what is new.

use std::collections::BTreeSet;
use std::fs;

use super::*;

const FILE: &str = "crates/matchyard/tests/surface.txt";

type Surface = BTreeSet<String>;

fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A line for each field, each allowed value and each named type.
fn add_schema(path: &str, schema: &Value, surface: &mut Surface) {
    for (name, field) in entries(&schema["properties"]) {
        surface.insert(format!("{path}.{name}"));
        add_schema(&format!("{path}.{name}"), field, surface);
    }
    let values = items(&schema["enum"]).chain([&schema["const"]]).filter_map(Value::as_str);
    surface.extend(values.map(|value| format!("{path} = {value}")));
    let named = schema["$ref"].as_str().and_then(|it| it.rsplit('/').next());
    surface.extend(named.map(|name| format!("{path}: {name}")));
    let choices = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|it| items(&schema[it]));
    let parts = [&schema["items"], &schema["additionalProperties"]].into_iter().chain(choices);
    parts.filter(|it| it.is_object()).for_each(|part| add_schema(path, part, surface));
}

fn add_routes(node: &Node, surface: &mut Surface) {
    let document = node.request("GET /openapi.json", &[], "").expect(200);
    for (path, methods) in entries(&document["paths"]) {
        for (method, operation) in entries(methods) {
            let route = format!("route {} {path}", method.to_uppercase());
            surface.insert(format!("{route} as {}", text(&operation["operationId"])));
            let parameters = items(&operation["parameters"]);
            surface.extend(parameters.map(|it| format!("{route} takes {}", text(&it["name"]))));
            let body = [(&"body".to_owned(), &operation["requestBody"])];
            for (part, message) in entries(&operation["responses"]).chain(body) {
                for (kind, content) in entries(&message["content"]) {
                    surface.insert(format!("{route} {part} is {kind}"));
                    add_schema(&format!("{route} {part}"), &content["schema"], surface);
                }
            }
        }
    }
    for (name, schema) in entries(&document["components"]["schemas"]) {
        add_schema(&format!("object {name}"), schema, surface);
    }
}

fn add_flags(node: &Node, command: &[&str], surface: &mut Surface) {
    let (help, name) = (node.cli(&[command, &["-h"]].concat()), command.join(" "));
    surface.insert(format!("command {name}").trim().into());
    let flags = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
    let flags = flags.flat_map(|line| line.split([' ', ',']).filter(|it| !it.is_empty()).take(2));
    surface.extend(flags.filter(|it| it.starts_with('-')).map(|it| format!("flag {name} {it}")));
    let variables =
        help.split("[env:").skip(1).filter_map(|rest| rest.trim().split(['=', ']']).next());
    surface.extend(variables.map(|variable| format!("variable {name} {variable}")));

    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|it| !it.starts_with("   "));
    for sub in listed.filter_map(|it| it.split_whitespace().next()).filter(|it| *it != "help") {
        add_flags(node, &[command, &[sub]].concat(), surface);
    }
}

fn surface_of(mut node: Node) -> Surface {
    let mut surface = Surface::new();
    node.start();
    node.apply(json!({}));
    node.active("finished");
    node.release("finished");
    add_routes(&node, &mut surface);
    add_flags(&node, &[], &mut surface);

    let file: Value = serde_json::from_str(&node.cli(&["schema"])).unwrap();
    add_schema("file fleet", &file, &mut surface);
    for (name, block) in entries(&file["definitions"]) {
        add_schema(&format!("file {name}"), block, &mut surface);
    }
    for crd in serde_saphyr::from_multiple::<Value>(&node.cli(&["crds"])).unwrap() {
        for version in items(&crd["spec"]["versions"]) {
            let kind = text(&crd["spec"]["names"]["kind"]);
            let name = format!("resource {} {kind}", text(&version["name"]));
            add_schema(&name, &version["schema"]["openAPIV3Schema"], &mut surface);
        }
    }
    let metrics = crate::monitoring::metrics(&node);
    let metrics = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE "));
    surface.extend(metrics.map(|metric| format!("metric {metric}")));
    surface
}

fn promised() -> Surface {
    fs::read_to_string(in_repository(FILE)).unwrap().lines().map(String::from).collect()
}

#[test]
fn everything_that_was_offered_still_is_and_nothing_is_offered_unlisted() {
    let offered = surface_of(Node::stopped(&[]));
    if setting("MATCHYARD_ADD_TO_SURFACE", 0) == 1 {
        let lines: String = promised().union(&offered).map(|line| format!("{line}\n")).collect();
        fs::write(in_repository(FILE), lines).unwrap();
    }
    let promised = promised();
    let (lost, new) = (Vec::from_iter(&promised - &offered), Vec::from_iter(&offered - &promised));
    assert!(lost.is_empty(), "users rely on these: {lost:#?}");
    assert!(new.is_empty(), "to promise these for good, set MATCHYARD_ADD_TO_SURFACE=1: {new:#?}");
}

#[test]
#[ignore = "needs the released program"]
fn nothing_that_was_released_has_been_taken_off_the_list() {
    let mut node = Node::stopped(&[]);
    node.program = released_program();
    let missing = &surface_of(node) - &promised();
    assert!(missing.is_empty(), "{missing:#?}");
}

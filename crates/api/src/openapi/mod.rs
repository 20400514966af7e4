//! Routes that describe themselves. What the document says of one is read from its handler's
//! signature, so the two cannot drift apart.

mod parts;

use std::sync::Arc;

use axum::Router;
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, on};
use matchyard_core::model::FleetSpec;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{Schema, SchemaGenerator};
use serde_json::{Value, json};

pub(crate) use self::parts::{Bytes, Input, Output, Streamed, Text, With};
use crate::Doors;

/// One route's entry, while it is being written.
pub(crate) struct Operation<'a> {
    pub entry: Value,
    pub requests: &'a mut SchemaGenerator,
    pub replies: &'a mut SchemaGenerator,
}

impl Operation<'_> {
    pub fn reply(
        &mut self,
        status: impl ToString,
        description: &str,
        content: Option<(&str, Value)>,
    ) {
        let reply = &mut self.entry["responses"][status.to_string()];
        *reply = json!({ "description": description });
        content.into_iter().for_each(|(kind, schema)| reply["content"][kind]["schema"] = schema);
    }

    pub fn parameter(&mut self, parameter: Value) {
        let mut all = self.entry["parameters"].as_array().cloned().unwrap_or_default();
        all.push(parameter);
        self.entry["parameters"] = all.into();
    }
}

pub(crate) trait Described<Arguments> {
    fn describe(operation: &mut Operation<'_>);
}

macro_rules! described {
    ($($argument:ident)*) => {
        impl<F: Fn($($argument),*) -> R, R: Future<Output: Output>, $($argument: Input),*> Described<($($argument,)*)> for F {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
                R::Output::describe(operation, 200);
            }
        }
    };
}

described!();
described!(A);
described!(A B);
described!(A B C);
described!(A B C D);
described!(A B C D E);

type Describe = fn(&mut Operation<'_>);

#[derive(Default)]
pub(crate) struct Routes {
    pub router: Router<Arc<Doors>>,
    /// Each with its method, its path, and its id and summary.
    pub operations: Vec<(Method, &'static str, [&'static str; 2], Describe)>,
}

impl Routes {
    /// `line` is a method and a path.
    pub fn add<H, T, A>(
        mut self,
        line: &'static str,
        id: &'static str,
        summary: &'static str,
        handler: H,
    ) -> Routes
    where
        H: Handler<T, Arc<Doors>> + Described<A>,
        T: 'static,
    {
        let (method, path) = line
            .split_once(' ')
            .and_then(|(method, path)| Some((method.parse::<Method>().ok()?, path)))
            .expect(line);
        self.router = self
            .router
            .route(path, on(MethodFilter::try_from(method.clone()).expect(line), handler));
        self.operations.push((method, path, [id, summary], H::describe));
        self
    }

    pub fn merge(mut self, other: Routes) -> Routes {
        self.operations.extend(other.operations);
        Routes { router: self.router.merge(other.router), ..self }
    }

    /// For what is not a route of the API in its own right.
    pub fn and(self, change: impl FnOnce(Router<Arc<Doors>>) -> Router<Arc<Doors>>) -> Routes {
        Routes { router: change(self.router), ..self }
    }

    pub fn document(&self) -> Value {
        let mut requests = SchemaSettings::openapi3().for_deserialize().into_generator();
        let mut replies = SchemaSettings::openapi3().for_serialize().into_generator();
        let mut paths = json!({});
        for (method, path, [id, summary], describe) in &self.operations {
            let entry = json!({ "operationId": id, "summary": summary, "security": [] });
            let mut operation = Operation { entry, requests: &mut requests, replies: &mut replies };
            describe(&mut operation);
            paths[path][method.as_str().to_lowercase()] = operation.entry;
        }
        // A type that goes both ways is described as it is read, which is the wider of the two.
        let mut schemas = replies.take_definitions(true);
        schemas.extend(requests.take_definitions(true));
        let mut document = json!({
            "openapi": "3.0.3",
            "info": { "title": "Matchyard", "version": env!("CARGO_PKG_VERSION") },
            "paths": paths,
            "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
        });
        suit_generators(&mut document);
        document
    }
}

/// A documented variant makes its enum a `oneOf`, for which generators write a class for each value.
/// And some cannot give a default to a field that is an object of its own.
fn suit_generators(value: &mut Value) {
    if value.get("allOf").is_some() && value["default"].is_object() {
        value.as_object_mut().map(|it| it.remove("default"));
    }
    let values =
        |choice: &Value| choice["enum"].as_array().filter(|_| choice["type"] == "string").cloned();
    let merged = value
        .get("oneOf")
        .and_then(Value::as_array)
        .and_then(|all| all.iter().map(values).collect::<Option<Vec<_>>>());
    match (value, merged) {
        (Value::Object(schema), Some(merged)) => {
            schema.remove("oneOf");
            schema.extend([
                ("type".into(), "string".into()),
                ("enum".into(), merged.concat().into()),
            ]);
        }
        (Value::Object(fields), None) => fields.values_mut().for_each(suit_generators),
        (Value::Array(items), _) => items.iter_mut().for_each(suit_generators),
        _ => {}
    }
}

/// For editors.
pub fn fleet_file_schema() -> Value {
    // A fleet file takes `1.10` and `true` as text, wherever text is wanted.
    let as_written = RecursiveTransform(|schema: &mut Schema| {
        let is_text =
            schema.get("type").is_some_and(|it| it == "string" || *it == json!(["string", "null"]));
        if is_text && ["enum", "const", "pattern"].iter().all(|it| schema.get(*it).is_none()) {
            schema.insert("type".into(), json!(["string", "number", "boolean"]));
        }
    });
    let generator = SchemaSettings::draft07().with_transform(as_written).into_generator();
    let mut schema = generator.into_root_schema_for::<FleetSpec>().to_value();
    schema["title"] = "A Matchyard fleet".into();
    schema["required"] = json!(["name"]);
    schema["properties"].as_object_mut().map(|it| it.remove("kubernetes"));
    schema["definitions"].as_object_mut().map(|it| it.remove("KubernetesSpec"));
    schema
}

//! The Agones allocation service, by REST and by gRPC. Its errors are gRPC statuses.

use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use matchyard_agones::{Code, Message, Status, allocation, error_reply};
use serde_json::{Value, json};

use crate::access::{Allowed, to};
use crate::extract::Body;
use crate::openapi::{Operation, Output, Routes};
use crate::wire::Error;

type Caller = Allowed<to::AllocateAsAgones>;

pub(super) fn routes() -> Routes {
    Routes::default()
        .add(
            "POST /gameserverallocation",
            "allocateGameServer",
            "Agones's allocation, by selectors",
            by_rest,
        )
        .and(|routes| routes.route(allocation::GRPC_PATH, post(by_grpc)))
}

/// The .proto file describes it, and its request.
struct RestReply(Response);

impl IntoResponse for RestReply {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Output for RestReply {
    fn describe(operation: &mut Operation<'_>, status: u16) {
        let (request, reply) = allocation::method().json_schemas();
        operation.entry["requestBody"]["content"]["application/json"]["schema"] = request;
        operation.parameter(
            json!({ "name": "Idempotency-Key", "in": "header", "schema": { "type": "string" } }),
        );
        operation.reply(status, "Done.", Some(("application/json", reply)));
        let fields = json!({ "code": { "type": "integer" }, "message": { "type": "string" } });
        let error =
            json!({ "type": "object", "required": ["code", "message"], "properties": fields });
        operation.reply(
            "default",
            "A gRPC status. 429 means that no server matches.",
            Some(("application/json", error)),
        );
    }
}

async fn by_rest(
    caller: Result<Caller, Error>,
    headers: HeaderMap,
    body: Result<Body<Value, 1024>, Error>,
) -> RestReply {
    let is_too_large =
        caller.is_ok() && body.as_ref().is_err_and(|error| error.code == "BODY_TOO_LARGE");
    let answer = async {
        let (caller, Body(json), method) =
            (caller.map_err(status)?, body.map_err(status)?, allocation::method());
        let reply = allocate(caller, &headers, method.request(json, true)?).await?;
        Ok(Json(method.reply(reply)?.to_json()))
    };
    RestReply(match answer.await {
        Ok(reply) => reply.into_response(),
        Err(status) if is_too_large => {
            (StatusCode::PAYLOAD_TOO_LARGE, error_reply(&status)).into_response()
        }
        Err(status) => error_reply(&status),
    })
}

async fn by_grpc(caller: Result<Caller, Error>, request: Request) -> Response {
    let headers = request.headers().clone();
    match caller {
        Ok(caller) => {
            allocation::serve_grpc(request, async move |it| allocate(caller, &headers, it).await)
                .await
        }
        Err(error) => allocation::grpc_refusal(status(error)),
    }
}

async fn allocate(caller: Caller, headers: &HeaderMap, request: Message) -> Result<Value, Status> {
    let key = headers.get("idempotency-key").map(|key| str::from_utf8(key.as_bytes())).transpose();
    let key = key.map_err(|_| Status::invalid_argument("`Idempotency-Key` must be UTF-8"))?;
    let committed = caller.control.execute(allocation::command(&request, key)?).await;
    let matched = committed.map_err(status)?.inspect_err(|it| caller.control.note_refusal(it));
    Ok(allocation::reply(matched.map_err(status)?))
}

fn status(error: impl Into<Error>) -> Status {
    let Error { code, message, .. } = error.into();
    let code = match &*code {
        "INVALID_REQUEST" => Code::InvalidArgument,
        "BODY_TOO_LARGE" => Code::OutOfRange,
        "UNAUTHORIZED" => Code::Unauthenticated,
        "FORBIDDEN" => Code::PermissionDenied,
        "CONFLICT" => Code::AlreadyExists,
        "PROVISIONING_FAILED" => Code::ResourceExhausted,
        "REQUEST_TIMEOUT" => Code::DeadlineExceeded,
        _ => Code::Unavailable,
    };
    Status::new(code, message)
}

//! The allocation service's requests as commands of the core, and its replies.

mod request;

use std::time::Duration;

use axum::extract::Request;
use axum::response::Response;
use matchyard_view::Matched;
use serde_json::{Value, json};
use tonic::Status;

pub use self::request::command;
use crate::message::whereabouts_and_counts;
use crate::{Message, Method, grpc};

pub const GRPC_PATH: &str = "/allocation.AllocationService/Allocate";
const REQUEST_PATIENCE: Duration = Duration::from_secs(10);

pub fn method() -> Method {
    Method::find("allocation.AllocationService", "Allocate").expect("allocation.proto has it")
}

pub async fn serve_grpc<F>(
    request: Request,
    allocate: impl FnOnce(Message) -> F + Send + 'static,
) -> Response
where
    F: Future<Output = Result<Value, Status>> + Send,
{
    grpc::serve(method(), request, |requests| async move {
        let message = tokio::time::timeout(REQUEST_PATIENCE, grpc::first(requests)).await;
        let message =
            message.map_err(|_| Status::deadline_exceeded("the request did not arrive"))??;
        allocate(message).await.map(grpc::only)
    })
    .await
}

pub fn grpc_refusal(status: Status) -> Response {
    grpc::refusal(status)
}

pub fn reply(Matched { server, node_name }: Matched) -> Value {
    let metadata = server.complete(&server.state.metadata);
    let mut reply = whereabouts_and_counts(&server, &metadata);
    reply["gameServerName"] = json!(server.name);
    reply["nodeName"] = node_name.into();
    reply["source"] = "local".into();
    reply["metadata"] = json!({ "labels": metadata.labels, "annotations": metadata.annotations });
    reply
}

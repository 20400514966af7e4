//! A running game's console and what it takes of its machine, and the files that it leaves.

use axum::Json;
use futures_util::{StreamExt, stream};
use matchyard_control::Usage;
use matchyard_control::backend::KeptFiles;
use matchyard_core::model::Refusal;
use schemars::JsonSchema;
use serde::Deserialize;

use super::logs::Whose;
use crate::access::{Allowed, to};
use crate::extract::Body;
use crate::openapi::{Bytes, Routes, With};
use crate::query::Query;
use crate::wire::Error;
use crate::wire::admin::ConsoleLine;

const MOST_SERVERS_SHOWN: usize = 1000;

pub(super) fn routes() -> Routes {
    Routes::default()
        .add(
            "POST /v1/servers/console",
            "typeOnConsole",
            "Types a line on a server's console",
            console,
        )
        .add(
            "GET /v1/servers/usage",
            "getUsage",
            "The CPU and memory of the heaviest 1,000 processes and containers",
            usage,
        )
        .add("GET /v1/files", "listFiles", "The files that a gone server has left", files)
        .add(
            "GET /v1/files/content",
            "getFile",
            "One of the files that a gone server has left",
            file,
        )
}

async fn console(
    service: Allowed<to::Administer>,
    Body(ConsoleLine { server_id, line }): Body<ConsoleLine>,
) -> Result<With<204, ()>, Error> {
    Ok(With(service.control.type_line(server_id.into(), &line).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct WhoseUsage {
    /// Only this server.
    server_id: Option<String>,
    /// Only this fleet's.
    fleet: Option<String>,
}

async fn usage(
    service: Allowed<to::View>,
    Query(WhoseUsage { server_id, fleet }): Query<WhoseUsage>,
) -> Result<Json<Usage>, Error> {
    let _place = service.control.place_to_wait()?;
    let mut usage = service.control.usage(server_id.as_deref().map(Into::into)).await?;
    usage.items.retain(|it| {
        server_id.as_ref().is_none_or(|id| **id == *it.server_id)
            && fleet.as_ref().is_none_or(|name| *name == it.fleet)
    });
    usage.items.truncate(MOST_SERVERS_SHOWN);
    Ok(Json(usage))
}

async fn files(
    service: Allowed<to::View>,
    Query(whose): Query<Whose>,
) -> Result<Json<KeptFiles>, Error> {
    let server = service.control.read(|reader| whose.find_server(reader)).await?;
    Ok(Json(service.control.files(server).await?))
}

#[derive(Deserialize, JsonSchema)]
struct WhichFile {
    /// As the listing gives it.
    path: String,
}

/// For admins, since a dump holds the server's `env`.
async fn file(
    service: Allowed<to::Administer>,
    Query(whose): Query<Whose>,
    Query(WhichFile { path }): Query<WhichFile>,
) -> Result<Bytes, Error> {
    let (control, place) = (service.control.clone(), service.control.place_to_wait()?);
    let server = control.read(|reader| whose.find_server(reader)).await?;
    let number = control.files(server.clone()).await?.items.iter().position(|it| it.path == path);
    let number = number
        .ok_or_else(|| Refusal::NotFound(format!("server {server:?} has left no file {path:?}")))?;
    // Read before the reply begins, so that what is wrong can be said.
    let first = control.file(server.clone(), number, 0).await?;
    let rest = stream::try_unfold((first.len() as u64, place), move |(offset, place)| {
        let (control, server) = (control.clone(), server.clone());
        async move {
            let bytes = control.file(server, number, offset).await?;
            let next = (offset + bytes.len() as u64, place);
            Ok::<_, Error>((!bytes.is_empty()).then_some((bytes, next)))
        }
    });
    Ok(Bytes(axum::body::Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

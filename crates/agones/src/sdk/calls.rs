//! What each of the SDK's methods does, whether it came by gRPC or by REST.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use matchyard_core::model::Seconds;
use matchyard_core::model::sdk::{self, Call, List, MetadataEdit, SdkMetadata};
use serde::Deserialize;
use serde_json::{Value, json};
use tonic::Status;

use super::hub::{SdkHub, State, status_of};
use crate::grpc::Replies;
use crate::message::whereabouts_and_counts;
use crate::{Message, Method};

/// Keeps what a game sets apart from what others do.
const OWN_PREFIX: &str = "agones.dev/sdk-";
const MAX_WATCHES: usize = 256;

/// The fields of every request. Each method has a few of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    key: String,
    name: String,
    value: String,
    seconds: i64,
    count: i64,
    #[serde(rename = "playerID")]
    player: String,
    #[serde(rename = "counterUpdateRequest")]
    counter: Option<CounterChange>,
    list: Option<NamedList>,
    update_mask: Option<Mask>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CounterChange {
    name: String,
    count: Option<i64>,
    capacity: Option<i64>,
    count_diff: i64,
}

#[derive(Deserialize)]
struct NamedList {
    name: String,
    capacity: i64,
    values: Vec<String>,
}

#[derive(Deserialize)]
struct Mask {
    paths: Vec<String>,
}

impl SdkHub {
    pub async fn answer(&self, method: &Method, request: &Message) -> Result<Value, Status> {
        if method.name() == "Health" {
            self.pinged.notify_one();
            return Ok(json!({}));
        }
        let fields: Fields = request.read()?;
        self.introduced().await;
        let Fields { name, value, player, .. } = &fields;
        let is_in = |metadata: &SdkMetadata| {
            metadata.players.as_ref().is_some_and(|it| it.values.contains(player))
        };
        let is_changed = |before: &SdkMetadata, after: &SdkMetadata| json!({ "bool": is_in(before) != is_in(after) });
        let players =
            || self.state.borrow().metadata.players.clone().unwrap_or(List::with_capacity(0));
        match method.name() {
            "GetGameServer" => Ok(game_server(&self.state.borrow())),
            "GetCounter" => counter(&self.state.borrow().metadata, name),
            "GetList" => list(&self.state.borrow().metadata, name),
            "UpdateCounter" => {
                let (name, edit) = counter_edit(fields.counter)?;
                self.make(Call::Edit(edit), |_, metadata| counter(metadata, &name)).await?
            }
            "UpdateList" => {
                let (name, edit) = list_edit(fields.list, fields.update_mask)?;
                self.make(Call::Edit(edit), |_, metadata| list(metadata, &name)).await?
            }
            "AddListValue" => {
                let edit = MetadataEdit::AddValue { name: name.clone(), value: value.clone() };
                self.make(Call::Edit(edit), |_, metadata| list(metadata, name)).await?
            }
            "RemoveListValue" => {
                let edit = MetadataEdit::RemoveValue { name: name.clone(), value: value.clone() };
                self.make(Call::Edit(edit), |_, metadata| list(metadata, name)).await?
            }
            "PlayerConnect" => {
                self.make(Call::Edit(MetadataEdit::Connect(player.clone())), is_changed).await
            }
            "PlayerDisconnect" => {
                self.make(Call::Edit(MetadataEdit::Disconnect(player.clone())), is_changed).await
            }
            "IsPlayerConnected" => Ok(json!({ "bool": is_in(&self.state.borrow().metadata) })),
            "GetConnectedPlayers" => Ok(json!({ "list": players().values })),
            "GetPlayerCount" => Ok(json!({ "count": players().values.len() })),
            "GetPlayerCapacity" => Ok(json!({ "count": players().capacity })),
            other => self.make(plain_call(other, fields)?, |_, _| json!({})).await,
        }
    }

    /// The server now, and again whenever it differs.
    pub fn watch(self: &Arc<SdkHub>) -> Result<Replies, Status> {
        if self.state.receiver_count() >= MAX_WATCHES {
            return Err(Status::resource_exhausted(format!(
                "at most {MAX_WATCHES} watches can be open"
            )));
        }
        let changes =
            stream::unfold((self.state.subscribe(), Value::Null), async |(mut states, shown)| {
                let is_new =
                    |state: &State| state.snapshot.is_some() && game_server(state) != shown;
                let next = game_server(&*states.wait_for(is_new).await.ok()?);
                Some((Ok(next.clone()), (states, next)))
            });
        Ok(changes.boxed())
    }
}

/// Those whose reply is empty.
fn plain_call(
    method: &str,
    Fields { key, value, seconds, count, .. }: Fields,
) -> Result<Call, Status> {
    let own_key = || {
        sdk::check_key(&key)
            .map(|()| format!("{OWN_PREFIX}{key}"))
            .map_err(Status::invalid_argument)
    };
    Ok(match method {
        "Ready" => Call::Ready,
        "Allocate" => Call::Allocate,
        "Shutdown" => Call::Shutdown,
        "Reserve" => {
            Call::Reserve(Seconds::try_from(seconds as f64).map_err(Status::out_of_range)?)
        }
        "SetLabel" => {
            sdk::check_label_value(&value).map_err(Status::invalid_argument)?;
            Call::Edit(MetadataEdit::Label { key: own_key()?, value })
        }
        "SetAnnotation" => Call::Edit(MetadataEdit::Annotation { key: own_key()?, value }),
        "SetPlayerCapacity" => Call::Edit(MetadataEdit::PlayerCapacity(count)),
        _ => return Err(Status::unimplemented(format!("{method} is not supported"))),
    })
}

fn counter_edit(change: Option<CounterChange>) -> Result<(String, MetadataEdit), Status> {
    match change {
        None | Some(CounterChange { count: None, capacity: None, count_diff: 0, .. }) => {
            Err(Status::invalid_argument(
                "the update must have a `count`, a `capacity` or a `countDiff`",
            ))
        }
        Some(CounterChange { name, count, capacity, count_diff: difference }) => {
            Ok((name.clone(), MetadataEdit::Counter { name, capacity, count, difference }))
        }
    }
}

fn list_edit(
    list: Option<NamedList>,
    mask: Option<Mask>,
) -> Result<(String, MetadataEdit), Status> {
    let missing = || Status::invalid_argument("the update must have a `list` and an `update_mask`");
    let (NamedList { name, capacity, values }, Mask { paths }) =
        list.zip(mask).ok_or_else(missing)?;
    if paths.iter().any(|path| !["name", "capacity", "values"].contains(&&**path)) {
        return Err(Status::invalid_argument("`update_mask` may name `capacity` and `values`"));
    }
    let names = |field: &str| paths.iter().any(|path| path == field);
    let (capacity, values) =
        (names("capacity").then_some(capacity), names("values").then_some(values));
    Ok((name.clone(), MetadataEdit::List { name, capacity, values }))
}

fn counter(metadata: &SdkMetadata, name: &str) -> Result<Value, Status> {
    let counter = metadata.counter(name).map_err(status_of)?;
    Ok(json!({ "name": name, "count": counter.count, "capacity": counter.capacity }))
}

fn list(metadata: &SdkMetadata, name: &str) -> Result<Value, Status> {
    let list = metadata.list(name).map_err(status_of)?;
    Ok(json!({ "name": name, "capacity": list.capacity, "values": list.values }))
}

fn game_server(state: &State) -> Value {
    let Some(server) = &state.snapshot else { return json!({}) };
    let (metadata, health) = (server.complete(&state.metadata), server.health);
    let mut status = whereabouts_and_counts(server, &metadata);
    status["state"] = json!(state.stage());
    if let Some(List { capacity, values }) = &metadata.players {
        status["players"] = json!({ "count": values.len(), "capacity": capacity, "ids": values });
    }
    let whole = |span: Seconds| span.duration().as_secs_f64().ceil() as i32;
    json!({
        "object_meta": {
            "name": server.name,
            "namespace": server.namespace.as_deref().unwrap_or("default"),
            "uid": server.name,
            "resource_version": (server.state.turn + state.last_number).to_string(),
            "generation": 1,
            "creation_timestamp": server.created_at.0 / 1000,
            "labels": metadata.labels,
            "annotations": metadata.annotations,
        },
        "spec": { "health": {
            "disabled": health.disabled,
            "period_seconds": whole(health.period_seconds),
            "failure_threshold": health.failure_threshold,
            "initial_delay_seconds": whole(health.initial_delay_seconds),
        } },
        "status": status,
    })
}

//! The provisioning door: seats for a whole group, now or not at all.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::capacity::crashing;
use crate::command::{Command, choose_namespace};
use crate::model::text::{MAX_ID_BYTES, check_id, check_labels, url_host};
use crate::model::{
    FleetKey, Group, Invalid, Labels, Refusal, Scheme, Server, ServerKey, Session, SessionKey,
    Text, Timestamp, WalkIns, expand,
};
use crate::placement::{Destination, PlacementRequest, destination};
use crate::state::{State, Transaction};
use crate::steps::assignments::{assignment_expiry, renew};
use crate::steps::queues::{ANY_GROUP, expect_group, note_overflow, stop_expecting};
use crate::steps::sessions::{new_session, seat};

pub const MAX_GROUP_SIZE: u32 = 1_000_000;
/// A `landId` is a session id, and needs room for its unique part.
const MAX_LAND_TYPE_BYTES: usize = MAX_ID_BYTES - 13;

const URL_VALUE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Clone, Debug, Default)]
pub struct AllocateGroup {
    pub queue_key: String,
    pub group_id: Text,
    pub size: u32,
    pub region: Option<String>,
    pub namespace: Option<Text>,
    pub constraints: Labels,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub server_id: Text,
    pub land_id: Text,
    pub connect_url: String,
    pub expires_at: Option<Timestamp>,
    pub region: Text,
    pub labels: Labels,
}

impl Command for AllocateGroup {
    type Reply = Result<Assignment, Refusal>;

    fn run(self, tx: &mut Transaction) -> Self::Reply {
        let (land_type, key_region) =
            self.queue_key.split_once(':').unwrap_or((&self.queue_key, ""));
        self.validate(land_type)?;
        if let Some(&session) = tx.index.group_ids.get(&self.group_id) {
            if tx.session(session).is_outside(self.namespace.as_deref()) {
                let id = &self.group_id;
                return Err(Refusal::Conflict(format!(
                    "group {id:?} has an assignment in another namespace"
                )));
            }
            renew(tx, session);
            return Ok(assignment(tx, session));
        }

        let preferred = self.region.as_deref().unwrap_or(key_region);
        let mut regions: Vec<Text> = tx.regions_of(land_type).map(Text::from).collect();
        if regions.is_empty() {
            let known = tx.known_builds();
            return Err(Refusal::NoRoom(format!(
                "land type {land_type:?} is unknown; known: {known}"
            )));
        }
        regions.sort_by_key(|region| **region != *preferred);
        // A fallback to another region must not be one to another namespace.
        let deciding = if self.namespace.is_none() && *regions[0] == *preferred {
            &regions[..1]
        } else {
            &regions
        };
        let pools = deciding.iter().filter_map(|region| tx.index.pool(land_type, region));
        let namespace = choose_namespace(tx, pools, self.namespace.as_deref())?;
        let request = |region| PlacementRequest {
            build: land_type,
            region,
            namespace: namespace.as_deref(),
            seats: self.size,
            labels: &self.constraints,
            group: Some(&self.group_id),
        };

        let found = regions
            .iter()
            .filter_map(|region| Some((request(region), destination(tx, request(region))?)));
        // The preferred region's server; else the least loaded registered one; else a fleet's.
        let best = found.min_by_key(|(request, destination)| match destination {
            Destination::Server(_) if request.region == preferred => (0, (0, 0)),
            Destination::Server(server) => {
                registered_rank(tx, *server).map_or((2, (0, 0)), |rank| (1, rank))
            }
            Destination::Fleet(_) => (3, (0, 0)),
        });
        let asleep = match destination(tx, request(preferred)) {
            Some(Destination::Fleet(fleet)) => Some(fleet),
            _ => None,
        };
        let grower = match best {
            Some((request, destination)) => {
                note_overflow(tx, request, destination);
                match destination {
                    Destination::Server(server) => {
                        let assignment = assign(tx, &self, request, server);
                        // Or a region that has scaled to zero would be passed over for ever.
                        asleep
                            .into_iter()
                            .for_each(|fleet| expect_group(tx, fleet, ANY_GROUP, self.size));
                        return Ok(assignment);
                    }
                    Destination::Fleet(fleet) => Some(fleet),
                }
            }
            // So that a full fleet shows what holds it back.
            None => regions.iter().find_map(|region| full_fleet_for(tx, request(region))),
        };
        grower.into_iter().for_each(|fleet| expect_group(tx, fleet, &self.group_id, self.size));
        let hope = match grower.and_then(|fleet| crashing(tx, fleet)) {
            Some((_, cause)) => format!("; its fleet is crashing: {cause}"),
            None if best.is_some() => "; one is starting, so ask again".into(),
            None => String::new(),
        };
        let constrained =
            if self.constraints.is_empty() { "" } else { " that meets the constraints" };
        Err(Refusal::NoRoom(format!(
            "no server of land type {land_type:?}{constrained} has room for a group of {}{hope}",
            self.size
        )))
    }
}

impl AllocateGroup {
    fn validate(&self, land_type: &str) -> Result<(), Invalid> {
        check_id(&self.queue_key).map_err(Invalid::at("queueKey"))?;
        let rule = "must start with a land type of 1 to 243 bytes, as in \"standard:asia\"";
        Invalid::unless((1..=MAX_LAND_TYPE_BYTES).contains(&land_type.len()), "queueKey", rule)?;
        check_id(&self.group_id).map_err(Invalid::at("groupId"))?;
        let rule = "must be a whole number from 1 to 1000000";
        Invalid::unless((1..=MAX_GROUP_SIZE).contains(&self.size), "groupSize", rule)?;
        self.region.as_deref().map_or(Ok(()), check_id).map_err(Invalid::at("region"))?;
        check_labels(&self.constraints).map_err(Invalid::at("constraints"))
    }
}

fn registered_rank(state: &State, server: ServerKey) -> Option<(u32, u32)> {
    state
        .server(server)
        .registration()
        .and(state.index.entries[&server].offer)
        .map(|offer| offer.rank)
}

fn full_fleet_for(state: &State, request: PlacementRequest<'_>) -> Option<FleetKey> {
    let mut fleets = state.index.pool(request.build, request.region)?.fleet_keys();
    let first = fleets.find(|key| request.suits(state, state.fleet(*key)));
    first.filter(|key| state.fleet(*key).expected_groups.is_empty())
}

fn assign(
    tx: &mut Transaction,
    group: &AllocateGroup,
    request: PlacementRequest<'_>,
    server: ServerKey,
) -> Assignment {
    stop_expecting(tx, request.build, &group.group_id, server);
    note_walk_ins(tx, server);
    let land_id = tx.fresh_id(request.build, ':');
    let mut session = new_session(tx, land_id, request.build.into(), request.region.into());
    session.namespace = request.namespace.map(Text::from);
    let expires_at = assignment_expiry(tx, server);
    session.group =
        Some(Box::new(Group { id: group.group_id.clone(), size: group.size, expires_at }));
    let key = session.key;
    seat(tx, session, server);
    assignment(tx, key)
}

/// Without this, players that hold no seat would be taken for the group that is now placed.
fn note_walk_ins(tx: &mut Transaction, key: ServerKey) {
    let (server, counted) = (tx.server(key), tx.moment());
    let unseated =
        u64::from(server.players.unwrap_or(0)).saturating_sub(tx.index.occupancy(key).held_seats);
    let players = server.walk_ins.as_ref().map_or(0, |known| known.players).max(unseated as u32);
    if players > 0 && tx.seats(server).is_some() {
        tx.edit_server(key, |server| {
            server.walk_ins = Some(Box::new(WalkIns { players, counted }))
        });
    }
}

/// Built afresh each time, so that it never carries an address that the server has left.
fn assignment(state: &State, key: SessionKey) -> Assignment {
    let session = state.session(key);
    let server = state.server(session.server().expect("an ACTIVE session has a server"));
    Assignment {
        server_id: server.id.clone(),
        land_id: session.id.clone(),
        connect_url: connect_url(state, server, session),
        expires_at: session.group.as_ref().and_then(|group| group.expires_at),
        region: session.region.clone(),
        labels: state.labels(server).clone(),
    }
}

fn connect_url(state: &State, server: &Server, session: &Session) -> String {
    let encode = |value: &str| utf8_percent_encode(value, URL_VALUE).to_string();
    let address = state.address(server);
    let (host, land_type) = (url_host(&address.host), encode(&session.build));
    let land_id = format!("{land_type}{}", &session.id[session.build.len()..]);

    if let Some(launched) = server.launched()
        && let Some(template) = &state.revision_of(launched).connect_url
    {
        let variables = state.revision_of(launched).variables(&server.id, &launched.ports);
        return expand(template, |name| match name {
            "HOST" => Some(host.to_string()),
            "LAND_TYPE" => Some(land_type.clone()),
            "LAND_ID" => Some(land_id.clone()),
            _ => variables.get(name).map(|value| encode(value)),
        });
    }
    let scheme =
        server.registration().map_or(Scheme::usual_for(address.port), |it| it.details.scheme);
    format!("{}://{host}:{}/game/{land_type}?landId={land_id}", scheme.name(), address.port)
}

//! The provisioning door: seats for a whole group, now or not at all.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Command, Refusal};
use crate::plan::{Destination, PlacementRequest};
use crate::text::{MAX_ID_BYTES, check_id, check_labels, url_host};
use crate::*;

const ASSIGNMENT_LASTS: Seconds = Seconds::whole(3600);
/// A refused group is expected back for between this long and twice as long.
const GROUP_EXPECTED_FOR: Seconds = Seconds::whole(5);
/// Stands for the next group that prefers a fleet's region. No real group has an empty id.
pub(super) const ANY_GROUP: &str = "";
const MAX_EXPECTED_GROUPS: usize = 256;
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

    fn run(self, core: &mut Core) -> Self::Reply {
        let (land_type, key_region) =
            self.queue_key.split_once(':').unwrap_or((&self.queue_key, ""));
        self.validate(land_type)?;
        if let Some(&session) = core.index.group_ids.get(&self.group_id) {
            if core.session(session).is_outside(self.namespace.as_deref()) {
                let id = &self.group_id;
                return Err(Refusal::Conflict(format!(
                    "group {id:?} has an assignment in another namespace"
                )));
            }
            return Ok(core.renew(session));
        }

        let preferred = self.region.as_deref().unwrap_or(key_region);
        let mut regions: Vec<Text> = core.regions_of(land_type).map(Text::from).collect();
        if regions.is_empty() {
            let known = core.known_builds();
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
        let pools = deciding.iter().filter_map(|region| core.index.pool(land_type, region));
        let namespace = core.choose_namespace(pools, self.namespace.as_deref())?;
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
            .filter_map(|region| Some((request(region), core.destination(request(region))?)));
        // The preferred region's server; else the least loaded registered one; else a fleet's.
        let best = found.min_by_key(|(request, destination)| match destination {
            Destination::Server(_) if request.region == preferred => (0, (0, 0)),
            Destination::Server(server) => {
                core.registered_rank(*server).map_or((2, (0, 0)), |rank| (1, rank))
            }
            Destination::Fleet(_) => (3, (0, 0)),
        });
        let asleep = match core.destination(request(preferred)) {
            Some(Destination::Fleet(fleet)) => Some(fleet),
            _ => None,
        };
        let grower = match best {
            Some((request, destination)) => {
                core.note_overflow(request, destination);
                match destination {
                    Destination::Server(server) => {
                        let assignment = core.assign(&self, request, server);
                        // Or a region that has scaled to zero would be passed over for ever.
                        asleep
                            .into_iter()
                            .for_each(|fleet| core.expect_group(fleet, ANY_GROUP, self.size));
                        return Ok(assignment);
                    }
                    Destination::Fleet(fleet) => Some(fleet),
                }
            }
            // So that a full fleet shows what holds it back.
            None => regions.iter().find_map(|region| core.full_fleet_for(request(region))),
        };
        grower.into_iter().for_each(|fleet| core.expect_group(fleet, &self.group_id, self.size));
        let hope = match grower.and_then(|fleet| core.crashing(fleet)) {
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

impl Core {
    fn registered_rank(&self, server: ServerKey) -> Option<(u32, u32)> {
        self.server(server)
            .registration()
            .and(self.index.facts[&server].offer)
            .map(|offer| offer.rank)
    }

    fn full_fleet_for(&self, request: PlacementRequest<'_>) -> Option<FleetKey> {
        let mut fleets = self.index.pool(request.build, request.region)?.fleet_keys();
        let first = fleets.find(|key| request.suits(&self.fleet(*key).spec));
        first.filter(|key| self.fleet(*key).expected_groups.is_empty())
    }

    pub(super) fn expect_group(&mut self, fleet: FleetKey, group: &str, size: u32) {
        let (expected, now) = (&self.fleet(fleet).expected_groups, self.now);
        // Renewed only when half has passed, so that eager retries write nothing.
        let worth_writing = match expected.get(group) {
            Some(known) => known.until < now + GROUP_EXPECTED_FOR,
            None => expected.len() < MAX_EXPECTED_GROUPS,
        };
        if worth_writing {
            let entry =
                ExpectedGroup { size, until: now + GROUP_EXPECTED_FOR + GROUP_EXPECTED_FOR };
            self.edit_fleet(fleet, |fleet| _ = fleet.expected_groups.insert(group.into(), entry));
        }
    }

    fn assign(
        &mut self,
        group: &AllocateGroup,
        request: PlacementRequest<'_>,
        server: ServerKey,
    ) -> Assignment {
        self.stop_expecting(request.build, &group.group_id, server);
        self.note_walk_ins(server);
        let land_id = self.fresh_id(request.build, ':');
        let mut session = self.new_session(land_id, request.build.into(), request.region.into());
        session.namespace = request.namespace.map(Text::from);
        let expires_at = self.assignment_expiry(server);
        session.group =
            Some(Box::new(Group { id: group.group_id.clone(), size: group.size, expires_at }));
        let key = session.key;
        self.seat(session, server);
        self.assignment(key)
    }

    pub(super) fn stop_expecting(&mut self, land_type: &str, group: &str, server: ServerKey) {
        let chosen = self.server(server).launched().map(|launched| launched.fleet);
        // The others may fit beside this group. Those that do not will say so when they ask again.
        let is_shared = self.place_on(server) == SessionPlace::Guest(server);
        let pools = self.index.pools.get(land_type).into_iter().flat_map(BTreeMap::values);
        let fleets = pools.flat_map(|pool| pool.fleet_keys());
        let expecting: Vec<_> =
            fleets.filter(|key| !self.fleet(*key).expected_groups.is_empty()).collect();
        for key in expecting {
            self.edit_fleet(key, |fleet| {
                let is_served = |id: &str| {
                    id == group || (chosen == Some(key) && (is_shared || id == ANY_GROUP))
                };
                fleet.expected_groups.retain(|id, _| !is_served(id));
            });
        }
    }

    /// Without this, players that hold no seat would be taken for the group that is now placed.
    fn note_walk_ins(&mut self, key: ServerKey) {
        let (server, counted) = (self.server(key), self.moment());
        let unseated = u64::from(server.players.unwrap_or(0))
            .saturating_sub(self.index.occupancy(key).held_seats);
        let players =
            server.walk_ins.as_ref().map_or(0, |known| known.players).max(unseated as u32);
        if players > 0 && self.seats(server).is_some() {
            self.edit_server(key, |server| {
                server.walk_ins = Some(Box::new(WalkIns { players, counted }))
            });
        }
    }

    /// Without a count, nothing could tell an abandoned server from a long match.
    fn assignment_expiry(&self, server: ServerKey) -> Option<Timestamp> {
        let launched = self.server(server).launched();
        let expires = launched.is_none_or(|launched| self.spec_of(launched).probe.counts_players());
        expires.then_some(self.now + ASSIGNMENT_LASTS)
    }

    fn renew(&mut self, key: SessionKey) -> Assignment {
        let expires_at =
            self.session(key).server().and_then(|server| self.assignment_expiry(server));
        self.edit_session(key, |session| {
            session.group.iter_mut().for_each(|group| group.expires_at = expires_at);
        });
        self.assignment(key)
    }

    /// The players may still be there, so a server that the group owned is drained, not stopped.
    pub(crate) fn expire_assignment(&mut self, key: SessionKey) {
        // The fleet may have changed to a probe that gives no count.
        if self.session(key).server().and_then(|server| self.assignment_expiry(server)).is_none() {
            self.renew(key);
            return;
        }
        if let SessionPlace::Owner(server) = self.hand_on_ownership(key) {
            self.drain_server(server, DrainCause::AssignmentExpired, "its assignment expired");
            self.edit_session(key, |session| session.place = SessionPlace::Guest(server));
        }
        self.end_session(key, Reason::new(ReasonCode::AssignmentExpired, "the assignment expired"));
    }

    /// Built afresh each time, so that it never carries an address that the server has left.
    fn assignment(&self, key: SessionKey) -> Assignment {
        let session = self.session(key);
        let server = self.server(session.server().expect("an ACTIVE session has a server"));
        Assignment {
            server_id: server.id.clone(),
            land_id: session.id.clone(),
            connect_url: self.connect_url(server, session),
            expires_at: session.group.as_ref().and_then(|group| group.expires_at),
            region: session.region.clone(),
            labels: self.labels(server).clone(),
        }
    }

    fn connect_url(&self, server: &Server, session: &Session) -> String {
        let encode = |value: &str| utf8_percent_encode(value, URL_VALUE).to_string();
        let address = self.address(server);
        let (host, land_type) = (url_host(&address.host), encode(&session.build));
        let land_id = format!("{land_type}{}", &session.id[session.build.len()..]);

        if let Some(launched) = server.launched()
            && let Some(template) = &self.spec_of(launched).connect_url
        {
            let variables = self.spec_of(launched).variables(&server.id, &launched.ports);
            return spec::expand(template, |name| match name {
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
}

//! Servers that register themselves, and stay for as long as they keep doing so.

use std::net::{IpAddr, Ipv6Addr};

use super::{Authority, Command, Refusal};
use crate::text::{check_id, check_labels, is_wildcard, parse_host};
use crate::write::Subject;
use crate::*;

const MAX_LAND_TYPES_PER_SERVER: usize = 1000;
const HEARTBEATS_WRITTEN_AFTER: Seconds = Seconds::whole(1);
const WRITTEN_AT_ONCE_WITHIN: Seconds = Seconds::whole(5);

/// A first registration or a heartbeat.
#[derive(Clone, Debug, Default)]
pub struct Register {
    pub server_id: Text,
    pub land_type: Text,
    pub region: Text,
    pub host: String,
    pub port: u16,
    pub connect_host: Option<String>,
    pub connect_port: Option<u16>,
    pub connect_scheme: Option<Scheme>,
    /// Stands in for a wildcard host.
    pub caller: Option<IpAddr>,
    pub labels: Labels,
    pub max_sessions: Option<u32>,
    pub max_players: Option<u32>,
    pub players: Option<u32>,
    pub draining: bool,
}

impl Command for Register {
    type Reply = Result<(), Refusal>;

    fn run(self, core: &mut Core) -> Self::Reply {
        let (id, players, now) = (self.server_id.clone(), self.players, core.moment());
        let mut details = self.to_details()?;
        (details.land_type, details.region) =
            core.index.shared_names(details.land_type, details.region);
        let namesakes = core.registrations_named(&id)?;
        let owner = core.owner_of(&namesakes)?;
        let same_type = |it: &Registration| it.details.land_type == details.land_type;
        let known = namesakes.iter().find_map(|key| {
            let server = core.server(*key);
            Some((server, server.registration().filter(|it| same_type(it))?))
        });
        let Some((server, old)) = known else {
            return core.add_registration(
                id,
                &namesakes,
                players,
                Registration { details, last_seen: now, expired: false, owner },
            );
        };

        let key = server.key;
        if server.is_repeated_by(&details, players, owner) {
            // Another node, which has not heard this, may be about to expire it.
            let lapses_at = old.last_seen.uptime().after(core.settings.registration_ttl);
            let is_urgent = core.on_wall_clock(lapses_at) < now.at + WRITTEN_AT_ONCE_WITHIN;
            core.hear(key, now);
            if is_urgent && core.settings.lease.is_some() {
                core.write_heartbeats();
            }
            return Ok(());
        }
        let left = Some(old.details.address()).filter(|old| *old != details.address());
        if old.expired || left.is_some() {
            let message = format!("registered again, at {}", details.address());
            core.event(Subject::Server(key), EventKind::ServerRegistered, message);
        }
        core.heard.remove(&key);
        core.expire_at_address(&namesakes, left.as_deref());
        core.edit_server(key, |server| {
            server.count_players(players);
            server.origin =
                Origin::Registered(Registration { details, last_seen: now, expired: false, owner });
        });
        Ok(())
    }
}

impl Core {
    /// Takes a heartbeat that changes nothing but the time, between batches and without a commit.
    /// `false` if it must be executed instead, as must the one that sets the deadline for writing.
    pub fn take_heartbeat(
        &mut self,
        authority: &Authority,
        register: &Register,
        now: Timestamp,
    ) -> bool {
        let (Ok(details), Ok(())) = (register.to_details(), self.admit(authority)) else {
            return false;
        };
        let repeated = self.servers_named(&register.server_id).find(|server| {
            let owner = self.owner_after(server, authority.token().map(|it| &**it));
            owner.is_ok_and(|owner| server.is_repeated_by(&details, register.players, owner))
        });
        let Some(key) = repeated.map(|server| server.key).filter(|_| self.write_heard_at.is_some())
        else {
            return false;
        };
        self.hear(key, Moment { at: now.max(self.now), ..self.moment() });
        true
    }
}

impl Server {
    fn is_repeated_by(
        &self,
        details: &RegistrationDetails,
        players: Option<u32>,
        owner: Option<TokenKey>,
    ) -> bool {
        let is_same =
            |it: &Registration| (&it.details, it.owner) == (details, owner) && !it.expired;
        self.players == players && self.registration().is_some_and(is_same)
    }

    /// Whether `later` is this registration with nothing new but a heartbeat.
    pub(crate) fn is_only_older_than(&self, later: &Server) -> bool {
        (&self.walk_ins, self.drain) == (&later.walk_ins, later.drain)
            && later.registration().is_some_and(|it| {
                !it.expired && self.is_repeated_by(&it.details, later.players, it.owner)
            })
    }
}

impl Register {
    fn to_details(&self) -> Result<RegistrationDetails, Invalid> {
        check_id(&self.server_id).map_err(Invalid::at("serverId"))?;
        check_id(&self.land_type).map_err(Invalid::at("landType"))?;
        check_id(&self.region).map_err(Invalid::at("region"))?;
        check_labels(&self.labels).map_err(Invalid::at("labels"))?;
        let port_rule = "must be a whole number from 1 to 65535";
        Invalid::unless(self.port > 0, "port", port_rule)?;
        Invalid::unless(self.connect_port != Some(0), "connectPort", port_rule)?;

        let bound = parse_host(&self.host).map_err(Invalid::at("host"))?;
        let facing = self.connect_host.as_deref().map(parse_host).transpose();
        let mut host = facing.map_err(Invalid::at("connectHost"))?.unwrap_or(bound);
        if is_wildcard(&host) {
            let unknown = "is a wildcard, and the caller's address is unknown: send `connectHost`";
            let caller = self.caller.ok_or_else(|| Invalid::new("host", unknown))?.to_canonical();
            // `localhost` often resolves to ::1, where a server that bound 0.0.0.0 does not listen.
            let is_ipv4_here = caller == Ipv6Addr::LOCALHOST && host == "0.0.0.0";
            host = if is_ipv4_here { "127.0.0.1".into() } else { caller.to_string() };
        }
        let port = self.connect_port.unwrap_or(self.port);
        Ok(RegistrationDetails {
            land_type: self.land_type.clone(),
            region: self.region.clone(),
            host: host.into(),
            port,
            scheme: self.connect_scheme.unwrap_or(Scheme::usual_for(port)),
            labels: self.labels.clone(),
            max_sessions: self.max_sessions,
            max_players: self.max_players,
            draining: self.draining,
        })
    }
}

impl RegistrationDetails {
    fn address(&self) -> String {
        format!("{}:{}", text::url_host(&self.host), self.port)
    }
}

/// Removes every land type of a server, and ends their sessions. An unknown id is no error.
pub struct Deregister {
    pub server_id: Text,
}

impl Command for Deregister {
    type Reply = Result<(), Refusal>;

    fn run(self, core: &mut Core) -> Self::Reply {
        check_id(&self.server_id).map_err(Invalid::at("serverId"))?;
        let namesakes = core.registrations_named(&self.server_id)?;
        core.owner_of(&namesakes)?;
        for key in namesakes {
            core.remove_registration(
                key,
                Reason::new(ReasonCode::Deregistered, "the server deregistered"),
            );
        }
        Ok(())
    }
}

impl Core {
    /// A launched server that also registered would be handed out twice.
    fn registrations_named(&self, id: &str) -> Result<Vec<ServerKey>, Refusal> {
        let launched =
            || Refusal::Conflict(format!("`serverId` {id:?} is a server that a fleet launched"));
        let key = |server: &std::sync::Arc<Server>| server.registration().map(|_| server.key);
        self.servers_named(id).map(|server| key(server).ok_or_else(launched)).collect()
    }

    /// One token holds all of a server's land types. Fails if the caller's is another.
    fn owner_of(&self, namesakes: &[ServerKey]) -> Result<Option<TokenKey>, Refusal> {
        let caller = self.caller.as_deref();
        let own = caller.map(|it| it.key);
        namesakes.iter().try_fold(own, |found, key| {
            let owner = self.owner_after(self.server(*key), caller)?;
            Ok(if owner == own { found } else { owner })
        })
    }

    /// The server has left this address, so its other land types are not offered there either, until
    /// their own next heartbeat.
    fn expire_at_address(&mut self, namesakes: &[ServerKey], left: Option<&str>) {
        for &key in namesakes.iter().filter(|_| left.is_some()) {
            self.edit_registration(key, |it| it.expired |= Some(&*it.details.address()) == left);
        }
    }

    fn add_registration(
        &mut self,
        id: Text,
        namesakes: &[ServerKey],
        players: Option<u32>,
        registration: Registration,
    ) -> Result<(), Refusal> {
        let limit = self.settings.max_registrations;
        if self.index.registrations >= limit {
            return Err(Refusal::LimitReached(format!(
                "there are {limit} registrations, expired ones included, which is the limit; deregister dead servers"
            )));
        }
        let crowded =
            format!("has {MAX_LAND_TYPES_PER_SERVER} land types already, which is the limit");
        Invalid::unless(namesakes.len() < MAX_LAND_TYPES_PER_SERVER, "serverId", &crowded)?;

        let details = &registration.details;
        let message = format!("registered for {:?}, at {}", details.land_type, details.address());
        let key = self.add_server(id, players, Origin::Registered(registration));
        self.event(Subject::Server(key), EventKind::ServerRegistered, message);
        // An admin drains the server, not one of its land types.
        if let Some(drain) = namesakes.iter().find_map(|key| self.server(*key).drain) {
            self.edit_server(key, |server| server.drain = Some(drain));
        }
        Ok(())
    }

    pub(crate) fn remove_registration(&mut self, key: ServerKey, reason: Reason) {
        self.end_sessions_on(key, &reason);
        self.event(
            Subject::Server(key),
            EventKind::ServerDeregistered,
            format!("removed: {}", reason.text),
        );
        self.heard.remove(&key);
        self.erase(RecordKey::Server(key));
    }

    pub(crate) fn hear(&mut self, key: ServerKey, seen: Moment) {
        let latest = self.heard.entry(key).or_insert(seen);
        *latest = latest.or_later(seen);
        self.write_heard_at.get_or_insert(self.now + HEARTBEATS_WRITTEN_AFTER);
    }

    pub(crate) fn write_heartbeats(&mut self) {
        self.write_heard_at = None;
        for (key, seen) in std::mem::take(&mut self.heard) {
            // Its registration may have been undone since.
            if self.find_server(key).is_some() {
                self.edit_registration(key, |it| it.last_seen = it.last_seen.or_later(seen));
                self.heard_in_batch.push((key, seen));
            }
        }
    }
}

/// Writes what is only in memory, before the node stops.
pub struct Flush;

impl Command for Flush {
    type Reply = ();

    fn run(self, core: &mut Core) {
        core.write_heartbeats();
        // A commit marks the time up to which the node was running.
        core.next_key();
    }
}

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Page, Paging};
use crate::index::Usage;
use crate::*;

const MAX_SESSION_IDS_SHOWN: usize = 100;

/// Where players reach a server.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub ports: Vec<Port>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ServerState {
    Starting,
    /// Ready, with no session and no player.
    Empty,
    Occupied,
    Unreachable,
    Stopping,
    /// Registered, and not heard from within the TTL.
    Expired,
    /// Only shown to someone who asks for it by its id.
    Gone,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerFilter {
    pub fleet: Option<String>,
    pub build_id: Option<String>,
    pub state: Option<ServerState>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ServerView {
    pub server_id: Text,
    /// Absent for a registered server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet: Option<String>,
    /// What its provider calls a hosted server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_id: Option<String>,
    pub build_id: String,
    pub region: String,
    pub state: ServerState,
    pub draining: bool,
    pub outdated: bool,
    pub ip_address: String,
    pub port: u16,
    pub ports: Vec<Port>,
    pub labels: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub players: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_players: Option<u32>,
    /// What has been noted through the Agones SDK and allocations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sdk: Option<Arc<sdk::SdkMetadata>>,
    pub held_seats: u64,
    pub sessions: u32,
    /// The oldest hundred.
    pub session_ids: Vec<Text>,
    pub created_at: Rfc3339,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zero_since: Option<Rfc3339>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_seen_at: Option<Rfc3339>,
    /// Why it is stopping, or why its last poll failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
}

impl Core {
    pub fn list_servers(&self, paging: Paging, filter: &ServerFilter) -> Page<ServerView> {
        let mut namesakes =
            self.fleets.values().filter(|it| Some(&it.spec.name) == filter.fleet.as_ref());
        let keys = match (namesakes.next(), namesakes.next()) {
            (None, _) if filter.fleet.is_some() => return Page::whole(Vec::new()),
            (Some(only), None) => &self.index.fleet(only.key).servers,
            _ => &self.index.server_order,
        };
        paging.search(
            keys,
            ServerKey,
            |key| key.0,
            |key| {
                let server = self.server(key);
                let fleet = || server.launched().map(|it| &self.fleet(it.fleet).spec.name);
                let is_wanted = filter.fleet.as_ref().is_none_or(|it| fleet() == Some(it))
                    && filter
                        .build_id
                        .as_ref()
                        .is_none_or(|it| self.build_and_region(server).0 == it)
                    && filter.state.is_none_or(|it| self.server_state(server) == it);
                is_wanted.then(|| self.view_server(server))
            },
        )
    }

    /// What its last record says. Its fleet, or the definition that it ran, may have gone too.
    pub fn gone_server_view(&self, server: &Server) -> Option<ServerView> {
        let launched = server.launched()?;
        let spec = self.fleets.get(&launched.fleet).map(|fleet| fleet.spec_of(launched.revision));
        let ending = launched.ending.as_ref();
        Some(ServerView {
            server_id: server.id.clone(),
            fleet: spec.map(|it| it.name.clone()),
            provider_id: launched.rental.as_ref().map(|it| it.handle.clone()),
            build_id: spec.map_or("", |it| it.build()).into(),
            region: spec.map_or("", |it| it.region()).into(),
            state: ServerState::Gone,
            draining: false,
            outdated: false,
            ip_address: String::new(),
            port: 0,
            ports: Vec::new(),
            labels: Labels::new(),
            players: None,
            max_players: None,
            sdk: server.sdk().map(|state| state.metadata.clone()),
            held_seats: 0,
            sessions: 0,
            session_ids: Vec::new(),
            created_at: Rfc3339(server.created.at),
            zero_since: None,
            last_seen_at: launched.gone_at.map(Rfc3339),
            reason: ending.map(|it| it.text.clone()),
            exit_code: ending.and_then(|it| it.exit_code),
        })
    }

    fn build_and_region<'a>(&'a self, server: &'a Server) -> (&'a str, &'a str) {
        match &server.origin {
            Origin::Launched(it) => (self.spec_of(it).build(), self.spec_of(it).region()),
            Origin::Registered(it) => (&it.details.land_type, &it.details.region),
        }
    }

    /// A registered server has one view for each land type.
    pub fn server_views(&self, id: &str) -> Vec<ServerView> {
        self.servers_named(id).map(|server| self.view_server(server)).collect()
    }

    pub(crate) fn address(&self, server: &Server) -> Address {
        match &server.origin {
            Origin::Launched(launched) => {
                let spec = self.spec_of(launched);
                let (ports, game) = match &launched.rental {
                    Some(rental) => (rental.ports.clone(), 0),
                    None => (spec.name_ports(&launched.ports), spec.game_port_index()),
                };
                Address {
                    host: launched
                        .host
                        .as_ref()
                        .or(self.node(launched.node).config.public_address.as_ref())
                        .cloned()
                        .unwrap_or_default(),
                    // Zero until a provider has chosen.
                    port: ports.get(game).map_or(0, |it| it.port),
                    ports,
                }
            }
            Origin::Registered(Registration { details, .. }) => Address {
                host: details.host.to_string(),
                port: details.port,
                ports: vec![Port {
                    name: "game".into(),
                    port: details.port,
                    protocol: Protocol::Tcp,
                }],
            },
        }
    }

    pub(crate) fn labels<'a>(&'a self, server: &'a Server) -> &'a Labels {
        match &server.origin {
            Origin::Launched(launched) => &self.fleet(launched.fleet).spec.labels,
            Origin::Registered(registration) => &registration.details.labels,
        }
    }

    fn view_server(&self, server: &Server) -> ServerView {
        let (launched, occupancy) = (server.launched(), self.index.occupancy(server.key));
        let fleet = launched.map(|launched| self.fleet(launched.fleet));
        let (build, region) = self.build_and_region(server);
        let last_seen =
            self.heard.get(&server.key).or(server.registration().map(|it| &it.last_seen));
        let reason = launched.and_then(|it| {
            let poll_error = it.silence.as_ref().map(|silence| &silence.error);
            let usual = it.ending.as_ref().map(|reason| &reason.text).or(poll_error);
            let reserved = || it.reservation().map(|_| "reserved by its game".into());
            it.explain_failed_stop().or_else(|| usual.cloned()).or_else(reserved)
        });
        let silence = launched.and_then(|it| self.explain_silence(it.node));
        let sessions = self.sessions_on(server.key).take(MAX_SESSION_IDS_SHOWN);
        let Address { host, port, ports } = self.address(server);
        ServerView {
            server_id: server.id.clone(),
            fleet: fleet.map(|fleet| fleet.spec.name.clone()),
            provider_id: launched.and_then(|it| Some(it.rental.as_ref()?.handle.clone())),
            build_id: build.into(),
            region: region.into(),
            state: self.server_state(server),
            draining: self.is_draining(server),
            outdated: launched.zip(fleet).is_some_and(|(it, fleet)| it.revision != fleet.revision),
            ip_address: host,
            port,
            ports,
            labels: self.labels(server).clone(),
            players: server.players,
            max_players: self.seats(server),
            sdk: server.sdk().map(|state| state.metadata.clone()),
            held_seats: occupancy.held_seats,
            sessions: occupancy.sessions.len() as u32,
            session_ids: sessions.map(|session| session.id.clone()).collect(),
            created_at: Rfc3339(server.created.at),
            zero_since: launched.and_then(|it| it.zero_since).map(|since| Rfc3339(since.at)),
            last_seen_at: last_seen.map(|seen| Rfc3339(seen.at)),
            reason: silence.map(|(_, message)| message).or(reason),
            exit_code: launched.and_then(|it| it.ending.as_ref()?.exit_code),
        }
    }

    fn server_state(&self, server: &Server) -> ServerState {
        match &server.origin {
            Origin::Registered(registration) => return self.registered_state(server, registration),
            Origin::Launched(it) if self.node(it.node).silent_since.is_some() => {
                return ServerState::Unreachable;
            }
            Origin::Launched(_) => {}
        }
        match self.classification(server.key).usage {
            Usage::Starting => ServerState::Starting,
            Usage::Empty { .. } => ServerState::Empty,
            Usage::Owned | Usage::Calm | Usage::Overloaded => ServerState::Occupied,
            Usage::Unreachable => ServerState::Unreachable,
            Usage::Stopping => ServerState::Stopping,
        }
    }
}

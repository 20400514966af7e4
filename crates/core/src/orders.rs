//! What the core tells the executor of one launched server.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::*;

/// Everything that a back end needs to start a server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Launch {
    /// Lower-case letters, digits and hyphens. Every outside name derives from it.
    pub server_id: Text,
    pub spec: Arc<FleetSpec>,
    /// One for each of the spec's `ports`, and then any of its sidecar; none where a provider chooses.
    pub ports: Vec<u16>,
    /// What its provider calls it, once that is recorded.
    #[serde(skip)]
    pub handle: Option<String>,
    /// The session that a hosted server is launched for.
    #[serde(skip)]
    pub session: Option<Claim>,
}

impl Launch {
    pub fn new(server_id: Text, spec: Arc<FleetSpec>, ports: Vec<u16>) -> Launch {
        Launch { server_id, spec, ports, handle: None, session: None }
    }

    pub fn named_ports(&self) -> Vec<Port> {
        self.spec.name_ports(&self.ports)
    }

    /// The ports that the game itself binds, which in a container may be others.
    pub fn inner_ports(&self) -> Vec<u16> {
        self.spec
            .ports
            .iter()
            .zip(&self.ports)
            .map(|(spec, port)| spec.container_port.unwrap_or(*port))
            .collect()
    }

    /// Those of its sidecar, if it has one.
    pub fn sdk_ports(&self) -> Option<[u16; SDK_PORTS]> {
        let pooled = self.ports.get(self.spec.ports.len()..).and_then(|it| it.try_into().ok());
        self.spec.probe.is_sdk().then(|| pooled.unwrap_or(USUAL_SDK_PORTS))
    }

    pub fn sdk_variables(&self) -> ServerPaths {
        let ports = self.sdk_ports().into_iter().flatten().map(|port| port.to_string());
        SDK_PORT_VARIABLES.into_iter().zip(ports).collect()
    }

    /// The port to ask, with the protocol to ask it over.
    pub fn probe_port(&self) -> Port {
        let port = self.named_ports().swap_remove(self.spec.probe_port_index());
        Port { protocol: self.spec.probe.protocol().unwrap_or(port.protocol), ..port }
    }
}

impl FleetSpec {
    pub(crate) fn name_ports(&self, numbers: &[u16]) -> Vec<Port> {
        let named = self.ports.iter().zip(numbers);
        named
            .map(|(spec, &port)| Port { name: spec.name.clone(), port, protocol: spec.protocol })
            .collect()
    }
}

/// What a server has been given. A back end that keeps all of it can bring it back to a node that
/// has lost its store.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ServerSessions {
    pub server_id: Text,
    pub draining: Option<Draining>,
    pub claims: Vec<Claim>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Draining {
    /// It is outdated or its fleet is deleted, which its fleet's definition shows.
    WithItsFleet,
    ByItself,
}

/// One session. Back ends keep this across upgrades, so its serialized form may only grow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    pub session_id: Text,
    pub request_id: Text,
    pub metadata: Labels,
    pub owns_server: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
}

impl ServerSessions {
    /// What a server finds when it starts.
    pub fn vacant(server_id: &Text) -> ServerSessions {
        ServerSessions { server_id: server_id.clone(), ..ServerSessions::default() }
    }

    /// The content of the file named by `MATCHYARD_SESSION_FILE`.
    pub fn session_file(&self) -> impl Serialize {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct File<'a> {
            server_id: &'a str,
            draining: bool,
            sessions: Vec<Entry<'a>>,
        }
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Entry<'a> {
            session_id: &'a str,
            metadata: &'a Labels,
        }
        let sessions = self
            .claims
            .iter()
            .map(|it| Entry { session_id: &it.session_id, metadata: &it.metadata });
        File {
            server_id: &self.server_id,
            draining: self.draining.is_some(),
            sessions: sessions.collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Orders {
    pub node: NodeKey,
    pub launch: Launch,
    pub phase: Phase,
    pub stop_grace: Seconds,
    /// Asks for a poll, begun now, whose report bears this number.
    pub check: Option<u64>,
    pub tenancy: ServerSessions,
    pub host: Option<String>,
    /// Sessions that turn ACTIVE once `tenancy` is reported delivered.
    pub undelivered: Vec<SessionKey>,
    /// What its SDK server shows, once that has been heard from.
    pub snapshot: Option<Arc<sdk::GameServerSnapshot>>,
    pub last_count: Option<Count>,
    last_error: Option<String>,
    pub unreachable: bool,
}

impl Orders {
    /// Whether reporting this poll would change anything.
    pub fn is_news(&self, poll: &Poll) -> bool {
        match poll {
            Poll::Answered(count) => {
                self.phase != Phase::Ready
                    || self.check.is_some()
                    || self.last_error.is_some()
                    || count.map(Count::as_recorded) != self.last_count
            }
            Poll::Failed(_) if self.phase == Phase::Ready => !self.unreachable,
            Poll::Failed(error) => self.last_error.as_ref() != Some(error),
        }
    }
}

impl Core {
    /// `None` once the server is gone, and for a registered one.
    pub fn orders(&self, key: ServerKey) -> Option<Orders> {
        let server = self.find_server(key)?;
        let launched = server.launched()?;
        let fleet = self.fleet(launched.fleet);
        let sessions = || self.sessions_on(key);
        let claims =
            sessions().filter(|it| it.status <= SessionStatus::Active).map(|session| Claim {
                session_id: session.id.clone(),
                request_id: session.request_id.clone(),
                metadata: session.metadata.clone(),
                owns_server: session.place == SessionPlace::Owner(key),
                group: session.group.as_deref().cloned(),
            });
        let (claims, spec): (Vec<_>, _) =
            (claims.collect(), fleet.spec_of(launched.revision).clone());
        let undelivered = sessions().filter(|it| it.is_pending() && launched.phase == Phase::Ready);
        let cause =
            if server.drain.is_some() { Draining::ByItself } else { Draining::WithItsFleet };
        Some(Orders {
            node: launched.node,
            launch: Launch {
                handle: launched.rental.as_ref().map(|it| it.handle.clone()),
                session: claims.first().filter(|_| spec.is_hosted()).cloned(),
                ..Launch::new(server.id.clone(), spec, launched.ports.clone())
            },
            phase: launched.phase,
            stop_grace: fleet.spec.stop_grace_seconds,
            check: launched.check,
            tenancy: ServerSessions {
                server_id: server.id.clone(),
                draining: self.is_draining(server).then_some(cause),
                claims,
            },
            host: launched.host.clone(),
            undelivered: undelivered.map(|it| it.key).collect(),
            snapshot: server.sdk().map(|_| self.snapshot(server).into()),
            last_count: server.players.map(|players| Count { players, seats: launched.seats }),
            last_error: launched.silence.as_ref().map(|silence| silence.error.clone()),
            unreachable: launched.is_unreachable(),
        })
    }
}

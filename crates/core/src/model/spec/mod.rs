//! What a user asks of a fleet. Fleet files, the admin API and the store share this one shape.

mod amount;
mod docker;
mod hash;
mod hosted;
mod sdk;
mod validate;
mod variables;

pub use self::amount::Amount;
pub use self::docker::DockerSpec;
pub use self::hosted::{EdgegapSpec, GameLiftSpec, Hosting, PlayFabSpec, Provider};
pub use self::sdk::{Health, PlayerTracking, SDK_PORT_VARIABLES, SDK_PORTS, USUAL_SDK_PORTS};
pub use self::validate::Invalid;
pub(crate) use self::variables::expand;
pub use self::variables::{Invocation, ServerPaths, port_variable};

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::sdk::{Counter, List};
use crate::model::{Seconds, scalar};

pub type Labels = BTreeMap<String, String>;

pub const DEFAULT_PROVISION_TIMEOUT: Seconds = Seconds::whole(300);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default, expecting = "a fleet")]
pub struct FleetSpec {
    /// A DNS label.
    pub name: String,
    /// What clients ask for. By default the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    /// What clients ask for. By default the node's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<String>,
    /// Where a process or Docker fleet runs. Required with PostgreSQL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    /// Among fleets of one build and region, lower is used first.
    #[serde(deserialize_with = "scalar::whole")]
    pub priority: i32,
    /// What constraints and selectors are compared with.
    pub labels: Labels,
    /// Seats on a server. By default what the probe reports.
    #[serde(deserialize_with = "scalar::optional_whole", skip_serializing_if = "Option::is_none")]
    pub max_players: Option<u32>,
    /// Runs each server as a process. A fleet has exactly one back end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<ProcessSpec>,
    /// Runs each server as a container.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub docker: Option<Box<DockerSpec>>,
    /// Rents each server from Amazon GameLift.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gamelift: Option<Box<GameLiftSpec>>,
    /// Rents each server from PlayFab.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub playfab: Option<Box<PlayFabSpec>>,
    /// Rents each server from Edgegap.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edgegap: Option<Box<EdgegapSpec>>,
    /// Set only by the operator.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<KubernetesSpec>,
    /// More variables for each server. `$(NAME)` expands.
    pub env: BTreeMap<String, String>,
    /// Where ports are taken from.
    pub port_range: PortRange,
    /// Players are given the one named `game`, or else the first.
    pub ports: Vec<PortSpec>,
    /// A URL template, for servers behind a proxy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connect_url: Option<String>,
    /// How readiness and the player count are learnt.
    pub probe: ProbeSpec,
    /// At 1 a session owns its server, which is stopped afterwards.
    #[serde(deserialize_with = "scalar::whole")]
    pub sessions_per_server: u32,
    /// Servers that always run, free or not.
    #[serde(deserialize_with = "scalar::whole")]
    pub min_replicas: u32,
    /// By default what the port range holds.
    #[serde(deserialize_with = "scalar::optional_whole", skip_serializing_if = "Option::is_none")]
    pub max_replicas: Option<u32>,
    /// Free servers to keep ready: a number, or a percentage of the fleet.
    pub buffer: Amount,
    /// How full a server is when it earns another.
    #[serde(deserialize_with = "scalar::whole")]
    pub scale_up_threshold_percent: u32,
    /// How long a free server that nothing needs stays.
    pub scale_down_zero_seconds: Seconds,
    /// How long a session may wait, and a server may take to be ready.
    pub provision_timeout_seconds: Seconds,
    /// Between SIGTERM and SIGKILL.
    pub stop_grace_seconds: Seconds,
    /// Ends a session whose server has had no player for this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_session_seconds: Option<Seconds>,
    /// Ends a session that has lasted this long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_session_seconds: Option<Seconds>,
    /// How outdated servers are replaced.
    pub update_strategy: UpdateStrategy,
}

impl Default for FleetSpec {
    fn default() -> FleetSpec {
        FleetSpec {
            name: String::new(),
            build_id: None,
            region: None,
            node: None,
            priority: 0,
            labels: Labels::new(),
            max_players: None,
            process: None,
            docker: None,
            gamelift: None,
            playfab: None,
            edgegap: None,
            kubernetes: None,
            env: BTreeMap::new(),
            port_range: PortRange { start: 7000, end: 7999 },
            ports: vec![PortSpec {
                name: "game".into(),
                protocol: Protocol::Both,
                container_port: None,
            }],
            connect_url: None,
            probe: ProbeSpec::default(),
            sessions_per_server: 1,
            min_replicas: 0,
            max_replicas: None,
            buffer: Amount::Count(0),
            scale_up_threshold_percent: 80,
            scale_down_zero_seconds: Seconds::whole(60),
            provision_timeout_seconds: DEFAULT_PROVISION_TIMEOUT,
            stop_grace_seconds: Seconds::whole(30),
            empty_session_seconds: None,
            max_session_seconds: None,
            update_strategy: UpdateStrategy::default(),
        }
    }
}

impl FleetSpec {
    pub fn build(&self) -> &str {
        self.build_id.as_deref().unwrap_or(self.short_name())
    }

    /// Empty until the fleet is applied, which fills in its node's region.
    pub fn region(&self) -> &str {
        self.region.as_deref().unwrap_or_default()
    }

    /// Fleets of different namespaces never serve each other's sessions.
    pub fn namespace(&self) -> Option<&str> {
        self.kubernetes.as_ref().map(|it| it.namespace.as_str())
    }

    /// Of the resource that defines it, if one does.
    pub fn uid(&self) -> Option<&str> {
        self.kubernetes.as_ref().map(|it| it.uid.as_str())
    }

    /// The name without its namespace.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_open_to(&self, namespace: Option<&str>) -> bool {
        self.namespace().is_none_or(|own| Some(own) == namespace)
    }

    pub fn maximum(&self) -> u32 {
        self.max_replicas.unwrap_or_else(|| self.servers_in_port_range())
    }

    pub fn servers_in_port_range(&self) -> u32 {
        if self.is_hosted() {
            return u32::MAX;
        }
        let by_sdk_ports =
            self.sdk_port_range().map_or(u32::MAX, |it| it.size() / SDK_PORTS as u32);
        by_sdk_ports.min(self.port_range.size() / self.ports.len().max(1) as u32)
    }

    pub fn serves(&self, build: &str, region: &str) -> bool {
        self.build() == build && self.region() == region
    }

    /// Whether a server launched under `other` is up to date under `self`.
    pub fn runs_the_same_as(&self, other: &FleetSpec) -> bool {
        self.process == other.process
            && self.docker == other.docker
            && (&self.gamelift, &self.playfab, &self.edgegap)
                == (&other.gamelift, &other.playfab, &other.edgegap)
            && self.kubernetes == other.kubernetes
            && self.env == other.env
            && self.probe.sdk_settings() == other.probe.sdk_settings()
            && self.ports == other.ports
            && self.max_players == other.max_players
            && self.node == other.node
            && self.serves(other.build(), other.region())
    }

    /// Index of the port that players are given: the one named `game`, else the first.
    pub fn game_port_index(&self) -> usize {
        self.port_index("game").unwrap_or(0)
    }

    pub fn probe_port_index(&self) -> usize {
        // Steam games answer queries on a port of their own; the others use the game's.
        let usual = (self.probe.kind == ProbeKind::A2s).then_some("query");
        let named = self.probe.port.as_deref().or(usual);
        named.and_then(|name| self.port_index(name)).unwrap_or_else(|| self.game_port_index())
    }

    fn port_index(&self, name: &str) -> Option<usize> {
        self.ports.iter().position(|port| port.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a block with `command`")]
pub struct ProcessSpec {
    pub command: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_dir: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

/// What a GSDeployment's fleet runs. Only the operator makes these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "left out: Kubernetes fleets are GSDeployments")]
pub struct KubernetesSpec {
    pub namespace: String,
    /// The resource's. One that is made again under the same name is another fleet.
    pub uid: String,
    /// What its pods are made from. The core only compares it.
    pub pod: String,
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a block with `start` and `end`")]
pub struct PortRange {
    #[serde(deserialize_with = "scalar::whole")]
    pub start: u16,
    #[serde(deserialize_with = "scalar::whole")]
    pub end: u16,
}

impl PortRange {
    fn size(self) -> u32 {
        (u32::from(self.end) + 1).saturating_sub(self.start.into())
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.start, self.end)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "a block with `name`")]
pub struct PortSpec {
    pub name: String,
    #[serde(default)]
    pub protocol: Protocol,
    /// The fixed port inside a container, to which the allocated one is mapped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container_port: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[serde(alias = "UDP")]
    Udp,
    #[serde(alias = "TCP")]
    Tcp,
    #[default]
    Both,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Protocol::Udp => "udp",
            Protocol::Tcp => "tcp",
            Protocol::Both => "both",
        }
    }
}

/// A port that one server was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Port {
    pub name: String,
    pub port: u16,
    pub protocol: Protocol,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default, expecting = "a block with `type`")]
pub struct ProbeSpec {
    #[serde(rename = "type")]
    pub kind: ProbeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The name of the port to ask.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
    pub period_seconds: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub health: Option<Health>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, Counter>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub lists: BTreeMap<String, List>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub players: Option<PlayerTracking>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: Labels,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sdk_port_range: Option<PortRange>,
}

impl Default for ProbeSpec {
    fn default() -> ProbeSpec {
        ProbeSpec {
            kind: ProbeKind::Port,
            path: None,
            port: None,
            period_seconds: Seconds::whole(10),
            health: None,
            counters: BTreeMap::new(),
            lists: BTreeMap::new(),
            players: None,
            annotations: Labels::new(),
            sdk_port_range: None,
        }
    }
}

impl ProbeSpec {
    pub fn counts_players(&self) -> bool {
        if self.is_sdk() { self.declares_players() } else { self.can_be_asked() }
    }

    /// Whether a poll can find that an empty server has been taken into use.
    pub fn can_be_asked(&self) -> bool {
        self.kind != ProbeKind::Port
    }

    /// What its queries travel over; `None` if it asks nothing.
    pub fn protocol(&self) -> Option<Protocol> {
        match self.kind {
            ProbeKind::Port | ProbeKind::Agones => None,
            ProbeKind::Http | ProbeKind::Minecraft => Some(Protocol::Tcp),
            ProbeKind::A2s | ProbeKind::Quake3 | ProbeKind::Teeworlds => Some(Protocol::Udp),
        }
    }

    pub fn http_path(&self) -> &str {
        self.path.as_deref().unwrap_or("/status")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProbeKind {
    Port,
    Http,
    A2s,
    Quake3,
    Minecraft,
    Teeworlds,
    Agones,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default, expecting = "a block")]
pub struct UpdateStrategy {
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<StrategyKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_surge: Option<Amount>,
    pub max_unavailable: Amount,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_timeout_seconds: Option<Seconds>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum StrategyKind {
    NoDisruption,
}

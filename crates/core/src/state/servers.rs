//! Questions about servers.

use std::sync::Arc;

use crate::model::{
    Address, FleetSpec, Labels, Launched, Origin, Port, Protocol, Registration, Server, ServerKey,
};
use crate::state::State;

impl State {
    pub fn server(&self, key: ServerKey) -> &Arc<Server> {
        &self.servers[&key]
    }

    pub fn find_server(&self, key: ServerKey) -> Option<&Arc<Server>> {
        self.servers.get(&key)
    }

    /// A launched server, or each registration under this id.
    pub fn servers_named(&self, id: &str) -> impl Iterator<Item = &Arc<Server>> + use<'_> {
        self.index
            .server_ids
            .get(id)
            .into_iter()
            .flat_map(|keys| keys.iter())
            .map(|key| self.server(*key))
    }

    pub fn launched(&self, key: ServerKey) -> &Launched {
        self.server(key).launched().expect("only launched servers belong to fleets")
    }

    /// The spec that this server runs, which may be an outdated one.
    pub fn spec_of(&self, launched: &Launched) -> &FleetSpec {
        self.fleet(launched.fleet).spec_of(launched.revision)
    }

    pub fn is_hosted(&self, server: ServerKey) -> bool {
        self.server(server).launched().is_some_and(|launched| self.spec_of(launched).is_hosted())
    }

    pub fn build_and_region<'a>(&'a self, server: &'a Server) -> (&'a str, &'a str) {
        match &server.origin {
            Origin::Launched(it) => (self.spec_of(it).build(), self.spec_of(it).region()),
            Origin::Registered(it) => (&it.details.land_type, &it.details.region),
        }
    }

    pub fn address(&self, server: &Server) -> Address {
        match &server.origin {
            Origin::Launched(launched) => {
                let spec = self.spec_of(launched);
                let (ports, game) = match &launched.rental {
                    Some(rental) => (rental.ports.clone(), 0),
                    None => (spec.name_ports(&launched.ports), spec.game_port_index()),
                };
                Address {
                    host: self
                        .host_of(launched)
                        .and_then(|it| it.address.clone())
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

    pub fn labels<'a>(&'a self, server: &'a Server) -> &'a Labels {
        match &server.origin {
            Origin::Launched(launched) => &self.fleet(launched.fleet).spec.labels,
            Origin::Registered(registration) => &registration.details.labels,
        }
    }

    /// How many players it holds; `None` if that is unknown or unlimited.
    pub fn seats(&self, server: &Server) -> Option<u32> {
        match &server.origin {
            Origin::Launched(launched) => self.spec_of(launched).max_players.or(launched.seats),
            Origin::Registered(registration) => registration.details.max_players,
        }
    }
}

//! The SDK server of one game server. It runs in that server's supervisor, or as its sidecar.
//!
//! The node holds the truth. This shows the game what the node last said, with the game's own calls
//! laid over it until the node has heard them.

mod calls;
mod health;
mod hub;
mod link;
mod routes;
mod variables;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener};
use std::os::unix::net::UnixListener;
use std::sync::Arc;

use axum::serve::ListenerExt;

use self::hub::SdkHub;
pub use self::variables::{PORT_VARIABLES, check_port_variables, port_variables};

/// The first argument that makes the `matchyard` program a sidecar.
pub const SIDECAR_ARGUMENT: &str = "sidecar";
pub const SECRET_VARIABLE: &str = "MATCHYARD_SIDECAR_SECRET";

/// Where the node connects.
pub enum NodeDoor {
    /// In a directory that only the node can enter.
    Socket(UnixListener),
    Network {
        listener: TcpListener,
        secret: String,
    },
}

/// Bound, so that a game that starts before it runs finds it.
pub struct SdkServer {
    listeners: Vec<TcpListener>,
    /// For gRPC and for REST.
    pub ports: [u16; 2],
    door: NodeDoor,
    runtime: tokio::runtime::Runtime,
}

impl SdkServer {
    /// Port 0 picks a free one.
    pub fn bind(mut ports: [u16; 2], door: NodeDoor) -> io::Result<SdkServer> {
        let mut listeners = Vec::new();
        for port in &mut ports {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).map_err(|error| {
                io::Error::new(error.kind(), format!("could not listen on port {port}: {error}"))
            })?;
            *port = listener.local_addr()?.port();
            // The SDKs ask for `localhost`, which may be either.
            listeners.extend(
                [listener].into_iter().chain(TcpListener::bind((Ipv6Addr::LOCALHOST, *port))),
            );
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(SdkServer { listeners, ports, door, runtime })
    }

    /// Serves on this thread until `end` is ready.
    pub fn run(self, end: impl Future<Output = io::Result<()>>) -> io::Result<()> {
        self.runtime.block_on(async {
            let hub = Arc::new(SdkHub::default());
            let routes = routes::router(hub.clone());
            for listener in self.listeners {
                listener.set_nonblocking(true)?;
                let listener = tokio::net::TcpListener::from_std(listener)?
                    .tap_io(|it| _ = it.set_nodelay(true));
                tokio::spawn(axum::serve(listener, routes.clone()).into_future());
            }
            tokio::spawn(health::watch(hub.clone()));
            tokio::select! {
                failed = link::serve(self.door, hub) => failed,
                ended = end => ended,
            }
        })
    }
}

/// `arguments` are the gRPC port, the REST port, and the node's port or the path of its socket.
pub fn run_sidecar(arguments: &[String]) -> io::Result<()> {
    let usage = || io::Error::other("only a node starts sidecars");
    let [grpc, rest, door] = arguments else { return Err(usage()) };
    let door = match door.parse::<u16>() {
        Ok(port) => NodeDoor::Network {
            secret: std::env::var(SECRET_VARIABLE)
                .ok()
                .filter(|it| !it.is_empty())
                .ok_or_else(usage)?,
            listener: TcpListener::bind((Ipv6Addr::UNSPECIFIED, port))
                .or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)))?,
        },
        Err(_) => {
            // Left by an earlier run of this container.
            let _ = std::fs::remove_file(door);
            NodeDoor::Socket(UnixListener::bind(door)?)
        }
    };
    let ports = [grpc.parse().map_err(|_| usage())?, rest.parse().map_err(|_| usage())?];
    SdkServer::bind(ports, door)?.run(async {
        use tokio::signal::unix::{SignalKind, signal};
        signal(SignalKind::terminate())?.recv().await;
        Ok(())
    })
}

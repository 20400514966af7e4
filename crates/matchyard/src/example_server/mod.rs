//! The bundled example game: a chat room for each land. Small, but a real server with real players.

mod heartbeat;
mod rooms;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;

use self::rooms::Rooms;
use crate::shell::Termination;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The port to listen on; 0 picks a free one
    #[arg(long, env = "GAME_PORT", default_value_t = 7000)]
    port: u16,
    /// The address to listen on
    #[arg(long, default_value = "0.0.0.0")]
    host: IpAddr,
    /// Players past this number are refused
    #[arg(long, env = "MAX_PLAYERS", default_value_t = 16)]
    max_players: u32,
    #[command(flatten)]
    registration: heartbeat::Options,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let mut termination = Termination::catch()?;
    let address = SocketAddr::new(options.host, options.port);
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("could not listen on {address}"))?;
    let address = listener.local_addr()?;
    let rooms = Arc::new(Rooms::new(options.max_players));
    let heartbeat = options.registration.into_heartbeat(address, rooms.clone())?;
    say(format_args!("listening on {address}"));

    tokio::select! {
        served = axum::serve(listener, rooms::router(rooms)) => served?,
        refused = heartbeat.beat_forever() => return Err(refused.into()),
        () = termination.requested() => say(format_args!("stopping")),
    }
    Ok(heartbeat.deregister().await?)
}

/// A closed output is no reason to end a match.
fn say(line: std::fmt::Arguments<'_>) {
    let _ = crate::shell::print_line(line);
}

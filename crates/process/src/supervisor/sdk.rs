//! The SDK server's thread. It ends with the supervisor.

use std::io;
use std::os::unix::net::UnixListener;

use matchyard_agones::sdk::{NodeDoor, SdkServer};
use matchyard_control::backend::with_short_path;

use crate::files::{End, Run, ServerDir};

/// The system chooses its ports, so no two servers' can clash.
pub(super) fn start(dir: &ServerDir, run: &mut Run) -> Result<(), End> {
    if !run.serves_sdk {
        return Ok(());
    }
    let mut start = || -> io::Result<()> {
        let socket = with_short_path(dir.path(), |dir| UnixListener::bind(dir.join("sdk")))?;
        let server = SdkServer::bind([0, 0], NodeDoor::Socket(socket))?;
        for (variable, port) in matchyard_agones::sdk::PORT_VARIABLES.into_iter().zip(server.ports)
        {
            run.fill_in(variable, &port.to_string());
        }
        std::thread::Builder::new()
            .name("sdk".into())
            .spawn(|| server.run(std::future::pending()))
            .map(drop)
    };
    let failed = |error| End::NotStarted {
        why: format!("could not start its SDK server: {error}"),
        permanent: false,
    };
    start().map_err(failed)
}

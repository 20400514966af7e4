//! Whether another program has a port. Asked only before the game exists, so never at its cost.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use matchyard_core::model::Protocol;
use rustix::io::Errno;
use rustix::net;
use rustix::net::{AddressFamily, SocketType, sockopt};

/// Both protocols count, whichever the fleet uses: a number is given out whole.
pub(super) fn is_taken(port: u16) -> bool {
    // Some systems let a wildcard bind succeed beside a specific one, so loopback is tried too.
    let addresses: [IpAddr; 3] =
        [Ipv4Addr::UNSPECIFIED.into(), Ipv4Addr::LOCALHOST.into(), Ipv6Addr::UNSPECIFIED.into()];
    addresses.into_iter().any(|ip| {
        let address = SocketAddr::new(ip, port);
        [Protocol::Udp, Protocol::Tcp]
            .into_iter()
            .any(|it| try_bind(address, it, it == Protocol::Tcp) == Err(Errno::ADDRINUSE))
    })
}

/// Whether closed connections would keep a game that does not set SO_REUSEADDR from binding it.
pub(super) fn is_in_time_wait(port: u16) -> bool {
    try_bind((Ipv4Addr::UNSPECIFIED, port).into(), Protocol::Tcp, false) == Err(Errno::ADDRINUSE)
}

fn try_bind(address: SocketAddr, protocol: Protocol, reuses: bool) -> Result<(), Errno> {
    let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let kind = if protocol == Protocol::Udp { SocketType::DGRAM } else { SocketType::STREAM };
    let socket = net::socket(family, kind, None)?;
    // For TCP this overlooks TIME_WAIT, which is not bound. For UDP it would overlook a live socket.
    sockopt::set_socket_reuseaddr(&socket, reuses)?;
    net::bind(&socket, &address)
}

//! Where a host's sockets are bound.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs, UdpSocket};
use std::os::fd::AsFd;
use std::time::Duration;

use itertools::Itertools;
use nix::ifaddrs::getifaddrs;
use nix::sys::socket::{setsockopt, sockopt};
use serde::{Deserialize, Serialize};

use crate::os::platform;

const LONGEST_PROBE: Duration = Duration::from_millis(200);
const MOST_TRIES: usize = 100;
/// Linux and macOS give a socket one of these only if it asks for that very one.
const UNASSIGNED: PortRange = PortRange { first: 20_000, last: 32_767 };

/// IPv4 is preferred.
pub(crate) fn look_up(address: impl ToSocketAddrs) -> Option<SocketAddr> {
    address.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6)
}

/// A target's host and port.
pub(crate) fn resolve(address: &str) -> Result<SocketAddr, String> {
    let all = Vec::from_iter(
        address.to_socket_addrs().into_iter().flatten().unique().sorted_by_key(SocketAddr::is_ipv6),
    );
    // A server often listens on only one of a name's addresses.
    let open = all.iter().find(|it| all.len() > 1 && accepts(**it));
    open.or(all.first()).copied().ok_or_else(|| format!("cannot resolve {address:?}; mend `address`"))
}

/// Those of a target's instances: its `fixed` ones, or with none those at which they were `started`.
pub(crate) fn instance_addresses(
    fixed: &[String],
    started: &[SocketAddr],
) -> Result<Vec<SocketAddr>, String> {
    if fixed.is_empty() { Ok(started.to_vec()) } else { fixed.iter().map(|it| resolve(it)).collect() }
}

/// Whether a server takes TCP connections there.
pub(crate) fn accepts(address: SocketAddr) -> bool {
    TcpStream::connect_timeout(&address, LONGEST_PROBE).is_ok_and(|socket| has_another_end(&socket))
}

/// Where nothing listens, a socket that is handed the very port that it asks for connects to itself.
fn has_another_end(socket: &TcpStream) -> bool {
    let is_alone = socket.local_addr().ok() == socket.peer_addr().ok();
    if is_alone {
        // The server must be able to bind that port.
        free_port_at_close(socket);
    }
    !is_alone
}

/// It then ends with a reset. Otherwise its port stays taken for a minute.
pub(crate) fn free_port_at_close(socket: &impl AsFd) {
    _ = setsockopt(socket, sockopt::Linger, &nix::libc::linger { l_onoff: 1, l_linger: 0 });
}

/// Those that this host hands out to sockets that ask for no particular one.
pub(crate) fn ephemeral_ports() -> Option<PortRange> {
    let range = platform().read_statistics("sys/net/ipv4/ip_local_port_range")?;
    let (first, last) = range.split_whitespace().flat_map(str::parse).collect_tuple()?;
    Some(PortRange { first, last })
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct PortRange {
    first: u16,
    last: u16,
}

impl PortRange {
    pub fn count(self) -> usize {
        usize::from(self.last - self.first) + 1
    }
}

impl TryFrom<String> for PortRange {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        let (first, last) = text.split_once(['-', '–']).unwrap_or((&text, &text));
        match (first.trim().parse(), last.trim().parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err(format!(
                "{text:?} is no range of ports; write the first and the last, as in \"40000-40999\""
            )),
        }
    }
}

impl From<PortRange> for String {
    fn from(range: PortRange) -> Self {
        format!("{}-{}", range.first, range.last)
    }
}

/// Where a probe listens, among the ports that a host's nodes may get. A firewall may open only some of those, so there are two,
/// half their range apart.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ProbePort {
    /// For a host with no `ports`. A fixed one would meet the mappings that a router has kept from the last try.
    draw: u16,
    is_second: bool,
}

impl ProbePort {
    pub fn both() -> [Self; 2] {
        let draw = RandomState::new().hash_one(()) as u16;
        [false, true].map(|is_second| Self { draw, is_second })
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub address: IpAddr,
    /// `None` for any free ones.
    pub ports: Option<PortRange>,
}

impl Binding {
    /// A link-local address needs its interface. A socket that is bound so then sends on that link alone.
    fn with_scope(self) -> SocketAddr {
        let is_link_local = matches!(self.address, IpAddr::V6(address) if address.is_unicast_link_local());
        let interfaces = is_link_local.then(getifaddrs).into_iter().flatten().flatten();
        let mut own =
            interfaces.filter_map(|interface| Some(SocketAddr::from(*interface.address?.as_sockaddr_in6()?)));
        own.find(|it| it.ip() == self.address).unwrap_or((self.address, 0).into())
    }

    /// A non-blocking socket on the `nth` port of the range, or on the next free one.
    pub fn bind(self, nth: usize) -> io::Result<UdpSocket> {
        let ports = self.ports.unwrap_or(PortRange { first: 0, last: 0 });
        let mut address = self.with_scope();
        for step in 0..ports.count() {
            address.set_port(ports.first + ((nth + step) % ports.count()) as u16);
            match UdpSocket::bind(address) {
                Ok(socket) => return socket.set_nonblocking(true).map(|()| socket),
                Err(error) if error.kind() == io::ErrorKind::AddrInUse => {}
                Err(error) => return Err(self.explain(&error)),
            }
        }
        Err(io::Error::other(match self.ports {
            Some(ports) => format!("no UDP port in {} is free; widen `ports`", String::from(ports)),
            None => "no UDP port is free; use fewer peers or more hosts".into(),
        }))
    }

    pub fn bind_for_probe(self, ProbePort { draw, is_second }: ProbePort) -> io::Result<UdpSocket> {
        let ports = self.ports.or_else(ephemeral_ports);
        let count = ports.map_or(1, PortRange::count);
        let first = if self.ports.is_some() { count - 1 } else { draw.into() };
        Self { ports, ..self }.bind(first + usize::from(is_second) * count / 2)
    }

    /// One that both TCP and UDP have free, for a server that is about to start.
    pub fn free_port(self) -> io::Result<u16> {
        let mut nth = 0;
        loop {
            let address = self.bind(nth)?.local_addr()?;
            match TcpListener::bind(address) {
                Err(_) if nth < MOST_TRIES => nth += 1,
                listener => return listener.map(|_| address.port()),
            }
        }
    }

    /// The same for a server that will be down for a while, in which no other socket must be handed its port.
    pub fn lasting_port(self) -> io::Result<u16> {
        // Runs that start together each look in a place of their own.
        let first =
            UNASSIGNED.first + (std::process::id() as usize % (UNASSIGNED.count() - MOST_TRIES)) as u16;
        Self { ports: self.ports.or(Some(PortRange { first, ..UNASSIGNED })), ..self }.free_port()
    }

    fn explain(self, error: &io::Error) -> io::Error {
        let remedy = match error.kind() {
            io::ErrorKind::AddrNotAvailable => "; set `bind` to an address that the host has",
            io::ErrorKind::PermissionDenied => "; set `ports` to a range above 1023",
            _ => "",
        };
        io::Error::other(format!("cannot open a UDP socket on {}: {error}{remedy}", self.address))
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::fd::AsRawFd;

    use nix::sys::socket::{
        AddressFamily, SockFlag, SockType, SockaddrIn, bind, connect, getsockname, socket,
    };

    use super::*;

    #[test]
    fn the_two_probes_lie_half_a_range_apart_and_inside_it() {
        // No other test binds to this address, so all its ports are free.
        let address = IpAddr::from([127, 0, 0, 77]);
        let ports = |ports| {
            ProbePort::both()
                .map(|it| Binding { address, ports }.bind_for_probe(it).unwrap().local_addr().unwrap().port())
        };
        let of_range = |last| ports(Some(PortRange { first: 1100, last }));
        assert_eq!(
            [1100, 1101, 1102, 1199].map(of_range),
            [[1100, 1100], [1101, 1100], [1102, 1100], [1199, 1149]]
        );
        let ([first, second], half) = (ports(None), ephemeral_ports().unwrap().count() / 2);
        assert!(usize::from(first.abs_diff(second)).abs_diff(half) < MOST_TRIES, "{first} and {second}");
    }

    #[test]
    fn a_probe_that_reaches_itself_is_no_answer_and_leaves_its_port_free() {
        let own = socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None).unwrap();
        bind(own.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 0)).unwrap();
        let address: SockaddrIn = getsockname(own.as_raw_fd()).unwrap();
        connect(own.as_raw_fd(), &address).unwrap();
        assert!(!has_another_end(&own.into()));
        // A child of another test can hold the socket until its exec. A port that was not freed stays taken for a minute.
        let bind = |_| {
            TcpListener::bind(("127.0.0.1", address.port()))
                .inspect_err(|_| std::thread::sleep(LONGEST_PROBE))
                .ok()
        };
        let server = (0..25).find_map(bind).expect("the port is still taken");
        assert!(accepts(server.local_addr().unwrap()));
    }
}

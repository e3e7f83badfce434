//! Probes the UDP paths between all hosts, and finds which hosts are behind a NAT.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use itertools::iproduct;

use crate::engine::Stopped;
use crate::engine::hosts::cluster::Role;
use crate::engine::hosts::control::{Notice, Order, fresh_tag};
use crate::engine::hosts::fleet::Fleet;
use crate::engine::hosts::ports::ProbePort;

const PROBING: Duration = Duration::from_secs(2);
const MOST_PATHS_NAMED: usize = 12;
const FORWARDING: &str = "use another network, or forward a range of `ports` unchanged, with the outer address as `address` and the host's own as `bind`";

/// Sends probes from each host that is up to each, itself included. Returns each fault with its remedy.
pub(super) fn blocked_paths(fleet: &mut Fleet) -> Result<Vec<String>, Stopped> {
    let mut blocked = Vec::new();
    for port in ProbePort::both() {
        let found = Probing::open(fleet, port).and_then(Probing::run);
        fleet.stop_workers()?;
        blocked = found?;
        if !blocked.is_empty() {
            break;
        }
    }
    if blocked.len() > MOST_PATHS_NAMED {
        let more = blocked.split_off(MOST_PATHS_NAMED).len();
        blocked.push(format!("and {more} more UDP paths fail"));
    }
    Ok(blocked)
}

/// From a host, to a host, and whether to the port that sends.
type Path = (usize, usize, bool);

struct Probing<'f> {
    fleet: &'f mut Fleet,
    hosts: Vec<usize>,
    server: usize,
    /// By host: the one that only listens, and the one that sends.
    ports: BTreeMap<usize, [u16; 2]>,
    /// Where each probe that arrived came from.
    heard: BTreeMap<Path, SocketAddr>,
}

impl<'f> Probing<'f> {
    fn open(fleet: &'f mut Fleet, port: ProbePort) -> Result<Self, Stopped> {
        let (hosts, tag) = (fleet.hosts_up(), fresh_tag());
        let ports = fleet.ask(
            |connected| Order::OpenProbe(connected.binding, port, tag),
            |notice| match *notice {
                Notice::ProbeOpen { listens_on, sends_from } => Some([listens_on, sends_from]),
                _ => None,
            },
        )?;
        let (server, ports) =
            (fleet.cluster().host_of(Role::Server), hosts.iter().copied().zip(ports).collect());
        Ok(Self { fleet, hosts, server, ports, heard: BTreeMap::new() })
    }

    fn run(mut self) -> Result<Vec<String>, Stopped> {
        self.find_nats()?;
        // A NAT must see its own host's datagram before the other side's.
        let (inside, outside): (Vec<usize>, Vec<usize>) =
            self.hosts.iter().partition(|it| self.fleet.connected(**it).nat.is_some());
        for &from in &inside {
            let paths = self.hosts.iter().flat_map(|&to| [self.path(from, to), (from, to, true)]);
            self.send(from, paths.collect());
        }
        let openings = iproduct!(&inside, &outside).map(|(&from, &to)| (from, to, false));
        self.await_all(&Vec::from_iter(openings), PROBING)?;
        for &from in &outside {
            self.send(from, self.hosts.iter().map(|&to| self.path(from, to)).collect());
        }
        let paths: Vec<Path> =
            iproduct!(&self.hosts, &self.hosts).map(|(&from, &to)| self.path(from, to)).collect();
        self.await_all(&paths, PROBING)?;
        // A host that has fallen silent is no blocked path, and a slow one has told of its probes by its answer.
        self.fleet.ping()?;
        self.await_all(&paths, Duration::ZERO)?;
        if let Some(fault) = self.hidden_server() {
            return Ok(vec![fault]);
        }
        let symmetric: Vec<usize> = inside.into_iter().filter(|host| self.is_symmetric(*host)).collect();
        let others =
            paths.iter().filter(|(from, to, _)| !symmetric.contains(from) && !symmetric.contains(to));
        let of_nats = symmetric.iter().map(|host| self.symmetric_nat(*host));
        Ok(of_nats.chain(others.filter_map(|path| self.fault(*path))).collect())
    }

    /// A host is behind one where the server's host sees its probe come from an address that is not its own.
    fn find_nats(&mut self) -> Result<(), Stopped> {
        self.hosts.iter().for_each(|host| self.fleet.set_nat(*host, None));
        let senders = self.hosts.iter().filter(|host| **host != self.server && self.fleet.is_up(self.server));
        let paths: Vec<Path> = senders.map(|&from| (from, self.server, false)).collect();
        paths.iter().for_each(|path| self.send(path.0, vec![*path]));
        self.await_all(&paths, PROBING)?;
        for (&(from, ..), source) in &self.heard {
            let own = self.fleet.connected(from);
            // With `address` and `bind`, the user has forwarded its ports.
            let is_translated = source.ip() != own.address && own.binding.address == own.address;
            self.fleet.set_nat(from, is_translated.then_some(source.ip()));
        }
        Ok(())
    }

    /// Through a NAT, only a port that has sent can be reached.
    fn path(&self, from: usize, to: usize) -> Path {
        (from, to, self.fleet.crosses_nat(from, to) && self.ports[&to][0] != self.ports[&to][1])
    }

    fn target(&self, (from, to, at_sender): Path) -> SocketAddr {
        match self.fleet.crosses_nat(from, to) {
            true => self.heard[&(to, self.server, false)],
            false => self.fleet.route(from, to, self.ports[&to][usize::from(at_sender)]),
        }
    }

    fn send(&self, from: usize, paths: Vec<Path>) {
        let mut targets: Vec<SocketAddr> = paths.into_iter().map(|path| self.target(path)).collect();
        targets.dedup();
        self.fleet.send(from, Order::Probe { from, targets });
    }

    fn await_all(&mut self, paths: &[Path], patience: Duration) -> Result<(), Stopped> {
        let (mut awaited, deadline) = (paths, Instant::now() + patience);
        while let Some((first, rest)) = awaited.split_first() {
            if self.heard.contains_key(first) {
                awaited = rest;
                continue;
            }
            match self.fleet.next(deadline)? {
                Some((to, Notice::Heard { from, source, at_sender })) => {
                    _ = self.heard.insert((from, to, at_sender), source)
                }
                Some(_) => {}
                None => break,
            }
        }
        Ok(())
    }

    /// Whether those outside see it at different addresses. Where another NAT is in between, that may be to blame.
    fn is_symmetric(&self, host: usize) -> bool {
        let outer = self.heard[&(host, self.server, false)];
        let is_public = |to: usize| self.fleet.connected(to).nat.is_none();
        self.heard.iter().any(|(&(from, to, _), source)| {
            from == host && is_public(to) && source.ip() == outer.ip() && *source != outer
        })
    }

    /// Every other fault would follow from this one.
    fn hidden_server(&self) -> Option<String> {
        let is_reached = self.heard.keys().any(|&(from, to, _)| to == self.server && from != to);
        let is_translated = |&(&(from, to, _), source): &(&Path, &SocketAddr)| {
            from == self.server && from != to && source.ip() != self.fleet.connected(from).address
        };
        let (_, source) = self.heard.iter().find(is_translated).filter(|_| !is_reached)?;
        Some(format!(
            "host {}: it has the server, which all must reach, and is behind a NAT ({}); give the role `server` to another host, {FORWARDING}",
            self.fleet.name(self.server),
            source.ip()
        ))
    }

    fn symmetric_nat(&self, host: usize) -> String {
        format!(
            "host {}: it is behind a symmetric NAT ({}), which takes another outer port for each destination, so the others cannot learn one; {FORWARDING}",
            self.fleet.name(host),
            self.heard[&(host, self.server, false)].ip()
        )
    }

    fn fault(&self, path @ (from, to, _): Path) -> Option<String> {
        let (sender, receiver) = (self.fleet.name(from), self.fleet.name(to));
        let (target, expected) = (self.target(path), self.target((to, from, true)));
        match self.heard.get(&path) {
            None => Some(format!("UDP from {sender} to {receiver} ({target}) does not arrive; {}", cure(self.fleet, from, to))),
            Some(&source) => (source != expected).then(|| {
                format!(
                    "UDP from {sender} reaches {receiver} from {source}, not from {expected}; give {sender} the \
                    `address` that others see, with its own as `bind`, and forward its `ports` unchanged"
                )
            }),
        }
    }
}

fn cure(fleet: &Fleet, from: usize, to: usize) -> String {
    let (sender, receiver, name) = (fleet.connected(from), fleet.connected(to), fleet.name(to));
    if sender.binding.address.is_ipv4() != receiver.address.is_ipv4() {
        return "one has IPv4 and the other IPv6, so set `address` on all hosts to one kind".into();
    }
    if sender.address.is_loopback() != receiver.address.is_loopback() {
        return "one has a loopback address, so set its `address` to one that others reach".into();
    }
    if fleet.crosses_nat(from, to) {
        return format!("the NAT of {name} lets nothing in through the mapping that it opened; {FORWARDING}");
    }
    if to == fleet.cluster().host_of(Role::Server) && fleet.cluster().hosts[to].local {
        return "all must reach the server, so if this machine is behind a NAT or a firewall, give that role to another host".into();
    }
    let firewall = match receiver.binding.ports {
        Some(ports) => format!("open UDP ports {} in the firewall of {name}", String::from(ports)),
        None => format!("open a range of UDP ports in the firewall of {name}, and name it in `ports`"),
    };
    format!(
        "{firewall}; if its ports are forwarded, set `address` to the outer address and `bind` to its own"
    )
}

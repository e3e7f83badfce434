//! What is checked before a sweep, and by `doctor`: login, binary, limits, clocks and UDP paths.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::layout::{PeerSlots, Process, lay_out};
use crate::engine::hosts::clock::{self, Nanos};
use crate::engine::hosts::cluster::ClockSource;
use crate::engine::hosts::control::{Notice, Order, fresh_tag};
use crate::engine::hosts::fleet::Fleet;

use crate::engine::Stopped;

const PROBING: Duration = Duration::from_secs(2);
const MOST_PATHS_NAMED: usize = 12;
/// Wall clocks that are proven further apart than this are not to be trusted.
const MOST_DISAGREEMENT: Nanos = 1_000_000;

/// Connects all hosts that are down. Returns every fault that it finds, each with its remedy.
pub(super) fn faults(
    fleet: &mut Fleet,
    worlds: impl IntoIterator<Item = PeerSlots>,
) -> Result<Vec<String>, Stopped> {
    let mut faults = fleet.connect()?;
    if faults.is_empty() {
        faults.extend(worlds.into_iter().find_map(|peers| place(fleet, peers).err()));
    }
    let mut check_network = || {
        fleet.leave_loopback()?;
        fleet.ping()?;
        faults.extend(untrustworthy_clocks(fleet));
        blocked_paths(fleet)
    };
    match check_network() {
        Ok(blocked) => faults.extend(blocked),
        Err(Stopped::Failed(fault)) => faults.push(fault),
        Err(stopped) => return Err(stopped),
    }
    Ok(faults)
}

/// All hosts must be up.
pub(super) fn place(fleet: &Fleet, peers: PeerSlots) -> Result<Vec<Process>, String> {
    let facts: Vec<_> = fleet.hosts().map(|host| &fleet.connected(host).facts).collect();
    lay_out(fleet.cluster(), &facts, peers)
}

fn untrustworthy_clocks(fleet: &Fleet) -> Vec<String> {
    let hosts = fleet.hosts_up();
    let complaint = |&host: &usize| {
        let ping = |host| fleet.connected(host).clock.best_recent();
        let apart = ping(host).refutes(fleet.clock_map(host)) - ping(hosts[0]).uncertainty();
        (apart > MOST_DISAGREEMENT).then(|| {
            format!(
                "host {}: its clock is at least {:.1} ms from that of {}; mend chrony or PTP there, or set \
                clock = \"estimate\"",
                fleet.name(host),
                clock::span(apart).as_millis_f64(),
                fleet.name(hosts[0]),
            )
        })
    };
    let is_trusted = fleet.cluster().clock == ClockSource::System;
    hosts.iter().filter(|_| is_trusted).filter_map(complaint).collect()
}

/// Sends probes from each host that is up to each, itself included.
pub(super) fn blocked_paths(fleet: &mut Fleet) -> Result<Vec<String>, Stopped> {
    let blocked = probe(fleet);
    fleet.stop_workers()?;
    let mut blocked = blocked?;
    if blocked.len() > MOST_PATHS_NAMED {
        let more = blocked.split_off(MOST_PATHS_NAMED).len();
        blocked.push(format!("and {more} more UDP paths fail"));
    }
    Ok(blocked)
}

fn probe(fleet: &mut Fleet) -> Result<Vec<String>, Stopped> {
    let (hosts, tag) = (fleet.hosts_up(), fresh_tag());
    let ports = fleet.ask(
        |connected| Order::OpenProbe(connected.binding),
        |notice| match notice {
            Notice::ProbeOpen { listens_on, sends_from } => Some((listens_on, sends_from)),
            _ => None,
        },
    )?;
    let ends = || hosts.iter().copied().zip(ports.iter().copied());
    for &from in &hosts {
        let targets = ends().map(|(to, (listens_on, _))| fleet.route(from, to, listens_on)).collect();
        fleet.send(from, Order::Probe { tag, from, targets });
    }
    let (mut heard, deadline) = (BTreeMap::<(usize, usize), SocketAddr>::new(), Instant::now() + PROBING);
    while heard.len() < hosts.len().pow(2) {
        match fleet.next(deadline)? {
            Some((to, Notice::Heard { from, source })) => _ = heard.insert((from, to), source),
            Some(_) => {}
            None => break,
        }
    }
    // A host that has fallen silent is no blocked path.
    fleet.ping()?;
    let mut faults = Vec::new();
    for (from, (_, sends_from)) in ends() {
        for (to, (listens_on, _)) in ends() {
            let (sender, receiver) = (fleet.name(from), fleet.name(to));
            let (target, expected) = (fleet.route(from, to, listens_on), fleet.route(to, from, sends_from));
            match heard.get(&(from, to)) {
                None => faults.push(format!(
                    "UDP from {sender} to {receiver} ({target}) does not arrive; {}",
                    cure(fleet, from, to)
                )),
                Some(&source) if source != expected => faults.push(format!(
                    "UDP from {sender} reaches {receiver} from {source}, not from {expected}; give {sender} the \
                    `address` that others see, with its own as `bind`, and forward its `ports` unchanged"
                )),
                Some(_) => {}
            }
        }
    }
    Ok(faults)
}

fn cure(fleet: &Fleet, from: usize, to: usize) -> String {
    let (sender, receiver, name) = (fleet.connected(from), fleet.connected(to), fleet.name(to));
    if sender.binding.address.is_ipv4() != receiver.address.is_ipv4() {
        return "one has IPv4 and the other IPv6, so set `address` on all hosts to one kind".into();
    }
    if sender.address.is_loopback() != receiver.address.is_loopback() {
        return "one has a loopback address, so set its `address` to one that others reach".into();
    }
    let firewall = match receiver.binding.ports {
        Some(ports) => format!("open UDP ports {} in the firewall of {name}", String::from(ports)),
        None => format!("open a range of UDP ports in the firewall of {name}, and name it in `ports`"),
    };
    format!(
        "{firewall}; if its ports are forwarded, set `address` to the outer address and `bind` to its own"
    )
}

/// One line on a host that is up.
pub(super) fn describe(fleet: &Fleet, host: usize) -> String {
    let connected = fleet.connected(host);
    let machine = &connected.facts.machine;
    let mut line = format!(
        "{}: {}, {} cores, {:.1} GiB, {} open files, UDP on {}",
        machine.name,
        machine.system,
        machine.cores,
        machine.memory_bytes as f64 / f64::from(1 << 30),
        connected.facts.open_files,
        connected.address,
    );
    if !fleet.is_local() {
        let uncertainty = clock::span(connected.clock.best_recent().uncertainty());
        line += &format!(", clock known to {:.2} ms", uncertainty.as_millis_f64());
    }
    line
}

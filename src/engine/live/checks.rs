//! What is checked before a sweep, and by `doctor`: login, binary, limits, clocks and UDP paths.

use super::layout::{Packing, PeerSlots, Process, lay_out};
use super::paths::blocked_paths;
use crate::engine::Stopped;
use crate::engine::hosts::clock::{self, Nanos};
use crate::engine::hosts::cluster::ClockSource;
use crate::engine::hosts::fleet::Fleet;
use crate::measure::capped_buffer_remedy;
use crate::words::{plain_number, several};

/// A NAT keeps one for each pair of a node behind it and a node outside. Linux's smallest table has 65,536.
const MOST_MAPPINGS: usize = 60_000;
/// Wall clocks that are proven further apart than this are not to be trusted.
const MOST_DISAGREEMENT: Nanos = 1_000_000;

/// Connects all hosts that are down. Returns every fault that it finds, each with its remedy.
pub(super) fn faults(
    fleet: &mut Fleet,
    worlds: impl IntoIterator<Item = PeerSlots>,
) -> Result<Vec<String>, Stopped> {
    let mut faults = fleet.connect()?;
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
    if fleet.hosts().all(|host| fleet.is_up(host)) {
        faults.extend(worlds.into_iter().find_map(|peers| place(fleet, peers).err()));
    }
    Ok(faults)
}

/// All hosts must be up.
pub(super) fn place(fleet: &Fleet, peers: PeerSlots) -> Result<Vec<Process>, String> {
    let facts: Vec<_> = fleet.hosts().map(|host| &fleet.connected(host).facts).collect();
    let has_mappings = !matches!(peers.packing, Packing::Bots { .. });
    let processes = lay_out(fleet.cluster(), &facts, peers)?;
    for host in fleet.hosts().filter(|host| has_mappings && fleet.connected(*host).nat.is_some()) {
        let [outside, inside] = [true, false].map(|is_outside| {
            let own = processes.iter().filter(|it| fleet.crosses_nat(it.host, host) == is_outside);
            own.map(|process| process.nodes.len()).sum::<usize>()
        });
        if inside * outside > MOST_MAPPINGS {
            return Err(format!(
                "host {}: its NAT would need {} mappings, for {inside} nodes behind it and {outside} outside, and the limit is {}; lower its `max_peers`",
                fleet.name(host),
                plain_number((inside * outside) as f64),
                plain_number(MOST_MAPPINGS as f64)
            ));
        }
    }
    Ok(processes)
}

/// What does not keep a sweep from running, and may spoil it.
pub(super) fn warnings(fleet: &Fleet, with_buffers: bool) -> Vec<String> {
    let of_host = |host: usize| {
        let facts = &fleet.connected(host).facts;
        let cores = (facts.withheld_cores > 0).then(|| {
            format!(
                "Slurm keeps its workers off {} of the job; take any binding out of slurm_options",
                several(facts.withheld_cores, "core")
            )
        });
        let buffer = facts.capped_buffer_bytes.filter(|_| with_buffers).map(capped_buffer_remedy);
        cores.into_iter().chain(buffer).map(move |warning| format!("host {}: {warning}", fleet.name(host)))
    };
    fleet.hosts_up().into_iter().flat_map(of_host).collect()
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

/// One line on a host that is up.
pub(super) fn describe(fleet: &Fleet, host: usize) -> String {
    let connected = fleet.connected(host);
    let machine = &connected.facts.machine;
    let mut line = format!(
        "{}: {}, {}, {:.1} GiB, {} open files, UDP on {}",
        machine.name,
        machine.system,
        several(machine.cores, "core"),
        machine.memory_bytes as f64 / f64::from(1 << 30),
        connected.facts.open_files,
        connected.address,
    );
    line.extend(connected.nat.map(|outer| format!(" behind a NAT at {outer}")));
    if !fleet.is_local() {
        let uncertainty = clock::span(connected.clock.best_recent().uncertainty());
        line += &format!(", clock known to {:.2} ms", uncertainty.as_millis_f64());
    }
    line
}

//! Which node runs in which process on which host, and whether the hosts' limits allow it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroU32;

use crate::engine::hosts::cluster::{Cluster, Host, Role};
use crate::engine::hosts::control::{HostFacts, SCRIPT};
use crate::experiment::{Scenario, Subject};
use crate::ids::NodeId;
use crate::registry::SchemeSpec;
use crate::targets::TargetSettings;

/// Up to this many peers on a host, each gets a process of its own by default.
const MOST_UNPACKED: usize = 400;
const MAX_PROCESSES_PER_HOST: usize = 4000;
/// Linux hands out 28,232 ports by default.
const MAX_SOCKETS_PER_HOST: usize = 25_000;
/// The files, and the processes, that are needed besides those for workers and sockets.
const SPARE: usize = 32;

pub(super) struct Process {
    pub host: usize,
    pub nodes: Vec<NodeId>,
}

impl Process {
    /// As in "the process of peer 7".
    pub fn describe(&self) -> String {
        match self.nodes[..] {
            [only] => format!("the process of {only}"),
            _ => format!("the process of {} and {} more", self.nodes[0], self.nodes.len() - 1),
        }
    }

    /// For `ps`.
    pub fn label(&self, has_script: bool) -> String {
        match self.nodes[0] {
            NodeId::SERVER => "server".into(),
            first => format!("{}-{}", if has_script { SCRIPT } else { "peer" }, first.index()),
        }
    }
}

/// What there is to place.
pub(super) struct PeerSlots {
    /// For each slot, the peers that fill it in turn. The first slot is the measuring node's.
    pub slots: Vec<Vec<NodeId>>,
    pub packing: Packing,
}

impl PeerSlots {
    /// A world in which no peer is replaced.
    pub fn without_churn(peers: u32, packing: Packing) -> Self {
        Self { slots: (1..=peers as usize).map(|index| vec![NodeId::from_index(index)]).collect(), packing }
    }
}

/// How a host's peers are dealt over processes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Packing {
    /// A process each, unless that makes too many.
    Auto,
    /// Where each process brings an interpreter with it.
    ByCores,
    PeersPerProcess(NonZeroU32),
    /// A real server's bots, with the measuring node among them.
    Bots {
        processes: u32,
        each: BotNeeds,
    },
}

/// What one bot takes up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BotNeeds {
    files: usize,
    ports: usize,
    /// Of a server that peerbench starts, which has the same limit.
    has_file_in_server: bool,
}

impl BotNeeds {
    fn of(target: &TargetSettings) -> Self {
        let is_stream = target.transport.is_stream();
        let (files, ports) = match (target.bots.is_empty(), is_stream) {
            (true, _) => (1, 1),
            // The relay's listener and its two connections. The kernel can give the program's own a port in use.
            (false, true) => (3, 2),
            (false, false) => (2, 3),
        };
        Self { files, ports, has_file_in_server: is_stream && !target.start.is_empty() }
    }
}

impl Packing {
    pub fn of(scenario: &Scenario) -> Self {
        match (&scenario.subject, scenario.settings.live.peers_per_process.0) {
            (Subject::Target(target), _) => {
                Self::Bots { processes: target.settings.processes, each: BotNeeds::of(&target.settings) }
            }
            (Subject::Scheme(_), Some(number)) => Self::PeersPerProcess(number),
            (Subject::Scheme(scheme), None) => match scheme.spec() {
                SchemeSpec::Program(_) => Self::ByCores,
                SchemeSpec::Registered { .. } => Self::Auto,
            },
        }
    }
}

/// The processes in order of their hosts, or which limit is in the way. `facts` has each host's.
pub(super) fn lay_out(
    cluster: &Cluster,
    facts: &[&HostFacts],
    peers: PeerSlots,
) -> Result<Vec<Process>, String> {
    let shares = share_out(cluster, facts, peers.slots.len())?;
    let (everyone, mut slots) = (peers.slots.len(), peers.slots.into_iter());
    let mut measuring = slots.next();
    let mut all = Vec::new();
    for (host, share) in shares.into_iter().enumerate() {
        let mut groups = Vec::new();
        if host == cluster.host_of(Role::Server) {
            groups.push(vec![NodeId::SERVER]);
        }
        let measuring = measuring.take_if(|_| host == cluster.host_of(Role::MeasuringNode));
        let unpacked = share + usize::from(measuring.is_some()) <= MOST_UNPACKED;
        let mut own: Vec<_> = slots.by_ref().take(share).collect();
        match peers.packing {
            Packing::Bots { .. } => own.extend(measuring),
            _ => groups.extend(measuring),
        }
        let per_process = match peers.packing {
            Packing::PeersPerProcess(number) => number.get() as usize,
            Packing::Bots { processes, .. } => own.len().div_ceil(processes as usize).max(1),
            Packing::Auto if unpacked => 1,
            Packing::Auto | Packing::ByCores => {
                let sockets: usize = own.iter().map(Vec::len).sum();
                // Half of the limit, since some slots have more newcomers than others.
                let fewest = sockets.div_ceil((open_files(facts[host]) / 2).max(1));
                share.div_ceil(facts[host].machine.cores.max(fewest)).max(1)
            }
        };
        groups.extend(own.chunks(per_process).map(<[_]>::concat));
        let of_bots = match peers.packing {
            Packing::Bots { each, .. } => {
                let served = if host == cluster.host_of(Role::Server) { everyone } else { 0 };
                check_bots(facts[host], each, [per_process, own.len(), served])
            }
            _ => Ok(()),
        };
        of_bots
            .and_then(|()| check_limits(&cluster.hosts[host], facts[host], &groups))
            .map_err(|fault| format!("host {}: {fault}", cluster.hosts[host].name))?;
        all.extend(groups.into_iter().map(|nodes| Process { host, nodes }));
    }
    Ok(all)
}

fn ports_of(host: &Host) -> usize {
    host.ports.map_or(MAX_SOCKETS_PER_HOST, |ports| ports.count().min(MAX_SOCKETS_PER_HOST))
}

fn open_files(facts: &HostFacts) -> usize {
    usize::try_from(facts.open_files).unwrap_or(usize::MAX)
}

/// How many peers each host gets besides the measuring node: in proportion to its cores, up to its `max_peers`
/// and its ports.
fn share_out(cluster: &Cluster, facts: &[&HostFacts], peers: usize) -> Result<Vec<usize>, String> {
    let room = |index: usize| {
        let host = &cluster.hosts[index];
        let (measuring, server) =
            (usize::from(host.has(Role::MeasuringNode)), usize::from(host.has(Role::Server)));

        let most =
            host.max_peers.unwrap_or(usize::MAX).min(ports_of(host) - server).saturating_sub(measuring);
        if host.has(Role::Peers) { most } else { 0 }
    };
    let most = 1 + (0..facts.len()).map(room).sum::<usize>();
    if peers > most {
        return Err(format!(
            "{peers} peers do not fit: there is room for {most}, by `max_peers`, `ports` and the limit of \
            {MAX_SOCKETS_PER_HOST} sockets a host; raise the first two, add hosts, or use --engine sim"
        ));
    }
    let mut shares = vec![0; facts.len()];
    let load_with = |host: usize, share: usize| {
        let own = share + usize::from(cluster.hosts[host].has(Role::MeasuringNode));
        Reverse((((own as u64) << 20) / facts[host].machine.cores as u64, host))
    };
    let mut open: BinaryHeap<_> =
        (0..facts.len()).filter(|host| room(*host) > 0).map(|host| load_with(host, 1)).collect();
    for _ in 1..peers {
        let Reverse((_, host)) = open.pop().expect("there is room");
        shares[host] += 1;
        if shares[host] < room(host) {
            open.push(load_with(host, shares[host] + 1));
        }
    }
    Ok(shares)
}

fn lack_of_files(files: usize, facts: &HostFacts) -> String {
    format!(
        "{files} open files, and the hard limit is {}; raise it (`ulimit -n {files}`, or nofile in /etc/security/limits.conf)",
        facts.open_files
    )
}

/// For so many bots at a time: in one process, on the host, and at a server there.
fn check_bots(facts: &HostFacts, each: BotNeeds, [together, here, served]: [usize; 3]) -> Result<(), String> {
    let (files, ports) = (together * each.files + SPARE, here * each.ports);
    if each.has_file_in_server && served + SPARE > open_files(facts) {
        Err(format!("the server needs {}", lack_of_files(served + SPARE, facts)))
    } else if files > open_files(facts) {
        Err(format!(
            "a process of bots needs {}, or raise the target's `processes`",
            lack_of_files(files, facts)
        ))
    } else if let Some(there_are) = facts.ephemeral_ports.filter(|it| ports > *it) {
        Err(format!(
            "{here} bots need {ports} ephemeral ports, and there are {there_are}; widen net.ipv4.ip_local_port_range, or add hosts"
        ))
    } else {
        Ok(())
    }
}

fn check_limits(host: &Host, facts: &HostFacts, groups: &[Vec<NodeId>]) -> Result<(), String> {
    let (processes, sockets) = (groups.len(), groups.iter().map(Vec::len).sum::<usize>());
    let ports = ports_of(host);
    let files = groups.iter().map(Vec::len).fold(processes, usize::max) + SPARE;
    let repack = "or change live.peers_per_process, or a target's `processes`";
    if processes > MAX_PROCESSES_PER_HOST {
        Err(format!(
            "{processes} processes are over the limit of {MAX_PROCESSES_PER_HOST}; add hosts, {repack}"
        ))
    } else if sockets > ports {
        Err(format!(
            "{sockets} nodes, newcomers included, need a port each, and there are {ports}; widen `ports`, \
            add hosts, or use --engine sim"
        ))
    } else if files > open_files(facts) {
        Err(format!("it needs {}, {repack}", lack_of_files(files, facts)))
    } else if (processes + SPARE) as u64 > facts.processes {
        let needed = processes + SPARE;
        Err(format!(
            "it needs {needed} processes, and the limit is {}; raise `ulimit -u`, {repack}",
            facts.processes
        ))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::hosts::cluster::tests::parse;
    use crate::measure::Machine;

    fn facts(cores: usize, open_files: u64) -> HostFacts {
        let machine = Machine { cores, ..Machine::default() };
        HostFacts { machine, open_files, processes: u64::MAX, ..HostFacts::default() }
    }

    fn local(peers: u32, open_files: u64) -> Result<Vec<usize>, String> {
        let slots = PeerSlots::without_churn(peers, Packing::Auto);
        let processes = lay_out(&Cluster::local(), &[&facts(2, open_files)], slots)?;
        Ok(processes.iter().map(|process| process.nodes.len()).collect())
    }

    #[test]
    fn up_to_400_peers_have_a_process_each_and_more_are_packed_by_cores() {
        assert_eq!(local(400, 1024).unwrap(), [1; 401]);
        assert_eq!(local(401, 1024).unwrap(), [1, 1, 200, 200]);
        assert!(local(10_000, 1024).unwrap().iter().all(|sockets| *sockets <= 512));
    }

    #[test]
    fn a_limit_that_is_in_the_way_is_named() {
        assert!(local(400, 256).unwrap_err().contains("needs 433 open files, and the hard limit is 256"));
        assert!(local(100_000, 1 << 20).unwrap_err().contains("there is room for 24999"));
    }

    #[test]
    fn the_files_and_ports_of_a_relay_and_of_a_started_server_are_counted() {
        let refusal = |keys: &str, peers, open_files| {
            let each = BotNeeds::of(&toml::from_str(keys).unwrap());
            let slots = PeerSlots::without_churn(peers, Packing::Bots { processes: 2, each });
            let facts = HostFacts { ephemeral_ports: Some(600), ..facts(2, open_files) };
            lay_out(&Cluster::local(), &[&facts], slots).err().unwrap_or_default()
        };
        assert_eq!(refusal("driver = 'nats'", 300, 256), "");
        assert!(
            refusal("driver = 'nats'\nstart = ['x']", 300, 256).contains("the server needs 332 open files")
        );
        assert!(refusal("bots = ['x']\ntransport = 'udp'", 300, 256).contains("bots needs 332 open files"));
        assert!(
            refusal("bots = ['x']\ntransport = 'udp'", 300, 1024)
                .contains("300 bots need 900 ephemeral ports")
        );
    }

    #[test]
    fn peers_are_spread_by_cores_up_to_max_peers() {
        let hosts = "[[hosts]]\nname='a'\n[[hosts]]\nname='b'\n[[hosts]]\nname='c'\nmax_peers=10\n\
            [[hosts]]\nname='far'\nroles=['server','measuring-node']";
        let cluster = parse(&format!("emulate_delay = true\n{hosts}")).unwrap();
        let facts = [2, 6, 64, 8].map(|cores| facts(cores, 1024));
        assert_eq!(share_out(&cluster, &facts.each_ref(), 91).unwrap(), [20, 60, 10, 0]);
    }
}

//! The live engine: real processes that talk UDP, on this machine or on a cluster.
//!
//! The orchestrator (`run`) has the agent of each host start a `worker` process for each peer or pack of peers.

mod agenda;
mod checks;
mod control;
mod layout;
mod nat;
mod paths;
mod run;
mod sequencer;
mod target;
pub(super) mod worker;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use self::layout::{Packing, PeerSlots};
use self::run::Run;
pub(crate) use self::run::{Glance, LiveNews};
use self::target::TargetRun;
use super::Stopped;
use super::run_setup::RunSetup;
use crate::engine::hosts::cluster::{Cluster, Role};
use crate::engine::hosts::fleet::Fleet;
use crate::experiment::{BadInput, Scenario};
use crate::measure::{Machine, OnPairs, PairFile, RunOutput};
use crate::os;

/// `doctor` checks the limits for the paper's largest world.
const DOCTORS_PEERS: u32 = 400;
/// What the orchestrator and a local agent need before they can check any limit themselves.
const LEAST_THREADS: usize = 12;

fn fleet_of(cluster: Option<&Path>, interrupted: &'static AtomicBool) -> anyhow::Result<Fleet> {
    os::ensure_room_for_threads(LEAST_THREADS).map_err(|error| BadInput(error.to_string()))?;
    Ok(Fleet::new(cluster.map_or(Ok(Cluster::local()), Cluster::read)?, interrupted)?)
}

/// What `doctor` finds.
pub(crate) struct Diagnosis {
    /// A line on each host that could be reached.
    pub hosts: Vec<String>,
    /// Each with its remedy.
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
    /// How many the limits were checked for.
    pub peers: u32,
}

pub(crate) fn diagnose(
    cluster: Option<&Path>,
    interrupted: &'static AtomicBool,
) -> anyhow::Result<Diagnosis> {
    let mut fleet = fleet_of(cluster, interrupted)?;
    let peers = fleet.cluster().most_peers().min(DOCTORS_PEERS as usize) as u32;
    let faults = checks::faults(&mut fleet, [PeerSlots::without_churn(peers, Packing::Auto)])?;
    let hosts = fleet.hosts_up().into_iter().map(|host| checks::describe(&fleet, host)).collect();
    Ok(Diagnosis { hosts, faults, warnings: checks::warnings(&fleet, true), peers })
}

/// Holds an agent on each host for a whole sweep. Dropping it ends them.
pub(crate) struct LiveEngine {
    fleet: Fleet,
    machines: Vec<Machine>,
    /// Of any one run.
    pub most_processes: usize,
    /// The hosts that were connected again since the last run that finished.
    reconnected: BTreeSet<usize>,
    /// Of the last run, however it ended, if that started a real server.
    pub server_log: Option<String>,
    /// Where deliveries are written, if they are recorded, and those of the last run.
    pub deliveries_folder: Option<PathBuf>,
    pub pairs: Option<PairFile>,
}

impl LiveEngine {
    /// Connects, and refuses as [`BadInput`] whatever would keep these scenarios from running.
    pub fn start(
        cluster: Option<&Path>,
        scenarios: &[&Scenario],
        interrupted: &'static AtomicBool,
    ) -> anyhow::Result<Self> {
        let mut fleet = fleet_of(cluster, interrupted)?;
        let sizes: BTreeSet<_> = scenarios.iter().map(|it| (it.settings.peers, Packing::of(it))).collect();
        let worlds = sizes.iter().rev().map(|&(peers, packing)| PeerSlots::without_churn(peers, packing));
        let faults = checks::faults(&mut fleet, worlds.clone())?;
        if !faults.is_empty() {
            return Err(BadInput(faults.join("\n")).into());
        }
        // A small buffer is common, and is told of where it drops something.
        for warning in checks::warnings(&fleet, false) {
            _ = writeln!(std::io::stderr(), "warning: {warning}");
        }
        let machines = fleet.hosts().map(|host| fleet.connected(host).facts.machine.clone()).collect();
        let most_processes =
            worlds.flat_map(|peers| checks::place(&fleet, peers)).map(|all| all.len()).max().unwrap_or(0);
        Ok(Self {
            fleet,
            machines,
            most_processes,
            reconnected: BTreeSet::new(),
            server_log: None,
            deliveries_folder: None,
            pairs: None,
        })
    }

    pub fn machines(&self) -> Vec<Machine> {
        self.machines.clone()
    }

    /// Where delays are the real network's alone, the hosts of the server and of the measuring node.
    pub fn far_hosts(&self) -> Option<[String; 2]> {
        let cluster = self.fleet.cluster();
        let name = |role| cluster.hosts[cluster.host_of(role)].name.clone();
        (!cluster.emulates_delay()).then(|| [Role::Server, Role::MeasuringNode].map(name))
    }

    /// Has `tell` hear of each second as it goes.
    pub fn run(
        &mut self,
        scenario: &Scenario,
        repeat: u32,
        tell: &mut dyn FnMut(LiveNews),
    ) -> Result<RunOutput, Stopped> {
        let absent = scenario.subject.target().filter(|_| self.fleet.is_local());
        if let Some((target, how)) = absent.and_then(|it| Some((&it.name, it.missing_install()?))) {
            return Err(Stopped::Failed(format!("{target} is not installed ({how})")));
        }
        self.reconnect()?;
        let mut setup = RunSetup::new(scenario, repeat);
        if !self.fleet.cluster().emulates_delay() {
            setup.network = setup.network.without_delay();
        }
        let mut target = TargetRun::of(&setup)?;
        let pairs = self.deliveries_folder.as_deref().map(PairFile::in_folder).map(Mutex::new);
        let append = |chunk: &[u8]| pairs.iter().flat_map(Mutex::lock).for_each(|mut it| it.append(chunk));
        let on_pairs = pairs.is_some().then_some::<OnPairs<'_>>(&append);
        let output =
            Run::new(&mut self.fleet, &setup, target.as_mut(), on_pairs, tell).and_then(Run::execute);
        self.pairs = pairs.and_then(|pairs| pairs.into_inner().ok());
        self.server_log = target.and_then(|target| Some(target.log?.to_string()));
        let stopped = self.fleet.stop_workers();
        let output = output?;
        let lost = output.measurements.health.as_ref().map_or(0, |health| health.lost_datagrams);
        // A finished run is kept even if Ctrl-C comes now.
        if stopped.is_ok() && output.measurements.deliveries.missed() + lost > 0 && !self.fleet.is_local() {
            self.refuse_cut_paths()?;
        }
        self.reconnected.clear();
        Ok(output)
    }

    /// A path that was cut in a run would otherwise pass for the scheme's fault.
    fn refuse_cut_paths(&mut self) -> Result<(), Stopped> {
        let blocked = paths::blocked_paths(&mut self.fleet)?;
        if blocked.is_empty() { Ok(()) } else { Err(Stopped::GaveUp(blocked.join("\n"))) }
    }

    /// Gives each lost host one more chance.
    fn reconnect(&mut self) -> Result<(), Stopped> {
        // This also learns of a loss between two runs.
        self.fleet.stop_workers()?;
        let lost: Vec<usize> = self.fleet.hosts().filter(|host| !self.fleet.is_up(*host)).collect();
        let faults = match lost.iter().find(|host| !self.reconnected.insert(**host)) {
            Some(&host) => vec![format!("host {} was lost twice in a row", self.fleet.name(host))],
            None if lost.is_empty() => return Ok(()),
            None => {
                for &host in lost.iter() {
                    _ = writeln!(std::io::stderr(), "{}: connecting again", self.fleet.name(host));
                }
                checks::faults(&mut self.fleet, [])?
            }
        };
        if faults.is_empty() { Ok(()) } else { Err(Stopped::GaveUp(faults.join("\n"))) }
    }
}

//! All that comes before a run's clock starts.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::{FEEDING_PERIOD, LONGEST_FREEZE, LOOKAHEAD, Phase, Run, Worker};
use crate::engine::Stopped;
use crate::engine::hosts::clock;
use crate::engine::hosts::control::{self, HostFile, Order};
use crate::engine::live::control::{SubjectSpec, WorkerSpec};
use crate::engine::live::nat;
use crate::ids::NodeId;
use crate::input::files_below;
use crate::units::{Span, Time};

/// Reports come about this often, but no worker's further apart than the feeding period.
const REPORT_SPACING: Span = Span::from_nanos(2_500_000);
const SHORTEST_REPORT_PERIOD: Span = Span::from_millis(50);
const GREETING_PERIOD: Duration = Duration::from_millis(100);

impl Run<'_> {
    /// Returns how long the workers took to get ready.
    pub(super) fn prepare(&mut self) -> Result<Span, Stopped> {
        for host in self.fleet.hosts() {
            self.fleet.clock_mut(host).begin_run(clock::monotonic());
        }
        let started = Instant::now();
        self.start_workers(&self.hand_out_subject()?);
        self.await_all(Phase::Bound, LONGEST_FREEZE)?;
        // In parts, since each process on their way keeps room for the largest.
        for part in 1..=LOOKAHEAD.as_nanos() / FEEDING_PERIOD.as_nanos() {
            self.feed(Time::START + FEEDING_PERIOD * part);
        }
        self.learn_outer_addresses()?;
        match &self.target {
            Some(target) => target.send_addresses(self.locations[NodeId::SERVER.index()], self.fleet),
            None => nat::send_addresses(&self.locations, self.fleet),
        }
        self.await_all(Phase::Ready, LONGEST_FREEZE)?;
        if let Some(refusal) = self.target.as_ref().and_then(|target| target.refusal_of_all()) {
            return Err(Stopped::Failed(refusal));
        }
        let ready_after = started.elapsed().into();
        if self.setup.scenario.settings.live.keep_cores_awake {
            self.fleet.send_to_all(|| Order::KeepCoresAwake);
        }
        self.fleet.ping()?;
        Ok(ready_after)
    }

    /// Copies a program's files to remote hosts. Returns the subject as the workers are to be told it.
    fn hand_out_subject(&self) -> Result<String, Stopped> {
        let mut spec = SubjectSpec::of(&self.setup.scenario.subject);
        if let Some((files, folder)) =
            spec.files().filter(|(files, _)| !self.fleet.is_local() && !files.is_empty())
        {
            let folder = std::mem::replace(folder, ".".into());
            let paths = files.iter().map(|file| files_below(&folder.join(file))).flatten_ok();
            let read = |path: PathBuf| {
                HostFile::read(&path, path.strip_prefix(&folder).unwrap_or(&path).display().to_string())
            };
            let files = paths.map(|path| read(path.map_err(|error| Stopped::Failed(error.to_string()))?));
            let files = files.collect::<Result<Vec<_>, Stopped>>()?;
            self.fleet.send_to_all(|| Order::Files(files.clone()));
        }
        serde_json::to_string(&spec).map_err(|error| Stopped::Failed(error.to_string()))
    }

    fn start_workers(&self, subject: &str) {
        let tag = control::fresh_tag();
        let has_script = self.setup.scenario.subject.target().is_some_and(|it| it.settings.script.is_some());
        for host in self.fleet.hosts() {
            let own = &self.workers[self.workers_of(host)];
            let mut first_socket = 0;
            let spec = |(number, Worker { process, .. }): (usize, &Worker)| {
                let spec = WorkerSpec {
                    subject: subject.into(),
                    stations: process
                        .nodes
                        .iter()
                        .map(|id| self.setup.station(*id, self.sequencer.referee.wants_shapes_of(*id)))
                        .collect(),
                    topology: self.setup.network.topology.clone(),
                    server_link: self.setup.network.link(NodeId::SERVER),
                    password: self.target.as_ref().and_then(|target| target.password.clone()),
                    window: self.setup.workload.window,
                    ends: self.setup.workload.ends(),
                    tag,
                    binding: self.fleet.connected(host).binding,
                    first_socket,
                    share_of_peers: process.nodes.len() as f64 / (self.setup.workload.nodes() - 1) as f64,
                    report_period: (REPORT_SPACING * self.workers.len() as u64)
                        .clamp(SHORTEST_REPORT_PERIOD, FEEDING_PERIOD),
                    report_phase: number as f64 / own.len() as f64,
                };
                first_socket += process.nodes.len();
                (process.label(has_script), control::encode(&spec))
            };
            self.fleet.send(host, Order::StartWorkers(own.iter().enumerate().map(spec).collect()));
        }
    }

    /// A real server's bots need none, since they send first.
    fn learn_outer_addresses(&mut self) -> Result<(), Stopped> {
        let began = Instant::now();
        while let unheard @ [first, ..] = &nat::unheard(&self.locations, self.fleet)[..]
            && self.target.is_none()
        {
            if began.elapsed() > LONGEST_FREEZE {
                let what =
                    format!("the server hears nothing from {first} through its NAT; run `peerbench doctor`");
                return Err(self.fleet.failure(self.locations[first.index()].host, what));
            }
            nat::have_greet_server(unheard, &self.locations, self.fleet);
            let again = Instant::now() + GREETING_PERIOD;
            while let Some(wait) = again.checked_duration_since(Instant::now()) {
                self.listen(wait)?;
            }
        }
        Ok(())
    }
}

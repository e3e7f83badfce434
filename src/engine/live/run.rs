//! Conducts one run: starts the workers, feeds them their cues and the time, and collects what they saw.

use std::hash::{BuildHasher, RandomState};
use std::iter::Peekable;
use std::time::{Duration, Instant};

use super::checks;
use super::clock::{self, Nanos};
use super::control::{
    self, Brief, HostReading, Instruction, Notice, Order, Progress, Report, Tag, Totals, WorkerNews,
};
use super::fleet::Fleet;
use super::layout::{Cast, Process};
use super::ledger::Ledger;
use super::sync::one_way_bound;
use crate::engine::Stopped;
use crate::engine::stage::Stage;
use crate::measure::{Health, HostLoad, RunOutput, Tally};
use crate::network::Meter;
use crate::units::{Span, Time};
use crate::workload::Timeline;

/// Workers hold their cues this far ahead, so that a stall of the orchestrator costs nothing.
const LOOKAHEAD: Span = Span::from_secs(5);
const FEEDING_PERIOD: Span = Span::from_secs(1);
/// Reports come about this often, but no worker's further apart than the feeding period.
const REPORT_SPACING: Span = Span::from_nanos(2_500_000);
const SHORTEST_REPORT_PERIOD: Span = Span::from_millis(50);
/// The time from the order to start until the start: this, and a little for each process of the fullest host.
const LEAD: (Span, Span) = (Span::from_millis(10), Span::from_nanos(100_000));
/// A worker may be frozen this long in a run, and the run shows it as delay.
const LONGEST_FREEZE: Duration = Duration::from_secs(60);
/// The same where nothing else is left to wait for.
const LONGEST_LAST_FREEZE: Duration = Duration::from_secs(8);
const GLANCE: Duration = Duration::from_millis(250);

/// Differs from run to run whatever the seed, so that a datagram of another run is a stray.
pub(super) fn fresh_tag() -> Tag {
    (RandomState::new().hash_one(()) as u32).to_le_bytes()
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Hired,
    Bound,
    Ready,
    Finished,
}

struct Worker {
    process: Process,
    phase: Phase,
    last_heard: Instant,
    through: Time,
    totals: Option<Totals>,
}

pub(super) struct Run<'r> {
    fleet: &'r mut Fleet,
    stage: &'r Stage<'r>,
    timeline: Peekable<Timeline<'r>>,
    ledger: Ledger<'r>,
    /// In order of their hosts.
    workers: Vec<Worker>,
    /// Each node's worker and port.
    homes: Vec<(usize, u16)>,
    /// Each host's own.
    health: Vec<Health>,
    /// On the orchestrator's clock.
    start: Nanos,
}

impl<'r> Run<'r> {
    pub fn new(fleet: &'r mut Fleet, stage: &'r Stage<'r>) -> Result<Self, Stopped> {
        let mut slots: Vec<Vec<_>> = Vec::new();
        for (id, peer) in stage.workload.peers() {
            slots.resize(slots.len().max(peer.slot + 1), Vec::new());
            slots[peer.slot].push(id);
        }
        slots.retain(|slot| !slot.is_empty());
        let cast = Cast { slots, peers_per_process: stage.scenario.settings.live.peers_per_process.0 };
        let mut homes = vec![(0, 0); stage.workload.nodes()];
        let mut workers = Vec::new();
        for process in checks::place(fleet, cast).map_err(Stopped::Failed)? {
            process.nodes.iter().for_each(|node| homes[node.index()].0 = workers.len());
            let last_heard = Instant::now();
            workers.push(Worker {
                process,
                phase: Phase::Hired,
                last_heard,
                through: Time::START,
                totals: None,
            });
        }
        Ok(Self {
            timeline: Timeline::new(&stage.workload).peekable(),
            ledger: Ledger::new(&stage.workload, stage.referee().measuring_lateness()),
            health: fleet.hosts().map(|_| Health::default()).collect(),
            fleet,
            stage,
            workers,
            homes,
            start: 0,
        })
    }

    pub fn conduct(mut self) -> Result<RunOutput, Stopped> {
        for host in self.fleet.hosts() {
            self.fleet.clock_mut(host).begin_run(clock::monotonic());
        }
        let hired = Instant::now();
        self.hire();
        self.await_all(Phase::Bound, LONGEST_FREEZE)?;
        self.feed(Time::START + LOOKAHEAD);
        self.introduce();
        self.await_all(Phase::Ready, LONGEST_FREEZE)?;
        let ready_after = hired.elapsed().into();
        if self.stage.scenario.settings.live.keep_cores_awake {
            self.fleet.send_to_all(|| Order::KeepCoresAwake);
        }
        self.fleet.ping()?;
        self.play()?;
        let end = clock::monotonic();
        self.tell_all(&Instruction::Finish);
        self.await_all(Phase::Finished, LONGEST_LAST_FREEZE)?;
        let loads = self.fleet.read_loads()?;
        self.fleet.ping()?;
        let health = Health { ready_after, clock_error: self.clock_error(end), ..self.pool_health(&loads) };
        Ok(self.finish(health))
    }

    /// The indices of a host's workers.
    fn crew(&self, host: usize) -> std::ops::Range<usize> {
        let first_of = |host| self.workers.partition_point(|worker| worker.process.host < host);
        first_of(host)..first_of(host + 1)
    }

    fn tell_all(&self, instruction: &Instruction) {
        self.fleet.send_to_all(|| Order::TellAll(control::encode(instruction)));
    }

    fn hire(&self) {
        let (scheme, tag) = (&self.stage.scenario.scheme, fresh_tag());
        let parameters = scheme.parameters().to_string();
        for host in self.fleet.hosts() {
            let crew = &self.workers[self.crew(host)];
            let mut first_socket = 0;
            let brief = |(number, Worker { process, .. }): (usize, &Worker)| {
                let brief = Brief {
                    scheme: scheme.name().into(),
                    parameters: parameters.clone(),
                    stations: process
                        .nodes
                        .iter()
                        .map(|id| self.stage.station(*id, &self.ledger.referee))
                        .collect(),
                    window: self.stage.workload.window,
                    ends: self.stage.workload.ends(),
                    tag,
                    binding: self.fleet.member(host).binding,
                    first_socket,
                    report_period: (REPORT_SPACING * self.workers.len() as u64)
                        .clamp(SHORTEST_REPORT_PERIOD, FEEDING_PERIOD),
                    report_phase: number as f64 / crew.len() as f64,
                };
                first_socket += process.nodes.len();
                (process.label(), control::encode(&brief))
            };
            self.fleet.send(host, Order::Hire(crew.iter().enumerate().map(brief).collect()));
        }
    }

    /// Tells all workers every node's address.
    fn introduce(&self) {
        for host in self.fleet.hosts() {
            let address = |&(worker, port): &(usize, u16)| {
                self.fleet.route(host, self.workers[worker].process.host, port)
            };
            let addresses = Instruction::Addresses(self.homes.iter().map(address).collect());
            self.fleet.send(host, Order::TellAll(control::encode(&addresses)));
        }
    }

    /// Hands out the cues that are due before `until`.
    fn feed(&mut self, until: Time) {
        let mut batches = vec![Vec::new(); self.workers.len()];
        while let Some(cue) = self.timeline.next_if(|cue| cue.time < until) {
            batches[self.homes[cue.node.index()].0].push(cue.clone());
            self.ledger.enter_cue(cue);
        }
        let mut frames = batches.into_iter().map(|cues| control::encode(&Instruction::Cues { cues, until }));
        for host in self.fleet.hosts() {
            self.fleet.send(host, Order::TellEach(frames.by_ref().take(self.crew(host).len()).collect()));
        }
    }

    /// Gives the workers the latest map of their host's clock.
    fn steer(&mut self) {
        for host in self.fleet.hosts() {
            let map = self.fleet.clock_map(host);
            self.fleet.clock_mut(host).note_steering(clock::monotonic(), map);
            self.fleet
                .send(host, Order::TellAll(control::encode(&Instruction::Clock(map.since(self.start)))));
        }
    }

    fn now(&self) -> Time {
        Time::START + clock::span(clock::monotonic() - self.start)
    }

    /// From the start until the referee is done.
    fn play(&mut self) -> Result<(), Stopped> {
        let lead = |host| {
            let round_trip = clock::span(2 * self.fleet.member(host).clock.best_recent().uncertainty());
            LEAD.0 + LEAD.1 * self.crew(host).len() as u64 + round_trip
        };
        self.start =
            clock::monotonic() + clock::nanos(self.fleet.hosts().map(lead).max().unwrap_or_default());
        self.steer();
        let mut next_feeding = Time::START + FEEDING_PERIOD;
        let mut opening = Some(self.stage.workload.window.opens());
        loop {
            let now = self.now();
            if opening.take_if(|opens| *opens <= now).is_some() {
                self.fleet.send_to_all(|| Order::StartMeteringLoad);
            }
            if now >= next_feeding {
                next_feeding = now + FEEDING_PERIOD;
                self.feed(now + LOOKAHEAD);
                if !self.fleet.is_local() {
                    self.steer();
                }
            }
            self.listen(Duration::from(next_feeding.min(opening.unwrap_or(Time::NEVER)) - now))?;
            let through = self.workers.iter().map(|worker| worker.through).min().unwrap_or(Time::NEVER);
            if self.ledger.settle(through) {
                return Ok(());
            }
            let is_overdue = now >= self.stage.workload.window.drained() && self.ledger.referee.is_done(now);
            self.refuse_frozen(
                Phase::Finished,
                if is_overdue { LONGEST_LAST_FREEZE } else { LONGEST_FREEZE },
            )?;
        }
    }

    fn await_all(&mut self, phase: Phase, patience: Duration) -> Result<(), Stopped> {
        while self.workers.iter().any(|worker| worker.phase < phase) {
            self.listen(GLANCE)?;
            self.refuse_frozen(phase, patience)?;
        }
        Ok(())
    }

    /// Fails the run if a worker that has not reached the phase has been silent for too long.
    fn refuse_frozen(&mut self, phase: Phase, patience: Duration) -> Result<(), Stopped> {
        let awaited = self.workers.iter().filter(|worker| worker.phase < phase);
        let Some(worker) = awaited.min_by_key(|worker| worker.last_heard) else { return Ok(()) };
        let silence = worker.last_heard.elapsed();
        if silence <= patience {
            return Ok(());
        }
        // If the whole host is silent, this fails with that better reason.
        let load = &self.fleet.read_loads()?[worker.process.host];
        let what = format!(
            "{} has been silent for {}s, with the host at {:.0}% CPU; it is frozen or starved, or scheme {} is \
            in an endless loop",
            worker.process.describe(),
            silence.as_secs(),
            load.cpu_pct,
            self.stage.scenario.scheme.name()
        );
        Err(self.fleet.failure(worker.process.host, what))
    }

    /// Takes in the next notice, if one comes in time.
    fn listen(&mut self, wait: Duration) -> Result<(), Stopped> {
        let Some((host, Notice::Workers(news))) = self.fleet.next(Instant::now() + wait)? else {
            return Ok(());
        };
        let first = self.crew(host).start;
        for (number, news) in news {
            let report = match news {
                WorkerNews::Said(frame) => {
                    control::decode(&frame).map_err(|error| self.fleet.failure(host, error))?
                }
                WorkerNews::Ended(how) => Report::Trouble(format!("it died ({how})")),
            };
            self.take_in(first + number, report)?;
        }
        Ok(())
    }

    fn take_in(&mut self, index: usize, report: Report) -> Result<(), Stopped> {
        let worker = &mut self.workers[index];
        let host = worker.process.host;
        worker.last_heard = Instant::now();
        match report {
            Report::Bound(ports) => {
                worker.phase = Phase::Bound;
                worker
                    .process
                    .nodes
                    .iter()
                    .zip(ports)
                    .for_each(|(node, port)| self.homes[node.index()].1 = port);
            }
            Report::Ready => worker.phase = Phase::Ready,
            Report::Progress(Progress { through, observations, timer_lags, read_lags }) => {
                worker.through = through;
                observations.into_iter().for_each(|(time, node, seen)| self.ledger.enter(time, node, seen));
                timer_lags.into_iter().for_each(|lag| self.health[host].timer_lag.record(lag));
                read_lags.into_iter().for_each(|lag| self.health[host].read_lag.record(lag));
            }
            Report::Finished(totals) => (worker.phase, worker.totals) = (Phase::Finished, Some(totals)),
            Report::Fault(fault) => return Err(Stopped::Failed(self.stage.blame(&fault))),
            Report::Trouble(trouble) => {
                return Err(self.fleet.failure(host, format!("{}: {trouble}", worker.process.describe())));
            }
        }
        Ok(())
    }

    fn clock_error(&self, end: Nanos) -> Span {
        let opens = end.min(self.start + clock::nanos(self.stage.workload.window.warmup));
        let in_use = self.fleet.hosts().filter(|host| !self.crew(*host).is_empty());
        let errors: Vec<_> =
            in_use.map(|host| self.fleet.member(host).clock.error(self.start, opens, end)).collect();
        clock::span(one_way_bound(&errors))
    }

    fn pool_health(&self, loads: &[HostReading]) -> Health {
        let tallies = || self.workers.iter().flat_map(|worker| &worker.totals).map(|totals| totals.counts);
        let sent: u64 = tallies().map(|tally| tally.sent).sum();
        let lost_datagrams = sent.saturating_sub(tallies().map(|tally| tally.read).sum());
        let mut pooled = Health { kernel_drops: Some(0), lost_datagrams, ..Health::default() };
        for (host, load) in loads.iter().enumerate() {
            let totals = || self.workers[self.crew(host)].iter().flat_map(|worker| &worker.totals);
            let kernel_drops: Option<u64> = totals().map(|totals| totals.kernel_drops).sum();
            pooled.merge(&Health {
                kernel_drops,
                stray_datagrams: totals().map(|totals| totals.strays).sum(),
                hosts: vec![HostLoad {
                    name: self.fleet.name(host).into(),
                    cpu_pct: load.cpu_pct,
                    steal_pct: load.steal_pct,
                    memory_used_bytes: load.memory_used_bytes,
                    lateness: self.health[host].lateness_per_hop(),
                    kernel_drops: kernel_drops.unwrap_or(0),
                    processes: self.crew(host).len(),
                    worker_pss_bytes: load.worker_pss_bytes,
                }],
                ..self.health[host].clone()
            });
        }
        pooled
    }

    fn finish(self, health: Health) -> RunOutput {
        let (mut meters, mut server_cpu) = (vec![Meter::default(); self.homes.len()], Vec::new());
        for totals in self.workers.into_iter().flat_map(|worker| worker.totals) {
            totals.meters.into_iter().for_each(|(node, meter)| meters[node.index()] = meter);
            server_cpu.extend(totals.cpu);
        }
        let mut output = self.ledger.finish(&meters);
        output.seconds.iter_mut().zip(&server_cpu).for_each(|(second, cpu)| second.server_cpu = Some(*cpu));
        output.measurements.load.server_cpu = server_cpu.into_iter().reduce(|sum, cpu| sum + cpu);
        output.measurements.deliveries.measuring_node_only = !self.fleet.cluster().emulates_delay();
        output.measurements.health = Some(health);
        output
    }
}

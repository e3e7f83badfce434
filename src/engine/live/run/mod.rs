//! Executes one run: `start` gets the workers ready, this feeds them their actions and the time, the `commentary`
//! tells of each second, and `outcome` pools what they saw.

mod commentary;
mod outcome;
mod spill;
mod start;

use std::iter::Peekable;
use std::time::{Duration, Instant};

use self::commentary::Commentary;
pub(crate) use self::commentary::{Glance, LiveNews};
use self::spill::Spill;
use super::checks;
use super::control::{Instruction, Progress, Totals, WorkerMessage};
use super::layout::{Packing, PeerSlots, Process};
use super::nat::Location;
use super::sequencer::Sequencer;
use super::target::TargetRun;
use crate::engine::Stopped;
use crate::engine::hosts::clock::{self, Nanos};
use crate::engine::hosts::control::{self, HostReading, Notice, Order, WorkerNews};
use crate::engine::hosts::fleet::Fleet;
use crate::engine::run_setup::RunSetup;
use crate::ids::NodeId;
use crate::measure::{Health, OnPairs, RunOutput, SHORTEST_LAPSE, ServerReading};
use crate::units::{Span, Time};
use crate::workload::Timeline;

/// Workers hold their actions this far ahead, so that a stall of the orchestrator costs nothing.
const LOOKAHEAD: Span = Span::from_secs(5);
const FEEDING_PERIOD: Span = Span::from_secs(1);
/// The time from the order to start until the start: this, and a little for each process of the fullest host.
const LEAD: (Span, Span) = (Span::from_millis(10), Span::from_nanos(100_000));
/// A worker may be frozen this long in a run, and the run shows it as delay.
const LONGEST_FREEZE: Duration = Duration::from_secs(60);
/// The same where nothing else is left to wait for.
const LONGEST_LAST_FREEZE: Duration = Duration::from_secs(8);
const POLL_PERIOD: Duration = Duration::from_millis(250);
/// For what a real server logs of a failure.
const LAST_WORDS: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Started,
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
    setup: &'r RunSetup<'r>,
    timeline: Peekable<Timeline<'r>>,
    sequencer: Sequencer<'r>,
    commentary: Commentary<'r>,
    spill: Spill,
    /// In order of their hosts.
    workers: Vec<Worker>,
    /// By node.
    locations: Vec<Location>,
    /// Each host's own.
    health: Vec<Health>,
    target: Option<&'r mut TargetRun>,
    /// On the orchestrator's clock.
    start: Nanos,
}

impl<'r> Run<'r> {
    pub fn new(
        fleet: &'r mut Fleet,
        setup: &'r RunSetup<'r>,
        target: Option<&'r mut TargetRun>,
        on_pairs: Option<OnPairs<'r>>,
        tell: &'r mut dyn FnMut(LiveNews),
    ) -> Result<Self, Stopped> {
        let mut slots: Vec<Vec<_>> = Vec::new();
        for (id, peer) in setup.workload.peers() {
            slots.resize(slots.len().max(peer.slot + 1), Vec::new());
            slots[peer.slot].push(id);
        }
        slots.retain(|slot| !slot.is_empty());
        let peers = PeerSlots { slots, packing: Packing::of(setup.scenario) };
        let mut locations = vec![Location::default(); setup.workload.nodes()];
        let mut workers = Vec::new();
        for process in checks::place(fleet, peers).map_err(Stopped::Failed)? {
            for node in process.nodes.iter() {
                locations[node.index()] =
                    Location { host: process.host, worker: workers.len(), port: 0, outer: None };
            }
            let last_heard = Instant::now();
            workers.push(Worker {
                process,
                phase: Phase::Started,
                last_heard,
                through: Time::START,
                totals: None,
            });
        }
        Ok(Self {
            timeline: Timeline::new(&setup.workload).peekable(),
            sequencer: Sequencer::new(
                setup.true_world(),
                setup.referee().live(!fleet.cluster().emulates_delay()).recording(on_pairs),
            ),
            commentary: Commentary::new(&setup.workload, tell),
            spill: Spill::default(),
            health: fleet.hosts().map(|_| Health::default()).collect(),
            fleet,
            setup,
            workers,
            locations,
            target,
            start: 0,
        })
    }

    pub fn execute(mut self) -> Result<RunOutput, Stopped> {
        let conducted = self.conduct();
        self.commentary.close(&mut self.sequencer.referee, self.sequencer.judged);
        match conducted {
            Ok((health, loads)) => self.finish(health, &loads),
            Err(Stopped::Failed(failure)) if self.target.is_some() => {
                self.listen_while(LAST_WORDS, |_| true);
                let failure = self.target.as_ref().map(|target| target.explain(&failure)).unwrap_or(failure);
                // The next run's server may need the name that `stop` frees.
                if let Some(target) = self.target.as_ref().filter(|target| target.has_stop) {
                    self.tell_all(&Instruction::Finish);
                    let server = self.locations[NodeId::SERVER.index()].worker;
                    self.listen_while(target.longest_ending, |run| {
                        run.workers[server].phase < Phase::Finished
                    });
                }
                Err(Stopped::Failed(failure))
            }
            Err(stopped) => Err(stopped),
        }
    }

    /// After a failure, when no other matters.
    fn listen_while(&mut self, longest: Duration, goes_on: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + longest;
        while Instant::now() < deadline
            && goes_on(self)
            && !matches!(self.listen(LAST_WORDS / 4), Err(Stopped::Interrupted))
        {}
    }

    fn conduct(&mut self) -> Result<(Health, Vec<HostReading>), Stopped> {
        let ready_after = self.prepare()?;
        self.supervise()?;
        let end = clock::monotonic();
        self.tell_all(&Instruction::Finish);
        let ending = self.target.as_ref().map_or(Duration::ZERO, |target| target.longest_ending);
        self.await_all(Phase::Finished, LONGEST_LAST_FREEZE + ending)?;
        let loads = self.fleet.read_loads()?;
        self.fleet.ping()?;
        let health = Health { ready_after, clock_error: self.clock_error(end), ..self.pool_health(&loads) };
        Ok((health, loads))
    }

    /// The indices of a host's workers.
    fn workers_of(&self, host: usize) -> std::ops::Range<usize> {
        let first_of = |host| self.workers.partition_point(|worker| worker.process.host < host);
        first_of(host)..first_of(host + 1)
    }

    fn tell_all(&self, instruction: &Instruction) {
        self.fleet.send_to_all(|| Order::TellAll(control::encode(instruction)));
    }

    /// Hands out the actions that are due before `until`.
    fn feed(&mut self, until: Time) {
        let mut batches = vec![Vec::new(); self.workers.len()];
        while let Some(scheduled) = self.timeline.next_if(|scheduled| scheduled.time < until) {
            batches[self.locations[scheduled.node.index()].worker].push(scheduled.clone());
            self.sequencer.enter_action(scheduled);
        }
        let mut frames =
            batches.into_iter().map(|actions| control::encode(&Instruction::Actions { actions, until }));
        for host in self.fleet.hosts() {
            self.fleet
                .send(host, Order::TellEach(frames.by_ref().take(self.workers_of(host).len()).collect()));
        }
    }

    /// Gives the workers the latest map of their host's clock.
    fn send_clocks(&mut self) {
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
    fn supervise(&mut self) -> Result<(), Stopped> {
        let lead = |host| {
            let round_trip = clock::span(2 * self.fleet.connected(host).clock.best_recent().uncertainty());
            LEAD.0 + LEAD.1 * self.workers_of(host).len() as u64 + round_trip
        };
        self.start =
            clock::monotonic() + clock::nanos(self.fleet.hosts().map(lead).max().unwrap_or_default());
        self.send_clocks();
        let started_ms = (clock::wall() + self.start - clock::monotonic()) / 1_000_000;
        (self.commentary.tell)(LiveNews::Started(
            jiff::Timestamp::from_millisecond(started_ms).unwrap_or_default(),
        ));
        let mut next_feeding = Time::START + FEEDING_PERIOD;
        let mut opening = Some(self.setup.workload.window.opens());
        loop {
            let now = self.now();
            if opening.take_if(|opens| *opens <= now).is_some() {
                self.fleet.send_to_all(|| Order::StartMeteringLoad);
            }
            if now >= next_feeding {
                next_feeding = now + FEEDING_PERIOD;
                self.feed(now + LOOKAHEAD);
                if !self.fleet.is_local() {
                    self.send_clocks();
                }
            }
            self.listen(Duration::from(next_feeding.min(opening.unwrap_or(Time::NEVER)) - now))?;
            let through = self.workers.iter().map(|worker| worker.through).min().unwrap_or(Time::NEVER);
            if self.sequencer.settle(through) {
                return Ok(());
            }
            self.commentary.follow(&mut self.sequencer.referee, self.sequencer.judged);
            self.spill.take_from(self.sequencer.referee.log());
            let is_overdue =
                now >= self.setup.workload.window.drained() && self.sequencer.referee.is_done(now);
            self.refuse_frozen(
                Phase::Finished,
                if is_overdue { LONGEST_LAST_FREEZE } else { LONGEST_FREEZE },
            )?;
        }
    }

    fn await_all(&mut self, phase: Phase, patience: Duration) -> Result<(), Stopped> {
        while self.workers.iter().any(|worker| worker.phase < phase) {
            self.listen(POLL_PERIOD)?;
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
            self.setup.scenario.subject.name()
        );
        Err(self.fleet.failure(worker.process.host, what))
    }

    /// Takes in the next notice, if one comes in time.
    fn listen(&mut self, wait: Duration) -> Result<(), Stopped> {
        let Some((host, Notice::Workers(news))) = self.fleet.next(Instant::now() + wait)? else {
            return Ok(());
        };
        let first = self.workers_of(host).start;
        // What follows a failure, such as the server's log, may explain it.
        let mut outcome = Ok(());
        for (number, news) in news {
            let report = match news {
                WorkerNews::Said(frame) => {
                    control::decode(&frame).map_err(|error| self.fleet.failure(host, error))?
                }
                WorkerNews::Ended(how) => WorkerMessage::Trouble(format!("it died ({how})")),
            };
            outcome = outcome.and(self.take_in(first + number, report));
        }
        outcome
    }

    fn take_in(&mut self, index: usize, report: WorkerMessage) -> Result<(), Stopped> {
        let worker = &mut self.workers[index];
        let host = worker.process.host;
        worker.last_heard = Instant::now();
        if matches!(report, WorkerMessage::TargetFailed(_) | WorkerMessage::Trouble(_)) {
            worker.phase = Phase::Finished;
        }
        match report {
            WorkerMessage::Bound(ports) => {
                worker.phase = Phase::Bound;
                if let Some(target) =
                    self.target.as_mut().filter(|_| worker.process.nodes[0] == NodeId::SERVER)
                {
                    target.ports.clone_from(&ports);
                }
                for (node, port) in worker.process.nodes.iter().zip(ports) {
                    self.locations[node.index()].port = port;
                }
            }
            WorkerMessage::Greeted(all) => {
                for (node, source) in all {
                    self.locations.get_mut(node.index()).into_iter().for_each(|it| it.outer = Some(source));
                }
            }
            WorkerMessage::Ready => worker.phase = Phase::Ready,
            WorkerMessage::Progress(Progress {
                through,
                observations,
                timer_lags,
                read_lags,
                server,
                fixes,
                aims,
            }) => {
                let reported = std::mem::replace(&mut worker.through, through);
                if let Some(lag) =
                    timer_lags.iter().chain(&read_lags).max().filter(|it| **it >= SHORTEST_LAPSE)
                {
                    let now = self.now();
                    self.sequencer.referee.on_lapse(reported.min(now - *lag)..now);
                }
                self.sequencer.enter_whereabouts(fixes, aims);
                for (time, node, seen) in observations {
                    self.sequencer.enter(time, node, seen);
                }
                for (second, reading) in server {
                    self.sequencer.referee.on_server_reading(second, reading);
                }
                for lag in timer_lags {
                    self.health[host].timer_lag.record(lag);
                }
                for lag in read_lags {
                    self.health[host].read_lag.record(lag);
                }
            }
            WorkerMessage::Finished(totals) => {
                (worker.phase, worker.totals) = (Phase::Finished, Some(totals))
            }
            WorkerMessage::Connected(outcome) => {
                self.target.iter_mut().for_each(|it| it.connections.push(outcome.clone()))
            }
            WorkerMessage::Scraped(second, values) => {
                self.sequencer.referee.on_server_reading(second, ServerReading::Scraped(values))
            }
            WorkerMessage::ServerLog(lines) => {
                self.target.iter_mut().flat_map(|it| &mut it.log).for_each(|log| log.add(&lines))
            }
            WorkerMessage::TargetFailed(what) if self.fleet.is_local() => return Err(Stopped::Failed(what)),
            WorkerMessage::TargetFailed(what) => return Err(self.fleet.failure(host, what)),
            WorkerMessage::NodeFailed(failure) => return Err(Stopped::Failed(self.setup.blame(&failure))),
            WorkerMessage::Trouble(trouble) => {
                return Err(self.fleet.failure(host, format!("{}: {trouble}", worker.process.describe())));
            }
        }
        Ok(())
    }
}

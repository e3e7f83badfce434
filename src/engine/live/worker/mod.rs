//! A worker: one process that runs one or more nodes for one run.
//!
//! Wake-ups are what limits a host, so a worker has one thread and one timer, and wakes only to send, to read
//! and to report.

mod line;
mod sockets;
mod troupe;

use std::collections::VecDeque;
use std::io;
use std::process::ExitCode;
use std::time::Duration;

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use nix::sys::signal::Signal;

use self::line::Line;
use self::sockets::{Arrival, Sockets};
use self::troupe::Troupe;
use super::clock::{self, ClockMap};
use super::control::{Brief, Instruction, Progress, Report, Totals};
use super::system::{self, Alarm};
use crate::engine::station::Fault;
use crate::ids::NodeId;
use crate::registry::Registry;
use crate::units::{Span, Time};
use crate::workload::Window;

const ALARM: Token = Token(usize::MAX - 1);
const LINE: Token = Token(usize::MAX - 2);
/// A worker that is behind still reports after this much catching up.
const LONGEST_SPURT: Span = Span::from_millis(100);
/// One socket cannot keep the others waiting for more reads than this.
const READS_PER_TURN: usize = 64;
/// Most runs can end this soon after the window. From then on reports come often, and orders are heard at once.
const SETTLING: Span = Span::from_millis(150);
const LAST_REPORTS_PERIOD: Span = Span::from_millis(100);

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Node(#[from] Fault),
    #[error(transparent)]
    System(#[from] io::Error),
}

pub(super) fn main(registry: &Registry) -> ExitCode {
    // This ends even a worker that is stopped or stuck.
    system::die_with_parent(Signal::SIGKILL);
    let Ok(mut line) = Line::open() else { return ExitCode::FAILURE };
    let last_word = match Worker::prepare(&mut line, registry).and_then(Worker::run) {
        Ok(totals) => Report::Finished(totals),
        Err(Failure::Node(fault)) => Report::Fault(fault),
        Err(Failure::System(error)) => Report::Trouble(error.to_string()),
    };
    // The agent ends a worker, so one that ends by itself has died.
    _ = line.send(&last_word);
    while line.wait::<Instruction>().is_ok() {}
    ExitCode::FAILURE
}

/// Reads the process's CPU clock at each second of the window, and at its end.
struct CpuMeter {
    due: Time,
    readings: Vec<Span>,
}

impl CpuMeter {
    fn read_if_due(&mut self, now: Time, window: Window) {
        while self.due <= now {
            self.readings.push(clock::process_cpu());
            let next = (self.due + Span::from_secs(1)).min(window.closes());
            self.due = if next > self.due { next } else { Time::NEVER };
        }
    }
}

struct Worker<'l> {
    line: &'l mut Line,
    poll: Poll,
    alarm: Alarm,
    sockets: Sockets,
    /// The sockets that may hold more.
    readable: VecDeque<usize>,
    troupe: Troupe,
    window: Window,
    clock: ClockMap,
    /// The last reading of the run's time. It never goes back, whatever a new clock map says.
    now: Time,
    progress: Progress,
    report_period: Span,
    next_report: Time,
    /// When this worker begins to report often. Until then an order does not wake it.
    settled: Time,
    listening: bool,
    cpu: CpuMeter,
}

impl<'l> Worker<'l> {
    /// Does all that comes before the start.
    fn prepare(line: &'l mut Line, registry: &Registry) -> Result<Self, Failure> {
        let brief: Brief = line.wait()?;
        let parameters = brief.parameters.parse().map_err(io::Error::other)?;
        let scheme = registry.build("scheme", &brief.scheme, &parameters).map_err(io::Error::other)?;
        let poll = Poll::new()?;
        let alarm = Alarm::new(poll.registry(), ALARM)?;
        let mut sockets = Sockets::bind(&brief, poll.registry())?;
        line.send(&Report::Bound(sockets.ports()?))?;
        let Brief { stations, window, report_period, report_phase, .. } = brief;
        let is_server = stations.iter().any(|station| station.setup.id == NodeId::SERVER);
        let mut troupe = Troupe::new(&*scheme, stations)?;
        let clock = loop {
            match line.wait()? {
                Instruction::Cues { cues, until } => troupe.cue(cues, until),
                Instruction::Addresses(addresses) => {
                    sockets.learn(addresses);
                    line.send(&Report::Ready)?;
                }
                Instruction::Clock(clock) => break clock,
                Instruction::Finish => return Err(io::Error::other("told to finish before the start").into()),
            }
        };
        let phase_in = |period: Span| Span::from_secs_f64(period.as_secs_f64() * report_phase);
        let settled = window.closes() + SETTLING + phase_in(LAST_REPORTS_PERIOD / 2);
        Ok(Self {
            line,
            poll,
            alarm,
            sockets,
            readable: VecDeque::new(),
            troupe,
            window,
            clock,
            now: Time::START,
            progress: Progress::default(),
            report_period,
            next_report: settled.min(Time::START + phase_in(report_period)),
            settled,
            listening: false,
            cpu: CpuMeter { due: if is_server { window.opens() } else { Time::NEVER }, readings: Vec::new() },
        })
    }

    fn run(mut self) -> Result<Totals, Failure> {
        let mut events = Events::with_capacity(256);
        let mut has_mail = false;
        loop {
            self.read_sockets()?;
            self.catch_up()?;
            self.cpu.read_if_due(self.now, self.window);
            if self.now >= self.next_report {
                self.report()?;
                has_mail = true;
            }
            if has_mail && self.is_told_to_finish()? {
                break;
            }
            has_mail = self.sleep(&mut events)?;
        }
        self.report()?;
        self.sockets.read_out()?;
        Ok(Totals {
            strays: self.sockets.strays + self.troupe.malformed(),
            tally: self.sockets.tally,
            kernel_drops: self.sockets.kernel_drops(),
            cpu: self.cpu.readings.windows(2).map(|pair| pair[1] - pair[0]).collect(),
            meters: self.troupe.into_meters(),
        })
    }

    fn read_clock(&mut self) -> Time {
        self.now = self.now.max(Time::START + clock::span(self.clock.reference_at(clock::monotonic())));
        self.now
    }

    /// Runs and sends all that is due. Returns whether the stations have reached the present.
    fn catch_up(&mut self) -> Result<bool, Fault> {
        let give_up = self.read_clock() + LONGEST_SPURT;
        while self.now < give_up {
            if let Some(outgoing) = self.troupe.pop_due(self.now) {
                if self.window.contains(outgoing.due) {
                    self.progress.timer_lags.push(self.now - outgoing.due);
                }
                let is_tallied = outgoing.due < self.window.closes();
                self.sockets.send(outgoing.station, outgoing.to, &outgoing.frame, is_tallied);
            } else if self.troupe.next_work() <= self.now {
                self.troupe.work()?;
            } else {
                return Ok(self.now < self.troupe.cued_until());
            }
            self.read_clock();
        }
        Ok(false)
    }

    /// Gives each readable socket a turn. A station gets a datagram only once all earlier work is done.
    fn read_sockets(&mut self) -> Result<(), Failure> {
        for _ in 0..self.readable.len() {
            let socket = self.readable[0];
            let mut emptied = false;
            for _ in 0..READS_PER_TURN {
                if !self.catch_up()? {
                    return Ok(());
                }
                match self.sockets.read(socket)? {
                    Arrival::Nothing => {
                        emptied = true;
                        break;
                    }
                    Arrival::Stray => {}
                    Arrival::Datagram { from, waited } => self.receive(socket, from, waited)?,
                }
            }
            if emptied {
                self.readable.pop_front();
            } else {
                self.readable.rotate_left(1);
            }
        }
        Ok(())
    }

    fn receive(&mut self, socket: usize, from: NodeId, waited: Span) -> Result<(), Fault> {
        // Read anew, since the datagram may have come after the last reading.
        let now = self.read_clock();
        while self.troupe.next_work() <= now {
            self.troupe.work()?;
        }
        if self.window.contains(now - waited) {
            self.progress.read_lags.push(waited);
        }
        self.troupe.receive(socket, now, from, self.sockets.frame())
    }

    fn report(&mut self) -> io::Result<()> {
        let through = self.now.min(self.troupe.done_until());
        let observations = self.troupe.take_observations();
        let progress = Progress { through, observations, ..std::mem::take(&mut self.progress) };
        self.line.send(&Report::Progress(progress))?;
        if self.now < self.settled {
            self.next_report = self.settled.min(self.now.max(self.next_report + self.report_period));
            return Ok(());
        }
        self.next_report = self.now + LAST_REPORTS_PERIOD;
        if !std::mem::replace(&mut self.listening, true) {
            self.poll.registry().register(
                &mut SourceFd(&self.line.descriptor()),
                LINE,
                Interest::READABLE,
            )?;
        }
        Ok(())
    }

    /// Takes in all instructions that have come.
    fn is_told_to_finish(&mut self) -> io::Result<bool> {
        while let Some(instruction) = self.line.poll()? {
            match instruction {
                Instruction::Cues { cues, until } => self.troupe.cue(cues, until),
                Instruction::Clock(clock) => self.clock = clock,
                Instruction::Addresses(addresses) => self.sockets.learn(addresses),
                Instruction::Finish => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Waits until there is something to do. Returns whether an instruction has come.
    fn sleep(&mut self, events: &mut Events) -> io::Result<bool> {
        let deadline = self.troupe.next_send().min(self.next_report).min(self.cpu.due);
        let wait = clock::span(self.clock.host_at(clock::nanos(deadline.since_start())) - clock::monotonic());
        let can_read = !self.readable.is_empty() && self.now < self.troupe.cued_until();
        let timeout = if can_read || wait == Span::ZERO {
            Some(Duration::ZERO)
        } else {
            self.alarm.set(wait.into())?
        };
        match self.poll.poll(events, timeout) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(false),
            outcome => outcome?,
        }
        let tokens = || events.iter().map(|event| event.token());
        self.readable.extend(tokens().filter(|token| ![ALARM, LINE].contains(token)).map(|token| token.0));
        Ok(tokens().any(|token| token == LINE))
    }
}

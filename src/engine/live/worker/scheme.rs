//! A worker that runs one or more of a scheme's nodes.
//!
//! Wake-ups are what limits a host, so it has one thread and one timer, and wakes only to send, to read and to report.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use mio::Events;

use super::cpu_meter::CpuMeter;
use super::failure::Failure;
use super::mappings::Mappings;
use super::nodes::Nodes;
use super::role::{Role, await_instruction};
use super::sender::SharedSender;
use super::sockets::{Read, Sockets};
use super::stopwatch::Stopwatch;
use super::waiter::{self, Waiter};
use crate::engine::hosts::clock::{self, ClockMap};
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::live::control::{Counts, Instruction, Progress, Totals, WorkerMessage, WorkerSpec};
use crate::engine::station::NodeFailure;
use crate::ids::NodeId;
use crate::measure::ServerReading;
use crate::os::ProcessTree;
use crate::protocol::Observation;
use crate::registry::AnyScheme;
use crate::units::{Span, Time};
use crate::workload::Window;

/// A worker that is behind still reads and reports after this much catching up.
const LONGEST_CATCH_UP: Span = Span::from_millis(10);
/// More than a socket's buffer holds, so that only a flood cuts a turn short.
const READS_PER_TURN: usize = 20_000;
/// About 100 MB. Past it, datagrams stay in the sockets, and the kernel drops them.
const MOST_WAITING: usize = 1_000_000;
/// A call that computes this long would make other datagrams late.
const LONG_CALL: Span = Span::from_millis(1);
/// Most runs can end this soon after the window. From then on reports come often, and orders are heard at once.
const SETTLING: Span = Span::from_millis(150);
const LAST_REPORTS_PERIOD: Span = Span::from_millis(100);

pub(super) struct SchemeWorker {
    waiter: Waiter,
    events: Events,
    sockets: Sockets,
    /// The sockets that may hold more.
    readable: VecDeque<usize>,
    sender: SharedSender,
    mappings: Mappings,
    nodes: Nodes,
    stopwatch: Stopwatch,
    window: Window,
    /// `None` until the start.
    clock: Option<ClockMap>,
    is_server: bool,
    /// The last reading of the run's time. It never goes back, whatever a new clock map says.
    now: Time,
    progress: Progress,
    report_period: Span,
    next_report: Time,
    /// When this worker begins to report often. Until then an order does not wake it.
    settled: Time,
    listening: bool,
    cpu: CpuMeter,
    /// Its CPU time counts too.
    program: Option<ProcessTree>,
}

impl SchemeWorker {
    pub fn start(
        control: &mut ControlSocket,
        spec: WorkerSpec,
        scheme: Arc<dyn AnyScheme>,
    ) -> Result<Self, Failure> {
        let waiter = Waiter::new()?;
        let sockets = Sockets::bind(&spec, waiter.registry())?;
        control.send(&WorkerMessage::Bound(sockets.ports()?))?;
        let sender = SharedSender::new(sockets.sockets.clone(), &spec);
        let ids = spec.stations.iter().map(|station| station.setup.id).collect();
        let mappings = Mappings::new(sockets.sockets.clone(), ids, spec.tag);
        let WorkerSpec { stations, topology, window, report_period, report_phase, .. } = spec;
        let is_server = stations.iter().any(|station| station.setup.id == NodeId::SERVER);
        let first = &stations[0].setup;
        let factory =
            scheme.start(&first.constants).map_err(|reason| NodeFailure::at_start(first.id, &reason))?;
        let program = factory.processes();
        let (nodes, stopwatch) =
            (Nodes::new(&*factory, stations, &topology)?, Stopwatch::new(program.as_ref())?);
        let phase_in = |period: Span| Span::from_secs_f64(period.as_secs_f64() * report_phase);
        let settled = window.closes() + SETTLING + phase_in(LAST_REPORTS_PERIOD / 2);
        Ok(Self {
            waiter,
            events: Events::with_capacity(256),
            sockets,
            readable: VecDeque::new(),
            sender,
            mappings,
            nodes,
            stopwatch,
            window,
            clock: None,
            is_server,
            now: Time::START,
            progress: Progress::default(),
            report_period,
            next_report: settled.min(Time::START + phase_in(report_period)),
            settled,
            listening: false,
            cpu: CpuMeter::new(window, is_server),
            program,
        })
    }

    fn read_clock(&mut self) -> Time {
        self.now = self.now.max(self.clock.unwrap_or_default().run_time());
        self.now
    }

    /// Gives each readable socket a turn.
    fn read_sockets(&mut self) -> io::Result<()> {
        for _ in 0..self.readable.len() {
            let Some(socket) = self.readable.pop_front() else { break };
            if !self.empty_socket(socket)? {
                self.readable.push_back(socket);
            }
        }
        Ok(())
    }

    /// Returns whether it got to the end.
    fn empty_socket(&mut self, socket: usize) -> io::Result<bool> {
        for _ in 0..READS_PER_TURN.min(MOST_WAITING.saturating_sub(self.nodes.waiting_datagrams())) {
            match self.sockets.read(socket, self.clock.unwrap_or_default())? {
                Read::Nothing => return Ok(true),
                Read::Stray | Read::Greeting(..) => {}
                Read::Datagram(incoming) => self.nodes.queue(incoming),
            }
        }
        Ok(false)
    }

    /// Sends all that is due, and makes the calls that were due when the sockets were read.
    fn catch_up(&mut self) -> Result<(), Failure> {
        let until = self.read_clock();
        loop {
            self.sender.lock().send_due();
            if self.nodes.next_call() > until || self.read_clock() >= until + LONGEST_CATCH_UP {
                return Ok(());
            }
            self.call()?;
        }
    }

    fn call(&mut self) -> Result<(), Failure> {
        let (call, computing) = self.stopwatch.time(|| self.nodes.call());
        let call = call?;
        let done = self.nodes.charge(call, computing);
        // A player sees an update only when the process really gets to it.
        let lateness = if call.is_arrival { self.read_clock() - done } else { Span::ZERO };
        if call.is_arrival && self.window.contains(call.due) {
            self.progress.read_lags.push(lateness);
        }
        for (mut time, node, mut observation) in self.nodes.output.observations.drain(..) {
            if observation.is_for_the_player() {
                time += lateness;
            }
            if let Observation::Delivered(delivery) = &mut observation {
                delivery.lateness += lateness;
            }
            self.progress.observations.push((time, node, observation));
        }
        self.sender.queue(&mut self.nodes.output.datagrams);
        if computing >= LONG_CALL {
            self.nodes.shortest_delay = Span::ZERO;
            self.sender.start_thread()?;
        }
        Ok(())
    }

    fn report(&mut self, control: &mut ControlSocket, read_until: Time) -> io::Result<()> {
        let mut sender = self.sender.lock();
        let through = self.nodes.settle(read_until).min(sender.next_due());
        let timer_lags = std::mem::take(&mut sender.timer_lags);
        drop(sender);
        let progress = Progress { through, timer_lags, ..std::mem::take(&mut self.progress) };
        control.send(&WorkerMessage::Progress(progress))?;
        if self.now < self.settled {
            self.next_report = self.settled.min(self.now.max(self.next_report + self.report_period));
            return Ok(());
        }
        self.next_report = self.now + LAST_REPORTS_PERIOD;
        if !std::mem::replace(&mut self.listening, true) {
            self.waiter.listen_to(control)?;
        }
        Ok(())
    }

    /// Waits until there is something to do. Returns whether an instruction has come.
    fn sleep(&mut self, map: ClockMap) -> io::Result<bool> {
        self.stopwatch.note_sleep();
        let own = self.next_report.min(self.cpu.due).min(self.mappings.next_due);
        let deadline = self.nodes.deadline().min(self.sender.lock().next_due()).min(own);
        let wait = clock::span(map.host_at(clock::nanos(deadline.since_start())) - clock::monotonic());
        let can_read = !self.readable.is_empty() && self.nodes.waiting_datagrams() < MOST_WAITING;
        let has_mail = self.waiter.wait(&mut self.events, if can_read { Span::ZERO } else { wait })?;
        self.readable.extend(waiter::of_sockets(&self.events).map(|event| event.token().0));
        Ok(has_mail)
    }
}

impl Role for SchemeWorker {
    fn follow(&mut self, control: &mut ControlSocket, instruction: Instruction) -> Result<(), Failure> {
        match instruction {
            Instruction::Actions { actions, until } => self.nodes.schedule(actions, until),
            Instruction::Greet { nodes, server } => self.mappings.greet_server(&nodes, server),
            Instruction::TellOfGreetings if self.is_server => {
                control.send(&WorkerMessage::Greeted(self.sockets.read_greetings()?))?
            }
            Instruction::Addresses { all, outside_nat } => {
                self.sockets.learn(&all);
                self.sender.lock().addresses = all;
                self.mappings.open(outside_nat);
                control.send(&WorkerMessage::Ready)?;
            }
            Instruction::Clock(clock) => (self.clock, self.sender.lock().clock) = (Some(clock), clock),
            Instruction::TellOfGreetings | Instruction::Finish => {}
        }
        Ok(())
    }

    fn take_turn(&mut self, control: &mut ControlSocket) -> Result<bool, Failure> {
        let Some(map) = self.clock else {
            await_instruction(control, Duration::MAX);
            return Ok(true);
        };
        let read_until = self.read_clock();
        self.read_sockets()?;
        self.catch_up()?;
        self.mappings.renew_due(self.now);
        let program = &mut self.program;
        let read = || clock::process_cpu() + program.as_mut().map_or(Span::ZERO, ProcessTree::cpu);
        for (index, cpu) in self.cpu.read_if_due(self.now, read) {
            let traffic = self.nodes.server_second(index).map(ServerReading::Traffic);
            let readings = traffic.into_iter().chain([ServerReading::Process { cpu, memory_bytes: None }]);
            self.progress.server.extend(readings.map(|reading| (index, reading)));
        }
        if self.now < self.next_report {
            return Ok(self.sleep(map)?);
        }
        self.report(control, read_until)?;
        Ok(true)
    }

    fn finish(mut self, control: &mut ControlSocket) -> Result<Totals, Failure> {
        // What still lies in the sockets must not pass for lost.
        self.readable = (0..self.sockets.sockets.len()).collect();
        self.read_sockets()?;
        let (strays, unsent) =
            (self.sockets.strays + self.nodes.malformed(), self.sender.lock().take_unsent());
        let meters = self.nodes.close(self.now, unsent);
        self.progress.observations.append(&mut self.nodes.output.observations);
        self.report(control, self.now)?;
        let sender = self.sender.lock();
        Ok(Totals {
            meters,
            strays,
            counts: Counts { sent: sender.tallied, read: self.sockets.tallied },
            kernel_drops: self.sockets.drops().map(|drops| drops + sender.refused),
            ..Totals::default()
        })
    }
}

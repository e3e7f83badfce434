//! A worker whose peers are bots of a real server.
//!
//! The `schedule` says when each does what, and the `roster` has each one's modelled `path`. Their `clients` are
//! drivers or a script, which are `embedded` in the worker, or a `program` behind a `relay`.

mod clients;
mod connection;
mod embedded;
mod maker;
mod outbox;
mod path;
mod pings;
mod program;
mod ramp;
mod relay;
mod roster;
mod schedule;
mod sockets;
mod steering;
mod unread;

use std::io;
use std::time::{Duration, Instant};

use mio::Events;
use mio::event::Event;

use self::clients::Clients;
use self::embedded::Embedded;
use self::program::BotProgram;
use self::roster::Roster;
use self::schedule::Schedule;
use crate::engine::hosts::clock;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::hosts::ports::instance_addresses;
use crate::engine::live::control::{Instruction, Progress, TargetTotals, Totals, WorkerMessage, WorkerSpec};
use crate::engine::live::worker::cpu_meter::CpuMeter;
use crate::engine::live::worker::failure::Failure;
use crate::engine::live::worker::role::Role;
use crate::engine::live::worker::waiter::{self, ALARM, Waiter};
use crate::os::ProcessTree;
use crate::targets::Target;
use crate::units::{Span, Time};

/// Short, so that a report fits the socket to the agent, and never waits for it.
const REPORT_PERIOD: Duration = Duration::from_millis(20);
/// With more sockets to read between two reports, a bot program waits for the slack too, and is that much later.
const MANY_READS: usize = 100;
/// After so many, the bots are not catching up with a lapse, but cannot keep up.
const MOST_LONG_TURNS: u32 = 4;
/// Reading thousands of sockets in one go would make all that is due meanwhile late.
const READS_BETWEEN_SENDS: usize = 64;

pub(in crate::engine::live) struct Bots<'w> {
    target: &'w Target,
    waiter: Waiter,
    events: Events,
    roster: Roster,
    schedule: Schedule,
    clients: Box<dyn Clients>,
    has_said_ready: bool,
    /// When the last poll returned. All that had come by then has been read.
    polled: (Instant, Time),
    next_report: Instant,
    /// How many turns in a row have been cut short.
    long_turns: u32,
    /// Since the last report, and between the two before it.
    reads: [usize; 2],
    own_cpu: CpuMeter,
    program_cpu: CpuMeter,
    program: Option<ProcessTree>,
}

impl<'w> Bots<'w> {
    pub fn start(
        control: &mut ControlSocket,
        spec: &WorkerSpec,
        target: &'w Target,
    ) -> Result<Self, Failure> {
        let waiter = Waiter::new()?;
        waiter.listen_to(control)?;
        let registry = waiter.registry().try_clone()?;
        let clients: Box<dyn Clients> = if target.settings.bots.is_empty() {
            Box::new(Embedded::new(spec, target, registry)?)
        } else {
            Box::new(BotProgram::start(spec, target, registry)?)
        };
        control.send(&WorkerMessage::Bound(Vec::new()))?;
        let program = clients.processes();
        Ok(Self {
            target,
            waiter,
            events: Events::with_capacity(spec.stations.len() * 3 + 16),
            roster: Roster::new(spec, &target.settings),
            schedule: Schedule::new(spec, &target.settings),
            clients,
            has_said_ready: false,
            polled: (Instant::now(), Time::START),
            next_report: Instant::now(),
            reads: [0; 2],
            long_turns: 0,
            own_cpu: CpuMeter::new(spec.window, true),
            program_cpu: CpuMeter::new(spec.window, program.is_some()),
            program,
        })
    }

    fn can_connect(&self) -> bool {
        !self.roster.instances.is_empty() && self.clients.is_ready()
    }

    /// Does all that is due, and returns how long it is until the clients have more.
    fn catch_up(&mut self) -> Result<Span, Failure> {
        self.roster.turn_began = Instant::now();
        if self.can_connect() {
            self.schedule.catch_up(&mut self.roster, &mut *self.clients)?;
        }
        let wait = self.clients.catch_up(&mut self.roster)?;
        Ok(if self.roster.changed.is_empty() { wait } else { Span::ZERO })
    }

    fn say_if_ready(&mut self, control: &mut ControlSocket) -> io::Result<()> {
        if self.has_said_ready || !self.can_connect() || !self.schedule.is_ready() {
            return Ok(());
        }
        self.has_said_ready = true;
        // A launcher has started its own children by now.
        self.program.iter_mut().for_each(ProcessTree::find_members);
        let outcome = if self.schedule.has_connected_any() {
            Some(Ok(()))
        } else {
            self.roster.first_refusal.clone().map(Err)
        };
        outcome.map_or(Ok(()), |outcome| control.send(&WorkerMessage::Connected(outcome)))?;
        control.send(&WorkerMessage::Ready)
    }

    fn report(&mut self, control: &mut ControlSocket) -> io::Result<()> {
        self.next_report = Instant::now() + REPORT_PERIOD;
        self.reads = [0, self.reads[0]];
        self.roster.tell_counts_if_due(self.roster.now());
        let through = self.polled.1.min(self.schedule.known_until);
        self.roster.reported = through;
        control
            .send(&WorkerMessage::Progress(Progress { through, ..std::mem::take(&mut self.roster.progress) }))
    }

    /// Waits until there is something to do, and reads the sockets. Returns whether an instruction has come.
    fn wait(&mut self, longest: Span) -> Result<bool, Failure> {
        let (now, keeps_time) = (self.roster.now(), self.clients.keeps_time());
        let slack = if keeps_time || self.reads[0].max(self.reads[1]) > MANY_READS {
            self.roster.slack
        } else {
            Span::ZERO
        };
        let mut wait = longest.min(self.next_report.saturating_duration_since(Instant::now()).into());
        if self.roster.clock.is_some() {
            self.own_cpu.read_if_due(now, clock::process_cpu);
            self.program_cpu.read_if_due(now, || self.program.as_mut().map_or(Span::ZERO, ProcessTree::cpu));
            let due = (self.schedule.next_action() + if keeps_time { slack * 10 } else { slack })
                .min(self.own_cpu.due);
            // The run's time stands still until its start.
            wait = wait.min((due - now).max(Span::from_nanos(if now == Time::START { 100_000 } else { 0 })));
        }
        // A socket that wakes its reader costs the sender, which is the server, and the kernel dates what comes anyway.
        if slack > Span::ZERO && (!keeps_time || self.events.iter().any(|event| event.token() != ALARM)) {
            std::thread::sleep(slack.into());
            wait = Span::ZERO;
        }
        let began = Instant::now();
        let has_mail = self.waiter.wait(&mut self.events, wait)?;
        let watched = Span::from(began.elapsed()).min(wait);
        let (last_poll, _) = std::mem::replace(&mut self.polled, (Instant::now(), self.roster.now()));
        let ready: Vec<Event> = waiter::of_sockets(&self.events).cloned().collect();
        self.reads[0] += ready.len();
        for (number, event) in (1..).zip(&ready) {
            if number % READS_BETWEEN_SENDS == 0 && !self.roster.is_turn_over() {
                self.catch_up()?;
            }
            self.clients.on_ready(&mut self.roster, event, Span::from(last_poll.elapsed()) - watched)?;
        }
        Ok(has_mail)
    }
}

impl Role for Bots<'_> {
    fn follow(&mut self, _: &mut ControlSocket, instruction: Instruction) -> Result<(), Failure> {
        match instruction {
            Instruction::Actions { actions, until } => self.schedule.add(&self.roster, actions, until),
            Instruction::Addresses { all, .. } => {
                self.roster.instances =
                    instance_addresses(self.target.settings.addresses(), &all).map_err(Failure::Target)?;
            }
            Instruction::Clock(clock) => self.roster.clock = Some(clock),
            _ => {}
        }
        Ok(())
    }

    fn take_turn(&mut self, control: &mut ControlSocket) -> Result<bool, Failure> {
        let wait = self.catch_up()?;
        self.long_turns = if self.roster.is_turn_over() { self.long_turns + 1 } else { 0 };
        self.roster.totals.bots_left_unread |=
            self.long_turns >= MOST_LONG_TURNS && self.roster.is_counted(self.roster.now());
        self.say_if_ready(control)?;
        if Instant::now() >= self.next_report {
            self.report(control)?;
        }
        self.wait(wait)
    }

    fn finish(mut self, control: &mut ControlSocket) -> Result<Totals, Failure> {
        if self.roster.lacks_fixes() {
            let cure = "report it by `at` from each of the server's states, or drop `authority`";
            return Err(Failure::Target(format!(
                "the server owns the movement, but no bot has said where it is; {cure}"
            )));
        }
        self.clients.finish(&mut self.roster);
        self.report(control)?;
        let bot_cpu_pct =
            [&self.own_cpu, &self.program_cpu].into_iter().filter_map(CpuMeter::percent).reduce(|a, b| a + b);
        Ok(Totals {
            meters: self.roster.take_meters(),
            strays: self.roster.strays,
            kernel_drops: self.roster.drops,
            target: TargetTotals { bot_cpu_pct, ..self.roster.totals },
            ..Totals::default()
        })
    }
}

//! The worker that stands for a real server. It sees to the server's `life`, its `usage` and its `log`, and carries out
//! the `faults` that are planned for it.

mod faults;
mod life;
mod log;
mod process;
mod usage;

use self::faults::Faults;
use self::life::Server;
use self::log::ServerLog;
use self::process::Launcher;
use crate::engine::hosts::clock::ClockMap;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::live::control::{Instruction, Progress, TargetTotals, Totals, WorkerMessage, WorkerSpec};
use crate::engine::live::worker::failure::Failure;
use crate::engine::live::worker::role::{Role, await_instruction};
use crate::ids::NodeId;
use crate::protocol::Observation;
use crate::targets::Target;
use crate::units::{Span, Time};

const WATCHING_PERIOD: Span = Span::from_millis(50);

pub(in crate::engine::live) struct ServerWatcher<'w> {
    launcher: Launcher<'w>,
    server: Server,
    faults: Faults,
    /// `None` until the start.
    clock: Option<ClockMap>,
    /// `None` until that is looked into.
    is_elsewhere: Option<bool>,
}

impl<'w> ServerWatcher<'w> {
    pub fn start(
        control: &mut ControlSocket,
        spec: &WorkerSpec,
        target: &'w Target,
    ) -> Result<Self, Failure> {
        let launcher =
            Launcher { target, password: spec.password.clone(), log: ServerLog::new(spec.password.clone()) };
        let server = Server::start(control, spec, &launcher)?;
        control.send(&WorkerMessage::Bound(vec![server.address.port()]))?;
        let is_elsewhere = target.settings.pid.is_some().then_some(false);
        Ok(Self {
            launcher,
            server,
            faults: Faults::new(spec.topology.phases.clone()),
            clock: None,
            is_elsewhere,
        })
    }

    fn now(&self) -> Time {
        self.clock.map_or(Time::START, ClockMap::run_time)
    }

    /// Ends all that it has started, and passes their last words on.
    fn end_all(&mut self, control: &mut ControlSocket) -> Result<(), Failure> {
        self.faults.end_commands();
        self.server.end();
        Ok(self.launcher.log.close(control)?)
    }

    /// The log is to end with what explains the failure, and not with the server's farewell.
    fn fail<T>(&mut self, control: &mut ControlSocket, failure: Failure) -> Result<T, Failure> {
        self.server.kill();
        self.end_all(control)?;
        Err(failure)
    }
}

impl Role for ServerWatcher<'_> {
    fn follow(&mut self, control: &mut ControlSocket, instruction: Instruction) -> Result<(), Failure> {
        match instruction {
            Instruction::Addresses { .. } => control.send(&WorkerMessage::Ready)?,
            Instruction::Clock(map) => self.clock = Some(map),
            _ => {}
        }
        Ok(())
    }

    fn take_turn(&mut self, control: &mut ControlSocket) -> Result<bool, Failure> {
        let now = self.now();
        if self.clock.is_some() {
            self.is_elsewhere.get_or_insert_with(|| self.server.turns_out_to_be_elsewhere());
        }
        let server = if self.clock.is_some() { self.server.usage.read_if_due(now) } else { Vec::new() };
        if let Err(failure) = self.faults.catch_up(now, &mut self.server, &self.launcher) {
            return self.fail(control, failure);
        }
        let news = self.faults.news.drain(..).map(|news| (now, NodeId::SERVER, Observation::Target(news)));
        let progress = Progress { through: now, observations: news.collect(), server, ..Progress::default() };
        self.launcher.log.pass_on(control)?;
        control.send(&WorkerMessage::Progress(progress))?;
        let due = self.server.usage.cpu.due.min(self.faults.next_due(now));
        await_instruction(control, (due - self.now()).clamp(Span::from_millis(1), WATCHING_PERIOD).into());
        Ok(true)
    }

    fn finish(mut self, control: &mut ControlSocket) -> Result<Totals, Failure> {
        if let Err(failure) = self.faults.await_commands(self.now()) {
            return self.fail(control, failure);
        }
        self.end_all(control)?;
        let target =
            TargetTotals { is_server_elsewhere: self.is_elsewhere == Some(true), ..TargetTotals::default() };
        Ok(Totals { kernel_drops: Some(0), target, ..Totals::default() })
    }
}

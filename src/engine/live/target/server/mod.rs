//! The worker that stands for a real server. It sees to the `life` and the `usage` of each part of the `deployment`, keeps
//! their `log`, and carries out the `faults` that are planned for them.

mod deployment;
mod faults;
mod life;
mod log;
mod plan;
mod process;
mod usage;

use self::deployment::Deployment;
use self::faults::Faults;
use self::life::Server;
use self::log::ServerLog;
pub(super) use self::process::GRACE;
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
    deployment: Deployment,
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
        let faults = Faults::new(spec.topology.phases.clone());
        let mut watcher =
            Self { launcher, deployment: Deployment::default(), faults, clock: None, is_elsewhere: None };
        if let Err(failure) = watcher.deployment.start(control, spec, &watcher.launcher) {
            return watcher.fail(control, failure);
        }
        let ports = watcher.deployment.instances.iter().map(|instance| instance.plan.address.port());
        control.send(&WorkerMessage::Bound(ports.collect()))?;
        Ok(watcher)
    }

    fn now(&self) -> Time {
        self.clock.map_or(Time::START, ClockMap::run_time)
    }

    /// Ends all that it has started, and passes their last words on.
    fn end_all(&mut self, control: &mut ControlSocket) -> Result<(), Failure> {
        self.faults.end_commands();
        self.deployment.all().for_each(Server::end);
        let await_stop =
            |server: &mut Server| server.await_stop(&self.launcher)?.map_err(|why| server.failure(&why));
        let ended = Vec::from_iter(self.deployment.all().map(await_stop));
        self.launcher.log.close(control)?;
        ended.into_iter().collect()
    }

    /// The log is to end with what explains the failure, and not with the server's farewell.
    fn fail<T>(&mut self, control: &mut ControlSocket, failure: Failure) -> Result<T, Failure> {
        self.deployment.all().for_each(Server::kill);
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
            self.is_elsewhere.get_or_insert_with(|| self.deployment.look_for_launchers());
        }
        let server = if self.clock.is_some() { self.deployment.read_if_due(now) } else { Vec::new() };
        if let Err(failure) = self.faults.catch_up(now, &mut self.deployment, &self.launcher) {
            return self.fail(control, failure);
        }
        let news = self.faults.news.drain(..).map(|news| (now, NodeId::SERVER, Observation::Target(news)));
        let progress = Progress { through: now, observations: news.collect(), server, ..Progress::default() };
        self.launcher.log.pass_on(control)?;
        control.send(&WorkerMessage::Progress(progress))?;
        let due = self.deployment.next_reading().min(self.faults.next_due(now));
        await_instruction(control, (due - self.now()).clamp(Span::from_millis(1), WATCHING_PERIOD).into());
        Ok(true)
    }

    fn finish(mut self, control: &mut ControlSocket) -> Result<Totals, Failure> {
        if let Err(failure) = self.faults.await_commands(self.now()) {
            return self.fail(control, failure);
        }
        self.end_all(control)?;
        let target = TargetTotals {
            is_server_elsewhere: self.is_elsewhere == Some(true),
            processes: self.deployment.usage(),
            ..TargetTotals::default()
        };
        Ok(Totals { kernel_drops: Some(0), target, ..Totals::default() })
    }
}

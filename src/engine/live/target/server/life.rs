//! An instance or a service from its start to its end, with the restarts and pauses in between.

use std::io;
use std::time::{Duration, Instant};

use super::plan::{Plan, Readiness};
use super::process::{FORKING, GRACE, Launcher, PROBING_PERIOD, ServerProcess};
use super::usage::Usage;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::live::control::{Progress, WorkerMessage};
use crate::engine::live::worker::failure::Failure;
use crate::os::{Frozen, LastCommand, ProcessTree};
use crate::targets::Pid;
use crate::units::Span;
use crate::workload::Window;

pub(super) struct Server {
    pub plan: Plan,
    /// It comes first, so that a server that is dropped goes on before it is killed.
    frozen: Option<Frozen>,
    /// `None` for a server that was running already, and while it is down.
    process: Option<ServerProcess>,
    /// Its `stop`, while that runs.
    stopping: Option<LastCommand>,
    /// From a restart until it is ready again.
    pub is_down: bool,
    pub usage: Usage,
}

impl Server {
    pub fn new(plan: Plan, window: Window) -> Self {
        Self {
            plan,
            frozen: None,
            process: None,
            stopping: None,
            is_down: false,
            usage: Usage::new(window, None),
        }
    }

    pub fn failure(&self, what: &str) -> Failure {
        Failure::Target(format!("{}{what}", self.plan.label))
    }

    /// Returns once it is ready.
    pub fn start(
        &mut self,
        control: &mut ControlSocket,
        launcher: &Launcher<'_>,
        window: Window,
    ) -> Result<(), Failure> {
        if !self.plan.start.is_empty() {
            self.start_process(control, launcher)?;
        }
        let tree = self.find_processes(launcher)?.map_err(|why| self.failure(&why))?;
        self.usage = Usage::new(window, tree);
        Ok(())
    }

    fn start_process(&mut self, control: &mut ControlSocket, launcher: &Launcher<'_>) -> Result<(), Failure> {
        let began = Instant::now();
        while self.plan.fixed.is_some() && self.plan.is_port_taken() {
            if began.elapsed() > GRACE {
                let cure = "end that server, or drop `start` to test it";
                return Err(self.failure(&format!("{} is in use already; {cure}", self.plan.address)));
            }
            std::thread::sleep(PROBING_PERIOD);
        }
        let process = self.process.insert(launcher.server(&self.plan)?);
        loop {
            launcher.log.pass_on(control)?;
            control.send(&WorkerMessage::Progress(Progress::default()))?;
            match process.is_ready(&self.plan, launcher.target, FORKING) {
                Ok(true) => return Ok(()),
                Ok(false) => std::thread::sleep(PROBING_PERIOD),
                Err(why) => return Err(self.failure(&why)),
            }
        }
    }

    /// Those whose CPU and memory are its own, if they are known.
    fn find_processes(&self, launcher: &Launcher<'_>) -> io::Result<Result<Option<ProcessTree>, String>> {
        let pid = match &self.plan.pid {
            Some(Pid::Command(words)) => launcher.pid_from(words)?,
            Some(Pid::Number(pid)) => Ok(*pid),
            None => return Ok(Ok(self.process.as_ref().map(ServerProcess::tree))),
        };
        Ok(pid.and_then(|pid| {
            let tree = Some(ProcessTree::of(pid)).filter(|tree| tree.members().next().is_some());
            tree.map(Some)
                .ok_or_else(|| format!("the server's host has no process {pid}; mend `pid`, or drop it"))
        }))
    }

    /// Where `pid` names a process that this one cannot stop.
    pub fn objection_to_pause(&mut self) -> Option<String> {
        let why =
            self.usage.tree.as_ref().filter(|_| self.plan.pid.is_some()).and_then(Frozen::objection_to)?;
        Some(format!("the process {} cannot be paused: {why}; mend `pid`", self.pid()?))
    }

    /// That of the process that `start` started, or the given one.
    pub fn pid(&mut self) -> Option<u32> {
        let tree = self.usage.tree.as_mut()?;
        tree.find_members();
        tree.members().next()
    }

    /// Whether what `start` has started only asks for a server, as `docker run` does. Its usage then says nothing.
    /// The bots must have connected.
    pub fn turns_out_to_be_elsewhere(&mut self) -> bool {
        let own = self
            .usage
            .tree
            .as_mut()
            .filter(|_| self.plan.pid.is_none() && !matches!(self.plan.readiness, Readiness::AtOnce));
        let is_elsewhere = own.and_then(ProcessTree::uses_the_network) == Some(false);
        if is_elsewhere {
            self.usage.lose_sight();
        }
        is_elsewhere
    }

    /// How it has ended, if it has.
    pub fn ending(&mut self) -> Option<String> {
        match &mut self.process {
            Some(process) => process.ending(),
            None => self.usage.is_gone().then(|| "its process is gone".into()),
        }
    }

    /// Has its processes end in that way, and then begins its `stop`.
    fn end_by(&mut self, end: impl FnOnce(ServerProcess)) {
        self.thaw();
        let Some(mut process) = self.process.take() else { return };
        self.stopping = process.stop.take();
        end(process);
        self.stopping.iter_mut().for_each(LastCommand::begin);
    }

    pub fn end(&mut self) {
        self.end_by(ServerProcess::end);
    }

    pub fn await_stop(&mut self, launcher: &Launcher<'_>) -> io::Result<Result<(), String>> {
        self.stopping.take().map_or(Ok(Ok(())), |command| launcher.await_stop(&self.plan, command))
    }

    pub fn kill(&mut self) {
        self.usage.take_last_reading();
        self.end_by(drop);
        self.is_down = true;
    }

    /// Takes a server that was killed one step on. It has been `overdue` for so long. The inner error says why it will never
    /// be ready.
    pub fn revive(&mut self, launcher: &Launcher<'_>, overdue: Span) -> io::Result<Result<(), String>> {
        if self.stopping.as_mut().is_some_and(LastCommand::is_running) {
            return Ok(Ok(()));
        } else if let failed @ Err(_) = self.await_stop(launcher)? {
            return Ok(failed);
        }
        let is_ready = match &mut self.process {
            Some(_) if self.frozen.is_some() => Ok(false),
            Some(process) => process.is_ready(&self.plan, launcher.target, Duration::ZERO),
            None if !self.plan.is_port_taken() => {
                launcher.log.remark(&format!("{}starts the server again", self.plan.label));
                let tree = self.process.insert(launcher.server(&self.plan)?).tree();
                self.usage.tree = Some(tree).filter(|_| self.plan.pid.is_none());
                Ok(false)
            }
            None if overdue < GRACE.into() => Ok(false),
            None => Err(format!("another process has taken {}", self.plan.address)),
        };
        self.is_down = is_ready != Ok(true);
        if !self.is_down && self.plan.pid.is_some() {
            return Ok(self.find_processes(launcher)?.map(|tree| self.usage.tree = tree));
        }
        Ok(is_ready.map(drop))
    }

    /// Returns whether its process is known.
    pub fn freeze(&mut self, length: Span) -> io::Result<bool> {
        self.process.iter_mut().for_each(|process| process.allow(length));
        self.frozen = self.usage.tree.as_mut().map(Frozen::new).transpose()?;
        Ok(self.frozen.is_some())
    }

    pub fn thaw(&mut self) {
        self.frozen = None;
    }
}

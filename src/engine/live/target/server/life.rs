//! A real server from its start to its end, with the restarts and pauses in between.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::process::{FORKING, GRACE, Launcher, PROBING_PERIOD, ServerProcess, is_taken};
use super::usage::Usage;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::hosts::ports::resolve;
use crate::engine::live::control::{Progress, WorkerMessage, WorkerSpec};
use crate::engine::live::worker::failure::Failure;
use crate::os::{Frozen, ProcessTree};
use crate::targets::Pid;
use crate::units::Span;
use crate::workload::FaultKind;

pub(super) struct Server {
    pub address: SocketAddr,
    /// It comes first, so that a server that is dropped goes on before it is killed.
    frozen: Option<Frozen>,
    /// `None` for a server that was running already, and while it is down.
    process: Option<ServerProcess>,
    pub usage: Usage,
}

impl Server {
    /// Returns once it is ready.
    pub fn start(
        control: &mut ControlSocket,
        spec: &WorkerSpec,
        launcher: &Launcher<'_>,
    ) -> Result<Self, Failure> {
        let settings = &launcher.target.settings;
        let plans = |kind| spec.topology.phases.faults.iter().any(|fault| fault.kind == kind);
        let address = match &settings.address {
            Some(fixed) => resolve(fixed).map_err(Failure::Target)?,
            None if plans(FaultKind::Restart) => (spec.binding.address, spec.binding.lasting_port()?).into(),
            None => (spec.binding.address, spec.binding.free_port()?).into(),
        };
        let is_started = !settings.start.is_empty();
        let process = is_started.then(|| start_process(control, launcher, address)).transpose()?;
        let pid = match &settings.pid {
            Some(Pid::Command(words)) => Some(launcher.pid_from(words)?.map_err(Failure::Target)?),
            Some(Pid::Number(pid)) => Some(*pid),
            None => None,
        };
        let tree = pid.map(ProcessTree::of).or(process.as_ref().map(ServerProcess::tree));
        let usage = Usage::new(spec.window, tree);
        if let Some(pid) = pid {
            let objection =
                usage.tree.as_ref().filter(|_| plans(FaultKind::Pause)).and_then(Frozen::objection_to);
            let objection =
                objection.map(|why| format!("the process {pid} cannot be paused: {why}; mend `pid`"));
            let absence = || format!("the server's host has no process {pid}; mend `pid`, or drop it");
            objection.or(usage.is_gone().then(absence)).map_or(Ok(()), |it| Err(Failure::Target(it)))?;
        }
        Ok(Self { address, frozen: None, process, usage })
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
        let is_elsewhere = self.usage.tree.as_mut().and_then(ProcessTree::uses_the_network) == Some(false);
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

    pub fn kill(&mut self) {
        self.usage.take_last_reading();
        self.process = None;
    }

    /// Takes a server that was killed one step on, and returns whether it is ready. It has been `overdue` for so long.
    /// The inner error says why it never will be.
    pub fn revive(&mut self, launcher: &Launcher<'_>, overdue: Span) -> io::Result<Result<bool, String>> {
        Ok(match &mut self.process {
            Some(_) if self.frozen.is_some() => Ok(false),
            Some(process) => process.is_ready(launcher.target, Duration::ZERO),
            None if !is_taken(self.address, launcher.target.settings.transport) => {
                launcher.log.remark("starts the server again");
                self.usage.tree = Some(self.process.insert(launcher.server(self.address)?).tree());
                Ok(false)
            }
            None if overdue < GRACE.into() => Ok(false),
            None => Err(format!("another process has taken {}", self.address)),
        })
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

    pub fn end(&mut self) {
        self.thaw();
        self.process.take().into_iter().for_each(ServerProcess::end);
    }
}

fn start_process(
    control: &mut ControlSocket,
    launcher: &Launcher<'_>,
    address: SocketAddr,
) -> Result<ServerProcess, Failure> {
    let (target, began) = (launcher.target, Instant::now());
    while target.settings.address.is_some() && is_taken(address, target.settings.transport) {
        if began.elapsed() > GRACE {
            let cure = "end that server, or drop `start` to test it";
            return Err(Failure::Target(format!("{address} is in use already; {cure}")));
        }
        std::thread::sleep(PROBING_PERIOD);
    }
    let mut process = launcher.server(address)?;
    loop {
        match process.is_ready(target, FORKING) {
            Ok(true) => return Ok(process),
            Ok(false) => {
                launcher.log.pass_on(control)?;
                control.send(&WorkerMessage::Progress(Progress::default()))?;
                std::thread::sleep(PROBING_PERIOD);
            }
            Err(failure) => {
                process.end();
                launcher.log.close(control)?;
                return Err(Failure::Target(failure));
            }
        }
    }
}

//! The worker that stands for a real server: it starts it, passes its log on, meters it, and sees if it ends.

mod process;

use self::process::ServerProcess;
use crate::engine::hosts::clock::ClockMap;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::live::control::{Instruction, Progress, Totals, WorkerMessage, WorkerSpec};
use crate::engine::live::worker::cpu_meter::CpuMeter;
use crate::engine::live::worker::failure::Failure;
use crate::engine::live::worker::role::{Role, await_instruction};
use crate::ids::NodeId;
use crate::measure::ServerReading;
use crate::os::ProcessTree;
use crate::protocol::{Observation, TargetNews};
use crate::targets::Target;
use crate::units::{Span, Time};

const WATCHING_PERIOD: Span = Span::from_millis(50);

pub(in crate::engine::live) struct ServerWatcher {
    /// `None` for a server that was running already.
    process: Option<ServerProcess>,
    /// `None` where its process is not known.
    tree: Option<ProcessTree>,
    /// `None` until the start.
    clock: Option<ClockMap>,
    cpu: CpuMeter,
    has_ended: bool,
}

impl ServerWatcher {
    pub fn start(control: &mut ControlSocket, spec: &WorkerSpec, target: &Target) -> Result<Self, Failure> {
        let is_started = !target.settings.start.is_empty();
        let process = is_started.then(|| ServerProcess::start(control, spec, target)).transpose()?;
        let tree = process.as_ref().map(ServerProcess::tree).or(target.settings.pid.map(ProcessTree::of));
        let cpu = CpuMeter::new(spec.window, tree.is_some());
        let watcher = Self { process, tree, clock: None, cpu, has_ended: false };
        if let Some(pid) = target.settings.pid.filter(|_| watcher.is_gone()) {
            return Err(Failure::Target(format!(
                "the server's host has no process {pid}; mend `pid`, or drop it"
            )));
        }
        control.send(&WorkerMessage::Bound(watcher.process.iter().map(|it| it.address.port()).collect()))?;
        Ok(watcher)
    }

    fn is_gone(&self) -> bool {
        self.tree.as_ref().is_some_and(|tree| tree.members().next().is_none())
    }

    /// How the server has ended, the first time that it is found to have.
    fn fresh_ending(&mut self) -> Option<String> {
        let ending = match &mut self.process {
            Some(process) => process.ending(),
            None => self.is_gone().then(|| "its process is gone".into()),
        };
        ending.filter(|_| !std::mem::replace(&mut self.has_ended, true))
    }
}

impl Role for ServerWatcher {
    fn follow(&mut self, control: &mut ControlSocket, instruction: Instruction) -> Result<(), Failure> {
        match instruction {
            Instruction::Addresses { .. } => control.send(&WorkerMessage::Ready)?,
            Instruction::Clock(map) => self.clock = Some(map),
            _ => {}
        }
        Ok(())
    }

    fn take_turn(&mut self, control: &mut ControlSocket) -> Result<bool, Failure> {
        let now = self.clock.map_or(Time::START, ClockMap::run_time);
        let mut progress = Progress { through: now, ..Progress::default() };
        if let Some(tree) = self.tree.as_mut().filter(|_| self.clock.is_some()) {
            let ended = self.cpu.read_if_due(now, || {
                tree.find_members();
                tree.cpu()
            });
            for (index, cpu) in ended {
                let memory_bytes = Some(tree.memory_bytes()).filter(|bytes| *bytes > 0);
                progress.server.push((index, ServerReading::Process { cpu, memory_bytes }));
            }
        }
        if let Some(how) = self.fresh_ending() {
            progress.observations.push((
                now,
                NodeId::SERVER,
                Observation::Target(TargetNews::ServerEnded(how)),
            ));
        }
        self.process.as_mut().map_or(Ok(()), |process| process.pass_log_on(control))?;
        control.send(&WorkerMessage::Progress(progress))?;
        await_instruction(control, (self.cpu.due - now).clamp(Span::from_millis(1), WATCHING_PERIOD).into());
        Ok(true)
    }

    fn finish(self, control: &mut ControlSocket) -> Result<Totals, Failure> {
        self.process.map_or(Ok(()), |process| process.end(control))?;
        Ok(Totals { kernel_drops: Some(0), ..Totals::default() })
    }
}

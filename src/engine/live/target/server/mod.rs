//! The worker that stands for a real server: it starts it, passes its log on, meters it, and sees if it ends.

mod process;

use std::os::fd::AsFd;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use self::process::ServerProcess;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::live::control::{Instruction, Progress, TargetTotals, Totals, WorkerMessage, WorkerSpec};
use crate::engine::live::worker::cpu_meter::CpuMeter;
use crate::engine::live::worker::failure::Failure;
use crate::ids::NodeId;
use crate::os::ProcessTree;
use crate::protocol::{Observation, TargetNews};
use crate::targets::Target;
use crate::units::{Span, Time};

const WATCHING_PERIOD: Span = Span::from_millis(50);

pub(in crate::engine::live) fn serve(
    control: &mut ControlSocket,
    spec: &WorkerSpec,
    target: &Target,
) -> Result<Totals, Failure> {
    let is_started = !target.settings.start.is_empty();
    let mut process = is_started.then(|| ServerProcess::start(control, spec, target)).transpose()?;
    let mut tree = process.as_ref().map(ServerProcess::tree).or(target.settings.pid.map(ProcessTree::of));
    let is_gone = |tree: &Option<ProcessTree>| tree.as_ref().is_some_and(|it| it.members().next().is_none());
    if let Some(pid) = target.settings.pid.filter(|_| is_gone(&tree)) {
        return Err(Failure::Target(format!(
            "the server's host has no process {pid}; mend `pid`, or drop it"
        )));
    }
    control.send(&WorkerMessage::Bound(process.iter().map(|it| it.address.port()).collect()))?;

    let (mut cpu, mut memory_bytes) = (CpuMeter::new(spec.window, tree.is_some()), Vec::new());
    let (mut clock, mut has_ended) = (None, false);
    loop {
        while let Some(instruction) = control.poll()? {
            match instruction {
                Instruction::Addresses { .. } => control.send(&WorkerMessage::Ready)?,
                Instruction::Clock(map) => clock = Some(map),
                Instruction::Actions { .. } | Instruction::Greet { .. } | Instruction::TellOfGreetings => {}
                Instruction::Finish => {
                    process.map_or(Ok(()), |process| process.end(control))?;
                    let target = TargetTotals {
                        memory_bytes: memory_bytes.into_iter().skip(1).collect(),
                        ..Default::default()
                    };
                    return Ok(Totals {
                        cpu: cpu.seconds(),
                        kernel_drops: Some(0),
                        target,
                        ..Totals::default()
                    });
                }
            }
        }
        let now = clock.map_or(Time::START, |map| map.run_time());
        if let Some(tree) = tree.as_mut().filter(|_| clock.is_some()) {
            cpu.read_if_due(now, || {
                tree.find_members();
                let time = tree.cpu();
                memory_bytes.push(tree.memory_bytes());
                time
            });
        }
        let ending = match &mut process {
            Some(process) => process.ending(),
            None => is_gone(&tree).then(|| "its process is gone".into()),
        };
        let news = ending.filter(|_| !std::mem::replace(&mut has_ended, true)).map(TargetNews::ServerEnded);
        let observations =
            news.map(|news| (now, NodeId::SERVER, Observation::Target(news))).into_iter().collect();
        process.as_mut().map_or(Ok(()), |process| process.pass_log_on(control))?;
        control.send(&WorkerMessage::Progress(Progress {
            through: now,
            observations,
            ..Progress::default()
        }))?;

        let wait = Duration::from((cpu.due - now).clamp(Span::from_millis(1), WATCHING_PERIOD));
        let timeout = PollTimeout::try_from(wait).expect("it is short");
        _ = poll(&mut [PollFd::new(control.as_fd(), PollFlags::POLLIN)], timeout);
    }
}

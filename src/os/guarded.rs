//! A user's process that cannot outlive this one, nor can its children.
//!
//! It joins the process group of a guard. The guard waits for the end of a pipe from this process, which comes
//! however this process ends, and then kills the group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgrp, getpid};

use super::own_binary::own_command;

/// The guard's hidden subcommand.
pub(crate) const GUARD: &str = "__guard";

pub(crate) fn guard() -> ExitCode {
    _ = io::copy(&mut io::stdin(), &mut io::sink());
    if getpgrp() == getpid() {
        _ = killpg(getpid(), Signal::SIGKILL);
    }
    ExitCode::FAILURE
}

/// Dropping it kills them all.
pub(crate) struct Guarded {
    pub process: Child,
    guard: Child,
}

impl Guarded {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let mut guard = own_command(GUARD)?;
        let mut guard = guard
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        match command.process_group(guard.id() as i32).spawn() {
            Ok(process) => Ok(Self { process, guard }),
            Err(error) => guard.wait().and(Err(error)),
        }
    }

    /// Its status, if it ends within this time.
    pub fn wait_for(&mut self, patience: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + patience;
        loop {
            match self.process.try_wait() {
                Ok(None) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(1)),
                status => return status.ok().flatten(),
            }
        }
    }

    /// The guard is reaped only on drop, so the group's id cannot have gone to another.
    pub fn kill(&mut self) {
        _ = killpg(Pid::from_raw(self.guard.id() as i32), Signal::SIGKILL);
        _ = self.process.kill();
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        self.kill();
        _ = self.process.wait();
        _ = self.guard.wait();
    }
}

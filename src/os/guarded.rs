//! A user's process that cannot outlive this one, nor can its descendants.
//!
//! It is the child of a guard, which adopts whatever it leaves behind. The guard ends them all when that process ends,
//! or this one does. It then exits as a shell would.

use std::env::args_os;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{Pid, dup2_stdin, dup2_stdout, getpid, getppid};

use super::native::platform;
use super::own_binary::own_command;
use super::threads::spawn_thread;
use super::tree::ProcessTree;

/// The guard's hidden subcommand. Its parent's id and the user's command follow.
pub(crate) const GUARD: &str = "__guard";
/// The exit code where the command could not be started. The reason is then on stderr.
pub(crate) const NOT_STARTED: u8 = 127;
/// A signal's number is added to it.
const KILLED: u8 = 128;
const WATCHING_PERIOD: Duration = Duration::from_millis(100);

pub(crate) fn guard() -> ExitCode {
    let words: Vec<_> = args_os().skip(2).collect();
    let [parent, program, arguments @ ..] = &words[..] else { return ExitCode::FAILURE };
    let parent = Pid::from_raw(parent.to_string_lossy().parse().unwrap_or(0));
    let code = supervise(parent, Command::new(program).args(arguments)).unwrap_or_else(|error| {
        let cure = match error.kind() {
            io::ErrorKind::NotFound => "install it, or give its path, as in \"./mine\"",
            io::ErrorKind::PermissionDenied => "make it executable, or name its interpreter first",
            _ => "try the command there by hand",
        };
        let folder = std::env::current_dir().unwrap_or_default();
        eprintln!("`{}` cannot be started in {}: {error}; {cure}", program.display(), folder.display());
        NOT_STARTED
    });
    end_descendants(std::process::id());
    ExitCode::from(code)
}

fn supervise(parent: Pid, command: &mut Command) -> io::Result<u8> {
    platform().adopt_orphans()?;
    let child = Pid::from_raw(command.spawn()?.id() as i32);
    // The parent must see it when the process closes them.
    let nothing = File::open("/dev/null")?;
    dup2_stdin(&nothing).and_then(|()| dup2_stdout(&nothing))?;
    // Where the parent dies while the process is stopped, the kernel hangs up on this group, which must still be ended.
    SigSet::from(Signal::SIGHUP).thread_block()?;
    spawn_thread("parent", move || {
        while getppid() == parent {
            std::thread::sleep(WATCHING_PERIOD);
        }
        end_descendants(std::process::id());
        _ = killpg(getpid(), Signal::SIGKILL);
    })?;
    loop {
        match waitpid(None, Some(WaitPidFlag::WUNTRACED)) {
            Ok(WaitStatus::Exited(id, code)) if id == child => return Ok(code as u8),
            Ok(WaitStatus::Signaled(id, signal, _)) if id == child => return Ok(KILLED + signal as u8),
            // A worker tells by this that the time was not the program's own.
            Ok(WaitStatus::Stopped(..)) => _ = kill(parent, Signal::SIGCHLD),
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(errno) => return Err(errno.into()),
        }
    }
}

/// In rounds, since one may start another meanwhile.
fn end_descendants(root: u32) {
    let mut tree = ProcessTree::below(root);
    for _ in 0..1000 {
        if tree.members().filter(|id| kill(Pid::from_raw(*id as i32), Signal::SIGKILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
        tree.find_members();
    }
}

/// Dropping it kills them all.
pub(crate) struct Guarded {
    /// Its pipes are the user's process's.
    pub guard: Child,
    status: Option<ExitStatus>,
}

impl Guarded {
    /// What runs these words in this folder. Its environment and its pipes are passed on.
    pub fn command(words: &[String], folder: &Path) -> io::Result<Command> {
        if !folder.is_dir() {
            let reason = format!("there is no folder {} on this host, so list its `files`", folder.display());
            return Err(io::Error::other(reason));
        }
        let mut command = own_command(GUARD)?;
        command.arg(std::process::id().to_string()).args(words).current_dir(folder).process_group(0);
        Ok(command)
    }

    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Self { guard: command.spawn()?, status: None })
    }

    pub fn tree(&self) -> ProcessTree {
        ProcessTree::below(self.guard.id())
    }

    /// The status of the user's process, if it ends within this time.
    pub fn wait_for(&mut self, patience: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + patience;
        loop {
            self.status = self.guard.try_wait().ok().flatten();
            if self.status.is_some() || Instant::now() >= deadline {
                let signal = self.status?.code().map(|code| code - i32::from(KILLED));
                return signal
                    .filter(|number| (1..32).contains(number))
                    .map(ExitStatus::from_raw)
                    .or(self.status);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Asks them all to end, and kills what is left after this time.
    pub fn terminate(&mut self, patience: Duration) {
        if self.status.is_none() {
            self.tree().members().for_each(|id| _ = kill(Pid::from_raw(id as i32), Signal::SIGTERM));
            self.wait_for(patience);
        }
        self.kill();
    }

    pub fn kill(&mut self) {
        // Once the guard is reaped, its id may be another's.
        if self.status.is_none() {
            end_descendants(self.guard.id());
            _ = killpg(Pid::from_raw(self.guard.id() as i32), Signal::SIGKILL);
            self.status = self.guard.wait().ok();
        }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        self.kill();
    }
}

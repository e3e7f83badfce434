//! A user's command that runs at the end, however this process ends.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// It waits until its input closes, as that does even where this process is killed. The words are its arguments, so no shell
/// reads them.
const WAITER: &str = r#"trap '' HUP INT TERM; read -r _; trap - HUP INT TERM; exec "$@""#;
const MOST_OUTPUT_BYTES: u64 = 1 << 16;

/// Dropping it starts it too.
pub(crate) struct LastCommand {
    waiter: Child,
    /// A pipe would end the command where no one is left to read.
    output: File,
}

impl LastCommand {
    pub fn prepare(words: &[String], folder: &Path, set_up: impl FnOnce(&mut Command)) -> io::Result<Self> {
        let (mut command, output) = (Command::new("/bin/sh"), tempfile::tempfile()?);
        command.args(["-c", WAITER, "sh"]).args(words).current_dir(folder).process_group(0);
        set_up(command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output.try_clone()?));
        Ok(Self { waiter: command.spawn()?, output })
    }

    /// Returns its status, unless it had to be killed after this time, and the start of its output.
    pub fn run(mut self, patience: Duration) -> io::Result<(Option<ExitStatus>, Vec<u8>)> {
        drop(self.waiter.stdin.take());
        let deadline = Instant::now() + patience;
        while self.waiter.try_wait()?.is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
        }
        let (status, mut output) = (self.waiter.try_wait()?, Vec::new());
        if status.is_none() {
            killpg(Pid::from_raw(self.waiter.id() as i32), Signal::SIGKILL)?;
            self.waiter.wait()?;
        }
        self.output.rewind()?;
        self.output.take(MOST_OUTPUT_BYTES).read_to_end(&mut output)?;
        Ok((status, output))
    }
}

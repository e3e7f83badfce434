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
    patience: Duration,
    /// Once it has begun.
    deadline: Option<Instant>,
}

impl LastCommand {
    pub fn prepare(
        words: &[String],
        folder: &Path,
        patience: Duration,
        set_up: impl FnOnce(&mut Command),
    ) -> io::Result<Self> {
        let (mut command, output) = (Command::new("/bin/sh"), tempfile::tempfile()?);
        command.args(["-c", WAITER, "sh"]).args(words).current_dir(folder).process_group(0);
        set_up(command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(output.try_clone()?));
        Ok(Self { waiter: command.spawn()?, output, patience, deadline: None })
    }

    pub fn begin(&mut self) {
        drop(self.waiter.stdin.take());
        self.deadline.get_or_insert(Instant::now() + self.patience);
    }

    /// Whether it has begun, and has neither ended nor had its time.
    pub fn is_running(&mut self) -> bool {
        self.deadline.is_some_and(|it| Instant::now() < it) && matches!(self.waiter.try_wait(), Ok(None))
    }

    /// Returns its status, unless it had to be killed, and the start of its output.
    pub fn wait(mut self) -> io::Result<(Option<ExitStatus>, Vec<u8>)> {
        self.begin();
        while self.is_running() {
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

//! A program's process, with pipes that never block, and the end of its log.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::signal::SigSet;

use super::lines::Complaint;
use super::settings::{Program, command_line};
use crate::os::{Guarded, NOT_STARTED, ProcessTree, Secret, read_log, spawn_thread, without};

/// An interpreter may be slow to start. Both limits end a run before the live engine takes a worker for frozen.
pub(crate) const LONGEST_START: Duration = Duration::from_secs(12);
pub(crate) const LONGEST_ANSWER: Duration = Duration::from_secs(6);
pub(crate) const MAX_LINE_BYTES: usize = 16 << 20;
/// How long a program gets to end by itself, and its last words to come through.
const GRACE: Duration = Duration::from_millis(500);
/// Node.js prints an error before its ten frames.
const LOG_LINES_KEPT: usize = 20;
pub(super) const LONGEST_LOG_LINE: usize = 1 << 16;
/// A line is shown up to here.
const LONGEST_QUOTE: usize = 300;

pub(crate) struct Child {
    command_line: String,
    /// `None` once it has been told to end.
    pub input: Option<ChildStdin>,
    pub output: ChildStdout,
    process: Guarded,
    /// A thread that fills it holds the other reference until its stderr closes.
    pub log: Arc<Log>,
}

/// Shows a program's log as it comes, and keeps its end.
pub(crate) struct Log {
    name: String,
    last: Mutex<VecDeque<String>>,
}

impl Log {
    pub fn add(&self, line: &str) {
        _ = writeln!(io::stderr(), "{}: {}", self.name, line.trim_ascii_end());
        let mut last = self.last.lock().expect("the log is only filled");
        if last.len() == LOG_LINES_KEPT {
            last.pop_front();
        }
        last.push_back(quote(None, line.as_bytes()));
    }
}

impl Child {
    /// The `secret` goes into its environment, and is kept out of its log.
    pub fn spawn(program: &Program, secret: Option<Secret>) -> Result<Self, String> {
        let (child, errors) = Self::with_unread_stderr(program, secret.as_ref())?;
        let log = Arc::clone(&child.log);
        let pass_on = move || {
            // Signals are for the thread that watches for them.
            _ = SigSet::all().thread_block();
            read_log(secret.as_ref(), errors, |_, line| log.add(&line));
        };
        spawn_thread("program-log", pass_on).map_err(|error| error.to_string())?;
        Ok(child)
    }

    /// The caller must read that, or the program blocks once the pipe is full.
    pub fn with_unread_stderr(
        program: &Program,
        secret: Option<&Secret>,
    ) -> Result<(Self, ChildStderr), String> {
        let command_line = command_line(&program.settings.command);
        let cannot_start = |error: io::Error| format!("`{command_line}` cannot be started: {error}");
        let mut command =
            Guarded::command(&program.settings.command, &program.folder).map_err(cannot_start)?;
        // Python's sets would otherwise have another order in each run.
        command.env("PYTHONHASHSEED", "0").envs(secret.iter().map(|it| (&it.variable, it.expose())));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = Guarded::spawn(&mut command).map_err(cannot_start)?;
        let (Some(input), Some(output), Some(errors)) =
            (process.guard.stdin.take(), process.guard.stdout.take(), process.guard.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        [input.as_fd(), output.as_fd()].into_iter().try_for_each(never_block).map_err(cannot_start)?;
        let log = Arc::new(Log { name: program.name.clone(), last: Mutex::default() });
        Ok((Self { command_line, input: Some(input), output, process, log }, errors))
    }

    /// Closes its input, and gives it a moment to end.
    pub fn dismiss(&mut self) {
        if self.input.take().is_some() {
            self.process.wait_for(GRACE);
        }
    }

    pub fn tree(&self) -> ProcessTree {
        self.process.tree()
    }

    /// What has happened, once a pipe is broken.
    pub fn ended(&mut self) -> Complaint {
        let what = match self.process.wait_for(GRACE) {
            Some(status) if status.code() == Some(NOT_STARTED.into()) => {
                return Complaint { what: "did not start".into(), cure: "mend its command" };
            }
            Some(status) => format!("ended ({status})"),
            None => "closed its input or output".into(),
        };
        Complaint { what, cure: "a program must go on answering until its input ends" }
    }

    /// Ends it, and tells what went wrong.
    pub fn give_up(&mut self, Complaint { what, cure }: &Complaint) -> String {
        self.process.kill();
        let deadline = Instant::now() + GRACE;
        while Arc::strong_count(&self.log) > 1 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        let log = Vec::from(self.log.last.lock().expect("the log is only filled").clone());
        let log = if log.is_empty() { "is empty".into() } else { format!("ends: {}", log.join(" / ")) };
        format!("`{}` {what}. Its stderr {log}. Likely cure: {cure}", self.command_line)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.dismiss();
    }
}

pub(super) fn never_block(pipe: BorrowedFd<'_>) -> io::Result<()> {
    Ok(fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map(drop)?)
}

/// The start of a line, for a message.
pub(crate) fn quote(secret: Option<&Secret>, line: &[u8]) -> String {
    let text = without(secret, line[..line.len().min(LONGEST_LOG_LINE)].trim_ascii());
    let shown = &text[..text.floor_char_boundary(LONGEST_QUOTE)];
    shown.replace(char::is_control, " ") + if text.len() > LONGEST_QUOTE { "…" } else { "" }
}

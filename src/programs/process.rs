//! One process of a node program, which answers each line with one line.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{ChildStderr, ChildStdin, ChildStdout, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::SigSet;

use super::lines::{Complaint, Effect, Request, read_effects};
use super::settings::Program;
use crate::os::{Guarded, NOT_STARTED, ProcessTree, spawn_thread};

/// An interpreter may be slow to start. Both limits end a run before the live engine takes a worker for frozen.
const LONGEST_START: Duration = Duration::from_secs(12);
const LONGEST_ANSWER: Duration = Duration::from_secs(6);
/// How long a program gets to end by itself, and its last words to come through.
const GRACE: Duration = Duration::from_millis(500);
/// Going to sleep and being woken would take longer than most answers do.
const QUICK_ANSWER: Duration = Duration::from_micros(100);
const MAX_LINE_BYTES: usize = 16 << 20;
/// Node.js prints an error before its ten frames.
const LOG_LINES_KEPT: usize = 20;
/// A line is shown up to here.
const LONGEST_QUOTE: usize = 300;

pub(super) struct Process {
    command_line: String,
    /// `None` once it has been told to end.
    input: Option<ChildStdin>,
    output: ChildStdout,
    child: Guarded,
    /// The end of its stderr. The thread that fills it holds the other reference until that closes.
    log: Arc<Mutex<VecDeque<String>>>,
    request: Vec<u8>,
    answer: Vec<u8>,
    chunk: Box<[u8]>,
}

impl Process {
    pub fn spawn(program: &Program) -> Result<Self, String> {
        let command_line = program.settings.command_line();
        let cannot_start = |error: io::Error| format!("`{command_line}` cannot be started: {error}");
        let mut command =
            Guarded::command(&program.settings.command, &program.folder).map_err(cannot_start)?;
        // Python's sets would otherwise have another order in each run.
        command.env("PYTHONHASHSEED", "0");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = Guarded::spawn(&mut command).map_err(cannot_start)?;
        let (Some(input), Some(output), Some(errors)) =
            (child.guard.stdin.take(), child.guard.stdout.take(), child.guard.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        for pipe in [input.as_fd(), output.as_fd()] {
            fcntl(pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).map_err(|errno| cannot_start(errno.into()))?;
        }
        let log = Arc::default();
        let (name, shared) = (program.name.clone(), Arc::clone(&log));
        spawn_thread("program-log", move || pass_on(errors, &name, &shared))
            .map_err(|error| error.to_string())?;
        let (request, answer, chunk) = (Vec::new(), Vec::new(), vec![0; 1 << 16].into());
        Ok(Self { command_line, input: Some(input), output, child, log, request, answer, chunk })
    }

    pub fn tree(&self) -> ProcessTree {
        self.child.tree()
    }

    /// An error is the whole story, to follow the name of the node.
    pub fn ask(&mut self, request: &Request<'_>) -> Result<Vec<Effect>, String> {
        self.request.clear();
        self.answer.clear();
        serde_json::to_writer(&mut self.request, request).expect("a request is JSON");
        self.request.push(b'\n');
        let patience = if matches!(request, Request::Init { .. }) { LONGEST_START } else { LONGEST_ANSWER };
        let effects = self.exchange(patience).and_then(|()| read_effects(&self.answer));
        effects.map_err(|complaint| self.give_up(&complaint))
    }

    fn exchange(&mut self, patience: Duration) -> Result<(), Complaint> {
        let deadline = Instant::now() + patience;
        match self.write_request(deadline).and_then(|()| self.read_answer(deadline)) {
            Ok(()) => self.check_answer(),
            Err(error) if error.kind() != io::ErrorKind::TimedOut => Err(self.ended()),
            Err(_) => Err(Complaint {
                what: format!("did not answer within {} s", patience.as_secs()),
                cure: "answer every line, `init` and unknown types too, end the answer with a newline and flush stdout; or else look for an endless loop",
            }),
        }
    }

    fn write_request(&mut self, deadline: Instant) -> io::Result<()> {
        let (mut rest, input) = (&self.request[..], self.input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?);
        while !rest.is_empty() {
            match input.write(rest) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    wait_for(input.as_fd(), PollFlags::POLLOUT, deadline)?;
                }
                written => rest = &rest[written?..],
            }
        }
        Ok(())
    }

    fn read_answer(&mut self, deadline: Instant) -> io::Result<()> {
        let awake_until = Instant::now() + QUICK_ANSWER;
        while self.answer.len() <= MAX_LINE_BYTES {
            let read = match self.output.read(&mut self.chunk) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(length) => &self.chunk[..length],
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Err(_) if Instant::now() < awake_until => {
                    std::thread::yield_now();
                    continue;
                }
                Err(_) => {
                    wait_for(self.output.as_fd(), PollFlags::POLLIN, deadline)?;
                    continue;
                }
            };
            self.answer.extend_from_slice(read);
            if read.contains(&b'\n') {
                break;
            }
        }
        Ok(())
    }

    fn check_answer(&self) -> Result<(), Complaint> {
        let line = self.answer.split(|byte| *byte == b'\n').next().unwrap_or_default();
        if line.len() > MAX_LINE_BYTES {
            let cure = "end each answer with a newline, and give a large body's size in \"bytes\" instead of sending it";
            return Err(Complaint { what: "wrote a line of over 16 MiB".into(), cure });
        }
        if line.len() + 1 < self.answer.len() {
            read_effects(line)?;
            let cure = "put all effects in one array, and print all else to stderr";
            return Err(Complaint { what: "answered with more than one line".into(), cure });
        }
        Ok(())
    }

    fn ended(&mut self) -> Complaint {
        let what = match self.child.wait_for(GRACE) {
            Some(status) if status.code() == Some(NOT_STARTED.into()) => {
                return Complaint { what: "did not start".into(), cure: "mend `command`" };
            }
            Some(status) => format!("ended ({status})"),
            None => "closed its input or output".into(),
        };
        Complaint { what, cure: "a program must go on answering until its input ends" }
    }

    /// Ends it, and tells what went wrong with the last line.
    pub fn give_up(&mut self, Complaint { what, cure }: &Complaint) -> String {
        self.child.kill();
        let deadline = Instant::now() + GRACE;
        while Arc::strong_count(&self.log) > 1 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut story = format!("`{}` {what}. It was sent `{}`", self.command_line, quote(&self.request));
        if !self.answer.is_empty() {
            story += &format!(", and wrote `{}`", quote(&self.answer));
        }
        let log = Vec::from(self.log.lock().expect("the log is only filled").clone());
        let log = if log.is_empty() { "is empty".into() } else { format!("ends: {}", log.join(" / ")) };
        format!("{story}. Its stderr {log}. Likely cure: {cure}")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.input = None;
        self.child.wait_for(GRACE);
    }
}

fn wait_for(descriptor: BorrowedFd<'_>, readiness: PollFlags, deadline: Instant) -> io::Result<()> {
    loop {
        let left = PollTimeout::try_from(deadline.saturating_duration_since(Instant::now()));
        match poll(&mut [PollFd::new(descriptor, readiness)], left.unwrap_or(PollTimeout::MAX)) {
            Ok(0) => return Err(io::ErrorKind::TimedOut.into()),
            Err(nix::Error::EINTR) => {}
            ready => return Ok(ready.map(drop)?),
        }
    }
}

fn quote(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line[..line.len().min(LONGEST_QUOTE)].trim_ascii());
    text.replace(char::is_control, " ") + if line.len() > LONGEST_QUOTE { "…" } else { "" }
}

/// Shows the program's log as it comes, and keeps its end.
fn pass_on(errors: ChildStderr, name: &str, last: &Mutex<VecDeque<String>>) {
    // Signals are for the thread that watches for them.
    _ = SigSet::all().thread_block();
    let (mut errors, mut line) = (BufReader::new(errors), Vec::new());
    while errors.by_ref().take(1 << 16).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        _ = writeln!(io::stderr(), "{name}: {}", String::from_utf8_lossy(line.trim_ascii_end()));
        let mut last = last.lock().expect("the log is only filled");
        if last.len() == LOG_LINES_KEPT {
            last.pop_front();
        }
        last.push_back(quote(&line));
        line.clear();
    }
}

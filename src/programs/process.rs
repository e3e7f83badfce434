//! One process of a node program, which answers each line with one line.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::child::{Child, LONGEST_ANSWER, LONGEST_START, MAX_LINE_BYTES, never_block, quote};
use super::lines::{Complaint, Effect, Request, read_effects};
use super::settings::Program;
use super::stderr::Stderr;
use crate::os::ProcessTree;

/// Going to sleep and being woken would take longer than most answers do.
const QUICK_ANSWER: Duration = Duration::from_micros(100);

pub(super) struct Process {
    child: Child,
    pub stderr: Stderr,
    request: Vec<u8>,
    answer: Vec<u8>,
    chunk: Box<[u8]>,
}

impl Process {
    pub fn spawn(program: &Program) -> Result<Self, String> {
        let (child, errors) = Child::with_unread_stderr(program, None)?;
        never_block(errors.as_fd()).map_err(|error| error.to_string())?;
        Ok(Self {
            child,
            stderr: Stderr::new(errors),
            request: Vec::new(),
            answer: Vec::new(),
            chunk: vec![0; 1 << 16].into(),
        })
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
        self.finish_reading_stderr();
        effects.map_err(|complaint| self.give_up(&complaint))
    }

    fn finish_reading_stderr(&mut self) {
        self.stderr.read(&mut self.chunk, &self.child.log);
        self.stderr.end_line(&self.child.log);
    }

    fn exchange(&mut self, patience: Duration) -> Result<(), Complaint> {
        let deadline = Instant::now() + patience;
        match self.write_request(deadline).and_then(|()| self.read_answer(deadline)) {
            Ok(()) => self.check_answer(),
            Err(error) if error.kind() != io::ErrorKind::TimedOut => Err(self.child.ended()),
            Err(_) => Err(Complaint {
                what: format!("did not answer within {} s", patience.as_secs()),
                cure: "answer every line, `init` and unknown types too, end the answer with a newline and flush stdout; or else look for an endless loop",
            }),
        }
    }

    fn write_request(&mut self, deadline: Instant) -> io::Result<()> {
        let mut written = 0;
        while written < self.request.len() {
            match self.child.input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write(&self.request[written..])
            {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.wait(PollFlags::POLLOUT, deadline)?
                }
                length => written += length?,
            }
        }
        Ok(())
    }

    fn read_answer(&mut self, deadline: Instant) -> io::Result<()> {
        let awake_until = Instant::now() + QUICK_ANSWER;
        while self.answer.len() <= MAX_LINE_BYTES {
            let read = match self.child.output.read(&mut self.chunk) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(length) => &self.chunk[..length],
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                Err(_) if Instant::now() < awake_until => {
                    std::thread::yield_now();
                    continue;
                }
                Err(_) => {
                    self.wait(PollFlags::POLLIN, deadline)?;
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

    /// Until its output may be read, or its input written, or it has logged something.
    fn wait(&mut self, readiness: PollFlags, deadline: Instant) -> io::Result<()> {
        let left = deadline.checked_duration_since(Instant::now()).ok_or(io::ErrorKind::TimedOut)?;
        let input = self.child.input.as_ref().filter(|_| readiness == PollFlags::POLLOUT);
        let awaited = PollFd::new(input.map_or(self.child.output.as_fd(), AsFd::as_fd), readiness);
        let logged = self.stderr.pipe.iter().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN));
        let mut pipes = Vec::from_iter(logged.chain([awaited]));
        match poll(&mut pipes, PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX)) {
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        drop(pipes);
        self.stderr.read(&mut self.chunk, &self.child.log);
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

    /// Ends it, and tells what went wrong with the last line.
    pub fn give_up(&mut self, Complaint { what, cure }: &Complaint) -> String {
        let mut what = format!("{what}. It was sent `{}`", quote(None, &self.request));
        if !self.answer.is_empty() {
            what += &format!(", and wrote `{}`", quote(None, &self.answer));
        }
        self.child.give_up(&Complaint { what, cure })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.dismiss();
        self.stderr.call = None;
        self.finish_reading_stderr();
    }
}

//! The processes that are started on the server's host: the server, and the commands of faults.

use std::io::{self, PipeWriter, Read, Seek, Write};
use std::net::SocketAddr;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::log::{Cue, ServerLog};
use crate::engine::hosts::ports::{accepts, resolve};
use crate::os::{self, Guarded, NOT_STARTED, ProcessTree, Secret};
use crate::programs::quote;
use crate::targets::{Target, Transport, search_path};
use crate::units::Span;

pub(super) const PROBING_PERIOD: Duration = Duration::from_millis(20);
/// For the last server to free its port, and for a process to end when it is asked to.
pub(super) const GRACE: Duration = Duration::from_secs(1);
/// A daemon's port can be open before its first process is seen to have ended.
pub(super) const FORKING: Duration = Duration::from_millis(100);
const MOST_PRINTED_BYTES: u64 = 4096;

/// What they all have in common.
pub(super) struct Launcher<'w> {
    pub target: &'w Target,
    pub password: Option<Secret>,
    pub log: ServerLog,
}

impl Launcher<'_> {
    fn spawn(&self, words: &[String], input: Stdio, output: PipeWriter) -> io::Result<Guarded> {
        let mut command = Guarded::command(words, &self.target.folder)?;
        command.env("PATH", search_path()).env("PYTHONUNBUFFERED", "1");
        command.envs(self.password.iter().map(|it| (&it.variable, it.expose())));
        Guarded::spawn(command.stdin(input).stdout(output.try_clone()?).stderr(output))
    }

    pub fn command(&self, words: &[String]) -> io::Result<Guarded> {
        self.spawn(words, Stdio::null(), self.log.inlet(None)?.0)
    }

    /// The number that a command prints.
    pub fn pid_from(&self, words: &[String]) -> io::Result<Result<u32, String>> {
        let (reader, writer) = io::pipe()?;
        let timeout = self.target.settings.start_timeout;
        let status = self.spawn(words, Stdio::null(), writer)?.wait_for(timeout.into());
        let mut output = Vec::new();
        reader.take(MOST_PRINTED_BYTES).read_to_end(&mut output)?;
        let printed = quote(self.password.as_ref(), &output);
        Ok(match status {
            None => Err(format!("`{}` did not end within {timeout}; mend `pid`", words[0])),
            Some(status) => printed.parse().ok().filter(|pid| *pid > 0 && status.success()).ok_or_else(|| {
                format!("`{}` ended ({status}) and printed {printed:?}, where `pid` needs a process's number and no more", words[0])
            }),
        })
    }

    pub fn server(&self, address: SocketAddr) -> io::Result<ServerProcess> {
        let settings = &self.target.settings;
        let fill_in = |text: &String| settings.fill_in(text, address, self.password.as_ref());
        let words: Vec<String> = settings.start.iter().map(fill_in).collect();
        // A file without a name is never left behind, with a password in it.
        let input = match &settings.config {
            Some(text) => {
                let mut file = tempfile::tempfile()?;
                file.write_all(fill_in(text).as_bytes()).and_then(|()| file.rewind())?;
                file.into()
            }
            // A server with a console ends when its input does.
            None => Stdio::piped(),
        };
        let (output, ready) = self.log.inlet(settings.ready.clone())?;
        let process = self.spawn(&words, input, output)?;
        Ok(ServerProcess {
            address,
            process,
            ready,
            deadline: Instant::now() + settings.start_timeout.into(),
        })
    }
}

/// Dropping it kills the server and its descendants.
pub(super) struct ServerProcess {
    address: SocketAddr,
    process: Guarded,
    ready: Cue,
    deadline: Instant,
}

impl ServerProcess {
    /// An error says why it never will be. One that seems ready is watched for so long, in case it ends.
    pub fn is_ready(&mut self, target: &Target, watched: Duration) -> Result<bool, String> {
        let settings = &target.settings;
        let address = settings.address.as_deref().map_or(Ok(self.address), resolve)?;
        let (name, timeout) = (&settings.start[0], settings.start_timeout);
        let is_ready = match settings.ready {
            Some(_) => self.ready.has_come(),
            None => is_served(address, settings.transport).unwrap_or(true),
        };
        Err(match (self.process.wait_for(if is_ready { watched } else { Duration::ZERO }), &settings.ready) {
            (Some(status), _) if status.code() == Some(NOT_STARTED.into()) => {
                let cure = settings.install.as_ref().map_or(String::new(), |how| format!("; {how}"));
                format!("`{name}` did not start{cure}")
            }
            (Some(status), _) if status.success() => {
                format!("`{name}` ended before it was ready; if it is a daemon, keep it in the foreground")
            }
            (Some(status), _) => format!("`{name}` ended ({status}) before it was ready"),
            _ if is_ready || Instant::now() < self.deadline => return Ok(is_ready),
            (_, Some(text)) => format!(
                "`{name}` did not print a line with {text:?} within {timeout}; check `ready`, and that it ends the line and flushes it, or raise `start_timeout`"
            ),
            (_, None) => format!(
                "`{name}` did not listen on {} {address} within {timeout}; check `transport` and how it gets {{host}} and {{port}}, or raise `start_timeout`",
                settings.transport.name()
            ),
        })
    }

    /// The time of a pause does not count towards `start_timeout`.
    pub fn allow(&mut self, pause: Span) {
        self.deadline += pause.into();
    }

    pub fn tree(&self) -> ProcessTree {
        self.process.tree()
    }

    /// How it has ended, if it has.
    pub fn ending(&mut self) -> Option<String> {
        let status = self.process.wait_for(Duration::ZERO)?;
        let cure = if status.success() { " (a launcher must stay in the foreground)" } else { "" };
        Some(format!("{status}{cure}"))
    }

    pub fn end(mut self) {
        self.process.terminate(GRACE);
    }
}

/// `None` where the system cannot tell.
fn is_served(address: SocketAddr, transport: Transport) -> Option<bool> {
    match transport {
        Transport::Tcp => Some(accepts(address)),
        Transport::Udp => Some(os::socket_table("udp")?.iter().any(|row| row.port == address.port())),
    }
}

/// Another server on its port would pass for this one.
pub(super) fn is_taken(address: SocketAddr, transport: Transport) -> bool {
    is_served(address, transport) == Some(true)
}

//! The processes that are started on the server's host: its instances, its services, and commands.

use std::io::{self, PipeWriter, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::log::{Awaited, ServerLog};
use super::plan::{Plan, Readiness, is_served};
use crate::measure::Grouping;
use crate::os::{Guarded, LastCommand, NOT_STARTED, ProcessTree, Secret};
use crate::programs::quote;
use crate::targets::{Target, search_path};
use crate::units::Span;

pub(super) const PROBING_PERIOD: Duration = Duration::from_millis(20);
/// For the last server to free its port, and for a process to end when it is asked to.
pub(in crate::engine::live) const GRACE: Duration = Duration::from_secs(1);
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
    fn set_environment(&self, command: &mut Command) {
        command.env("PATH", search_path()).env("PYTHONUNBUFFERED", "1");
        command.envs(self.password.iter().map(|it| (&it.variable, it.expose())));
    }

    fn spawn(
        &self,
        words: &[String],
        input: Stdio,
        output: PipeWriter,
        errors: PipeWriter,
    ) -> io::Result<Guarded> {
        let mut command = Guarded::command(words, &self.target.folder)?;
        self.set_environment(&mut command);
        Guarded::spawn(command.stdin(input).stdout(output).stderr(errors))
    }

    pub fn command(&self, words: &[String]) -> io::Result<Guarded> {
        let output = self.log.inlet("", None)?.0;
        self.spawn(words, Stdio::null(), output.try_clone()?, output)
    }

    /// The number that a command prints.
    pub fn pid_from(&self, words: &[String]) -> io::Result<Result<u32, String>> {
        let (reader, writer) = io::pipe()?;
        let timeout = self.target.settings.start_timeout;
        let status = self
            .spawn(words, Stdio::null(), writer, self.log.inlet("pid: ", None)?.0)?
            .wait_for(timeout.into());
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

    /// The inner error says that it did not run to its end. What it makes of a server that is gone already is its own affair.
    pub fn await_stop(&self, plan: &Plan, command: LastCommand) -> io::Result<Result<(), String>> {
        let (name, timeout) = (&plan.stop[0], self.target.settings.start_timeout);
        let (status, output) = command.wait()?;
        let printed = quote(self.password.as_ref(), &output);
        Ok(match status {
            None => {
                Err(format!("`{name}` did not end within {timeout}; mend `stop`, or raise `start_timeout`"))
            }
            Some(status) if matches!(status.code(), Some(126 | 127)) => {
                Err(format!("`stop` did not start: {printed}"))
            }
            Some(status) => {
                self.log.remark(&format!("has run `stop` ({status}): {}{printed}", plan.label));
                Ok(())
            }
        })
    }

    pub fn server(&self, plan: &Plan) -> io::Result<ServerProcess> {
        // A file without a name is never left behind, with a password in it.
        let input = match &plan.config {
            Some(text) => {
                let mut file = tempfile::tempfile()?;
                file.write_all(text.as_bytes()).and_then(|()| file.rewind())?;
                file.into()
            }
            // A server with a console ends when its input does.
            None => Stdio::piped(),
        };
        let awaited = if let Readiness::Prints(text) = &plan.readiness { Some(text.clone()) } else { None };
        let (output, ready) = self.log.inlet(&plan.label, awaited)?;
        let timeout = Duration::from(self.target.settings.start_timeout);
        let prepare = || {
            LastCommand::prepare(&plan.stop, &self.target.folder, timeout, |command| {
                self.set_environment(command)
            })
        };
        Ok(ServerProcess {
            stop: (!plan.stop.is_empty()).then(prepare).transpose()?,
            process: self.spawn(&plan.start, input, output.try_clone()?, output)?,
            ready,
            deadline: Instant::now() + timeout,
        })
    }
}

/// Dropping it kills the server and its descendants.
pub(super) struct ServerProcess {
    process: Guarded,
    pub stop: Option<LastCommand>,
    ready: Awaited,
    deadline: Instant,
}

impl ServerProcess {
    /// An error says why it never will be. One that seems ready is watched for so long, in case it ends.
    pub fn is_ready(&mut self, plan: &Plan, target: &Target, watched: Duration) -> Result<bool, String> {
        let (settings, address) = (&target.settings, plan.present_address()?);
        let (name, timeout) = (&plan.start[0], settings.start_timeout);
        let is_ready = match &plan.readiness {
            Readiness::Prints(_) => self.ready.has_come(),
            // Where the system cannot tell, only the first kind is taken to be ready.
            Readiness::Listens(kinds) => {
                kinds.iter().any(|it| is_served(address, *it).unwrap_or(*it == kinds[0]))
            }
            Readiness::AtOnce => true,
        };
        Err(match (self.process.wait_for(if is_ready { watched } else { Duration::ZERO }), &plan.readiness) {
            (Some(status), _) if status.code() == Some(NOT_STARTED.into()) => {
                let cure = settings.install.as_ref().map_or(String::new(), |how| format!("; {how}"));
                format!("`{name}` did not start{cure}")
            }
            (Some(status), _) if status.success() => {
                format!("`{name}` ended before it was ready; if it is a daemon, keep it in the foreground")
            }
            (Some(status), _) => format!("`{name}` ended ({status}) before it was ready"),
            _ if is_ready || Instant::now() < self.deadline => return Ok(is_ready),
            (_, Readiness::Prints(text)) => format!(
                "`{name}` did not print a line with {text:?} within {timeout}; check `ready`, and that it ends the line and flushes it, or raise `start_timeout`"
            ),
            _ if plan.by == Grouping::Service => format!(
                "`{name}` did not listen on {address} within {timeout}; check how it gets {{host}} and its port, or raise `start_timeout`"
            ),
            _ => format!(
                "`{name}` did not listen on {} {address} within {timeout}; check `transport` and how it gets {{host}} and {{port}}, or raise `start_timeout`",
                settings.transport.socket_kind()
            ),
        })
    }

    /// The time of a pause does not count towards `start_timeout`.
    pub fn allow(&mut self, pause: Span) {
        self.deadline += Duration::from(pause);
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

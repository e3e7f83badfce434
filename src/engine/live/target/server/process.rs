//! A server that is started for one run.

use std::io::{self, PipeReader, Seek, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::hosts::ports::resolve;
use crate::engine::live::control::{Progress, WorkerMessage, WorkerSpec};
use crate::engine::live::target::excerpt::Excerpt;
use crate::engine::live::worker::failure::Failure;
use crate::os::{self, Guarded, NOT_STARTED, ProcessTree, Secret};
use crate::targets::{Target, Transport, search_path};

const PROBING_PERIOD: Duration = Duration::from_millis(20);
/// For the last run's server to free a fixed port, and for this one to end when it is asked to.
const GRACE: Duration = Duration::from_secs(1);
/// A daemon's port can be open before its first process is seen to have ended.
const FORKING: Duration = Duration::from_millis(100);
/// A server that logs each message would otherwise load the harness.
const MOST_LOG_BYTES_A_REPORT: usize = 16 << 10;

struct Log {
    unsent: Excerpt,
    /// Until it has come.
    awaited: Option<String>,
}

pub(super) struct ServerProcess {
    pub address: SocketAddr,
    process: Guarded,
    /// The thread that fills it holds the other reference until the server's output closes.
    log: Arc<Mutex<Log>>,
}

impl ServerProcess {
    /// Returns once it is ready.
    pub fn start(control: &mut ControlSocket, spec: &WorkerSpec, target: &Target) -> Result<Self, Failure> {
        let settings = &target.settings;
        let address = match &settings.address {
            Some(fixed) => vacant(resolve(fixed).map_err(Failure::Target)?, settings.transport)?,
            None => SocketAddr::new(spec.binding.address, spec.binding.free_port()?),
        };
        let mut server = Self::spawn(target, address, spec.password.clone())?;
        let (started, name) = (Instant::now(), &settings.start[0]);
        loop {
            let is_ready = match settings.ready {
                Some(_) => server.log().awaited.is_none(),
                None => is_served(address, settings.transport).unwrap_or(true),
            };
            let failure = match (
                server.process.wait_for(if is_ready { FORKING } else { Duration::ZERO }),
                &settings.ready,
            ) {
                (Some(status), _) if status.code() == Some(NOT_STARTED.into()) => {
                    format!(
                        "`{name}` did not start{}",
                        settings.install.as_ref().map_or(String::new(), |how| format!("; {how}"))
                    )
                }
                (Some(status), _) if status.success() => {
                    format!(
                        "`{name}` ended before it was ready; if it is a daemon, keep it in the foreground"
                    )
                }
                (Some(status), _) => format!("`{name}` ended ({status}) before it was ready"),
                _ if is_ready => return Ok(server),
                _ if started.elapsed() < settings.start_timeout.into() => {
                    server.pass_log_on(control)?;
                    control.send(&WorkerMessage::Progress(Progress::default()))?;
                    std::thread::sleep(PROBING_PERIOD);
                    continue;
                }
                (_, Some(text)) => format!(
                    "`{name}` did not print a line with {text:?} within {}; check `ready`, and that it ends the line and flushes it, or raise `start_timeout`",
                    settings.start_timeout
                ),
                (_, None) => format!(
                    "`{name}` did not listen on {} {address} within {}; check `transport` and how it gets {{host}} and {{port}}, or raise `start_timeout`",
                    settings.transport.name(),
                    settings.start_timeout
                ),
            };
            server.end(control)?;
            return Err(Failure::Target(failure));
        }
    }

    fn spawn(target: &Target, address: SocketAddr, password: Option<Secret>) -> io::Result<Self> {
        let fill_in = |text: &String| target.settings.fill_in(text, address, password.as_ref());
        let words: Vec<String> = target.settings.start.iter().map(fill_in).collect();
        // A file without a name is never left behind, with a password in it.
        let input = match &target.settings.config {
            Some(text) => {
                let mut file = tempfile::tempfile()?;
                file.write_all(fill_in(text).as_bytes()).and_then(|()| file.rewind())?;
                file.into()
            }
            // A server with a console ends when its input does.
            None => Stdio::piped(),
        };
        let (output, writer) = io::pipe()?;
        let mut command = Guarded::command(&words, &target.folder)?;
        command.env("PATH", search_path()).env("PYTHONUNBUFFERED", "1");
        command.envs(password.iter().map(|it| (&it.variable, it.expose())));
        let process = Guarded::spawn(command.stdin(input).stdout(writer.try_clone()?).stderr(writer))?;
        let log =
            Log { unsent: Excerpt::new(MOST_LOG_BYTES_A_REPORT), awaited: target.settings.ready.clone() };
        let log = Arc::new(Mutex::new(log));
        let shared = Arc::clone(&log);
        os::spawn_thread("server-log", move || read_log(output, password.as_ref(), &shared))?;
        Ok(Self { address, process, log })
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().expect("the log is only filled")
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

    pub fn pass_log_on(&mut self, control: &mut ControlSocket) -> io::Result<()> {
        let lines = self.log().unsent.take();
        if lines.is_empty() { Ok(()) } else { control.send(&WorkerMessage::ServerLog(lines)) }
    }

    pub fn end(mut self, control: &mut ControlSocket) -> io::Result<()> {
        self.process.terminate(GRACE);
        let deadline = Instant::now() + GRACE;
        while Arc::strong_count(&self.log) > 1 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.pass_log_on(control)
    }
}

fn read_log(output: PipeReader, password: Option<&Secret>, log: &Mutex<Log>) {
    os::read_log(password, output, |written, line| {
        let mut log = log.lock().expect("the log is only filled");
        log.awaited.take_if(|text| String::from_utf8_lossy(written).contains(&**text));
        log.unsent.add(&line);
    });
}

/// `None` where the system cannot tell.
fn is_served(address: SocketAddr, transport: Transport) -> Option<bool> {
    match transport {
        Transport::Tcp => Some(TcpStream::connect_timeout(&address, PROBING_PERIOD * 10).is_ok()),
        Transport::Udp => Some(os::socket_table("udp")?.iter().any(|row| row.port == address.port())),
    }
}

/// Another server on a fixed port would pass for this one.
fn vacant(address: SocketAddr, transport: Transport) -> Result<SocketAddr, Failure> {
    let started = Instant::now();
    while is_served(address, transport) == Some(true) {
        if started.elapsed() > GRACE {
            return Err(Failure::Target(format!(
                "{address} is in use already; end that server, or drop `start` to test it"
            )));
        }
        std::thread::sleep(PROBING_PERIOD);
    }
    Ok(address)
}

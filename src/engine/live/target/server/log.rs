//! The output of a run's server, through its restarts, and of the commands that run beside it.

use std::io::{self, PipeWriter};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::live::control::WorkerMessage;
use crate::os::{self, Excerpt, Secret};

/// A server that logs each message would otherwise load the harness.
const MOST_BYTES_A_REPORT: usize = 16 << 10;
/// For the last words of processes that have ended to come through.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct ServerLog {
    /// The thread that reads a process's output holds a reference until that closes.
    unsent: Arc<Mutex<Excerpt>>,
    password: Option<Secret>,
}

/// Whether a process has printed the text that is awaited.
#[derive(Clone, Default)]
pub(super) struct Awaited(Arc<AtomicBool>);

impl Awaited {
    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn lock(unsent: &Mutex<Excerpt>) -> MutexGuard<'_, Excerpt> {
    unsent.lock().expect("the log is only filled")
}

impl ServerLog {
    pub fn new(password: Option<Secret>) -> Self {
        Self { unsent: Arc::new(Mutex::new(Excerpt::new(MOST_BYTES_A_REPORT))), password }
    }

    /// Where one process is to write. Each of its lines gets the label.
    pub fn inlet(&self, label: &str, mut awaited: Option<String>) -> io::Result<(PipeWriter, Awaited)> {
        let ((output, inlet), sign) = (io::pipe()?, Awaited::default());
        let (unsent, password, Awaited(has_come)) =
            (Arc::clone(&self.unsent), self.password.clone(), sign.clone());
        let label = label.to_owned();
        os::spawn_thread("server-log", move || {
            os::read_log(password.as_ref(), output, |written, line| {
                lock(&unsent).add(&format!("{label}{line}"));
                if awaited.take_if(|text| String::from_utf8_lossy(written).contains(&**text)).is_some() {
                    has_come.store(true, Ordering::Relaxed);
                }
            })
        })?;
        Ok((inlet, sign))
    }

    /// Adds a line on what peerbench does.
    pub fn remark(&self, what: &str) {
        lock(&self.unsent).add(&format!("[peerbench {what}]\n"));
    }

    pub fn pass_on(&self, control: &mut ControlSocket) -> io::Result<()> {
        let lines = lock(&self.unsent).take();
        if lines.is_empty() { Ok(()) } else { control.send(&WorkerMessage::ServerLog(lines)) }
    }

    /// Once all that write to it have ended.
    pub fn close(&self, control: &mut ControlSocket) -> io::Result<()> {
        let deadline = Instant::now() + GRACE;
        while Arc::strong_count(&self.unsent) > 1 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.pass_on(control)
    }
}

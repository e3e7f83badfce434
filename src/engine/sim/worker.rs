//! The process that simulates a host's runs. One that takes all memory, or aborts, thus ends no sweep.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::run::{Options, simulate};
use crate::engine::hosts::control_socket::ControlSocket;
use crate::experiment::{PortableScenario, Scenario, Unpacker};
use crate::measure::{OnPairs, RunOutput};
use crate::os;
use crate::registry::Registry;
use crate::units::Span;

/// How often it looks at its memory, and tells how far its runs are.
const WATCH_PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Task {
    pub id: usize,
    pub scenario: PortableScenario,
    pub repeat: u32,
    pub threads: usize,
    pub records_deliveries: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum News {
    /// It has the digests of the experiment's files, and takes tasks.
    Ready,
    Progress {
        id: usize,
        share: f64,
    },
    /// Some of a run's recorded deliveries.
    Pairs {
        id: usize,
        chunk: Bytes,
    },
    Finished {
        id: usize,
        result: Result<PackedOutput, String>,
        wall: Span,
    },
    /// It ends after this.
    OutOfMemory {
        peak_bytes: u64,
    },
}

/// JSON, which postcard is not enough for, the log and the details.
#[derive(Serialize, Deserialize)]
pub(super) struct PackedOutput(String, Bytes, Bytes);

impl PackedOutput {
    fn of(RunOutput { measurements, seconds, log, scene, details, program_log }: RunOutput) -> Self {
        let json =
            serde_json::to_string(&(measurements, seconds, scene, program_log)).expect("a run is JSON");
        Self(json, log.into(), details.into())
    }

    pub fn unpack(self) -> serde_json::Result<RunOutput> {
        let (measurements, seconds, scene, program_log) = serde_json::from_str(&self.0)?;
        Ok(RunOutput {
            measurements,
            seconds,
            log: self.1.into(),
            scene,
            details: self.2.into(),
            program_log,
        })
    }
}

struct Worker<'r> {
    registry: &'r Registry,
    unpacker: Mutex<Unpacker>,
    outbox: Mutex<ControlSocket>,
    /// The bits of each running task's share.
    shares: Mutex<BTreeMap<usize, Arc<AtomicU64>>>,
}

/// Serves until the other end closes.
pub(crate) fn main(registry: &Registry) -> io::Result<()> {
    os::platform().die_with_parent(Signal::SIGKILL);
    os::platform().go_first_when_out_of_memory();
    let mut inbox = ControlSocket::open()?;
    let (unpacker, outbox) = (Mutex::new(Unpacker::new(inbox.wait()?)), Mutex::new(ControlSocket::open()?));
    let worker = &Worker { registry, unpacker, outbox, shares: Mutex::default() };
    worker.tell(&News::Ready);
    std::thread::scope(|scope| {
        scope.spawn(|| worker.watch());
        while let Ok(task) = inbox.wait() {
            scope.spawn(move || worker.carry_out(&task));
        }
        std::process::exit(0)
    })
}

impl Worker<'_> {
    fn tell(&self, news: &News) {
        _ = self.outbox.lock().map(|mut outbox| outbox.send(news));
    }

    fn watch(&self) {
        loop {
            std::thread::sleep(WATCH_PERIOD);
            if os::is_out_of_memory() {
                self.tell(&News::OutOfMemory { peak_bytes: os::peak_memory_bytes() });
                std::process::exit(1);
            }
            for (&id, share) in self.shares.lock().iter().flat_map(|shares| shares.iter()) {
                self.tell(&News::Progress { id, share: f64::from_bits(share.load(Ordering::Relaxed)) });
            }
        }
    }

    fn unpack(&self, scenario: &PortableScenario) -> Result<Scenario, String> {
        self.unpacker.lock().expect("reading does not panic").unpack(scenario, self.registry)
    }

    fn carry_out(&self, task: &Task) {
        let share = Arc::new(AtomicU64::default());
        _ = self.shares.lock().map(|mut shares| shares.insert(task.id, share.clone()));
        let on_progress = &|done: f64| {
            share.store(done.min(1.0).to_bits(), Ordering::Relaxed);
            true
        };
        let send =
            |chunk: &[u8]| self.tell(&News::Pairs { id: task.id, chunk: Bytes::copy_from_slice(chunk) });
        let on_pairs = task.records_deliveries.then_some::<OnPairs<'_>>(&send);
        let mut wall = Span::ZERO;
        let run = || {
            let scenario = self.unpack(&task.scenario)?;
            let options = Options { threads: task.threads, on_progress, on_pairs, ..Options::default() };
            let started = Instant::now();
            let output = simulate(&scenario, task.repeat, options);
            wall = started.elapsed().into();
            output.map(PackedOutput::of).map_err(|stopped| stopped.to_string())
        };
        let result =
            catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| Err("the simulator panicked".into()));
        _ = self.shares.lock().map(|mut shares| shares.remove(&task.id));
        self.tell(&News::Finished { id: task.id, result, wall });
    }
}

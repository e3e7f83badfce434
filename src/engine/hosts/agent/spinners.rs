//! Keeps a host's cores from halting during a run. A hypervisor lends a halted core to other guests, and on a
//! busy machine takes milliseconds to hand it back, which would count as delay.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Instant;

use crate::engine::hosts::clock;
use crate::os::platform;

/// A thread on each core that runs only while nothing else would. Dropping it ends them.
pub(super) struct Spinners {
    shared: Arc<Shared>,
    last_reading: Instant,
}

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    spent_nanos: AtomicU64,
}

impl Spinners {
    pub fn begin() -> io::Result<Self> {
        let spinners = Self { shared: Arc::default(), last_reading: Instant::now() };
        for core in platform().allowed_cores()? {
            let (shared, (report, outcome)) = (Arc::clone(&spinners.shared), mpsc::channel());
            thread::Builder::new().name("keep-awake".into()).spawn(move || {
                let settled = platform().tie_to(&[core]).and_then(|()| platform().run_only_when_idle());
                let may_spin = settled.is_ok();
                _ = report.send(settled);
                if may_spin {
                    spin(&shared);
                }
            })?;
            outcome.recv().map_err(io::Error::other)??;
        }
        Ok(spinners)
    }

    /// How many cores' worth of time it has spent since the last reading.
    pub fn read_cores_spent(&mut self) -> f64 {
        let elapsed = std::mem::replace(&mut self.last_reading, Instant::now()).elapsed();
        self.shared.spent_nanos.swap(0, Relaxed) as f64 / elapsed.as_nanos().max(1) as f64
    }
}

impl Drop for Spinners {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Relaxed);
    }
}

fn spin(shared: &Shared) {
    let mut counted = clock::thread_cpu();
    while !shared.is_over.load(Relaxed) {
        // Even the idle class gets a slice now and then while others wait, unless it gives the slice up.
        thread::yield_now();
        let spent = clock::thread_cpu();
        shared.spent_nanos.fetch_add((spent - counted).as_nanos(), Relaxed);
        counted = spent;
    }
}

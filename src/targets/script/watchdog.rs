//! Finds a call of a script that does not return. It has a thread of its own, since a script can catch an error, and can
//! be stuck inside one match of a pattern.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use nix::time::ClockId;

use crate::os::spawn_thread;

/// Of CPU time, so that a machine that stalls is not taken for a loop.
const LONGEST_CALL: Duration = Duration::from_secs(2);
/// On a busy machine, less CPU time will do after so long, or the worker would be taken for frozen first.
const LONGEST_BUSY_CALL: (Duration, Duration) = (Duration::from_millis(300), Duration::from_secs(5));
const PERIOD: Duration = Duration::from_millis(250);

/// Where a script is. Only its own thread writes.
#[derive(Default)]
pub(super) struct Whereabouts {
    /// It counts the starts and the ends of calls, and so is odd during one.
    steps: AtomicUsize,
    /// 0 while the file is loaded.
    pub bot: AtomicUsize,
    /// The last that was seen to run in this call.
    pub line: AtomicUsize,
}

impl Whereabouts {
    pub fn during<T>(&self, bot: usize, first_line: usize, call: impl FnOnce() -> T) -> T {
        let steps = self.steps.load(Relaxed);
        self.bot.store(bot, Relaxed);
        self.line.store(first_line, Relaxed);
        self.steps.store(steps + 1, Relaxed);
        let outcome = call();
        self.steps.store(steps + 2, Relaxed);
        outcome
    }

    /// For as long as it lives.
    pub fn watch(self: &Arc<Self>, on_stuck: impl FnOnce(&Self) + Send + 'static) -> io::Result<()> {
        let watched = Arc::downgrade(self);
        let cpu = || ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from).unwrap_or_default();
        spawn_thread("watchdog", move || {
            let (mut last, mut cpu_before, mut since) = (0, cpu(), Instant::now());
            while let Some(whereabouts) = watched.upgrade() {
                let (steps, used) = (whereabouts.steps.load(Relaxed), cpu() - cpu_before);
                if steps != last || steps.is_multiple_of(2) {
                    (last, cpu_before, since) = (steps, cpu(), Instant::now());
                } else if used > LONGEST_CALL
                    || used > LONGEST_BUSY_CALL.0 && since.elapsed() > LONGEST_BUSY_CALL.1
                {
                    return on_stuck(&whereabouts);
                }
                std::thread::sleep(PERIOD);
            }
        })
        .map(drop)
    }
}

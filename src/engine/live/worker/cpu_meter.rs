//! Reads a CPU clock at each second of the window, and at its end.

use crate::units::{Span, Time};
use crate::workload::Window;

pub(in crate::engine::live) struct CpuMeter {
    pub due: Time,
    window: Window,
    /// The first reading and the latest, and the seconds between them.
    readings: Option<[Span; 2]>,
    seconds: usize,
}

impl CpuMeter {
    /// One that is not `wanted` is never due.
    pub fn new(window: Window, wanted: bool) -> Self {
        Self { due: if wanted { window.opens() } else { Time::NEVER }, window, readings: None, seconds: 0 }
    }

    /// Returns the seconds that have just ended: each one's index, and the time that was used in it.
    pub fn read_if_due(&mut self, now: Time, mut read: impl FnMut() -> Span) -> Vec<(usize, Span)> {
        let mut ended = Vec::new();
        while self.due <= now {
            match (read(), &mut self.readings) {
                (reading, None) => self.readings = Some([reading; 2]),
                (reading, Some([_, latest])) => {
                    ended.push((self.seconds, reading - std::mem::replace(latest, reading)));
                    self.seconds += 1;
                }
            }
            let next = (self.due + Span::from_secs(1)).min(self.window.closes());
            self.due = if next > self.due { next } else { Time::NEVER };
        }
        ended
    }

    /// Of one core, so far.
    pub fn percent(&self) -> Option<f64> {
        let [first, latest] = self.readings?;
        let time = Span::from_secs(self.seconds as u64).min(self.window.duration);
        (time > Span::ZERO).then(|| (latest - first).as_secs_f64() * 100.0 / time.as_secs_f64())
    }
}

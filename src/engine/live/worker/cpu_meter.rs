//! Reads a CPU clock at each second of the window, and at its end.

use crate::units::{Span, Time};
use crate::workload::Window;

pub(in crate::engine::live) struct CpuMeter {
    pub due: Time,
    window: Window,
    readings: Vec<Span>,
}

impl CpuMeter {
    /// One that is not `wanted` is never due.
    pub fn new(window: Window, wanted: bool) -> Self {
        Self { due: if wanted { window.opens() } else { Time::NEVER }, window, readings: Vec::new() }
    }

    pub fn read_if_due(&mut self, now: Time, mut read: impl FnMut() -> Span) {
        while self.due <= now {
            self.readings.push(read());
            let next = (self.due + Span::from_secs(1)).min(self.window.closes());
            self.due = if next > self.due { next } else { Time::NEVER };
        }
    }

    /// The time that was used in each second so far.
    pub fn seconds(&self) -> Vec<Span> {
        self.readings.windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// Of one core, so far.
    pub fn percent(&self) -> Option<f64> {
        let used = *self.readings.last()? - self.readings[0];
        let time = Span::from_secs(self.readings.len() as u64 - 1).min(self.window.duration);
        (time > Span::ZERO).then(|| used.as_secs_f64() * 100.0 / time.as_secs_f64())
    }
}

//! A host's clocks, and the straight line that maps one clock to another.

use std::time::{SystemTime, UNIX_EPOCH};

use nix::time::ClockId;
use serde::{Deserialize, Serialize};

use crate::units::{Span, Time};

/// A reading of some clock, or the difference of two, which may be negative.
pub(crate) type Nanos = i64;

pub(crate) const SECOND: Nanos = 1_000_000_000;

fn read(clock: ClockId) -> Nanos {
    std::time::Duration::from(clock.now().expect("every system has this clock")).as_nanos() as Nanos
}

/// The same for all processes of a host, and never stepped.
pub(crate) fn monotonic() -> Nanos {
    read(ClockId::CLOCK_MONOTONIC)
}

pub(crate) fn wall() -> Nanos {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as Nanos
}

pub(crate) fn process_cpu() -> Span {
    span(read(ClockId::CLOCK_PROCESS_CPUTIME_ID))
}

pub(crate) fn thread_cpu() -> Span {
    span(read(ClockId::CLOCK_THREAD_CPUTIME_ID))
}

/// Zero for a negative difference.
pub(crate) fn span(nanos: Nanos) -> Span {
    Span::from_nanos(nanos.max(0) as u64)
}

pub(crate) fn nanos(span: Span) -> Nanos {
    Nanos::try_from(span.as_nanos()).unwrap_or(Nanos::MAX)
}

/// When the host's clock reads `host`, the reference reads `reference`. The default maps a clock to itself.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ClockMap {
    pub host: Nanos,
    pub reference: Nanos,
    /// How much the reference gains on the host's clock, in seconds a second.
    pub drift: f64,
}

impl ClockMap {
    pub fn reference_at(self, host: Nanos) -> Nanos {
        let elapsed = host - self.host;
        self.reference + elapsed + (elapsed as f64 * self.drift) as Nanos
    }

    /// The present, where the reference is the run's time.
    pub fn run_time(self) -> Time {
        Time::START + span(self.reference_at(monotonic()))
    }

    pub fn host_at(self, reference: Nanos) -> Nanos {
        self.host + ((reference - self.reference) as f64 / (1.0 + self.drift)) as Nanos
    }

    /// The same, with the reference counted from `start`.
    pub fn since(self, start: Nanos) -> Self {
        Self { reference: self.reference - start, ..self }
    }
}

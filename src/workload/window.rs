//! The three parts of a run.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::units::{Span, Time};

const SECOND: Span = Span::from_secs(1);

/// Events scheduled after the warm-up and within `duration` are counted. The drain lets them arrive.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    pub warmup: Span,
    pub duration: Span,
    pub drain: Span,
}

impl Window {
    /// One that counts only that time.
    pub fn over(time: &Range<Time>) -> Self {
        Self { warmup: time.start.since_start(), duration: time.end - time.start, drain: Span::ZERO }
    }

    /// How many seconds it has, of which the last may be a short one.
    pub fn seconds(self) -> usize {
        self.duration.as_nanos().div_ceil(SECOND.as_nanos()) as usize
    }

    /// Which of them a time is in, from 0.
    #[inline]
    pub fn second_of(self, time: Time) -> usize {
        ((time - self.opens()).as_nanos() / SECOND.as_nanos()) as usize
    }

    pub fn second(self, index: usize) -> Range<Time> {
        let start = self.opens() + SECOND * index as u64;
        start..self.closes().min(start + SECOND)
    }

    pub fn opens(self) -> Time {
        Time::START + self.warmup
    }

    pub fn closes(self) -> Time {
        self.opens() + self.duration
    }

    pub fn drained(self) -> Time {
        self.closes() + self.drain
    }

    pub fn contains(self, time: Time) -> bool {
        self.opens() <= time && time < self.closes()
    }
}

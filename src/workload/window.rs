//! The three phases of a run.

use serde::{Deserialize, Serialize};

use crate::units::{Span, Time};

/// Events scheduled after the warm-up and within `duration` are counted. The drain lets them arrive.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    pub warmup: Span,
    pub duration: Span,
    pub drain: Span,
}

impl Window {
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

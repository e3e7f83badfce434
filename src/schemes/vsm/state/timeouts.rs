//! How long a node waits for what. All of it follows the round trips that it has measured to its backups.

use super::parameters::ObjectParameters;
use crate::Span;

const SECOND: Span = Span::from_secs(1);

pub(crate) struct Timeouts {
    pub parameters: ObjectParameters,
    /// The smoothed round trip and its mean deviation, as TCP keeps them.
    measured: Option<(Span, Span)>,
}

impl Timeouts {
    pub fn new(parameters: ObjectParameters) -> Self {
        Self { parameters, measured: None }
    }

    pub(super) fn note_round_trip(&mut self, sample: Span) {
        let (mean, deviation) = self.measured.unwrap_or((sample, sample / 4));
        let error = (sample - mean).max(mean - sample);
        self.measured = Some(((mean * 7 + sample) / 8, (deviation * 3 + error) / 4));
    }

    /// Few round trips are longer. A queue can make one far longer, but no time-out should wait that out.
    pub(super) fn round_trip(&self) -> Span {
        self.measured.map_or(Span::ZERO, |(mean, deviation)| mean + deviation * 4).min(SECOND * 4)
    }

    /// Three heartbeats may be lost. A crash goes unnoticed for this long, so it is bounded.
    pub(super) fn takeover(&self) -> Span {
        let auto = || (Span::from_millis(750) + self.round_trip()).clamp(SECOND, Span::from_millis(1500));
        self.parameters.takeover_after.0.unwrap_or_else(auto)
    }

    /// For a reliable message and its answer, with a repeat or two.
    pub(super) fn answer(&self) -> Span {
        self.takeover() + SECOND + self.round_trip() * 4
    }

    /// From a buyer's asking until the seller's promise. Waiting holds nothing up, so it is generous.
    pub(super) fn trade(&self) -> Span {
        self.parameters.trade_timeout.0.unwrap_or_else(|| self.request())
    }

    /// An event may wait this long for its object to arrive.
    pub(super) fn request(&self) -> Span {
        SECOND * 3 + self.round_trip() * 10
    }

    /// An offer that has led to nothing is made anew after this long.
    pub(super) fn offer(&self) -> Span {
        SECOND.max(self.round_trip() * 4)
    }

    /// An answer in a transaction takes a hop each way, and up to two turns at the other's backup.
    pub(super) fn repeat(&self) -> Span {
        Span::from_millis(300).max(self.round_trip() * 2)
    }
}

//! `stop_after_saturated`: which points lie past the end of their series.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::experiment::{Experiment, SweepPoint};
use crate::measure::Status;

/// A series is the points that differ only in the figure's x axis. First repeats alone decide where it ends.
pub(super) struct Cutoff {
    limit: usize,
    /// By point: the points before it in its series.
    predecessors: Vec<Vec<usize>>,
    saturated: Vec<AtomicBool>,
}

impl Cutoff {
    pub fn never() -> Self {
        Self { limit: usize::MAX, predecessors: Vec::new(), saturated: Vec::new() }
    }

    pub fn of(experiment: &Experiment) -> Self {
        let (Some(limit), Some(x)) = (experiment.overall.stop_after_saturated, x_axis(experiment)) else {
            return Self::never();
        };
        let points = &experiment.points;
        let in_series = |a: &SweepPoint, b: &SweepPoint| {
            !a.extra
                && !b.extra
                && a.assignments.iter().zip(&b.assignments).all(|(a, b)| a.0 == x || a.1 == b.1)
        };
        // A saturated size says nothing of a smaller one that is listed after it.
        let is_no_larger =
            |a: &SweepPoint, b: &SweepPoint| a.scenario.settings.peers <= b.scenario.settings.peers;
        let predecessors = |point: &SweepPoint| {
            let earlier =
                points[..point.index].iter().filter(|it| in_series(it, point) && is_no_larger(it, point));
            earlier.map(|earlier| earlier.index).collect()
        };
        Self {
            limit: limit as usize,
            predecessors: points.iter().map(predecessors).collect(),
            saturated: points.iter().map(|_| AtomicBool::new(false)).collect(),
        }
    }

    pub fn note(&self, point: usize, repeat: u32, status: Status) {
        if let Some(saturated) = self.saturated.get(point).filter(|_| repeat == 0) {
            saturated.store(status.is_saturated(), Ordering::Relaxed);
        }
    }

    pub fn is_past_the_end(&self, point: usize) -> bool {
        let earlier = self.predecessors.get(point).into_iter().flatten();
        earlier.filter(|earlier| self.saturated[**earlier].load(Ordering::Relaxed)).count() >= self.limit
    }
}

fn x_axis(experiment: &Experiment) -> Option<&str> {
    let keys = || experiment.axes.iter().map(|axis| axis.key.as_str());
    let named = |name: &str| keys().find(|key| *key == name || key.strip_prefix("events.") == Some(name));
    let chosen = experiment.overall.figure.x.as_deref().and_then(named);
    chosen.or(named("peers")).or(keys().rfind(|key| *key != "scheme"))
}

//! `stop_after_saturated`: which points lie past the end of their series.

use std::cell::Cell;

use crate::experiment::{Experiment, SweepPoint};
use crate::measure::Status;

/// A series is the points that differ only in one axis. First repeats alone decide where it ends.
pub(super) struct Cutoff {
    limit: usize,
    /// By point: the points before it in its series.
    predecessors: Vec<Vec<usize>>,
    /// Once it has run.
    saturated: Vec<Cell<Option<bool>>>,
}

/// When a point is to run.
#[derive(PartialEq)]
pub(super) enum Turn {
    Now,
    /// That depends on points that have not ended yet.
    Later,
    Never,
}

impl Cutoff {
    pub fn never() -> Self {
        Self { limit: usize::MAX, predecessors: Vec::new(), saturated: Vec::new() }
    }

    pub fn of(experiment: &Experiment) -> Self {
        let (Some(limit), Some(x)) = (experiment.overall.stop_after_saturated, x_axis(experiment)) else {
            return Self::never();
        };
        let (points, distinct) = (&experiment.points, experiment.distinct_points());
        let in_series = |a: &SweepPoint, b: &SweepPoint| {
            !a.extra
                && !b.extra
                && a.assignments.iter().zip(&b.assignments).all(|(a, b)| a.0 == x || a.1 == b.1)
        };
        // A saturated size says nothing of a smaller one that is listed after it.
        let is_no_larger =
            |a: &SweepPoint, b: &SweepPoint| a.scenario.settings.peers <= b.scenario.settings.peers;
        let predecessors = |point: &SweepPoint| {
            let earlier = distinct
                .iter()
                .filter(|it| it.index < point.index && in_series(it, point) && is_no_larger(it, point));
            earlier.map(|earlier| earlier.index).collect()
        };
        Self {
            limit: limit as usize,
            predecessors: points.iter().map(predecessors).collect(),
            saturated: points.iter().map(|_| Cell::new(None)).collect(),
        }
    }

    pub fn note(&self, point: usize, repeat: u32, status: Status) {
        if let Some(saturated) = self.saturated.get(point).filter(|_| repeat == 0) {
            saturated.set(Some(status.gave_out()));
        }
    }

    pub fn turn(&self, point: usize) -> Turn {
        let earlier =
            || self.predecessors.get(point).into_iter().flatten().map(|it| self.saturated[*it].get());
        if earlier().filter(|it| *it == Some(true)).count() >= self.limit {
            Turn::Never
        } else if earlier().filter(|it| *it != Some(false)).count() >= self.limit {
            Turn::Later
        } else {
            Turn::Now
        }
    }
}

fn x_axis(experiment: &Experiment) -> Option<&str> {
    let keys = || experiment.axes.iter().map(|axis| axis.key.as_str());
    let named = |name: &str| keys().find(|key| *key == name || key.strip_prefix("events.") == Some(name));
    let chosen = experiment.overall.figure.x.as_deref().and_then(named);
    chosen.or(named("peers")).or(keys().rfind(|key| *key != "scheme"))
}

//! A point second by second, with its repeats pooled.

use std::ops::Range;

use super::columns;
use super::results::{Run, Summary};
use crate::measure::{Better, Column, Second, Statistic, Unit};

pub(super) const ONLINE: &str = "online";

/// The names that a second has values under.
pub(super) fn names() -> impl Iterator<Item = &'static str> {
    [ONLINE].into_iter().chain(Second::COLUMNS.iter().map(|(name, _)| *name))
}

/// What one of those names stands for.
pub(super) fn column(name: &str) -> Option<Column> {
    let online = Column::new(ONLINE, "Peers online", Unit::Amount, Statistic::Rank).better(Better::Neither);
    match name {
        ONLINE => Some(online),
        _ => columns::find(name).filter(|_| names().any(|known| known == name)).cloned(),
    }
}

/// A second's value by name. Every figure and finding over time reads it here.
fn value(second: &Second, name: &str) -> Option<f64> {
    match name {
        ONLINE => Some(second.counts?.online.into()),
        _ => second.value(name),
    }
}

/// The seconds of a point's window.
pub(super) struct Course<'r> {
    /// Of each run that finished.
    pub runs: Vec<&'r [Second]>,
    /// In seconds from the start of the run.
    pub window: Range<f64>,
    is_target: bool,
}

impl<'r> Course<'r> {
    pub fn of(point: &'r Summary) -> Self {
        let [opens, length] =
            ["warmup", "duration"].map(|key| point.span(key).unwrap_or_default().as_secs_f64());
        let runs = point.runs.iter().map(Run::window).filter(|seconds| !seconds.is_empty()).collect();
        Self { runs, window: opens..opens + length, is_target: point.is_target() }
    }

    /// The places of its seconds.
    pub fn places(&self) -> Range<usize> {
        0..self.runs.iter().map(|seconds| seconds.len()).max().unwrap_or(0)
    }

    /// When the second at this place is. The last can be short.
    pub fn time(&self, place: usize) -> Range<f64> {
        let start = self.window.start + place as f64;
        start..self.window.end.clamp(start, start + 1.0)
    }

    /// For each second, the mean of the runs that have a value in it.
    pub fn means(&self, name: &str) -> Vec<Option<f64>> {
        let applies = !(self.is_target && columns::find(name).is_some_and(|it| it.is_for_schemes_only));
        let mean = |place: usize| {
            let values = self.runs.iter().filter_map(|seconds| value(seconds.get(place)?, name));
            let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
            (applies && count > 0.0).then(|| sum / count)
        };
        self.places().map(mean).collect()
    }

    /// Whether an earlier release stored it, which counted a delivery in the second of its arrival.
    pub fn is_by_arrival(&self) -> bool {
        self.runs.iter().any(|seconds| seconds[0].counts.is_none())
    }
}

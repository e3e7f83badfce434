//! A measured value, with what other worlds of the same settings could make of it.

use std::fmt;
use std::ops::RangeInclusive;

use super::selection::{Gap, Selection, measured};
use crate::measure::ci95_half_width;
use crate::report::results::{FEWEST_DELIVERIES, Summary};
use crate::words::rounded;

#[derive(Clone, Copy)]
pub(super) struct Estimate {
    pub value: f64,
    low: f64,
    high: f64,
}

impl Estimate {
    /// With Student's 95% interval over the repeats, given at least two.
    pub fn over_repeats(value: f64, repeats: &[f64]) -> Option<Self> {
        ci95_half_width(repeats).map(|half| Self { value, low: value - half, high: value + half })
    }

    /// A point's mean delay in milliseconds. One world with many deliveries is taken as it is.
    pub fn of_mean(points: &Selection<'_>, point: &Summary) -> Result<Self, Gap> {
        let possible = Self::possible_mean(points, point)?;
        let means: Vec<f64> = point.runs.iter().filter_map(|run| run.number(points.mean_column())).collect();
        let samples = if points.is_at_measuring_node() { "measuring_samples" } else { "delivered" };
        Ok(match Self::over_repeats(possible.value, &means) {
            Some(estimate) => estimate.narrowed_to(possible),
            None if point.number(samples) < Some(FEWEST_DELIVERIES) => possible,
            None => Self { low: possible.value, high: possible.value, ..possible },
        })
    }

    /// With any luck, a mean lies between the shortest and the longest delay that its scheme shows anywhere.
    fn possible_mean(points: &Selection<'_>, point: &Summary) -> Result<Self, Gap> {
        let value = measured(point, points.mean_column())?;
        let mut estimate = Self { value, low: value, high: value };
        for pooled in points.of_scheme(&point.field("scheme").to_string()).filter_map(|it| it.pooled.as_ref())
        {
            let tally = &pooled.deliveries;
            let delays =
                if points.is_at_measuring_node() { &tally.measuring_node } else { &tally.all }.delays();
            for extreme in [0.0, 100.0].into_iter().filter_map(|percent| delays.percentile(percent)) {
                estimate.low = estimate.low.min(extreme.as_millis_f64());
                estimate.high = estimate.high.max(extreme.as_millis_f64());
            }
        }
        Ok(estimate)
    }

    /// One point's mean delay in units of another's. They share each repeat's world, and so its luck.
    pub fn of_ratio(points: &Selection<'_>, point: &Summary, base: &Summary) -> Result<Self, Gap> {
        let unpaired = Self::of_mean(points, point)?.over(Self::of_mean(points, base)?);
        let possible = Self::possible_mean(points, point)?.over(Self::possible_mean(points, base)?);
        let column = points.mean_column();
        let ratios = point.shared_runs(base).filter_map(|[a, b]| Some(a.number(column)? / b.number(column)?));
        let paired = Self::over_repeats(unpaired.value, &ratios.collect::<Vec<_>>());
        Ok(paired.map_or(unpaired, |paired| paired.narrowed_to(possible)))
    }

    fn over(self, base: Self) -> Self {
        Self { value: self.value / base.value, low: self.low / base.high, high: self.high / base.low }
    }

    fn narrowed_to(self, bounds: Self) -> Self {
        Self { low: self.low.max(bounds.low), high: self.high.min(bounds.high), ..self }
    }

    /// `None` where the interval lies partly inside.
    pub fn is_within(self, range: RangeInclusive<f64>) -> Option<bool> {
        if range.contains(&self.low) && range.contains(&self.high) {
            Some(true)
        } else {
            (self.high < *range.start() || self.low > *range.end()).then_some(false)
        }
    }

    pub fn is_at_most(self, limit: f64) -> Option<bool> {
        self.is_within(f64::NEG_INFINITY..=limit)
    }

    pub fn is_at_least(self, limit: f64) -> Option<bool> {
        self.is_within(limit..=f64::INFINITY)
    }
}

/// Such as `1.27 (1.21 to 1.33)`.
impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [value, low, high] = [self.value, self.low, self.high].map(rounded);
        if low == high { f.write_str(&value) } else { write!(f, "{value} ({low} to {high})") }
    }
}

//! What a measured column is. Each instrument lists its own beside its tally.

use std::borrow::Cow;

use crate::units::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    /// Things, or things a second, or a unit that only the label names.
    Amount,
    Percent,
    Milliseconds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statistic {
    /// A mean, a share or a rate, which alone has an interval over the repeats.
    Mean,
    Total,
    /// A percentile, an extreme or a bound.
    Rank,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Better {
    Lower,
    Higher,
    Neither,
}

/// Whose deliveries a column is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Receivers {
    All,
    MeasuringNode,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// A promise to users' scripts.
    pub name: Cow<'static, str>,
    /// For an axis, with the unit.
    pub label: Cow<'static, str>,
    pub unit: Unit,
    pub statistic: Statistic,
    pub better: Better,
    /// For a delay of deliveries. Saturation makes it a lower bound, and misses are not in it.
    pub delay_of: Option<Receivers>,
    /// Of shown positions. Saturation makes it a lower bound too, and unseen peers are not in it.
    pub is_age: bool,
    pub is_live_only: bool,
    /// It cannot be known of a real server.
    pub is_for_schemes_only: bool,
    /// By a scheme, with no check by the harness.
    pub is_self_reported: bool,
}

impl Column {
    /// Lower is better, unless said otherwise.
    pub const fn new(name: &'static str, label: &'static str, unit: Unit, statistic: Statistic) -> Self {
        let (name, label) = (Cow::Borrowed(name), Cow::Borrowed(label));
        Self {
            name,
            label,
            unit,
            statistic,
            better: Better::Lower,
            delay_of: None,
            is_age: false,
            is_live_only: false,
            is_for_schemes_only: false,
            is_self_reported: false,
        }
    }

    pub const fn count(name: &'static str, label: &'static str) -> Self {
        Self::new(name, label, Unit::Amount, Statistic::Total)
    }

    pub const fn share(name: &'static str, label: &'static str) -> Self {
        Self::new(name, label, Unit::Percent, Statistic::Mean)
    }

    pub const fn mean(name: &'static str, label: &'static str) -> Self {
        Self::new(name, label, Unit::Amount, Statistic::Mean)
    }

    /// A percentile of some time, or a bound on it.
    pub const fn time(name: &'static str, label: &'static str) -> Self {
        Self::new(name, label, Unit::Milliseconds, Statistic::Rank)
    }

    pub const fn better(mut self, better: Better) -> Self {
        self.better = better;
        self
    }

    pub const fn delay_of(mut self, receivers: Receivers) -> Self {
        self.delay_of = Some(receivers);
        self
    }

    pub const fn age(mut self) -> Self {
        self.is_age = true;
        self
    }

    pub const fn live_only(mut self) -> Self {
        self.is_live_only = true;
        self
    }

    pub const fn for_schemes_only(mut self) -> Self {
        self.is_for_schemes_only = true;
        self
    }
}

/// A column, and how to read it off a tally. What was not measured is `None`, never 0.
pub(super) type Reading<T> = (Column, fn(&T) -> Option<f64>);

/// What one instrument found in a run. Result folders hold it as it is, so a field keeps its name and meaning,
/// and a new one needs a default.
pub(crate) trait Tally: Clone + 'static {
    const COLUMNS: &[Reading<Self>];

    /// Pools another repeat of the same point into this one.
    fn merge(&mut self, other: &Self);
}

pub(super) fn merge_optional<T: Clone>(ours: &mut Option<T>, theirs: &Option<T>, merge: fn(&mut T, &T)) {
    match (ours.as_mut(), theirs) {
        (Some(ours), Some(theirs)) => merge(ours, theirs),
        (None, _) => ours.clone_from(theirs),
        (Some(_), None) => {}
    }
}

/// The sum, where both are known.
pub(super) fn both<T: std::ops::Add<Output = T>>(ours: Option<T>, theirs: Option<T>) -> Option<T> {
    Some(ours? + theirs?)
}

pub(super) fn count(count: u64) -> Option<f64> {
    Some(count as f64)
}

pub(super) fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

pub(super) fn percent(part: u64, whole: u64) -> Option<f64> {
    ratio(part as f64 * 100.0, whole as f64)
}

pub(super) fn millis(span: Option<Span>) -> Option<f64> {
    span.map(Span::as_millis_f64)
}

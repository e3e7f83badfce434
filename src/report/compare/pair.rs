//! The same point on two sides, and how a column differs between them.

use std::borrow::Cow;

use crate::measure::{Status, ci95_half_width};
use crate::report::columns::{Field, grows_when_saturated};
use crate::report::naming::is_same;
use crate::report::results::{Run, Summary};

/// At least one side is there.
pub(super) struct Pair<'r> {
    pub points: [Option<&'r Summary>; 2],
    /// Of two searches. They try different sizes, so it is no fault that one side lacks it.
    pub is_probe: bool,
    /// Both over the repeats that both finished, since each repeat is a world of its own. `None` if either failed.
    shared: Option<[Cow<'r, Summary>; 2]>,
}

pub(super) struct Difference {
    /// As summary.csv would have them for the shared repeats.
    pub a: f64,
    pub b: f64,
    /// `None` with fewer than two repeats, or where a side has only a lower bound.
    pub paired: Option<Paired>,
}

/// Student's paired t on the repeats' own values, as runs.csv has them.
#[derive(Clone, Copy)]
pub(super) struct Paired {
    pub mean_a: f64,
    /// Of B less A, and half the width of its 95% interval.
    pub mean: f64,
    pub ci95: f64,
}

impl Paired {
    pub fn ci95_pct(self) -> Option<f64> {
        Some(self.ci95 * 100.0 / self.mean_a.abs()).filter(|share| share.is_finite())
    }
}

impl Difference {
    pub fn rise(&self) -> f64 {
        self.b - self.a
    }

    /// Infinite for a change from 0.
    pub fn rise_pct(&self) -> f64 {
        if self.a == self.b { 0.0 } else { self.rise() * 100.0 / self.a.abs() }
    }

    /// Whether the repeats cannot tell it from no change. `None` where they cannot tell that either.
    pub fn is_noise(&self) -> Option<bool> {
        self.paired.map(|paired| paired.mean.abs() <= paired.ci95)
    }

    pub fn significance(&self) -> &'static str {
        match self.is_noise() {
            _ if self.a == self.b && self.paired.is_none_or(|it| it.ci95 == 0.0) => "no change",
            Some(true) => "within noise",
            Some(false) if self.b > self.a => "higher",
            Some(false) => "lower",
            None => "noise unknown",
        }
    }
}

impl<'r> Pair<'r> {
    fn new(points: [Option<&'r Summary>; 2]) -> Self {
        let has_runs = |(a, b): &(&Summary, &Summary)| {
            a.status() != Status::Failed && b.status() != Status::Failed && a.shared_runs(b).next().is_some()
        };
        let both = points[0].zip(points[1]).filter(has_runs);
        let shared = both.map(|(a, b)| [a.over_repeats_of(b), b.over_repeats_of(a)]);
        Self { points, is_probe: false, shared }
    }

    /// By their values in these columns. Between two schemes, a point to which a key does not apply meets each value.
    pub fn all_of(a: &'r [Summary], b: &'r [Summary], keys: &[&str]) -> Vec<Self> {
        let values = |point: &Summary| Vec::from_iter(keys.iter().map(|key| point.field(key)));
        let (theirs, mut is_taken): (Vec<_>, _) = (b.iter().map(values).collect(), vec![false; b.len()]);
        let mut pairs = Vec::new();
        for point in a {
            let ours = values(point);
            let agree = |place: usize, is_lenient: bool| {
                let is_void = |value: &Field| is_lenient && *value == Field::Empty;
                ours.iter()
                    .zip(&theirs[place])
                    .all(|(a, b)| a == b || is_void(a) || is_void(b) || is_lenient && is_same(a, b))
            };
            let mut places =
                Vec::from_iter((0..b.len()).find(|place| !is_taken[*place] && agree(*place, false)));
            if places.is_empty() && !keys.contains(&"scheme") {
                let is_of_other_scheme = |place: &usize| b[*place].field("scheme") != point.field("scheme");
                places.extend((0..b.len()).filter(is_of_other_scheme).filter(|place| agree(*place, true)));
            }
            pairs.extend(places.is_empty().then(|| Self::new([Some(point), None])));
            for place in places {
                is_taken[place] = true;
                pairs.push(Self::new([Some(point), Some(&b[place])]));
            }
        }
        let unmatched = b.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken);
        pairs.extend(unmatched.map(|(point, _)| Self::new([None, Some(point)])));
        pairs
    }

    pub fn either(&self) -> &'r Summary {
        self.points[0].or(self.points[1]).expect("a pair has a point")
    }

    pub fn both(&self) -> Option<(&'r Summary, &'r Summary)> {
        self.points[0].zip(self.points[1])
    }

    pub fn shared(&self) -> Option<[&Summary; 2]> {
        self.shared.as_ref().map(|[a, b]| [&**a, &**b])
    }

    pub fn title(&self) -> String {
        match self.both().map(|(a, b)| (a.title(), b.title())).filter(|(a, b)| a != b) {
            Some((a, b)) => format!("{b} (B) against {a} (A)"),
            None => self.either().title(),
        }
    }

    fn has_given_out(&self) -> bool {
        self.points.iter().flatten().any(|point| point.status().gave_out())
    }

    /// Whether a side has only a lower bound in this column.
    pub fn has_bound_in(&self, column: &str) -> bool {
        grows_when_saturated(column) && self.has_given_out()
    }

    pub fn difference(&self, column: &str) -> Option<Difference> {
        let [a, b] = self.shared.as_ref()?;
        let values = a.shared_runs(b).filter_map(|[a, b]| a.number(column).zip(b.number(column)));
        let (of_a, rises): (Vec<f64>, Vec<f64>) = values.map(|(a, b)| (a, b - a)).unzip();
        let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
        let ci95 = ci95_half_width(&rises).filter(|_| !self.has_bound_in(column));
        let paired = ci95.map(|ci95| Paired { mean_a: mean(&of_a), mean: mean(&rises), ci95 });
        Some(Difference { a: a.number(column)?, b: b.number(column)?, paired })
    }

    /// The same, where neither side is saturated.
    pub fn steady_difference(&self, column: &str) -> Option<Difference> {
        self.difference(column).filter(|_| !self.has_given_out())
    }

    /// Whether `events` and `expected` agree in every repeat that both finished.
    pub fn same_workload(&self) -> Option<bool> {
        let (a, b) = self.both()?;
        let agree = |[a, b]: [&Run; 2]| ["events", "expected"].iter().all(|it| a.number(it) == b.number(it));
        a.shared_runs(b).map(agree).reduce(|all, one| all && one)
    }

    /// A column that names the point. It can differ where the sides are not matched by it.
    pub fn label(&self, name: &str) -> Field {
        match self.both().map(|(a, b)| (a.field(name), b.field(name))).filter(|(a, b)| a != b) {
            Some((Field::Empty, only) | (only, Field::Empty)) => only,
            Some((a, b)) => Field::Text(format!("{a} in A, {b} in B")),
            None => self.either().field(name),
        }
    }
}

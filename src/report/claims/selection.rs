//! The points on which one verdict is judged.

use itertools::Itertools;

use crate::report::columns::Field;
use crate::report::naming::given_values;
use crate::report::results::{Results, Summary};

/// Why the runs cannot decide a claim.
pub(super) struct Gap(pub String);

pub(super) struct Selection<'r> {
    pub results: &'r Results,
    /// What its points have in common.
    pub values: Vec<(String, Field)>,
    points: Vec<&'r Summary>,
}

impl<'r> Selection<'r> {
    /// One for each combination of the values of the swept keys, other than these.
    pub fn split(results: &'r Results, ranges_over: &[&str]) -> Vec<Self> {
        let swept: Vec<&Summary> = results.summaries.iter().filter(|point| !point.point.extra).collect();
        let axes = swept.first().into_iter().flat_map(|point| point.assigned());
        let mut selections =
            vec![Self { results, values: Vec::new(), points: results.summaries.iter().collect() }];
        for column in axes.filter(|column| !ranges_over.contains(column) && *column != "repeats") {
            let values = given_values(&swept, column);
            if !values.is_empty() {
                let combinations = selections.iter().cartesian_product(&values);
                selections = combinations.map(|(selection, value)| selection.with(column, value)).collect();
            }
        }
        selections
    }

    /// A point to which the key does not apply goes with every value, but only once.
    fn with(&self, column: &str, value: &Field) -> Self {
        let mut points: Vec<&Summary> = Vec::new();
        for &point in &self.points {
            let is_new = || points.iter().all(|known| known.point.settings != point.point.settings);
            if point.field(column) == *value || point.field(column) == Field::Empty && is_new() {
                points.push(point);
            }
        }
        let values = self.values.iter().cloned().chain([(column.into(), value.clone())]).collect();
        Self { results: self.results, values, points }
    }

    pub fn all(&self) -> impl Iterator<Item = &'r Summary> {
        self.points.iter().copied()
    }

    /// Whether the measuring node is not a peer like the others. The AoP paper measured only there.
    pub fn is_at_measuring_node(&self) -> bool {
        self.all().any(|point| {
            point.is_of_measuring_node()
                || point.field("network.latency_matrix.measuring_site") != Field::Empty
        })
    }

    /// The column of the mean delay that is judged.
    pub fn mean_column(&self) -> &'static str {
        if self.is_at_measuring_node() { "measuring_mean_ms" } else { "mean_ms" }
    }

    /// That delay in words.
    pub fn delay(&self, point: &Summary) -> String {
        point.delay_in(self.mean_column())
    }

    pub fn of_scheme(&self, scheme: &str) -> impl Iterator<Item = &'r Summary> + use<'_, 'r> {
        let scheme = Field::text(scheme);
        self.all().filter(move |point| point.field("scheme") == scheme)
    }

    /// The scheme's only point with this value in this column, if its figures can be trusted.
    pub fn point_at(&self, scheme: &str, column: &str, value: f64) -> Result<&'r Summary, Gap> {
        let found = self.of_scheme(scheme).filter(|point| point.number(column) == Some(value));
        only(found, &format!("{scheme} with {column} {value}"))
    }
}

/// The one candidate, if its figures can be trusted. `wanted` says what was looked for.
pub(super) fn only<'r>(
    mut candidates: impl Iterator<Item = &'r Summary>,
    wanted: &str,
) -> Result<&'r Summary, Gap> {
    match (candidates.next(), candidates.next()) {
        (Some(point), None) => trusted(point),
        (None, _) => Err(Gap(format!("there is no run of {wanted}"))),
        _ => Err(Gap(format!("several points are {wanted}, and the claim needs one"))),
    }
}

/// Saturation and loss are results. A failed, empty or harness-limited point is none.
pub(super) fn trusted(point: &Summary) -> Result<&Summary, Gap> {
    if point.status().kept_up() || point.status().is_saturated() {
        Ok(point)
    } else {
        Err(Gap(format!("{} is {}", point.title(), point.status())))
    }
}

pub(super) fn measured(point: &Summary, column: &str) -> Result<f64, Gap> {
    point.number(column).ok_or_else(|| Gap(format!("{column} was not measured for {}", point.title())))
}

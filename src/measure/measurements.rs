//! All that one run measured, or a point's repeats together: each instrument's tally.

use serde::{Deserialize, Serialize};

use super::awareness::Awareness;
use super::checker::StateTally;
use super::column::{Column, Tally, merge_optional};
use super::deliveries::DeliveryTally;
use super::health::Health;
use super::load::Load;
use super::metrics::Metrics;
use super::target::TargetTally;

/// The columns and the plain keys that no instrument has.
const OTHER_NAMES: [&str; 12] = [
    "scheme",
    "peers",
    "in_aop_pct",
    "repeat",
    "repeats",
    "status",
    "note",
    "wall_s",
    "seed",
    "warmup",
    "duration",
    "drain",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Measurements {
    #[serde(flatten)]
    pub deliveries: DeliveryTally,
    #[serde(flatten)]
    pub load: Load,

    /// Live only.
    pub health: Option<Health>,
    /// For schemes whose nodes show a view.
    pub awareness: Option<Awareness>,
    /// For runs with objects, by schemes that keep them.
    #[serde(default)]
    pub state: Option<StateTally>,
    /// For a real server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetTally>,
    pub metrics: Metrics,
}

/// Each of an instrument's columns, with its value.
type Readings = Vec<(&'static Column, Option<f64>)>;

fn read<T: Tally>(tally: Option<&T>) -> Readings {
    T::COLUMNS.iter().map(|(column, value)| (column, tally.and_then(value))).collect()
}

impl Measurements {
    /// Every column that the harness measures, in the order of the tables.
    pub fn readings(&self) -> Readings {
        let mut readings = [
            read(Some(&self.deliveries)),
            read(Some(&self.load)),
            read(self.health.as_ref()),
            read(self.awareness.as_ref()),
            read(self.state.as_ref()),
            read(self.target.as_ref()),
        ]
        .concat();
        for (column, value) in &mut readings {
            value.take_if(|_| column.is_for_schemes_only && self.target.is_some());
        }
        readings
    }

    /// Pools another repeat of the same point into this one.
    pub fn merge(&mut self, other: &Self) {
        self.deliveries.merge(&other.deliveries);
        self.load.merge(&other.load);
        self.metrics.merge(&other.metrics);
        merge_optional(&mut self.health, &other.health, Health::merge);
        merge_optional(&mut self.awareness, &other.awareness, Awareness::merge);
        merge_optional(&mut self.state, &other.state, StateTally::merge);
        merge_optional(&mut self.target, &other.target, TargetTally::merge);
    }
}

/// Why a scheme cannot give a metric this name.
pub(crate) fn objection_to_metric(name: &str) -> Option<String> {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_';
    if !name.starts_with(|it: char| it.is_ascii_lowercase()) || !name.chars().all(is_plain) || name.len() > 64
    {
        return Some("a name is a lower-case letter and up to 63 more, digits or underscores".into());
    }
    let is_measured = Measurements::default().readings().iter().any(|(column, _)| column.name == name);
    (is_measured || OTHER_NAMES.contains(&name))
        .then(|| "peerbench has a column or a key of that name".into())
}

//! All that one run measured, or a point's repeats together: each instrument's tally.

use serde::{Deserialize, Serialize};

use super::awareness::Awareness;
use super::checker::StateTally;
use super::column::{Column, Tally, merge_optional};
use super::deliveries::DeliveryTally;
use super::health::Health;
use super::load::Load;
use super::members::MemberCount;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Measurements {
    #[serde(flatten)]
    pub deliveries: DeliveryTally,
    #[serde(flatten)]
    pub load: Load,
    #[serde(default)]
    pub aop_members: MemberCount,
    /// Live only.
    pub health: Option<Health>,
    /// For schemes whose nodes show a view.
    pub awareness: Option<Awareness>,
    /// For runs with objects, by schemes that keep them.
    #[serde(default)]
    pub state: Option<StateTally>,
}

/// Each of an instrument's columns, with its value.
type Readings = Vec<(&'static Column, Option<f64>)>;

fn read<T: Tally>(tally: Option<&T>) -> Readings {
    T::COLUMNS.iter().map(|(column, value)| (column, tally.and_then(value))).collect()
}

impl Measurements {
    /// Every column that the harness measures, in the order of the tables.
    pub fn readings(&self) -> Readings {
        [
            read(Some(&self.deliveries)),
            read(Some(&self.load)),
            read(Some(&self.aop_members)),
            read(self.health.as_ref()),
            read(self.awareness.as_ref()),
            read(self.state.as_ref()),
        ]
        .concat()
    }

    /// Pools another repeat of the same point into this one.
    pub fn merge(&mut self, other: &Self) {
        self.deliveries.merge(&other.deliveries);
        self.load.merge(&other.load);
        self.aop_members.merge(&other.aop_members);
        merge_optional(&mut self.health, &other.health, Health::merge);
        merge_optional(&mut self.awareness, &other.awareness, Awareness::merge);
        merge_optional(&mut self.state, &other.state, StateTally::merge);
    }
}

//! All that one run measured, or a point's repeats together: each instrument's tally.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::checker::StateTally;
use super::column::{Column, Tally, merge_optional};
use super::delays::Delays;
use super::deliveries::DeliveryTally;
use super::evidence::{Evidence, WorstPeers};
use super::groups::Group;
use super::health::Health;
use super::links::Links;
use super::load::Load;
use super::memory::MemoryGrowth;
use super::metrics::Metrics;
use super::recovery::Recovery;
use super::sight::{Ages, Awareness};
use super::target::TargetTally;
use super::unexplained::Unexplained;
use crate::units::Time;
use crate::workload::FaultKind;

/// The columns and the plain keys that no instrument has.
const OTHER_NAMES: [&str; 13] = [
    "scheme",
    "peers",
    "in_aop_pct",
    "repeat",
    "repeats",
    "status",
    "harness",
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
    #[serde(flatten)]
    pub links: Links,
    pub unexplained: Unexplained,
    /// Live only.
    pub health: Option<Health>,
    /// For schemes whose nodes show peers.
    pub awareness: Option<Awareness>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ages: Option<Ages>,
    /// For runs with objects, by schemes that keep them.
    #[serde(default)]
    pub state: Option<StateTally>,
    /// For a real server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<TargetTally>,
    /// For a real server whose load was steady for long enough.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory_growth: Option<MemoryGrowth>,
    /// For a run with faults.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// Its stages, and then its faults.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<Phase>,
    pub metrics: Metrics,
    /// Where the seed picked the server's site. Repeats may each have their own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drawn_server_sites: Vec<String>,
    /// A run's own. They are pooled only when a table needs them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<Group>,
    /// Formats 1 and 2 have neither of these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worst_peers: Option<Box<WorstPeers>>,
    /// A run's own, since each repeat has other peers and places.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
}

/// A stage or a fault.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Phase {
    pub name: String,
    pub during: Range<Time>,
    /// `None` for a stage.
    pub kind: Option<FaultKind>,
    /// How many of the peers that were online at its start a fault has chosen. Of several repeats, the fewest.
    pub chosen_peers: Option<u32>,
    /// Of the events that were due in it. [`Measurements::of_phase`] completes them.
    pub(super) measured: Measurements,
}

impl Phase {
    fn merge(&mut self, other: &Self) {
        self.chosen_peers = self.chosen_peers.min(other.chosen_peers);
        self.measured.merge(&other.measured);
    }
}

/// Each of an instrument's columns, with its value.
type Readings = Vec<(&'static Column, Option<f64>)>;

fn read<T: Tally>(tally: Option<&T>) -> Readings {
    T::COLUMNS.iter().map(|(column, value)| (column, tally.and_then(value))).collect()
}

impl Measurements {
    /// Those of one group's peers, as far as a group has them.
    pub fn of_group(Group { delays, missed, sight, links, .. }: Group<Delays>) -> Self {
        let (awareness, ages) = sight.unzip();
        let mut measured = Self { awareness, ages, links, ..Self::default() };
        measured.deliveries.expected = delays.count() + missed;
        measured.deliveries.all.direct = delays;
        measured
    }

    /// Those of one phase, with what is known only of the whole run.
    pub fn of_phase(&self, phase: &Phase) -> Self {
        let mut measured = Self { health: self.health.clone(), ..phase.measured.clone() };
        measured.deliveries.measuring_node_only = self.deliveries.measuring_node_only;
        measured.load.datagrams = self.load.datagrams;
        if let Some((own, whole)) = measured.target.as_mut().zip(self.target.as_ref()) {
            own.take_health_of_bots(whole);
            // Nothing tells in which phase an uplink held updates up.
            own.backlog.take_if(|_| self.load.long_waits > 0);
        }
        measured
    }

    /// Whether any peer showed another that was in its AoI, of its own accord.
    pub fn has_sightings(&self) -> bool {
        self.ages.is_some() && self.awareness.as_ref().is_some_and(|awareness| awareness.known > 0)
    }

    /// Every column that the harness measures, in the order of the tables.
    pub fn readings(&self) -> Readings {
        let mut readings = [
            read(Some(&self.deliveries)),
            read(Some(&self.load)),
            read(Some(&self.links)),
            read(self.health.as_ref()),
            read(self.ages.as_ref()),
            read(self.awareness.as_ref()),
            read(self.worst_peers.as_deref()),
            read(self.state.as_ref()),
            read(self.target.as_ref()),
            read(self.memory_growth.as_ref()),
            read(self.recovery.as_ref()),
        ]
        .concat();
        for (column, value) in &mut readings {
            value.take_if(|_| column.is_for_schemes_only && self.target.is_some());
        }
        readings
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.readings().into_iter().find(|(column, _)| column.name == name)?.1
    }

    /// Pools another repeat of the same point into this one.
    pub fn merge(&mut self, other: &Self) {
        self.deliveries.merge(&other.deliveries);
        self.load.merge(&other.load);
        self.links.merge(&other.links);
        self.unexplained.merge(&other.unexplained);
        self.drawn_server_sites.extend(other.drawn_server_sites.iter().cloned());
        self.groups.clear();
        self.evidence = None;
        match (&mut self.worst_peers, &other.worst_peers) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (unknown, _) => *unknown = None,
        }
        merge_optional(&mut self.ages, &other.ages, Ages::merge);
        self.metrics.merge(&other.metrics);
        merge_optional(&mut self.memory_growth, &other.memory_growth, MemoryGrowth::merge);
        merge_optional(&mut self.recovery, &other.recovery, Recovery::merge);
        self.phases.iter_mut().zip(&other.phases).for_each(|(ours, theirs)| ours.merge(theirs));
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

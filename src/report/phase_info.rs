//! Which stage or fault a summary is of.

use std::ops::Range;

use super::columns::Field;
use crate::units::Time;
use crate::workload::FaultKind;

#[derive(Clone)]
pub(super) struct PhaseInfo {
    pub name: String,
    pub during: Range<Time>,
    /// `None` for a stage.
    pub kind: Option<FaultKind>,
    pub chosen_peers: Option<u32>,
}

impl PhaseInfo {
    /// From the start of the run.
    pub fn seconds(&self) -> Range<f64> {
        self.during.start.since_start().as_secs_f64()..self.during.end.since_start().as_secs_f64()
    }

    pub fn kind_name(&self) -> String {
        self.kind.map_or("stage".into(), |kind| format!("{kind:?}").to_lowercase())
    }

    pub fn field(&self, name: &str) -> Option<Field> {
        Some(match name {
            "phase" => Field::text(&self.name),
            "from_s" => Field::Number(self.seconds().start),
            "to_s" => Field::Number(self.seconds().end),
            "kind" => Field::Text(self.kind_name()),
            "chosen_peers" => Field::measured(self.chosen_peers.map(f64::from)),
            _ => return None,
        })
    }
}

//! The record of one run.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::settings::StoredSettings;
use crate::experiment::{Plan, Settings, SweepPoint};
use crate::measure::{Assessment, Measurements, Second, Status};
use crate::units::Span;

/// A capacity search numbers a probe by its search and its peers, so that `--resume` finds it again.
pub(crate) const PROBES_PER_SEARCH: usize = 10_000_000;

/// The extensions of a run's recorded deliveries, the details of its evidence, and its node program's log.
pub(super) const DELIVERIES: &str = "deliveries";
pub(super) const DETAILS: &str = "details";
pub(super) const PROGRAM_LOG: &str = "program.log";

/// Which point a run belongs to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PointInfo {
    pub index: usize,
    /// Whether it comes from `[[extra_points]]`, and the dotted keys that the sweep or that table gave it.
    pub extra: bool,
    pub assigned: Vec<String>,
    pub settings: StoredSettings,
}

impl PointInfo {
    pub fn of(point: &SweepPoint) -> Self {
        Self {
            index: point.index,
            extra: point.extra,
            assigned: point.assignments.iter().map(|(key, _)| key.clone()).collect(),
            settings: StoredSettings::of(&point.scenario.settings),
        }
    }

    /// Of a point that has not run, with its settings as they were written.
    pub fn planned(plan: &Plan, index: usize) -> Option<Self> {
        let ((extra, assigned), mut settings) = (plan.role_of(index)?, plan.settings_of(index)?);
        settings.keep_own_program();
        settings.schemes.retain(|name, _| name == settings.scheme);
        Some(Self { index, extra, assigned, settings: StoredSettings::of(&settings) })
    }

    /// After an extension, which may have made an axis of any key, also of one that was added since the run.
    pub(super) fn take_role_in(&mut self, plan: &Plan) {
        if let Some(role) = plan.role_of(self.index) {
            (self.extra, self.assigned) = role;
        }
        if let Ok(completed) = serde_json::from_value::<Settings>(self.settings.to_json()) {
            self.settings = StoredSettings::of(&completed);
        }
    }

    /// The value of a dotted key, if it applies to this point.
    pub fn setting(&self, key: &str) -> Option<&Value> {
        self.settings.get(key).filter(|value| !value.is_null())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    /// As in its folder's manifest.
    pub experiment_sha256: Option<String>,
    pub point: PointInfo,
    /// From 0.
    pub repeat: u32,
    /// In a live run, the time at which its clock read 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<jiff::Timestamp>,
    /// From building the world to the finished measurements.
    pub wall: Span,
    /// Why the run did not finish. A record has either this or measurements.
    pub failure: Option<String>,
    pub measurements: Option<Measurements>,
    pub seconds: Vec<Second>,
    /// Whether its deliveries were recorded.
    #[serde(default)]
    pub has_deliveries: bool,
}

impl Record {
    /// Formats 1 and 2 have none, and no details or places of deliveries either.
    pub fn has_evidence(&self) -> bool {
        self.measurements.as_ref().is_some_and(|measured| measured.evidence.is_some())
    }

    pub fn assess(&self) -> Assessment {
        Assessment::of(self.failure.clone(), self.measurements.as_ref())
    }

    pub fn status(&self) -> Status {
        self.assess().status
    }
}

pub(super) fn file_name(point: usize, repeat: u32, extension: &str) -> String {
    format!("point-{point:04}-repeat-{repeat:03}.{extension}")
}

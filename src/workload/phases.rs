//! A run's stages and faults. Each is a phase, which is measured and judged on its own.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::faults::{Fault, FaultKind};
use super::stages::Stage;
use crate::units::{Span, Time};

/// The built-in schemes take this long to give a silent peer up.
pub(crate) const SHORTEST_AFTERMATH: Span = Span::from_secs(3);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Phases {
    pub stages: Vec<Stage>,
    /// In order of their starts.
    pub faults: Vec<Fault>,
    /// For so long after a fault, what is missed or queued is still put down to it.
    pub aftermath: Span,
}

impl Phases {
    pub(super) fn new(stages: Vec<Stage>, faults: Vec<Fault>, grace: Span) -> Self {
        Self { stages, faults, aftermath: Self::aftermath_with(grace) }
    }

    /// After a fault a scheme gets as long as for a newcomer: the `grace`.
    pub fn aftermath_with(grace: Span) -> Span {
        grace.max(SHORTEST_AFTERMATH)
    }

    /// The names and times of the stages, and then of the faults.
    pub fn all(&self) -> impl Iterator<Item = (&str, &Range<Time>)> {
        let stages = self.stages.iter().map(|stage| (stage.name.as_str(), &stage.during));
        stages.chain(self.faults.iter().map(|fault| (fault.name.as_str(), &fault.during)))
    }

    pub fn count(&self) -> usize {
        self.stages.len() + self.faults.len()
    }

    /// The restarts and pauses, which never overlap.
    pub fn outages(&self) -> impl Iterator<Item = &Fault> {
        self.faults.iter().filter(|fault| fault.kind.stops_the_server())
    }

    /// Whether a fault's cost must then take in newcomers and leavers too, or a spike or a ramp down would hide it.
    /// Those who log in again after a crash are newcomers.
    pub fn count_everyone_at(&self, time: Time) -> bool {
        self.faults.iter().zip(self.aftermaths()).any(|(fault, aftermath)| match fault.kind {
            FaultKind::Crash => aftermath.contains(&time),
            FaultKind::Degrade => false,
            FaultKind::Restart | FaultKind::Pause | FaultKind::Cut | FaultKind::Command => {
                fault.during.contains(&time)
            }
        })
    }

    pub fn aftermaths(&self) -> impl Iterator<Item = Range<Time>> {
        self.faults.iter().map(|fault| fault.during.end..fault.during.end + self.aftermath)
    }
}

/// How much of `within` at least one of the `times` covers.
pub(crate) fn covered(within: &Range<Time>, times: impl IntoIterator<Item = Range<Time>>) -> Span {
    let mut times = Vec::from_iter(times);
    times.sort_by_key(|time| time.start);
    let (mut sum, mut reached) = (Span::ZERO, within.start);
    for time in times {
        let end = time.end.min(within.end);
        sum += end - time.start.max(reached);
        reached = reached.max(end);
    }
    sum
}

//! The instruments that tell when things happened: by the second, by the phase, and after each fault.

use super::Measurements;
use super::column::Tally;
use super::excuses::Excuse;
use super::oracle::Expected;
use super::owed::Pair;
use super::phases::PhaseRecorder;
use super::recovery::RecoveryRecorder;
use super::seconds::{Second, SecondRecorder};
use super::sight::Sample;
use super::unexplained::UnexplainedRecorder;
use crate::ids::NodeId;
use crate::network::Meter;
use crate::protocol::Delivery;
use crate::units::{Span, Time};
use crate::workload::Workload;

/// All goes by the time when an event was due, which must be in the window.
pub(super) struct CourseRecorder<'w> {
    workload: &'w Workload,
    pub seconds: SecondRecorder,
    pub phases: PhaseRecorder,
    recovery: Option<Box<RecoveryRecorder<'w>>>,
    /// Whether only the measuring node's delays count.
    pub measuring_node_only: bool,
}

impl<'w> CourseRecorder<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        Self {
            workload,
            seconds: SecondRecorder::new(workload),
            phases: PhaseRecorder::new(workload),
            recovery: RecoveryRecorder::of(workload),
            measuring_node_only: false,
        }
    }

    #[inline]
    pub fn on_event(&mut self, due: Time, Expected { counted, of_newcomers }: Expected) {
        let counts = self.seconds.counts(due);
        counts.events += 1;
        counts.expected += counted;
        for tally in self.phases.tallies_at(due) {
            tally.events += 1;
            tally.expected += counted;
            tally.newcomer_expected += of_newcomers;
        }
        if let Some(recovery) = &mut self.recovery {
            recovery.on_event(due, counted);
        }
    }

    #[inline]
    pub fn on_delivered(&mut self, due: Time, receiver: NodeId, delivery: &Delivery, delay: Span) {
        let counts = !self.measuring_node_only || receiver == NodeId::MEASURING;
        self.seconds.on_delivered(due, counts.then_some(delay));
        self.phases.on_delivered(due, receiver, delivery, delay);
        if let Some(recovery) = &mut self.recovery {
            recovery.on_delivered(due, (delivery.event, receiver), delay - delivery.lateness);
        }
    }

    pub fn on_duplicate(&mut self, due: Time) {
        self.seconds.counts(due).duplicates += 1;
        self.phases.tallies_at(due).for_each(|tally| tally.duplicates += 1);
    }

    #[inline]
    pub fn on_unneeded(&mut self, due: Time) {
        self.seconds.counts(due).unneeded += 1;
        self.phases.tallies_at(due).for_each(|tally| tally.unneeded += 1);
    }

    pub fn on_missed(&mut self, due: Time, pair: Pair, excuse: Excuse) {
        self.seconds.counts(due).missed_in_faults += u64::from(excuse == Excuse::Fault);
        for tally in self.phases.tallies_at(due) {
            tally.known_misses.get_or_insert_default().count(excuse, pair.1);
        }
        let Some(recovery) = &mut self.recovery else { return };
        recovery.on_missed(due);
        if excuse == Excuse::Unexplained {
            recovery.on_unexplained_miss(due, pair);
        }
    }

    pub fn on_newcomer_missed(&mut self, due: Time) {
        self.phases.tallies_at(due).for_each(|tally| tally.newcomer_missed += 1);
    }

    pub fn on_never_back(&mut self, bot: NodeId) {
        self.recovery.iter_mut().for_each(|recovery| recovery.on_never_back(bot));
    }

    pub fn on_sample(&mut self, time: Time, viewer: NodeId, sample: &Sample) {
        self.seconds.on_sample(time, sample);
        self.phases.on_sample(time, sample);
        if let Some(recovery) = &mut self.recovery {
            recovery.on_sample(time, viewer, sample);
        }
    }

    /// Adds the phases and the recovery to a run's measurements, and returns its seconds.
    pub fn finish(
        self,
        measurements: &mut Measurements,
        meters: &[Meter],
        unexplained: &UnexplainedRecorder<'_>,
        chance_of_miss: f64,
    ) -> Vec<Second> {
        let mut phases = self.phases.finish(self.workload, meters, unexplained, chance_of_miss);
        let recoveries = self.recovery.map(|recorder| recorder.finish()).unwrap_or_default();
        for (phase, recovery) in phases[self.workload.phases.stages.len()..].iter_mut().zip(recoveries) {
            match &mut measurements.recovery {
                Some(worst) => worst.merge(&recovery),
                none => *none = Some(recovery.clone()),
            }
            phase.measured.recovery = Some(recovery);
        }
        // An overload in one phase can vanish in the mean of all.
        for phase in &phases {
            measurements.load.take_overloads_of(&phase.measured.load);
        }
        measurements.phases = phases;
        self.seconds.finish(&meters[NodeId::SERVER.index()].seconds)
    }
}

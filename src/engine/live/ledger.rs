//! Puts the workers' observations and the cues in order of time, and feeds them to the referee.

use std::collections::{BTreeMap, VecDeque};

use crate::ids::NodeId;
use crate::measure::{Referee, RunOutput};
use crate::network::Meter;
use crate::protocol::Observation;
use crate::units::Time;
use crate::workload::{Cue, Workload};

pub(super) struct Ledger<'w> {
    workload: &'w Workload,
    pub referee: Referee<'w>,
    cues: VecDeque<Cue>,
    /// By when each takes its turn, and then by order of arrival.
    observations: BTreeMap<(Time, u64), (Time, NodeId, Observation)>,
    entered: u64,
}

impl<'w> Ledger<'w> {
    pub fn new(workload: &'w Workload, referee: Referee<'w>) -> Self {
        Self { workload, referee, cues: VecDeque::new(), observations: BTreeMap::new(), entered: 0 }
    }

    pub fn enter_cue(&mut self, cue: Cue) {
        self.cues.push_back(cue);
    }

    pub fn enter(&mut self, time: Time, node: NodeId, observation: Observation) {
        // A wrong clock can date a delivery before its event. It keeps that date, but waits for the event.
        let turn = match &observation {
            Observation::Delivered(delivery) => time.max(self.workload.scheduled_time(delivery.event)),
            _ => time,
        };
        self.entered += 1;
        self.observations.insert((turn, self.entered), (time, node, observation));
    }

    /// Judges all from before `through`, of which nothing more can come. Returns whether the run is over.
    pub fn settle(&mut self, through: Time) -> bool {
        loop {
            let cue_due = self.cues.front().map_or(Time::NEVER, |cue| cue.time);
            let turn = self.observations.first_key_value().map_or(Time::NEVER, |((turn, _), _)| *turn);
            let now = cue_due.min(turn).min(through);
            if self.referee.is_done(now) {
                return true;
            }
            if now == through {
                return false;
            }
            if now == cue_due
                && let Some(cue) = self.cues.pop_front()
            {
                self.referee.on_cue(&cue);
            } else if let Some((_, (time, node, observation))) = self.observations.pop_first() {
                self.referee.on_observation(time, node, observation);
            }
        }
    }

    /// What came after the end still tells which updates were under way.
    pub fn finish(mut self, meters: &[Meter]) -> RunOutput {
        for (time, node, observation) in self.observations.into_values() {
            if matches!(
                observation,
                Observation::Delivered(_) | Observation::Lost { .. } | Observation::UnderWay { .. }
            ) {
                self.referee.on_observation(time.max(self.workload.window.drained()), node, observation);
            }
        }
        self.referee.finish(meters)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::stage::Stage;
    use crate::protocol::{Action, Delivery};
    use crate::testing::scenario;
    use crate::units::Span;
    use crate::workload::Timeline;

    #[test]
    fn a_delivery_dated_before_its_event_is_counted_as_delivered_and_as_negative() {
        let scenario = scenario("peers = 2\nduration = '1s'\nworld.size = 100");
        let stage = Stage::new(&scenario, 0);
        let mut ledger = Ledger::new(&stage.workload, stage.referee());
        for cue in Timeline::new(&stage.workload) {
            if let Action::Publish(update) = &cue.action {
                let delivery = Delivery {
                    event: update.id,
                    effect: update.effect,
                    hops: 1,
                    via_server: false,
                    lateness: Span::ZERO,
                };
                let other = NodeId::from_index(3 - cue.node.index());
                ledger.enter(cue.time - Span::from_millis(2), other, Observation::Delivered(delivery));
            }
            ledger.enter_cue(cue);
        }
        assert!(ledger.settle(Time::NEVER));
        let measured = ledger.finish(&vec![Meter::default(); 3]).measurements.deliveries;
        assert_eq!((measured.expected, measured.missed(), measured.negative_delays), (8, 0, 8));
    }
}

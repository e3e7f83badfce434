//! Puts the workers' observations and the actions in order of time, and feeds them to the referee.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::agenda::Agenda;
use crate::geometry::Point;
use crate::ids::{EventId, NodeId};
use crate::measure::{Referee, RunOutput};
use crate::network::Meter;
use crate::protocol::{Action, Observation};
use crate::units::{Span, Time};
use crate::workload::{Fix, GRID_LIFE, ScheduledAction, Workload};

/// Where a server owns the movement, a bot's position is known only once its next fix has come: after a tick, and its downlink.
const NEXT_FIX: Span = Span::from_millis(1500);

pub(super) struct Sequencer<'w> {
    workload: &'w Workload,
    pub referee: Referee<'w>,
    actions: VecDeque<ScheduledAction>,
    observations: Agenda<(Time, NodeId, Observation)>,
    /// How far it stays behind what is known.
    lag: Span,
    /// The true centres of the events that have not had their turn, where those follow their bots.
    aims: FxHashMap<EventId, Point>,
    /// The referee has had all from before this time.
    pub judged: Time,
}

impl<'w> Sequencer<'w> {
    pub fn new(workload: &'w Workload, referee: Referee<'w>) -> Self {
        Self {
            workload,
            referee,
            actions: VecDeque::new(),
            observations: Agenda::new(),
            lag: if workload.peers().any(|(_, peer)| peer.track.fixes.is_some()) {
                GRID_LIFE + NEXT_FIX
            } else {
                Span::ZERO
            },
            aims: FxHashMap::default(),
            judged: Time::START,
        }
    }

    pub fn enter_action(&mut self, scheduled: ScheduledAction) {
        self.actions.push_back(scheduled);
    }

    /// These tell of the true world, which must be known before anything is judged by it.
    pub fn enter_whereabouts(&mut self, fixes: Vec<(NodeId, Fix)>, aims: Vec<(EventId, Point)>) {
        for (bot, fix) in fixes {
            self.workload.peer(bot).track.fixes.iter().for_each(|fixes| fixes.add(fix));
        }
        self.aims.extend(aims);
    }

    fn judge_action(&mut self, mut scheduled: ScheduledAction) {
        if let Action::Publish(update) = &mut scheduled.action
            && let Some(centre) = self.aims.remove(&update.id)
        {
            update.effect.centre = centre;
        }
        self.referee.on_action(&scheduled);
    }

    pub fn enter(&mut self, time: Time, node: NodeId, observation: Observation) {
        // A wrong clock can date a delivery before its event. It keeps that date, but waits for the event.
        let turn = match &observation {
            Observation::Delivered(delivery) => time.max(self.workload.scheduled_time(delivery.event)),
            _ => time,
        };
        self.observations.add(turn, (time, node, observation));
    }

    /// Judges all from before `through`, of which nothing more can come. Returns whether the run is over.
    pub fn settle(&mut self, through: Time) -> bool {
        let through = through - self.lag;
        loop {
            let action_due = self.actions.front().map_or(Time::NEVER, |scheduled| scheduled.time);
            let now = action_due.min(self.observations.next_due()).min(through);
            self.judged = self.judged.max(now);
            if self.referee.is_done(now) || self.referee.has_given_up(now) {
                return true;
            }
            if now == through {
                self.referee.tidy(now);
                return false;
            }
            if now == action_due
                && let Some(scheduled) = self.actions.pop_front()
            {
                self.judge_action(scheduled);
            } else if let Some((_, (time, node, observation))) = self.observations.pop_due(now) {
                self.referee.on_observation(time, node, observation);
            }
        }
    }

    /// What came after the end still tells which updates were under way. `unsent` are the actions that were never
    /// handed out, of which some count where a run was given up.
    pub fn finish(
        mut self,
        unsent: impl Iterator<Item = ScheduledAction>,
        meters: &[Meter],
    ) -> Result<RunOutput, (NodeId, String)> {
        let closes = self.workload.window.closes();
        for scheduled in
            std::mem::take(&mut self.actions).into_iter().chain(unsent).take_while(|it| it.time < closes)
        {
            self.judge_action(scheduled);
        }
        while let Some((_, (time, node, observation))) = self.observations.pop_due(Time::NEVER) {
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
    use crate::engine::run_setup::RunSetup;
    use crate::protocol::Delivery;
    use crate::testing::scenario;
    use crate::workload::Timeline;

    #[test]
    fn a_delivery_dated_before_its_event_is_counted_as_delivered_and_as_negative() {
        let scenario = scenario("peers = 2\nduration = '1s'\nworld.size = 100");
        let setup = RunSetup::new(&scenario, 0);
        let mut sequencer = Sequencer::new(&setup.workload, setup.referee());
        for scheduled in Timeline::new(&setup.workload) {
            if let Action::Publish(update) = &scheduled.action {
                let delivery = Delivery {
                    event: update.id,
                    effect: update.effect,
                    from: scheduled.node,
                    hops: 1,
                    via_server: false,
                    lateness: Span::ZERO,
                };
                let other = NodeId::from_index(3 - scheduled.node.index());
                sequencer.enter(
                    scheduled.time - Span::from_millis(2),
                    other,
                    Observation::Delivered(delivery),
                );
            }
            sequencer.enter_action(scheduled);
        }
        assert!(sequencer.settle(Time::NEVER));
        let measured =
            sequencer.finish([].into_iter(), &vec![Meter::default(); 3]).unwrap().measurements.deliveries;
        assert_eq!((measured.expected, measured.missed(), measured.negative_delays), (8, 0, 8));
    }
}

//! The way of single updates, step by step. Result folders hold these as postcard, so their fields are fixed.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::causes::Cause;
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::measure::oracle::Verdict;
use crate::measure::owed::Miss;
use crate::protocol::{Delivery, Following, Loss, Update};
use crate::units::{Length, Time};
use crate::workload::Workload;

/// A run keeps the first trails, up to so many steps in all. That is a few megabytes.
const MOST_STEPS: usize = 200_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Trail {
    pub event: EventId,
    pub due: Time,
    pub effect: Circle,
    /// Whether it was due in the window.
    pub counts: bool,
    /// In order of time, each with the node at which it happened.
    pub steps: Vec<(Time, NodeId, Step)>,
    /// All that should have got it.
    pub receivers: Vec<Receiver>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Step {
    Sent { to: NodeId, leaves: Time, arrives: Time },
    Lost { to: NodeId, loss: Loss },
    Held { from: NodeId },
    Delivered { from: NodeId },
    DeliveredAgain { from: NodeId },
    DeliveredUnneeded { from: NodeId },
    UnderWay { to: NodeId },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Receiver {
    pub peer: NodeId,
    pub position: Point,
    pub aoi_radius: Length,
    /// With the last node that held the update.
    pub miss: Option<(Cause, NodeId)>,
}

impl Trail {
    fn add_receiver(&mut self, workload: &Workload, peer: NodeId, miss: Option<(Cause, NodeId)>) {
        let (position, aoi_radius) =
            (workload.peer(peer).track.position(self.due), workload.peer(peer).aoi_radius);
        self.receivers.push(Receiver { peer, position, aoi_radius, miss });
    }
}

pub(in crate::measure) struct TrailRecorder<'w> {
    workload: &'w Workload,
    following: Following,
    open: FxHashMap<EventId, Trail>,
    closed: Vec<Trail>,
    steps_kept: usize,
}

impl<'w> TrailRecorder<'w> {
    pub fn new(workload: &'w Workload, following: Following) -> Self {
        Self { workload, following, open: FxHashMap::default(), closed: Vec::new(), steps_kept: 0 }
    }

    pub fn on_event(&mut self, due: Time, &Update { id: event, effect, .. }: &Update, is_owed: bool) {
        let may_be_missed = self.following == Following::Misses && is_owed && self.steps_kept < MOST_STEPS;
        if may_be_missed || self.following == Following::Event(event) {
            let counts = self.workload.window.contains(due);
            self.open.insert(
                event,
                Trail { event, due, effect, counts, steps: Vec::new(), receivers: Vec::new() },
            );
        }
    }

    pub fn on_step(&mut self, event: EventId, now: Time, node: NodeId, step: Step) {
        if let Some(trail) = self.open.get_mut(&event).filter(|trail| trail.steps.len() < MOST_STEPS) {
            trail.steps.push((now, node, step));
        }
    }

    pub fn on_delivered(
        &mut self,
        now: Time,
        node: NodeId,
        delivery: &Delivery,
        verdict: Verdict,
        is_owed: bool,
    ) {
        let Delivery { event, from, .. } = *delivery;
        let step = match verdict {
            Verdict::Duplicate => Step::DeliveredAgain { from },
            Verdict::Unneeded => Step::DeliveredUnneeded { from },
            _ => Step::Delivered { from },
        };
        self.on_step(event, now, node, step);
        if self.following == Following::Misses && !is_owed {
            self.open.remove(&event);
        } else if let (Some(trail), Verdict::First { .. } | Verdict::Newcomer { .. }) =
            (self.open.get_mut(&event), verdict)
        {
            trail.add_receiver(self.workload, node, None);
        }
    }

    pub fn on_missed(&mut self, miss: &Miss, cause: Cause) {
        if let Some(trail) = self.open.get_mut(&miss.event) {
            trail.add_receiver(self.workload, miss.receiver, Some((cause, miss.holder())));
        }
    }

    /// The events from before that time have been given up.
    pub fn close_before(&mut self, time: Time) {
        let mut over = Vec::from_iter(self.open.extract_if(|_, trail| trail.due < time).map(|it| it.1));
        over.sort_by_key(|trail| (trail.due, trail.event));
        for trail in over {
            if self.steps_kept < MOST_STEPS {
                self.steps_kept += trail.steps.len() + trail.receivers.len();
                self.closed.push(trail);
            }
        }
    }

    pub fn finish(self) -> Vec<Trail> {
        self.closed
    }
}

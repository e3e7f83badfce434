//! Every node's actions, in order of time. The load is open-loop: nothing here depends on what a scheme does.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::Workload;
use super::objects::ObjectEvents;
use super::placement::Placer;
use crate::ids::{EventId, NodeId};
use crate::objects::ObjectEvent;
use crate::protocol::{Action, FromWorkload, PositionReport, Update};
use crate::units::{Span, Time};

/// An action, with when and where it is due.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScheduledAction {
    pub time: Time,
    pub node: NodeId,
    #[serde(with = "FromWorkload")]
    pub action: Action,
}

/// Peers are read this many actions ahead, so that their cache misses overlap.
const LOOKAHEAD: usize = 32;

/// Visits the slots in order of their offsets, round after round. All have one period, so it needs no heap.
struct Ticker {
    order: Vec<(Span, usize)>,
    period: Span,
    round: u32,
    cursor: usize,
    due: Time,
}

impl Ticker {
    fn new(offsets: &[Span], period: Span) -> Self {
        let mut order: Vec<_> = offsets.iter().copied().zip(0..).collect();
        order.sort_unstable();
        Self { due: Time::START + order[0].0, order, period, round: 0, cursor: 0 }
    }

    /// The next few slots, each time that so many have passed.
    fn next_batch(&self) -> impl Iterator<Item = usize> {
        let count = if self.cursor.is_multiple_of(LOOKAHEAD) { LOOKAHEAD } else { 0 };
        self.order[self.cursor..].iter().take(count).map(|it| it.1)
    }

    /// Returns the slot that is due, and its round.
    fn advance(&mut self) -> (usize, u32) {
        let due = (self.order[self.cursor].1, self.round);
        self.cursor += 1;
        if self.cursor == self.order.len() {
            (self.cursor, self.round) = (0, self.round + 1);
        }
        self.due = Time::START + self.period * self.round.into() + self.order[self.cursor].0;
        due
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    /// The server's, also after a restart or a pause.
    Start,
    Depart,
    Join,
}

/// The actions of a whole run, to the end of its drain. In the quiet spell that follows where there are
/// objects, peers stand still and only report their positions.
pub(crate) struct Timeline<'w> {
    workload: &'w Workload,
    placer: Placer<'w>,
    /// The next one is last.
    changes: Vec<(Time, Change, NodeId)>,
    /// The peer that has joined in each slot.
    occupants: Vec<Option<NodeId>>,
    positions: Ticker,
    events: Ticker,
    objects: Option<Box<ObjectEvents<'w>>>,
}

impl<'w> Timeline<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        let constants = &workload.constants;

        let starts =
            [Time::START].into_iter().chain(workload.phases.outages().map(|outage| outage.during.end));
        let mut changes = Vec::from_iter(starts.map(|time| (time, Change::Start, NodeId::SERVER)));
        for (id, peer) in workload.peers() {
            let joins = workload.join_time(peer);
            if joins < peer.session.departure {
                changes.push((joins, Change::Join, id));
                changes.extend((peer.session.departure != Time::NEVER).then_some((
                    peer.session.departure,
                    Change::Depart,
                    id,
                )));
            }
        }
        changes.sort_unstable_by_key(|change| Reverse(*change));
        Self {
            workload,
            placer: Placer::new(workload),
            changes,
            occupants: vec![None; workload.event_offsets.len()],
            positions: Ticker::new(&workload.position_offsets, constants.position_period),
            events: Ticker::new(&workload.event_offsets, constants.event_period),
            objects: workload.has_objects().then(|| Box::new(ObjectEvents::new(workload))),
        }
    }

    fn report(&self, node: NodeId, time: Time) -> PositionReport {
        let (peer, last_moved) = (self.workload.peer(node), time.min(self.workload.window.drained()));
        PositionReport::new(peer.track.position(last_moved), time)
            .facing(self.workload.heading(peer, last_moved))
    }

    fn next_change(&mut self) -> Option<(NodeId, Action)> {
        let (time, change, node) = self.changes.pop()?;
        if change == Change::Start {
            return Some((node, Action::Start));
        }
        let peer = self.workload.peer(node);
        self.occupants[peer.slot] = (change == Change::Join).then_some(node);
        if let Some(objects) = self.objects.as_mut().filter(|_| change == Change::Join) {
            objects.on_join(time, node);
        }
        match change {
            Change::Join => Some((node, Action::Join(self.report(node, time)))),
            _ => (!peer.session.crashes).then_some((node, Action::Leave)),
        }
    }

    fn next_move(&mut self, time: Time) -> Option<(NodeId, Action)> {
        for node in self.positions.next_batch().filter_map(|slot| self.occupants[slot]) {
            self.workload.peer(node).track.warm();
        }
        let node = self.occupants[self.positions.advance().0]?;
        Some((node, Action::Move(self.report(node, time))))
    }

    fn next_event(&mut self, time: Time) -> Option<(NodeId, Action)> {
        for node in self.events.next_batch().filter_map(|slot| self.occupants[slot]) {
            self.placer.warm(node);
        }
        let (slot, round) = self.events.advance();
        let is_due = time < self.workload.window.drained() && self.workload.events.rate > 0.0;
        let source = self.occupants[slot].filter(|_| is_due)?;
        let id = EventId { source, round };
        let (is_reliable, aoe_radius) = self.workload.kind_of(id);
        let update = Update { is_reliable, ..Update::new(id, self.placer.effect(id, aoe_radius, time)) };
        Some((source, Action::Publish(update)))
    }
}

impl Iterator for Timeline<'_> {
    type Item = ScheduledAction;

    fn next(&mut self) -> Option<ScheduledAction> {
        loop {
            let change_due = self.changes.last().map_or(Time::NEVER, |change| change.0);
            let objects_due = self.objects.as_ref().map_or(Time::NEVER, |objects| objects.due());
            let time = change_due.min(objects_due).min(self.positions.due).min(self.events.due);
            if time >= self.workload.ends() {
                return None;
            }
            // A move comes before a join of the same instant, and so finds the slot empty: one report is enough.
            let next = if time == self.positions.due {
                self.next_move(time)
            } else if time == change_due {
                self.next_change()
            } else if time == objects_due {
                let next = self.objects.as_mut()?.advance();
                next.map(|(node, event)| (node, Action::Object(ObjectEvent(Box::new(event)))))
            } else {
                self.next_event(time)
            };
            if let Some((node, action)) = next {
                return Some(ScheduledAction { time, node, action });
            }
        }
    }
}

//! The delivery oracle. It works out from the true world who should get each event, and shares no
//! filtering code with any scheme.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};
use crate::protocol::Delivery;
use crate::units::{Span, Time};
use crate::workload::{SpatialIndex, Workload};

/// A delivery later than this is a miss. Two full queues hold a datagram for two minutes.
pub(crate) const HORIZON: Span = Span::from_secs(180);

/// An event and a peer that should get it.
pub(super) type Pair = (EventId, NodeId);

/// What a delivery amounts to.
#[derive(Debug, PartialEq)]
pub(super) enum Verdict {
    /// The event is outside the window, or one of the two peers was not there for long enough.
    Uncounted,
    First {
        scheduled: Time,
    },
    Duplicate,
    Unneeded,
}

/// Keeps only the pairs that are still owed, so that its memory does not grow with the run.
pub(super) struct Oracle<'w> {
    workload: &'w Workload,
    /// By event, since its copies mostly arrive together and then cost one cache miss.
    owed: FxHashMap<EventId, SmallVec<[NodeId; 12]>>,
    pub events: u64,
    pub expected: u64,
}

impl<'w> Oracle<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        Self { workload, owed: FxHashMap::default(), events: 0, expected: 0 }
    }

    /// A peer that has just come, or is about to go, can be expected neither to reach nor to be reached.
    #[inline]
    fn is_settled_in(&self, node: NodeId, time: Time) -> bool {
        let Workload { window, .. } = self.workload;
        !self.workload.churns()
            || self.workload.peer(node).session.covers(time - window.warmup, time + window.drain)
    }

    /// Returns how many deliveries it expects.
    #[inline]
    pub fn on_event(
        &mut self,
        peer_index: &mut SpatialIndex<'_>,
        time: Time,
        event: EventId,
        effect: Circle,
    ) -> u64 {
        if !self.workload.window.contains(time) {
            return 0;
        }
        self.events += 1;
        if !self.is_settled_in(event.source, time) {
            return 0;
        }
        let mut receivers = SmallVec::new();
        peer_index.for_each_seeing(time, effect, |peer| {
            if peer != event.source && self.is_settled_in(peer, time) {
                receivers.push(peer);
            }
        });
        let expected = receivers.len() as u64;
        self.expected += expected;
        if expected > 0 {
            self.owed.insert(event, receivers);
        }
        expected
    }

    /// Returns whether the pair was owed.
    #[inline]
    fn strike_off(&mut self, event: EventId, receiver: NodeId) -> bool {
        let Entry::Occupied(mut owed) = self.owed.entry(event) else { return false };
        let Some(place) = owed.get().iter().position(|&peer| peer == receiver) else { return false };
        owed.get_mut().swap_remove(place);
        if owed.get().is_empty() {
            owed.remove();
        }
        true
    }

    #[inline]
    pub fn judge(&mut self, now: Time, receiver: NodeId, delivery: &Delivery) -> Verdict {
        let Delivery { event, effect, .. } = *delivery;
        let scheduled = self.workload.scheduled_time(event);
        if !self.workload.window.contains(scheduled) || now - scheduled > HORIZON {
            return Verdict::Uncounted;
        }
        if self.strike_off(event, receiver) {
            return Verdict::First { scheduled };
        }
        if receiver == NodeId::SERVER || receiver == event.source {
            return Verdict::Unneeded;
        }
        if !self.is_settled_in(event.source, scheduled) || !self.is_settled_in(receiver, scheduled) {
            return Verdict::Uncounted;
        }
        let peer = self.workload.peer(receiver);
        let distance_squared = peer.track.position(scheduled).distance_squared(effect.centre);
        if distance_squared <= (peer.aoi_radius + effect.radius).squared() {
            Verdict::Duplicate
        } else {
            Verdict::Unneeded
        }
    }

    pub fn is_owed(&self, event: EventId) -> bool {
        self.owed.contains_key(&event)
    }

    pub fn is_owed_anything(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Stops waiting for the events scheduled before `time`, and returns their missed pairs.
    pub fn give_up_before(&mut self, time: Time) -> impl Iterator<Item = Pair> {
        let workload = self.workload;
        let overdue = self.owed.extract_if(move |event, _| workload.scheduled_time(*event) < time);
        overdue.flat_map(|(event, receivers)| receivers.into_iter().map(move |receiver| (event, receiver)))
    }
}

//! The deliveries that are still owed, and how far each of their events has come.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};
use crate::protocol::Delivery;
use crate::units::Time;
use crate::workload::Workload;

/// An event and a peer that should get it.
pub(crate) type Pair = (EventId, NodeId);

/// A peer that waits for a delivery. Its top bit says whether a copy has reached it.
#[derive(Clone, Copy)]
pub(super) struct Waiting(u32);

pub(super) type Receivers = SmallVec<[Waiting; 12]>;

impl Waiting {
    const HAS_COPY: u32 = 1 << 31;

    #[inline]
    fn peer(self) -> NodeId {
        NodeId::from_index((self.0 & !Self::HAS_COPY) as usize)
    }
}

impl From<NodeId> for Waiting {
    #[inline]
    fn from(peer: NodeId) -> Self {
        Self(peer.index() as u32)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Progress {
    pub effect: Circle,
    /// How many should get it, newcomers included.
    pub audience: u32,
    /// Of its source and the nodes that pass updates on, the one that got it after the most hops.
    pub holder: NodeId,
    hops: u8,
    pub has_reached_server: bool,
    /// The first peer that got it, and whether another has too.
    taker: Option<NodeId>,
    has_other_takers: bool,
}

impl Progress {
    #[inline]
    fn note_taker(&mut self, peer: NodeId) {
        self.has_other_takers |= *self.taker.get_or_insert(peer) != peer;
    }

    #[inline]
    fn note_holder(&mut self, event: EventId, node: NodeId, hops: u8) {
        if node != event.source && hops > self.hops {
            (self.holder, self.hops) = (node, hops);
        }
    }
}

/// A delivery that was given up.
#[derive(Clone, Copy)]
pub(super) struct Miss {
    pub event: EventId,
    pub receiver: NodeId,
    /// Whether the receiver got a copy, and never handed it to its player.
    pub has_copy: bool,
    pub progress: Progress,
}

impl Miss {
    pub fn pair(&self) -> Pair {
        (self.event, self.receiver)
    }

    /// For a scheme whose peers relay. The only peer that got an update was to pass it on, even if it never has passed on any.
    pub fn blaming_a_sole_taker(mut self) -> Self {
        let Progress { taker, has_other_takers, holder, .. } = &mut self.progress;
        *holder = taker.filter(|_| !*has_other_takers).unwrap_or(*holder);
        self
    }

    /// The last node that could have brought it about.
    pub fn holder(&self) -> NodeId {
        if self.has_copy { self.receiver } else { self.progress.holder }
    }
}

/// By event, since its copies mostly arrive together and then cost one cache miss.
#[derive(Default)]
pub(super) struct Owed(FxHashMap<EventId, (Progress, Receivers)>);

impl Owed {
    #[inline]
    pub fn add(&mut self, event: EventId, effect: Circle, audience: u32, receivers: Receivers) {
        if !receivers.is_empty() {
            let progress = Progress {
                effect,
                audience,
                holder: event.source,
                hops: 0,
                has_reached_server: false,
                taker: None,
                has_other_takers: false,
            };
            self.0.insert(event, (progress, receivers));
        }
    }

    /// Returns the event's audience, if the pair was owed.
    #[inline]
    pub fn strike_off(&mut self, receiver: NodeId, delivery: &Delivery) -> Option<u32> {
        let Entry::Occupied(mut entry) = self.0.entry(delivery.event) else { return None };
        let (progress, receivers) = entry.get_mut();
        progress.note_holder(delivery.event, delivery.from, delivery.hops.saturating_sub(1));
        progress.note_taker(receiver);
        let audience = progress.audience;
        receivers.swap_remove(receivers.iter().position(|it| it.peer() == receiver)?);
        if receivers.is_empty() {
            entry.remove();
        }
        Some(audience)
    }

    #[inline]
    pub fn on_held(&mut self, event: EventId, [from, node]: [NodeId; 2], hops: u8, passes_updates_on: bool) {
        let Some((progress, receivers)) = self.0.get_mut(&event) else { return };
        progress.note_holder(event, from, hops.saturating_sub(1));
        if passes_updates_on {
            progress.note_holder(event, node, hops);
        }
        if node == NodeId::SERVER {
            return progress.has_reached_server = true;
        }
        progress.note_taker(node);
        if let Some(waiting) = receivers.iter_mut().find(|it| it.peer() == node) {
            waiting.0 |= Waiting::HAS_COPY;
        }
    }

    pub fn has(&self, event: EventId) -> bool {
        self.0.contains_key(&event)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn events(&self) -> impl Iterator<Item = EventId> {
        self.0.keys().copied()
    }

    pub fn receivers_of(&self, event: EventId) -> impl Iterator<Item = NodeId> {
        self.0.get(&event).into_iter().flat_map(|(_, receivers)| receivers).map(|it| it.peer())
    }

    pub fn give_up_before(&mut self, workload: &Workload, time: Time) -> impl Iterator<Item = Miss> {
        let overdue = self.0.extract_if(move |event, _| workload.scheduled_time(*event) < time);
        overdue.flat_map(|(event, (progress, receivers))| {
            let miss = move |it: Waiting| Miss {
                event,
                receiver: it.peer(),
                has_copy: it.0 >= Waiting::HAS_COPY,
                progress,
            };
            receivers.into_iter().map(miss)
        })
    }
}

//! The delivery oracle. It works out from the true world who should get each event, and shares no
//! filtering code with any scheme.

use std::ops::Range;

use super::gaze::Gaze;
use super::owed::{Miss, Owed, Pair, Receivers};
use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};
use crate::protocol::Delivery;
use crate::units::{Span, Time};
use crate::workload::{SpatialIndex, Workload};

/// A delivery later than this is a miss. Two full queues hold a datagram for two minutes.
pub(crate) const HORIZON: Span = Span::from_secs(180);

/// In a fault, a leaver counts until this long before it goes.
const LAST_MOMENT: Span = Span::from_millis(250);

/// How many deliveries an event should have.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    pub counted: u64,
    pub of_newcomers: u64,
}

/// What a delivery amounts to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    /// The event is outside the window, or one of the two peers was not there for long enough.
    Uncounted,
    /// As [`Verdict::First`], but one of the two is a newcomer, so it does not count.
    Newcomer {
        audience: u32,
    },
    First {
        audience: u32,
    },
    Duplicate,
    Unneeded,
}

/// How a peer takes part in an event. A pair has the lesser of its two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    /// It has not joined yet, or is about to go, and can be expected neither to reach nor to be reached.
    Absent,
    Newcomer,
    Settled,
}

/// Keeps only the pairs that are still owed, so that its memory does not grow with the run.
pub(super) struct Oracle<'w> {
    workload: &'w Workload,
    owed: Owed,
    owed_to_newcomers: Owed,
    pub events: u64,
    pub expected: u64,
    pub newcomer_expected: u64,
}

impl<'w> Oracle<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        let (owed, owed_to_newcomers) = Default::default();
        Self { workload, owed, owed_to_newcomers, events: 0, expected: 0, newcomer_expected: 0 }
    }

    #[inline]
    fn standing(&self, node: NodeId, time: Time) -> Standing {
        let workload = self.workload;
        if !workload.churns() {
            return Standing::Settled;
        }
        let peer = workload.peer(node);
        let is_in_fault = workload.phases.count_everyone_at(time);
        let stay = if is_in_fault { LAST_MOMENT.min(workload.window.drain) } else { workload.window.drain };
        if time < workload.join_time(peer) || !peer.session.covers(time, time + stay) {
            Standing::Absent
        } else if !is_in_fault && time - workload.grace < peer.session.arrival {
            Standing::Newcomer
        } else {
            Standing::Settled
        }
    }

    /// For a peer that is near enough: whether it looks that way too.
    #[inline]
    fn faces(&self, peer: NodeId, time: Time, effect: Circle) -> bool {
        let workload = self.workload;
        !workload.has_cones()
            || Gaze::of(workload, workload.peer(peer), time).is_some_and(|it| it.meets(effect))
    }

    /// `None` for one outside the window.
    #[inline]
    pub fn on_event(
        &mut self,
        peer_index: &mut SpatialIndex<'_>,
        time: Time,
        event: EventId,
        effect: Circle,
    ) -> Option<Expected> {
        if !self.workload.window.contains(time) {
            return None;
        }
        self.events += 1;
        let of_sender = self.standing(event.source, time);
        let (mut receivers, mut newcomers) = (Receivers::new(), Receivers::new());
        peer_index.for_each_seeing(time, effect, |peer| match of_sender.min(self.standing(peer, time)) {
            _ if peer == event.source || !self.faces(peer, time, effect) => {}
            Standing::Settled => receivers.push(peer.into()),
            Standing::Newcomer => newcomers.push(peer.into()),
            Standing::Absent => {}
        });
        let (counted, of_newcomers) = (receivers.len() as u64, newcomers.len() as u64);
        let audience = (counted + of_newcomers) as u32;
        self.owed.add(event, effect, audience, receivers);
        self.owed_to_newcomers.add(event, effect, audience, newcomers);
        self.expected += counted;
        self.newcomer_expected += of_newcomers;
        Some(Expected { counted, of_newcomers })
    }

    #[inline]
    pub fn judge(&mut self, scheduled: Time, now: Time, receiver: NodeId, delivery: &Delivery) -> Verdict {
        let Delivery { event, effect, .. } = *delivery;
        if !self.workload.window.contains(scheduled) || now - scheduled > HORIZON {
            return Verdict::Uncounted;
        }
        if let Some(audience) = self.owed.strike_off(receiver, delivery) {
            return Verdict::First { audience };
        }
        if receiver == NodeId::SERVER || receiver == event.source {
            return Verdict::Unneeded;
        }
        if self.standing(event.source, scheduled).min(self.standing(receiver, scheduled)) != Standing::Settled
        {
            let audience = self.owed_to_newcomers.strike_off(receiver, delivery);
            return audience.map_or(Verdict::Uncounted, |audience| Verdict::Newcomer { audience });
        }
        let peer = self.workload.peer(receiver);
        let distance_squared = peer.track.position(scheduled).distance_squared(effect.centre);
        if distance_squared <= (peer.aoi_radius + effect.radius).squared()
            && self.faces(receiver, scheduled, effect)
        {
            Verdict::Duplicate
        } else {
            Verdict::Unneeded
        }
    }

    /// A node has got a copy from another, and has not delivered it.
    #[inline]
    pub fn on_held(&mut self, event: EventId, ends: [NodeId; 2], hops: u8, passes_updates_on: bool) {
        self.owed.on_held(event, ends, hops, passes_updates_on);
        if self.workload.churns() {
            self.owed_to_newcomers.on_held(event, ends, hops, passes_updates_on);
        }
    }

    /// Those that count, and are still waiting.
    pub fn receivers_of(&self, event: EventId) -> impl Iterator<Item = NodeId> {
        self.owed.receivers_of(event)
    }

    /// All pairs that count and are still waiting, of the events that were due in that time.
    pub fn owed_of(&self, time: Range<Time>) -> impl Iterator<Item = Pair> {
        let events =
            self.owed.events().filter(move |event| time.contains(&self.workload.scheduled_time(*event)));
        events.flat_map(|event| self.receivers_of(event).map(move |receiver| (event, receiver)))
    }

    /// To a newcomer too.
    pub fn is_owed(&self, event: EventId) -> bool {
        self.owed.has(event) || self.owed_to_newcomers.has(event)
    }

    /// That counts.
    pub fn is_owed_anything(&self) -> bool {
        !self.owed.is_empty()
    }

    /// Stops waiting for the events scheduled before `time`. Returns their missed pairs that count, and the newcomers'.
    pub fn give_up_before(&mut self, time: Time) -> (impl Iterator<Item = Miss>, impl Iterator<Item = Miss>) {
        (
            self.owed.give_up_before(self.workload, time),
            self.owed_to_newcomers.give_up_before(self.workload, time),
        )
    }
}

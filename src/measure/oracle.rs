//! The delivery oracle. It works out from the true world who should get each event, and shares no
//! filtering code with any scheme.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::gaze::Gaze;
use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};
use crate::protocol::Delivery;
use crate::units::{Span, Time};
use crate::workload::{SpatialIndex, Workload};

/// A delivery later than this is a miss. Two full queues hold a datagram for two minutes.
pub(crate) const HORIZON: Span = Span::from_secs(180);

/// In a fault, a leaver counts until this long before it goes.
const LAST_MOMENT: Span = Span::from_millis(250);

/// An event and a peer that should get it.
pub(super) type Pair = (EventId, NodeId);

/// How many deliveries an event should have.
#[derive(Clone, Copy)]
pub(super) struct Expected {
    pub counted: u64,
    pub of_newcomers: u64,
}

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

/// By event, since its copies mostly arrive together and then cost one cache miss.
#[derive(Default)]
struct Owed(FxHashMap<EventId, SmallVec<[NodeId; 12]>>);

impl Owed {
    #[inline]
    fn add(&mut self, event: EventId, receivers: SmallVec<[NodeId; 12]>) -> u64 {
        let count = receivers.len() as u64;
        if count > 0 {
            self.0.insert(event, receivers);
        }
        count
    }

    /// Returns whether the pair was owed.
    #[inline]
    fn strike_off(&mut self, event: EventId, receiver: NodeId) -> bool {
        let Entry::Occupied(mut owed) = self.0.entry(event) else { return false };
        let Some(place) = owed.get().iter().position(|&peer| peer == receiver) else { return false };
        owed.get_mut().swap_remove(place);
        if owed.get().is_empty() {
            owed.remove();
        }
        true
    }

    fn give_up_before(&mut self, workload: &Workload, time: Time) -> impl Iterator<Item = Pair> {
        let overdue = self.0.extract_if(move |event, _| workload.scheduled_time(*event) < time);
        overdue.flat_map(|(event, receivers)| receivers.into_iter().map(move |receiver| (event, receiver)))
    }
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
        let (mut receivers, mut newcomers) = (SmallVec::new(), SmallVec::new());
        peer_index.for_each_seeing(time, effect, |peer| match of_sender.min(self.standing(peer, time)) {
            _ if peer == event.source || !self.faces(peer, time, effect) => {}
            Standing::Settled => receivers.push(peer),
            Standing::Newcomer => newcomers.push(peer),
            Standing::Absent => {}
        });
        let (counted, of_newcomers) =
            (self.owed.add(event, receivers), self.owed_to_newcomers.add(event, newcomers));
        self.expected += counted;
        self.newcomer_expected += of_newcomers;
        Some(Expected { counted, of_newcomers })
    }

    #[inline]
    pub fn judge(&mut self, now: Time, receiver: NodeId, delivery: &Delivery) -> Verdict {
        let Delivery { event, effect, .. } = *delivery;
        let scheduled = self.workload.scheduled_time(event);
        if !self.workload.window.contains(scheduled) || now - scheduled > HORIZON {
            return Verdict::Uncounted;
        }
        if self.owed.strike_off(event, receiver) {
            return Verdict::First { scheduled };
        }
        if receiver == NodeId::SERVER || receiver == event.source {
            return Verdict::Unneeded;
        }
        if self.standing(event.source, scheduled).min(self.standing(receiver, scheduled)) != Standing::Settled
        {
            self.owed_to_newcomers.strike_off(event, receiver);
            return Verdict::Uncounted;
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

    /// Those that count, and are still waiting.
    pub fn receivers_of(&self, event: EventId) -> &[NodeId] {
        self.owed.0.get(&event).map_or(&[], |receivers| receivers)
    }

    /// All pairs that count and are still waiting, of the events that were due in that time.
    pub fn owed_of(&self, time: Range<Time>) -> impl Iterator<Item = Pair> {
        let events = self
            .owed
            .0
            .iter()
            .filter(move |(event, _)| time.contains(&self.workload.scheduled_time(**event)));
        events.flat_map(|(event, receivers)| receivers.iter().map(|receiver| (*event, *receiver)))
    }

    /// To a newcomer too.
    pub fn is_owed(&self, event: EventId) -> bool {
        self.owed.0.contains_key(&event) || self.owed_to_newcomers.0.contains_key(&event)
    }

    /// That counts.
    pub fn is_owed_anything(&self) -> bool {
        !self.owed.0.is_empty()
    }

    /// Stops waiting for the events scheduled before `time`. Returns their missed pairs that count, and the newcomers'.
    pub fn give_up_before(&mut self, time: Time) -> (impl Iterator<Item = Pair>, impl Iterator<Item = Pair>) {
        (
            self.owed.give_up_before(self.workload, time),
            self.owed_to_newcomers.give_up_before(self.workload, time),
        )
    }
}

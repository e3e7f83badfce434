//! Why an expected delivery was missed, as far as the network model can tell.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::oracle::Pair;
use crate::ids::{EventId, NodeId};
use crate::protocol::Delivery;

/// The first of these that applies is a miss's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    /// A copy that could have brought it was still queued or in flight when the run ended.
    Unfinished,
    /// Its event was due in a planned fault or its aftermath.
    Fault,
    /// The modelled network lost such a copy.
    Lost,
    /// A spell of loss had cut off the sender or the receiver, just then or shortly before.
    CutOff,
    JustJoined,
    /// It may still have been inside a node at the end.
    TooLateToTell,
    Unexplained,
}

/// The nodes that some copies of each event were bound for.
type BoundFor = FxHashMap<EventId, SmallVec<[NodeId; 2]>>;

/// Those that did not arrive, of the events that are still owed to someone.
#[derive(Default)]
pub(super) struct Copies {
    lost: BoundFor,
    under_way: BoundFor,
    /// Whether any delivery has passed a third peer.
    peers_relay: bool,
}

impl Copies {
    pub fn on_lost(&mut self, event: EventId, to: NodeId) {
        self.lost.entry(event).or_default().push(to);
    }

    pub fn on_under_way(&mut self, event: EventId, to: NodeId) {
        self.under_way.entry(event).or_default().push(to);
    }

    #[inline]
    pub fn on_delivered(&mut self, delivery: &Delivery) {
        self.peers_relay |= delivery.hops > 1 + u8::from(delivery.via_server);
    }

    pub fn was_under_way(&self, pair: Pair) -> bool {
        self.could_have_brought(&self.under_way, pair)
    }

    pub fn was_lost(&self, pair: Pair) -> bool {
        self.could_have_brought(&self.lost, pair)
    }

    /// Whether a copy was bound for the receiver, or for a node that passes updates on.
    fn could_have_brought(&self, copies: &BoundFor, (event, receiver): Pair) -> bool {
        let leads_there =
            |to: &NodeId| self.peers_relay || [receiver, event.source, NodeId::SERVER].contains(to);
        copies.get(&event).is_some_and(|bound_for| bound_for.iter().any(leads_there))
    }

    pub fn forget(&mut self, is_over: impl Fn(EventId) -> bool) {
        self.lost.retain(|event, _| !is_over(*event));
    }
}

//! Why an expected delivery was missed, as far as the network model can tell.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::deliveries::KnownMisses;
use super::excuses::Excuse;
use super::oracle::Pair;
use crate::ids::{EventId, NodeId};
use crate::protocol::Delivery;

/// The nodes that some copies of each event were bound for.
type Copies = FxHashMap<EventId, SmallVec<[NodeId; 2]>>;

#[derive(Default)]
pub(super) struct MissCauses {
    lost: Copies,
    under_way: Copies,
    /// Whether any delivery has passed a third peer.
    peers_relay: bool,
    pub known: KnownMisses,
}

impl MissCauses {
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

    /// Returns whether the fate of a copy explains it.
    pub fn on_missed(&mut self, pair: Pair) -> bool {
        if self.was_under_way(pair) {
            self.known.unfinished += 1;
            self.known.unfinished_at_measuring_node += u64::from(pair.1 == NodeId::MEASURING);
        } else if self.could_have_brought(&self.lost, pair) {
            self.known.lost += 1;
        } else {
            return false;
        }
        true
    }

    /// Returns whether there is an excuse.
    pub fn on_excuse(&mut self, excuse: Option<Excuse>) -> bool {
        match excuse {
            Some(Excuse::CutOff) => self.known.cut_off += 1,
            Some(Excuse::JustJoined) => self.known.just_joined += 1,
            None => {}
        }
        excuse.is_some()
    }

    /// Whether a copy was bound for the receiver, or for a node that passes updates on.
    fn could_have_brought(&self, copies: &Copies, (event, receiver): Pair) -> bool {
        let leads_there =
            |to: &NodeId| self.peers_relay || [receiver, event.source, NodeId::SERVER].contains(to);
        copies.get(&event).is_some_and(|bound_for| bound_for.iter().any(leads_there))
    }

    pub fn forget(&mut self, is_over: impl Fn(EventId) -> bool) {
        self.lost.retain(|event, _| !is_over(*event));
    }
}

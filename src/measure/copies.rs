//! The copies of an update that did not arrive, and which misses they can have caused.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::owed::{Miss, Pair};
use crate::ids::{EventId, NodeId};
use crate::protocol::{Delivery, Loss};

/// Of the events that are still owed to someone. Each goes by the node that it was bound for.
#[derive(Default)]
pub(super) struct Copies {
    lost: FxHashMap<EventId, SmallVec<[(NodeId, Loss); 2]>>,
    under_way: FxHashMap<EventId, SmallVec<[NodeId; 2]>>,
    /// Whether any delivery has passed a third peer.
    peers_relay: bool,
    /// The peers that are known to have passed on another's update.
    relays: FxHashSet<NodeId>,
}

impl Copies {
    pub fn on_lost(&mut self, event: EventId, to: NodeId, loss: Loss) {
        self.lost.entry(event).or_default().push((to, loss));
    }

    pub fn on_under_way(&mut self, event: EventId, to: NodeId) {
        self.under_way.entry(event).or_default().push(to);
    }

    #[inline]
    pub fn on_delivered(&mut self, delivery: &Delivery) {
        self.peers_relay |= delivery.hops > 1 + u8::from(delivery.via_server);
        self.on_arrived(delivery.event, delivery.from);
    }

    #[inline]
    pub fn on_arrived(&mut self, event: EventId, from: NodeId) {
        if from != NodeId::SERVER && from != event.source {
            self.relays.insert(from);
        }
    }

    #[inline]
    pub fn passes_updates_on(&self, node: NodeId) -> bool {
        node == NodeId::SERVER || self.relays.contains(&node)
    }

    pub fn with_its_holder(&self, miss: Miss) -> Miss {
        if self.peers_relay { miss.blaming_a_sole_taker() } else { miss }
    }

    pub fn was_under_way(&self, pair: Pair) -> bool {
        self.under_way.get(&pair.0).is_some_and(|all| all.iter().any(|to| self.leads_to(pair, *to)))
    }

    /// Those that could have brought it. A copy of a reliable update is repeated, and may have got through after all.
    pub fn lost_for(&self, miss: &Miss, is_reliable: bool) -> impl Iterator<Item = (NodeId, Loss)> {
        let got_through = move |to| {
            miss.has_copy || is_reliable && to == NodeId::SERVER && miss.progress.has_reached_server
        };
        let all = self.lost.get(&miss.event).into_iter().flatten().copied();
        all.filter(move |(to, _)| self.leads_to(miss.pair(), *to) && !got_through(*to))
    }

    /// Whether that is the receiver, or a node that may pass updates on.
    fn leads_to(&self, (event, receiver): Pair, node: NodeId) -> bool {
        self.peers_relay || [receiver, event.source, NodeId::SERVER].contains(&node)
    }

    pub fn forget(&mut self, is_over: impl Fn(EventId) -> bool) {
        self.lost.retain(|event, _| !is_over(*event));
    }
}

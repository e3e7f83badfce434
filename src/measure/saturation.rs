//! Which queue held up which expected delivery.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::oracle::Pair;
use crate::ids::{EventId, NodeId};
use crate::network::Meter;
use crate::protocol::Delivery;

/// A copy of an event that waited long in `holder`'s queue.
#[derive(Clone, Copy)]
struct Hold {
    holder: NodeId,
    to: NodeId,
}

/// Blames each held-up delivery on one node's queue. Only at the end is it known which queues grew.
#[derive(Default)]
pub(super) struct HoldUps {
    holds: FxHashMap<EventId, SmallVec<[Hold; 2]>>,
    blamed: FxHashMap<NodeId, u64>,
}

impl HoldUps {
    pub fn on_held(&mut self, holder: NodeId, event: EventId, to: NodeId) {
        self.holds.entry(event).or_default().push(Hold { holder, to });
    }

    #[inline]
    pub fn on_delivered(&mut self, receiver: NodeId, delivery: &Delivery) {
        if !self.holds.is_empty() {
            // A delivery names its last hop alone. An earlier one can be any held copy that fits its route.
            let on_route =
                |hold: &Hold| delivery.hops > 1 && (hold.to == NodeId::SERVER) == delivery.via_server;
            self.blame((delivery.event, receiver), on_route);
        }
    }

    /// A missed pair whose event has a held copy was still in that queue, or dropped by it.
    pub fn on_missed(&mut self, pair: Pair) {
        self.blame(pair, |_| true);
    }

    fn blame(&mut self, (event, receiver): Pair, on_route: impl Fn(&Hold) -> bool) {
        let Some(holds) = self.holds.get(&event) else { return };
        let last_hop = holds.iter().find(|hold| hold.to == receiver);
        if let Some(hold) = last_hop.or_else(|| holds.iter().find(|hold| on_route(hold))) {
            *self.blamed.entry(hold.holder).or_default() += 1;
        }
    }

    pub fn forget(&mut self, is_over: impl Fn(EventId) -> bool) {
        self.holds.retain(|event, _| !is_over(*event));
    }

    /// The deliveries held up by queues whose backlog did not grow.
    pub fn by_steady_queues(&self, meters: &[Meter]) -> u64 {
        let steady = self.blamed.iter().filter(|(holder, _)| !meters[holder.index()].backlog_grew());
        steady.map(|(_, held)| held).sum()
    }

    /// The deliveries held up by the server and by the uplinks, counting only queues whose backlog grew.
    pub fn by_growing_queues(&self, meters: &[Meter]) -> (u64, u64) {
        let growing = self.blamed.iter().filter(|(holder, _)| meters[holder.index()].backlog_grew());
        growing.fold((0, 0), |(server, uplinks), (holder, held)| match *holder {
            NodeId::SERVER => (server + held, uplinks),
            _ => (server, uplinks + held),
        })
    }
}

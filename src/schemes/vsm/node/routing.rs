//! Joins and events go greedily to the arbitrator of their position, and updates on to those who see them.

use super::VsmNode;
use crate::schemes::batch::send_updates;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::overlay::{Contact, Site};
use crate::schemes::vsm::parameters::Cx;
use crate::{NodeId, Point, Time, Update};

impl VsmNode {
    /// One greedy step towards the arbitrator of `position`, or `None` if that is this node.
    fn next_hop(
        &self,
        now: Time,
        position: Point,
        eligible: impl Fn(&Site, NodeId) -> bool,
    ) -> Option<NodeId> {
        let next = match self.my_aggregator() {
            Some(aggregator) => aggregator,
            None => self.overlay.nearest(now, position, eligible)?.1,
        };
        (next != self.id).then_some(next)
    }

    pub(super) fn on_join(&mut self, cx: &mut Cx<'_>, newcomer: Contact, capable: bool, first_try: bool) {
        let Some(gateway) = &mut self.gateway else { return };
        if capable {
            gateway.spheres.add_capable(newcomer.arbitrator);
        }
        let recent = if first_try { gateway.admit(cx.now(), &newcomer) } else { None };
        let (position, hops_left) = (newcomer.position(), self.rules.most_hops);
        if let Some(recent) = recent
            && let Some((known, _)) = self.overlay.nearest(cx.now(), position, |_, _| true)
            && recent.position().distance_squared(position) < known.position().distance_squared(position)
        {
            cx.send(recent.arbitrator, &Message::ForwardedJoin { newcomer, hops_left });
        } else {
            self.route_join(cx, newcomer, hops_left);
        }
    }

    pub(super) fn route_join(&mut self, cx: &mut Cx<'_>, newcomer: Contact, hops_left: u16) {
        match self.next_hop(cx.now(), newcomer.position(), |site, _| site.id != newcomer.id) {
            Some(next) if hops_left > 0 => {
                cx.send(next, &Message::ForwardedJoin { newcomer, hops_left: hops_left - 1 })
            }
            _ => self.overlay.welcome(cx, newcomer),
        }
    }

    pub(super) fn route_event(&mut self, cx: &mut Cx<'_>, from: NodeId, update: Update, hops_left: u16) {
        // Two that each think the other nearer are both near enough to know who sees it.
        let is_not_back = |_: &Site, arbitrator| arbitrator != from || arbitrator == self.id;
        match self.next_hop(cx.now(), update.effect().centre, is_not_back) {
            Some(next) if hops_left > 0 => {
                send_updates(cx, [next], &[update], &Message::Event { update, hops_left: hops_left - 1 })
            }
            _ => self.bucket.add(cx, &self.rules, update),
        }
    }

    pub(super) fn process_bucket(&mut self, cx: &mut Cx<'_>) {
        let updates = self.bucket.process(cx, &self.rules, &self.overlay);
        self.deliver(cx, &updates, false);
    }

    /// Hands updates to this node's own player and clients. `filtered` says that one of them sees each.
    pub(super) fn deliver(&mut self, cx: &mut Cx<'_>, updates: &[Update], filtered: bool) {
        let has_clients = self.aggregator.relay(updates);
        let Some(peer) = self.peer.as_mut().filter(|_| !self.has_left) else { return };
        let sees_all = filtered && !has_clients;
        for &update in updates {
            if sees_all || peer.avatar.may_see(&self.rules, update.effect(), cx.now()) {
                peer.deliver(cx, update);
            }
        }
    }
}

//! All that the keeping of objects needs from the rest of its node: the network, and the map of the cells.

use super::Policy;
use super::message::StateMessage;
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::protocol::{Object, ObjectId};
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::overlay::{Overlay, SiteId};
use crate::schemes::vsm::rules::Rules;
use crate::units::Time;

pub(crate) struct Office<'a, 'c> {
    pub cx: &'a mut Cx<'c>,
    pub overlay: &'a Overlay,
    pub rules: &'a Rules,
    pub policy: &'a Policy,
    /// The node that this one is a ward of.
    pub aggregator: Option<NodeId>,
    /// This node's backup aggregator.
    pub deputy: Option<NodeId>,
    /// What this node has sent to itself.
    pub loopback: Vec<StateMessage>,
}

impl Office<'_, '_> {
    pub(super) fn now(&self) -> Time {
        self.cx.now()
    }

    pub(super) fn me(&self) -> NodeId {
        self.cx.id()
    }

    pub(super) fn send(&mut self, to: NodeId, message: StateMessage) {
        if to == self.me() {
            self.loopback.push(message);
        } else if message.is_reliable() {
            self.cx.send_reliable(to, &Message::State(Box::new(message)));
        } else {
            self.cx.send(to, &Message::State(Box::new(message)));
        }
    }

    /// One step towards the node that should own the object, which may be this one.
    pub(super) fn next_hop(&self, object: ObjectId, spot: Point) -> NodeId {
        let nearest = || self.overlay.nearest(self.now(), spot, |_, _| true).map(|(_, host)| host);
        match object.player() {
            Some(player) => self.arbitrator_of(player),
            None => self.aggregator.or_else(nearest).unwrap_or(self.me()),
        }
    }

    /// An avatar belongs with its player's cell. The player itself always knows who has that.
    pub(super) fn arbitrator_of(&self, player: NodeId) -> NodeId {
        self.aggregator.filter(|_| player == self.me()).or_else(|| self.host_of(player)).unwrap_or(player)
    }

    /// The arbitrator that has lately reported this player.
    pub(super) fn host_of(&self, player: NodeId) -> Option<NodeId> {
        let site = SiteId::of_peer(player);
        self.overlay.contacts(self.now()).find(|contact| contact.id == site).map(|contact| contact.host)
    }

    /// Avatars move by the overlay's position reports, not by events.
    pub(super) fn spot_of(&self, object: &Object) -> Point {
        let site = object.id.player().and_then(|player| self.overlay.site(SiteId::of_peer(player)));
        site.map_or(object.position, |site| site.position())
    }

    /// The other arbitrators with a peer that sees the spot, some of them twice.
    pub(super) fn watchers(&self, spot: Point) -> impl Iterator<Item = NodeId> {
        self.overlay.hosts_seeing(self.now(), Circle::new(spot, Default::default()), NodeId::SERVER)
    }

    /// This node's wards that see the spot.
    pub(super) fn wards_seeing(&self, spot: Point) -> impl Iterator<Item = NodeId> {
        let (me, spot) = (self.me(), Circle::new(spot, Default::default()));
        let own = self.overlay.sites().take_while(move |(_, host)| *host == me);
        own.filter(move |(site, _)| self.rules.may_see(site, spot, self.now()))
            .filter_map(move |(site, _)| site.id.peer().filter(|peer| *peer != me))
    }

    /// The deputy of an aggregator, or else a neighbour at random.
    pub(super) fn pick_backup(&mut self, avoid: &[NodeId]) -> Option<NodeId> {
        let me = self.me();
        let neighbours = self.overlay.contacts(self.now()).map(|contact| contact.host).chain(self.aggregator);
        let fit: Vec<_> =
            neighbours.filter(|host| ![me, NodeId::SERVER].contains(host) && !avoid.contains(host)).collect();
        let deputy = self.deputy.filter(|deputy| !avoid.contains(deputy));
        deputy.or_else(|| fit.get(self.cx.rng().below(fit.len() as u64) as usize).copied())
    }
}

//! All that state management needs from the rest of its node: the network, and the map of the cells.

use super::message::{Operation, Request, StateMessage};
use super::timeouts::Timeouts;
use crate::objects::{Event, GroupId, Object, ObjectId, Report};
use crate::schemes::vsm::overlay::{Overlay, SiteId};
use crate::schemes::vsm::rules::Rules;
use crate::{Circle, Context, Length, NodeId, Point, Rng, Scheme, Span, Time};

/// The calls on a [`Context`] that are needed here. It hides the scheme's type, of which this module knows nothing.
pub(crate) trait Runtime {
    fn send(&mut self, to: NodeId, message: StateMessage);
    fn backlog(&self) -> Span;
    fn rng(&mut self) -> &mut Rng;
    fn record(&mut self, ledger: GroupId, report: Report);
}

impl<S: Scheme<Message: From<StateMessage>>> Runtime for Context<'_, S> {
    fn send(&mut self, to: NodeId, message: StateMessage) {
        if message.is_reliable() {
            Context::send_reliable(self, to, &message.into());
        } else {
            Context::send(self, to, &message.into());
        }
    }

    fn backlog(&self) -> Span {
        Context::backlog(self)
    }

    fn rng(&mut self) -> &mut Rng {
        Context::rng(self)
    }

    fn record(&mut self, ledger: GroupId, report: Report) {
        Context::report_objects(self, ledger, report);
    }
}

/// Lasts for one call on the node.
pub(crate) struct StateContext<'a> {
    pub now: Time,
    pub id: NodeId,
    pub runtime: &'a mut dyn Runtime,
    pub overlay: &'a Overlay,
    pub rules: &'a Rules,
    pub timeouts: &'a mut Timeouts,
    /// Whether this node's player has gone.
    pub is_leaving: bool,
    /// The node that this one is a client of.
    pub aggregator: Option<NodeId>,
    /// If this node is an aggregator.
    pub backup_aggregator: Option<NodeId>,
    /// What this node has sent to itself.
    pub loopback: Vec<StateMessage>,
}

impl StateContext<'_> {
    pub(super) fn now(&self) -> Time {
        self.now
    }

    pub(super) fn id(&self) -> NodeId {
        self.id
    }

    pub(super) fn backlog(&self) -> Span {
        self.runtime.backlog()
    }

    pub(super) fn rng(&mut self) -> &mut Rng {
        self.runtime.rng()
    }

    pub(super) fn record(&mut self, ledger: GroupId, report: Report) {
        self.runtime.record(ledger, report);
    }

    pub(super) fn send(&mut self, to: NodeId, message: StateMessage) {
        if to == self.id {
            return self.loopback.push(message);
        }
        match message {
            StateMessage::Request(request) if to == NodeId::SERVER && self.rules.gateway_may_restart => {
                self.runtime.send(to, StateMessage::DatedRequest(request, self.now))
            }
            message => self.runtime.send(to, message),
        }
    }

    pub(super) fn request(&self, event: Event) -> Request {
        Request { operation: Operation::Event(event), expires: self.now + self.timeouts.request() }
    }

    /// One step towards the node that should own the object, which may be this one.
    pub(super) fn next_hop(&self, object: ObjectId, position: Point) -> NodeId {
        if let Some(player) = object.player() {
            return self.arbitrator_of(player);
        }
        if let Some(aggregator) = self.aggregator {
            return aggregator;
        }
        self.overlay.nearest(self.now, position, |_, _| true).map_or(self.id, |(_, arbitrator)| arbitrator)
    }

    /// An avatar belongs with its player's cell. The player itself always knows who has that.
    pub(super) fn arbitrator_of(&self, player: NodeId) -> NodeId {
        match self.aggregator {
            Some(aggregator) if player == self.id => aggregator,
            _ => self.reported_arbitrator(player).unwrap_or(player),
        }
    }

    /// The arbitrator that has lately reported this player.
    pub(super) fn reported_arbitrator(&self, player: NodeId) -> Option<NodeId> {
        let site = SiteId::of_peer(player);
        self.overlay.contacts(self.now).find(|contact| contact.id == site).map(|contact| contact.arbitrator)
    }

    /// Avatars move by the overlay's position reports, not by events.
    pub(super) fn position_of(&self, object: &Object) -> Point {
        let site = object.id.player().and_then(|player| self.overlay.site(SiteId::of_peer(player)));
        site.map_or(object.position, |site| site.position())
    }

    /// The other arbitrators with a peer that sees the position, some of them twice.
    pub(super) fn arbitrators_seeing(&self, position: Point) -> impl Iterator<Item = NodeId> {
        self.overlay.arbitrators_near(self.now, Circle::new(position, Length::ZERO))
    }

    /// This node's clients that see the position.
    pub(super) fn clients_seeing(&self, position: Point) -> impl Iterator<Item = NodeId> {
        let effect = Circle::new(position, Length::ZERO);
        let own = self.overlay.sites().take_while(|(_, arbitrator)| *arbitrator == self.id);
        let seeing = own.filter(move |(site, _)| site.may_be_near(self.rules, effect, self.now));
        seeing.filter_map(|(site, _)| site.id.peer()).filter(|&peer| peer != self.id)
    }

    /// As many as it is to have: an aggregator's backup aggregator, and neighbours at random.
    pub(super) fn pick_backups(&mut self, avoid: &[NodeId]) -> Option<Vec<NodeId>> {
        let is_fit = |node: &NodeId| *node != self.id && *node != NodeId::SERVER && !avoid.contains(node);
        let mut picked = Vec::from_iter(self.backup_aggregator.filter(is_fit));
        let neighbours = self.overlay.contacts(self.now).map(|contact| contact.arbitrator);
        let mut candidates: Vec<_> = neighbours.chain(self.aggregator).filter(is_fit).collect();
        while picked.len() < self.timeouts.parameters.backups {
            candidates.retain(|candidate| !picked.contains(candidate));
            let choice = self.runtime.rng().below(candidates.len() as u64);
            picked.push(*candidates.get(choice as usize)?);
        }
        Some(picked)
    }
}

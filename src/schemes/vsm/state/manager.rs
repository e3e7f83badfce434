//! Routes requests and offers towards their objects, and hands every other message to the part that it is for.

use std::collections::BTreeMap;

use super::backups::Backups;
use super::context::StateContext;
use super::ledger::{Input, Ledger};
use super::message::{Offer, Operation, Request, StateMessage, ToBackup};
use super::ownership::{OwnerRegistry, Ownership};
use super::replicas::Replicas;
use crate::objects::{Event, GroupId, Object, ObjectId, Report};
use crate::{NodeId, Point};

/// One node's part in keeping the objects. A node that has never heard of one has none.
#[derive(Default)]
pub(crate) struct StateManager {
    ledgers: Vec<Ledger>,
    ledgers_created: u32,
    backups: Backups,
    replicas: Replicas,
    /// Events for this node's objects, until the end of the bucket.
    bucket: Vec<Request>,
    /// Requests whose object should be here and is not, until the next tick.
    deferred: Vec<Request>,
    /// Only the gateway's is used.
    registry: OwnerRegistry,
}

impl StateManager {
    /// An event from this node's player, or one of the objects that the server starts with.
    pub fn on_event(&mut self, cx: &mut StateContext<'_>, event: Event) {
        let now = cx.now();
        match event {
            Event::Create(avatar) if avatar.id.player().is_some() => {
                self.create_ledger(cx, Some(avatar));
            }
            _ if cx.id() == NodeId::SERVER => {
                self.ledger_for_new_objects(cx).enqueue(Input::Request(Request::of(now, event)));
            }
            _ => self.route(cx, cx.id(), Request::of(now, event), false),
        }
    }

    pub fn on_message(&mut self, cx: &mut StateContext<'_>, from: NodeId, message: StateMessage) {
        match message {
            StateMessage::Request(request) => self.route(cx, from, request, false),
            StateMessage::Offer(offer) => self.on_offer(cx, from, offer),
            StateMessage::Transaction(message) => {
                if let Some(ledger) = self.ledgers.iter_mut().rfind(|it| it.answers_for(message.to)) {
                    ledger.enqueue(Input::Transaction(message));
                }
            }
            StateMessage::Versions(versions) => self.replicas.on_versions(cx, versions),
            StateMessage::ToBackup(ownership, message) => self.backups.on_message(cx, ownership, message),
            StateMessage::ToOwner(ownership, message) => {
                match self.ledgers.iter_mut().find(|ledger| ledger.has_use_for(ownership)) {
                    Some(ledger) => ledger.on_backup_message(cx, ownership, message),
                    None => cx.send(from, StateMessage::ToBackup(ownership, ToBackup::Discard)),
                }
            }
            StateMessage::Swap { from: old, to: new } => self.on_swap(cx, from, old, new),
            StateMessage::Locate(id) => self.send_entry(cx, from, id),
            StateMessage::Entry(id, entry) => self.on_entry(cx, id, entry),
        }
    }

    fn on_swap(&mut self, cx: &mut StateContext<'_>, from: NodeId, old: Ownership, new: Option<Ownership>) {
        let is_swapped = self.registry.swap(old, new);
        if is_swapped && let Some(new) = new {
            cx.record(old.ledger, Report::KeptBy([new.owner, new.backup]));
        }
        self.send_entry(cx, from, old.ledger);
    }

    fn send_entry(&self, cx: &mut StateContext<'_>, to: NodeId, id: GroupId) {
        cx.send(to, StateMessage::Entry(id, self.registry.entry(id)));
    }

    fn on_entry(&mut self, cx: &mut StateContext<'_>, id: GroupId, entry: Option<Ownership>) {
        // A node can be a replaced owner and the next one at once, and must stop being the first before it goes on.
        for ledger in self.ledgers.iter_mut().filter(|ledger| ledger.id() == id) {
            ledger.give_up_if_replaced(cx, entry);
        }
        self.ledgers.retain(|ledger| !ledger.is_gone());
        for ledger in &mut self.ledgers {
            if let Some(entry) = entry {
                ledger.accept(cx, entry);
            }
            ledger.on_located(cx.now(), id, entry);
        }
    }

    fn create_ledger(&mut self, cx: &mut StateContext<'_>, avatar: Option<Object>) -> &mut Ledger {
        let id = GroupId { founder: cx.id(), generation: self.ledgers_created };
        self.ledgers_created += 1;
        let at = self.ledgers.len();
        self.ledgers.push(Ledger::create(cx, id, avatar));
        &mut self.ledgers[at]
    }

    fn ledger_for_new_objects(&mut self, cx: &mut StateContext<'_>) -> &mut Ledger {
        match self.ledgers.iter().position(Ledger::takes_new_objects) {
            Some(at) => &mut self.ledgers[at],
            None => self.create_ledger(cx, None),
        }
    }

    /// One step towards the node that has, or should have, the object that an operation is for.
    fn next_hop(&self, cx: &StateContext<'_>, operation: &Operation) -> NodeId {
        match operation {
            Operation::Lock { trade, .. } => cx.arbitrator_of(trade.seller),
            Operation::Event(Event::Trade(trade)) => cx.arbitrator_of(trade.buyer),
            Operation::Event(Event::Create(object)) => cx.next_hop(object.id, object.position),
            Operation::Event(Event::Change { target, spot, .. }) => {
                let position = self.replicas.get(*target).map_or(*spot, |replica| replica.position);
                cx.next_hop(*target, position)
            }
        }
    }

    fn route(&mut self, cx: &mut StateContext<'_>, from: NodeId, request: Request, bucket_ends: bool) {
        if cx.now() >= request.expires {
            return;
        }
        let target = request.operation.target();
        let holder = target.and_then(|target| self.ledgers.iter().rposition(|it| it.holds(target)));
        if holder.is_none() {
            let next = self.next_hop(cx, &request.operation);
            if next != cx.id() && next != from {
                return cx.send(next, StateMessage::Request(request));
            }
            // It would only go back, or its object has yet to arrive.
            if next != cx.id() || target.is_some() {
                return self.deferred.push(request);
            }
        }
        if !bucket_ends && matches!(request.operation, Operation::Event(_)) {
            return self.bucket.push(request);
        }
        let ledger = match holder {
            Some(at) => &mut self.ledgers[at],
            None => self.ledger_for_new_objects(cx),
        };
        ledger.enqueue(Input::Request(request));
    }

    /// Takes what is in this node's cells, and passes the rest on.
    fn on_offer(&mut self, cx: &mut StateContext<'_>, from: NodeId, offer: Offer) {
        if cx.now() >= offer.expires {
            return;
        }
        let mut parts: BTreeMap<NodeId, Vec<(ObjectId, Point)>> = BTreeMap::new();
        for &(id, position) in &offer.objects {
            let next = if offer.is_orphaned { NodeId::SERVER } else { cx.next_hop(id, position) };
            parts.entry(next).or_default().push((id, position));
        }
        for (next, objects) in parts {
            let part = Offer { objects, ..offer };
            if next == cx.id() {
                let replicas =
                    part.objects.iter().filter_map(|&(id, _)| self.replicas.get(id)).cloned().collect();
                self.ledger_for_new_objects(cx).enqueue(Input::Offer(part, replicas));
            } else if next != from {
                cx.send(next, StateMessage::Offer(part));
            }
        }
    }

    pub fn waits_for_bucket(&self) -> bool {
        !self.bucket.is_empty() || self.replicas.waits_for_bucket()
    }

    pub fn on_bucket(&mut self, cx: &mut StateContext<'_>) {
        for request in std::mem::take(&mut self.bucket) {
            self.route(cx, cx.id(), request, true);
        }
        self.replicas.serve_clients(cx);
    }

    pub fn on_tick(&mut self, cx: &mut StateContext<'_>) {
        for ledger in &mut self.ledgers {
            ledger.on_tick(cx);
        }
        self.replicas.expire(cx.now());
        for request in std::mem::take(&mut self.deferred) {
            self.route(cx, cx.id(), request, false);
        }
    }

    pub fn on_leave(&mut self, cx: &mut StateContext<'_>) {
        for ledger in self.ledgers.drain(..) {
            ledger.tell_backups(cx, || ToBackup::Leaving);
        }
        std::mem::take(&mut self.backups).leave(cx);
    }

    /// Does all that the last call has made possible.
    pub fn follow_up(&mut self, cx: &mut StateContext<'_>) {
        self.ledgers.extend(self.backups.claim_due(cx));
        loop {
            for ledger in &mut self.ledgers {
                ledger.run(cx);
            }
            if cx.loopback.is_empty() {
                return;
            }
            for message in std::mem::take(&mut cx.loopback) {
                self.on_message(cx, cx.id(), message);
            }
        }
    }
}

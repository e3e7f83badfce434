//! Routes requests and offers towards their objects, and hands every other message to the part that it is for.

use std::collections::BTreeMap;

use super::backups::Backups;
use super::contents::Edit;
use super::context::StateContext;
use super::ledger::{Input, Ledger};
use super::message::{Offer, Operation, Request, StateMessage, ToBackup, ToOwner};
use super::ownership::{Answer, OwnerRegistry, Ownership};
use super::replicas::Replicas;
use crate::objects::{Event, GroupId, Object, ObjectId, Report};
use crate::{NodeId, Point, Time};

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
    /// Who last offered each avatar that belongs here, and until when that is believed. A trade can hold one there.
    whereabouts: BTreeMap<ObjectId, (NodeId, Time)>,
    /// Only the gateway's is used.
    registry: OwnerRegistry,
}

impl StateManager {
    /// The server's. It numbers its ledgers from the clock, so that none is taken for one of its former ones.
    pub fn after_restart(now: Time) -> Self {
        let ledgers_created = now.since_start().as_millis_f64() as u32;
        Self { ledgers_created, registry: OwnerRegistry::after_restart(now), ..Self::default() }
    }

    /// An event from this node's player, or one of the objects that the server starts with.
    pub fn on_event(&mut self, cx: &mut StateContext<'_>, event: Event) {
        match event {
            Event::Create(avatar) if avatar.id.player().is_some() => {
                self.create_ledger(cx, Some(avatar));
            }
            _ if cx.id() == NodeId::SERVER => {
                let request = cx.request(event);
                self.ledger_for_new_objects(cx).enqueue(Input::Request(request));
            }
            _ => self.route(cx, cx.id(), cx.request(event), false),
        }
    }

    pub fn on_message(&mut self, cx: &mut StateContext<'_>, from: NodeId, message: StateMessage) {
        match message {
            // A leaver takes on nothing new.
            StateMessage::Request(_) | StateMessage::Offer(_) | StateMessage::Versions(_)
                if cx.is_leaving => {}
            StateMessage::Request(request) => self.route(cx, from, request, false),
            StateMessage::DatedRequest(_, sent) if sent < self.registry.started => {}
            StateMessage::DatedRequest(request, _) => self.route(cx, from, request, false),
            StateMessage::Offer(offer) => self.on_offer(cx, from, offer),
            StateMessage::Transaction(message) => {
                if let Some(ledger) = self.ledgers.iter_mut().rfind(|it| it.answers_for(message.to)) {
                    ledger.enqueue(Input::Transaction(message));
                }
            }
            StateMessage::Versions(versions) => self.replicas.on_versions(cx, versions),
            StateMessage::ToBackup(ownership, message) => self.backups.on_message(cx, ownership, message),
            StateMessage::ToOwner(ownership, message) => {
                if let ToOwner::Alive(sent) = message {
                    cx.timeouts.note_round_trip(cx.now() - sent);
                }
                match self.ledgers.iter_mut().find(|ledger| ledger.has_use_for(ownership)) {
                    Some(ledger) => ledger.on_backup_message(cx, from, ownership, message),
                    None => cx.send(from, StateMessage::ToBackup(ownership, ToBackup::Discard)),
                }
            }
            StateMessage::Swap { from: Ownership { ledger, .. }, .. } | StateMessage::Locate(ledger)
                if !self.registry.knows(ledger) =>
            {
                cx.send(from, StateMessage::Unknown(ledger, self.registry.started))
            }
            StateMessage::Swap { from: old, to: new, contents } => self.on_swap(cx, from, old, new, contents),
            StateMessage::Vetoed(ownership) => {
                self.ledgers.iter_mut().for_each(|ledger| ledger.on_vetoed(cx, ownership));
                self.ledgers.retain(|ledger| !ledger.is_gone());
            }
            StateMessage::Locate(id) => self.send_entry(cx, from, id),
            StateMessage::Entry(id, entry) => self.on_entry(cx, id, entry),
            StateMessage::Unknown(id, restarted) => {
                self.ledgers.iter_mut().for_each(|ledger| ledger.on_unknown(cx, id, restarted));
                self.ledgers.retain(|ledger| !ledger.is_gone());
            }
            StateMessage::Vouch { restarted, .. } if restarted != self.registry.started => {}
            StateMessage::Vouch { ownership, keepers, .. } => {
                self.registry.vouch(ownership, keepers);
                if self.registry.knows(ownership.ledger) {
                    self.send_entry(cx, from, ownership.ledger);
                }
            }
        }
    }

    fn on_swap(
        &mut self,
        cx: &mut StateContext<'_>,
        from: NodeId,
        old: Ownership,
        new: Option<Ownership>,
        contents: Option<Vec<Edit>>,
    ) {
        let answer = self.registry.swap(old, new, cx.timeouts.parameters.fencing);
        if let Answer::Vetoed(ownership) = answer {
            return cx.send(from, StateMessage::Vetoed(ownership));
        }
        if answer == Answer::Granted {
            self.backups.discard(old);
        }
        if let Some(new) = new.filter(|_| answer == Answer::Granted) {
            cx.record(old.ledger, Report::KeptBy(new.keepers().collect()));
            match contents {
                Some(edits) if new.owner == NodeId::SERVER => {
                    self.ledgers.push(Ledger::inherit(cx, new, edits))
                }
                Some(edits) => self.backups.keep(cx, new, edits),
                None => {}
            }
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
                ledger.on_entry(cx, entry);
            }
            ledger.on_located(cx.now(), id, entry);
        }
    }

    fn create_ledger(&mut self, cx: &mut StateContext<'_>, avatar: Option<Object>) -> &mut Ledger {
        let id = GroupId { founder: cx.id(), generation: self.ledgers_created };
        self.ledgers_created += 1;
        if cx.id() == NodeId::SERVER {
            self.registry.vouch(Ownership::initial(id), [NodeId::SERVER]);
        }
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
            let elsewhere =
                target.and_then(|target| self.whereabouts.get(&target)).filter(|_| next == cx.id());
            let next = elsewhere.map_or(next, |(node, _)| *node);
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
                let avatars = part.objects.iter().filter(|(id, _)| id.player().is_some());
                self.whereabouts
                    .extend(avatars.map(|(id, _)| (*id, (offer.coordinator.owner, offer.expires))));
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
        self.whereabouts.retain(|_, (_, until)| *until > cx.now());
        for request in std::mem::take(&mut self.deferred) {
            self.route(cx, cx.id(), request, false);
        }
    }

    pub fn on_leave(&mut self, cx: &mut StateContext<'_>) {
        self.bucket.clear();
        self.deferred.clear();
        self.backups.announce_leaving(cx);
    }

    /// Whether anything would be lost with this node.
    pub fn keeps_anything(&self) -> bool {
        !self.ledgers.is_empty() || !self.backups.is_empty()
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

//! Shared objects: each is owned by the arbitrator of its cell, and survives that node's crash. docs/objects.md
//! gives the protocol and why it is safe.

mod backups;
mod book;
mod custody;
mod ledger;
mod message;
mod office;
mod policy;
mod replicas;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::backups::Backups;
use self::custody::{Custody, Register};
use self::ledger::{Input, Ledger};
pub(super) use self::message::StateMessage;
use self::message::{Offer, Request, ToBackup, Wish};
pub(super) use self::office::Office;
pub(super) use self::policy::Policy;
use self::replicas::Replicas;
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::protocol::{Event, Fact, LedgerId, Object, ObjectId};

/// One node's part in keeping the objects. A node that has never heard of one has no steward.
#[derive(Default)]
pub(super) struct Steward {
    ledgers: Vec<Ledger>,
    founded: u32,
    backups: Backups,
    replicas: Replicas,
    /// Events for this node's objects, until the end of the bucket.
    bucket: Vec<Request>,
    /// Requests whose object should be here and is not, until the next tick.
    strays: Vec<Request>,
    /// Only the gateway's is used.
    register: Register,
}

impl Steward {
    /// An event from this node's player, or one of the objects that the server starts with.
    pub fn on_event(&mut self, office: &mut Office<'_, '_>, event: Event) {
        let now = office.now();
        match event {
            Event::Create(avatar) if avatar.id.player().is_some() => _ = self.found(office, Some(avatar)),
            _ if office.me() == NodeId::SERVER => {
                self.home(office).take(Input::Request(Request::of(now, event)))
            }
            _ => self.route(office, office.me(), Request::of(now, event), false),
        }
    }

    pub fn on_message(&mut self, office: &mut Office<'_, '_>, from: NodeId, message: StateMessage) {
        match message {
            StateMessage::Request(request) => self.route(office, from, request, false),
            StateMessage::Offer(offer) => self.on_offer(office, from, offer),
            StateMessage::Letter(letter) => {
                if let Some(ledger) = self.ledgers.iter_mut().rfind(|it| it.answers_for(letter.to)) {
                    ledger.take(Input::Letter(letter));
                }
            }
            StateMessage::Shown(seen) => self.replicas.on_shown(office, seen),
            StateMessage::ToBackup(custody, message) => self.backups.on_message(office, custody, message),
            StateMessage::ToOwner(custody, message) => {
                match self.ledgers.iter_mut().find(|ledger| ledger.has_use_for(custody)) {
                    Some(ledger) => ledger.on_backup_message(office, custody, message),
                    None => office.send(from, StateMessage::ToBackup(custody, ToBackup::Discard)),
                }
            }
            StateMessage::Swap { from: old, to } => {
                if let (true, Some(new)) = (self.register.swap(old, to), to) {
                    office.cx.record(old.ledger, Fact::KeptBy([new.owner, new.backup]));
                }
                office.send(from, StateMessage::Entry(old.ledger, self.register.entry(old.ledger)));
            }
            StateMessage::Locate(id) => office.send(from, StateMessage::Entry(id, self.register.entry(id))),
            StateMessage::Entry(id, entry) => self.on_entry(office, id, entry),
        }
    }

    fn on_entry(&mut self, office: &mut Office<'_, '_>, id: LedgerId, entry: Option<Custody>) {
        // A node can be a replaced owner and the next one at once, and must stop being the first before it goes on.
        self.ledgers.iter_mut().filter(|it| it.id() == id).for_each(|it| it.yield_to(office, entry));
        self.ledgers.retain(|ledger| !ledger.is_gone());
        for ledger in &mut self.ledgers {
            entry.into_iter().for_each(|entry| ledger.accept(office, entry));
            ledger.on_located(office.now(), id, entry);
        }
    }

    fn found(&mut self, office: &mut Office<'_, '_>, avatar: Option<Object>) -> usize {
        let id = LedgerId { founder: office.me(), generation: self.founded };
        self.founded += 1;
        self.ledgers.push(Ledger::found(office, id, avatar));
        self.ledgers.len() - 1
    }

    fn home(&mut self, office: &mut Office<'_, '_>) -> &mut Ledger {
        let at = self.ledgers.iter().position(Ledger::is_home).unwrap_or_else(|| self.found(office, None));
        &mut self.ledgers[at]
    }

    /// One step towards the node that has, or should have, the object that a wish is for.
    fn next_hop(&self, office: &Office<'_, '_>, wish: &Wish) -> NodeId {
        match wish {
            Wish::Lock { trade, .. } => office.arbitrator_of(trade.seller),
            Wish::Event(event) => match event {
                Event::Trade(trade) => office.arbitrator_of(trade.buyer),
                Event::Create(object) => office.next_hop(object.id, object.position),
                Event::Change { target, spot, .. } => {
                    office.next_hop(*target, self.replicas.get(*target).map_or(*spot, |it| it.position))
                }
            },
        }
    }

    fn route(&mut self, office: &mut Office<'_, '_>, from: NodeId, request: Request, bucket_ends: bool) {
        if office.now() >= request.expires {
            return;
        }
        let target = request.wish.target();
        let holder = target.and_then(|target| self.ledgers.iter().rposition(|it| it.holds(target)));
        let next = holder.map_or_else(|| self.next_hop(office, &request.wish), |_| office.me());
        if next != office.me() && next != from {
            office.send(next, StateMessage::Request(request));
        } else if next != office.me() || holder.is_none() && target.is_some() {
            self.strays.push(request);
        } else if !bucket_ends && matches!(request.wish, Wish::Event(_)) {
            self.bucket.push(request);
        } else if let Some(at) = holder {
            self.ledgers[at].take(Input::Request(request));
        } else {
            self.home(office).take(Input::Request(request));
        }
    }

    /// Takes what is in this node's cells, and passes the rest on.
    fn on_offer(&mut self, office: &mut Office<'_, '_>, from: NodeId, offer: Offer) {
        let mut parts: BTreeMap<NodeId, Vec<(ObjectId, Point)>> = BTreeMap::new();
        for &(id, spot) in offer.objects.iter().filter(|_| office.now() < offer.expires) {
            let next = if offer.parks { NodeId::SERVER } else { office.next_hop(id, spot) };
            parts.entry(next).or_default().push((id, spot));
        }
        for (next, objects) in parts {
            let part = Offer { objects, ..offer };
            if next == office.me() {
                let replicas =
                    part.objects.iter().filter_map(|it| self.replicas.get(it.0)).cloned().collect();
                self.home(office).take(Input::Offer(part, replicas));
            } else if next != from {
                office.send(next, StateMessage::Offer(part));
            }
        }
    }

    /// Whether something waits for the end of the bucket.
    pub fn has_news(&self) -> bool {
        !self.bucket.is_empty() || self.replicas.has_news_for_wards()
    }

    pub fn on_bucket(&mut self, office: &mut Office<'_, '_>) {
        std::mem::take(&mut self.bucket).into_iter().for_each(|it| self.route(office, office.me(), it, true));
        self.replicas.serve_wards(office);
    }

    pub fn on_tick(&mut self, office: &mut Office<'_, '_>) {
        self.ledgers.iter_mut().for_each(|ledger| ledger.on_tick(office));
        self.replicas.expire(office.now());
        std::mem::take(&mut self.strays)
            .into_iter()
            .for_each(|it| self.route(office, office.me(), it, false));
    }

    pub fn on_leave(&mut self, office: &mut Office<'_, '_>) {
        self.ledgers.drain(..).for_each(|ledger| ledger.tell_backups(office, || ToBackup::Abdicate));
        std::mem::take(&mut self.backups).resign(office);
    }

    /// Does all that the last call has made possible.
    pub fn follow_up(&mut self, office: &mut Office<'_, '_>) {
        self.ledgers.extend(self.backups.claim_due(office));
        loop {
            self.ledgers.iter_mut().for_each(|ledger| ledger.run(office));
            if office.loopback.is_empty() {
                return;
            }
            for message in std::mem::take(&mut office.loopback) {
                self.on_message(office, office.me(), message);
            }
        }
    }
}

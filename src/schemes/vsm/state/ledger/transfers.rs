//! Handing objects to the arbitrator of the cell that they are in.

use std::collections::BTreeMap;

use super::Ledger;
use super::status::Origin;
use super::timers::{Misplaced, STANDING_OFFERS};
use crate::objects::{Object, ObjectId};
use crate::schemes::vsm::state::contents::{Edit, Terms};
use crate::schemes::vsm::state::context::StateContext;
use crate::schemes::vsm::state::message::{OBJECTS_PER_DATAGRAM, Offer, StateMessage};
use crate::schemes::vsm::state::nonce::Nonce;
use crate::{NodeId, Point, Span, Time};

/// An object on a border would otherwise go to and fro.
const TRANSFER_DELAY: Span = Span::from_millis(500);
/// An avatar whose player has not taken it for so many time-outs goes to the server. The player may only be slow.
const TIMEOUTS_PER_AVATAR: u64 = 10;
/// Handing over waits for a shorter queue at the uplink, and is spread over the ticks.
const CONGESTED: Span = Span::from_millis(250);
const OFFERS_PER_TICK: usize = 32;
/// A peer leaves further objects where they are, so that its ledger always fits into one reliable message.
const MOST_OBJECTS: usize = 5000;

/// Objects with the same one share an offer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Destination {
    node: NodeId,
    is_orphaned: bool,
}

impl Destination {
    fn of(
        cx: &StateContext<'_>,
        object: &Misplaced,
        next_hop: NodeId,
        [is_avatar, is_taken_over]: [bool; 2],
    ) -> Self {
        let is_orphaned = match cx.id() {
            // So that a ledger that it has taken over can retire.
            NodeId::SERVER => is_avatar && is_taken_over,
            _ => cx.now() - object.located > cx.timeouts.takeover() * TIMEOUTS_PER_AVATAR,
        };
        Self { node: if is_orphaned { NodeId::SERVER } else { next_hop }, is_orphaned }
    }
}

impl Ledger {
    pub(super) fn make_offers(&mut self, cx: &mut StateContext<'_>) {
        let mut offers_made = 0;
        for (destination, objects) in self.find_misplaced(cx) {
            for part in objects.chunks(OBJECTS_PER_DATAGRAM) {
                if offers_made == OFFERS_PER_TICK || cx.backlog() > CONGESTED {
                    return;
                }
                self.send_offer(cx, destination, part);
                offers_made += 1;
            }
        }
    }

    /// Notes which objects belong elsewhere, and returns those that are due to be offered.
    fn find_misplaced(&mut self, cx: &StateContext<'_>) -> BTreeMap<Destination, Vec<(ObjectId, Point)>> {
        let now = cx.now();
        let is_taken_over = self.origin == Origin::TakenOver;
        let mut earlier = std::mem::take(&mut self.misplaced);
        let mut due: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for object in self.contents.objects.values().filter(|object| !object.is_destroyed) {
            let (id, next_hop) = (object.id, cx.next_hop(object.id, object.position));
            if next_hop == cx.id() && !is_taken_over {
                continue;
            }
            let is_urgent = is_taken_over || id.player().is_some();
            let next_offer = if is_urgent { now } else { now + TRANSFER_DELAY };
            let mut state =
                earlier.remove(&id).unwrap_or(Misplaced { located: now, offers: Vec::new(), next_offer });
            if id.player().is_none_or(|player| player == cx.id() || cx.reported_arbitrator(player).is_some())
            {
                state.located = now;
            }
            if state.next_offer <= now {
                due.entry(Destination::of(cx, &state, next_hop, [id.player().is_some(), is_taken_over]))
                    .or_default()
                    .push((id, object.position));
            }
            self.misplaced.insert(id, state);
        }
        due
    }

    fn send_offer(
        &mut self,
        cx: &mut StateContext<'_>,
        destination: Destination,
        objects: &[(ObjectId, Point)],
    ) {
        let (now, nonce) = (cx.now(), Nonce::draw(cx.rng()));
        for (id, _) in objects {
            let Some(state) = self.misplaced.get_mut(id) else { continue };
            // The server keeps the avatars of all who have gone, so it asks for each ever less often.
            let unheard = if cx.id() == NodeId::SERVER { now - state.located } else { Span::ZERO };
            state.note_offer(now, nonce, cx.timeouts.offer().max(unheard));
        }
        let offer = Offer {
            coordinator: self.ownership,
            nonce,
            objects: objects.into(),
            expires: now + cx.timeouts.offer() * STANDING_OFFERS as u64,
            is_orphaned: destination.is_orphaned,
        };
        cx.send(destination.node, StateMessage::Offer(offer));
    }

    pub(super) fn on_offer(&mut self, cx: &mut StateContext<'_>, offer: &Offer, replicas: Vec<Object>) {
        let has_room = cx.id() == NodeId::SERVER || self.contents.objects.len() < MOST_OBJECTS;
        if has_room && cx.now() < offer.expires && offer.coordinator.ledger != self.id() {
            let version = |id| replicas.iter().find(|replica| replica.id == id).map(|it| it.version);
            let objects = offer.objects.iter().map(|&(id, _)| (id, version(id))).collect();
            self.promise(cx, offer.coordinator, Terms::Transfer { offer: offer.nonce, objects }, replicas);
        }
    }

    /// Lets go of those that are still on offer. An offer is answered once, so a repeated promise gets nothing.
    pub(super) fn release(
        &mut self,
        cx: &StateContext<'_>,
        offer: Nonce,
        promised: Vec<(ObjectId, Option<u32>)>,
    ) -> Option<(Terms, Vec<Object>)> {
        let (mut released, mut whole) = (Vec::new(), Vec::new());
        for (id, replica_version) in promised {
            if !self.withdraw_offers(cx.now(), id, offer) || !self.is_free(cx, id) {
                continue;
            }
            let Some(object) = self.contents.objects.get(&id) else { continue };
            if replica_version != Some(object.version) {
                whole.push(object.clone());
            }
            self.misplaced.remove(&id);
            self.write(Edit::Remove(id));
            released.push((id, replica_version));
        }
        (!released.is_empty()).then_some((Terms::Transfer { offer, objects: released }, whole))
    }

    /// Withdraws all offers of an object if `answered` is among them, and returns whether it was.
    fn withdraw_offers(&mut self, now: Time, id: ObjectId, answered: Nonce) -> bool {
        let Some(state) = self.misplaced.get_mut(&id).filter(|state| state.offers.contains(&answered)) else {
            return false;
        };
        state.offers.clear();
        state.next_offer = now;
        true
    }

    pub(super) fn install(
        &mut self,
        given: &[(ObjectId, Option<u32>)],
        whole: Vec<Object>,
        replicas: Vec<Object>,
    ) {
        let mut at_hand: BTreeMap<_, _> = replicas.into_iter().chain(whole).map(|it| (it.id, it)).collect();
        for object in given.iter().filter_map(|(id, _)| at_hand.remove(id)) {
            self.put(object, false);
        }
    }
}

//! Handing objects to the arbitrator of the cell that they are in.

use std::collections::BTreeMap;

use super::{Ledger, Origin};
use crate::ids::NodeId;
use crate::protocol::{Object, ObjectId};
use crate::schemes::vsm::state::book::{Edit, Terms};
use crate::schemes::vsm::state::message::{Nonce, OBJECTS_PER_DATAGRAM, Offer, StateMessage};
use crate::schemes::vsm::state::office::Office;
use crate::units::{Span, Time};

/// An object on a border would otherwise go to and fro.
const HESITATION: Span = Span::from_millis(500);
/// An offer that has led to nothing is made anew after this long.
const OFFER_LIFETIME: Span = Span::from_secs(1);
/// An avatar whose player has not taken it for so many time-outs is offline, and is dropped.
const TIMEOUTS_PER_AVATAR: u64 = 10;
/// Handing over waits for a shorter queue at the uplink, and is spread over the ticks.
const CONGESTED: Span = Span::from_millis(250);
const OFFERS_PER_TICK: usize = 32;
/// A peer leaves further objects where they are, so that its book always fits into one reliable message.
const MOST_OBJECTS: usize = 5000;

/// An object that should be another ledger's.
pub(super) struct Misplaced {
    /// When it was last known to have a place in the world, which an avatar has while its player is heard of.
    wanted: Time,
    offer: Option<Nonce>,
    next_offer: Time,
}

impl Ledger {
    pub(super) fn make_offers(&mut self, office: &mut Office<'_, '_>) {
        let (now, mut earlier) = (office.now(), std::mem::take(&mut self.misplaced));
        let mut due: BTreeMap<NodeId, Vec<_>> = BTreeMap::new();
        let (is_adopted, mut offline) = (self.origin == Origin::Adopted, Vec::new());
        for object in self.book.objects.values().filter(|object| !object.is_destroyed) {
            let (id, next_hop) = (object.id, office.next_hop(object.id, object.position));
            if next_hop == office.me() && !is_adopted {
                continue;
            }
            let is_urgent = is_adopted || id.player().is_some();
            let next_offer = if is_urgent { now } else { now + HESITATION };
            let mut state = earlier.remove(&id).unwrap_or(Misplaced { wanted: now, offer: None, next_offer });
            if id.player().is_none_or(|player| player == office.me() || office.host_of(player).is_some()) {
                state.wanted = now;
            }
            let is_offline = now - state.wanted > office.policy.takeover_after * TIMEOUTS_PER_AVATAR;
            if is_offline && self.is_free(office, id) {
                offline.push(id);
            } else if state.next_offer <= now {
                due.entry(next_hop).or_default().push((id, object.position));
            }
            self.misplaced.insert(id, state);
        }
        offline.into_iter().for_each(|id| self.write(Edit::Remove(id)));
        let parcels =
            due.iter().flat_map(|(&to, all)| all.chunks(OBJECTS_PER_DATAGRAM).map(move |it| (to, it)));
        for (to, objects) in parcels.take(OFFERS_PER_TICK) {
            if office.cx.backlog() > CONGESTED {
                break;
            }
            let (nonce, expires) = (Nonce::draw(office.cx.rng()), now + OFFER_LIFETIME);
            for (id, _) in objects {
                self.misplaced.entry(*id).and_modify(|it| (it.offer, it.next_offer) = (Some(nonce), expires));
            }
            let offer = Offer { coordinator: self.custody, nonce, objects: objects.into(), expires };
            office.send(to, StateMessage::Offer(offer));
        }
    }

    pub(super) fn on_offer(&mut self, office: &mut Office<'_, '_>, offer: &Offer, replicas: Vec<Object>) {
        let has_room = office.me() == NodeId::SERVER || self.book.objects.len() < MOST_OBJECTS;
        if has_room && office.now() < offer.expires && offer.coordinator.ledger != self.id() {
            let version = |id| replicas.iter().find(|replica| replica.id == id).map(|it| it.version);
            let objects = offer.objects.iter().map(|&(id, _)| (id, version(id))).collect();
            self.promise(
                office,
                offer.coordinator,
                Terms::Transfer { offer: offer.nonce, objects },
                replicas,
            );
        }
    }

    /// Lets go of those that are still on offer. An offer is answered once, so a repeated promise gets nothing.
    pub(super) fn release(
        &mut self,
        office: &Office<'_, '_>,
        offer: Nonce,
        mut objects: Vec<(ObjectId, Option<u32>)>,
    ) -> Option<(Terms, Vec<Object>)> {
        let mut whole = Vec::new();
        objects.retain(|&(id, replica)| {
            let Some(state) = self.misplaced.get_mut(&id).filter(|it| it.offer == Some(offer)) else {
                return false;
            };
            (state.offer, state.next_offer) = (None, office.now());
            let Some(object) = self.book.objects.get(&id).filter(|_| self.is_free(office, id)) else {
                return false;
            };
            whole.extend((replica != Some(object.version)).then(|| object.clone()));
            self.misplaced.remove(&id);
            self.write(Edit::Remove(id));
            true
        });
        (!objects.is_empty()).then_some((Terms::Transfer { offer, objects }, whole))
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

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
const OFFER_PERIOD: Span = Span::from_secs(1);
/// So many stand at a time, since a slow network answers one after the next has been made.
const STANDING_OFFERS: usize = 4;
/// An avatar whose player has not taken it for so many time-outs goes to the server. The player may only be slow.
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
    /// Oldest first.
    offers: Vec<Nonce>,
    next_offer: Time,
}

impl Misplaced {
    fn note_offer(&mut self, now: Time, nonce: Nonce, pause: Span) {
        self.offers.drain(..self.offers.len().saturating_sub(STANDING_OFFERS - 1));
        self.offers.push(nonce);
        self.next_offer = now + pause;
    }
}

impl Ledger {
    pub(super) fn make_offers(&mut self, office: &mut Office<'_, '_>) {
        let (now, mut earlier) = (office.now(), std::mem::take(&mut self.misplaced));
        let mut due: BTreeMap<(NodeId, bool), Vec<_>> = BTreeMap::new();
        let (is_adopted, is_on_server) = (self.origin == Origin::Adopted, office.me() == NodeId::SERVER);
        for object in self.book.objects.values().filter(|object| !object.is_destroyed) {
            let (id, next_hop) = (object.id, office.next_hop(object.id, object.position));
            if next_hop == office.me() && !is_adopted {
                continue;
            }
            let is_urgent = is_adopted || id.player().is_some();
            let next_offer = if is_urgent { now } else { now + HESITATION };
            let mut state =
                earlier.remove(&id).unwrap_or(Misplaced { wanted: now, offers: Vec::new(), next_offer });
            if id.player().is_none_or(|player| player == office.me() || office.host_of(player).is_some()) {
                state.wanted = now;
            }
            let parks =
                !is_on_server && now - state.wanted > office.policy.takeover_after * TIMEOUTS_PER_AVATAR;
            if state.next_offer <= now {
                let to = if parks { NodeId::SERVER } else { next_hop };
                due.entry((to, parks)).or_default().push((id, object.position));
            }
            self.misplaced.insert(id, state);
        }
        let parcels =
            due.iter().flat_map(|(&to, all)| all.chunks(OBJECTS_PER_DATAGRAM).map(move |it| (to, it)));
        for ((to, parks), objects) in parcels.take(OFFERS_PER_TICK) {
            if office.cx.backlog() > CONGESTED {
                break;
            }
            let (nonce, expires) =
                (Nonce::draw(office.cx.rng()), now + OFFER_PERIOD * STANDING_OFFERS as u64);
            for (id, _) in objects {
                self.misplaced.entry(*id).and_modify(|it| {
                    // The server keeps the avatars of all who have gone, so it asks for each ever less often.
                    let unheard = if is_on_server { now - it.wanted } else { Span::ZERO };
                    it.note_offer(now, nonce, OFFER_PERIOD.max(unheard));
                });
            }
            let offer = Offer { coordinator: self.custody, nonce, objects: objects.into(), expires, parks };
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
            let Some(state) = self.misplaced.get_mut(&id).filter(|it| it.offers.contains(&offer)) else {
                return false;
            };
            (state.offers, state.next_offer) = (Vec::new(), office.now());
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

//! Updates to the arbitrators and peers that see an object, and the replicas that they leave there.

use std::collections::BTreeMap;

use super::message::{OBJECTS_PER_DATAGRAM, StateMessage};
use super::office::Office;
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::protocol::{Object, ObjectId};
use crate::units::{Span, Time};

/// A replica that is not refreshed for this long is dropped.
const LIFETIME: Span = Span::from_secs(30);

type Audience = BTreeMap<NodeId, Vec<(Object, Point)>>;

/// Sends committed versions to the arbitrators that see them, and to this node for its own player and wards.
pub(super) fn show<'o>(office: &mut Office<'_, '_>, objects: impl Iterator<Item = &'o Object>) {
    let mut audience = Audience::new();
    for object in objects {
        let spot = office.spot_of(object);
        for to in office.watchers(spot).chain([office.me()]) {
            let seen = audience.entry(to).or_default();
            if seen.last().is_none_or(|last| last.0.id != object.id) {
                seen.push((object.clone(), spot));
            }
        }
    }
    send(office, audience);
}

fn send(office: &mut Office<'_, '_>, audience: Audience) {
    for (to, seen) in audience {
        seen.chunks(OBJECTS_PER_DATAGRAM).for_each(|part| office.send(to, StateMessage::Shown(part.into())));
    }
}

#[derive(Default)]
pub(super) struct Replicas {
    /// With when each was shown.
    objects: BTreeMap<ObjectId, (Object, Time)>,
    /// Until the end of the bucket.
    for_wards: Audience,
}

impl Replicas {
    pub fn get(&self, id: ObjectId) -> Option<&Object> {
        self.objects.get(&id).map(|(object, _)| object)
    }

    pub fn on_shown(&mut self, office: &Office<'_, '_>, seen: Vec<(Object, Point)>) {
        for (object, spot) in seen {
            if self.get(object.id).is_some_and(|known| known.version >= object.version) {
                continue;
            }
            for ward in office.wards_seeing(spot) {
                self.for_wards.entry(ward).or_default().push((object.clone(), spot));
            }
            self.objects.insert(object.id, (object, office.now()));
        }
    }

    pub fn has_news_for_wards(&self) -> bool {
        !self.for_wards.is_empty()
    }

    pub fn serve_wards(&mut self, office: &mut Office<'_, '_>) {
        send(office, std::mem::take(&mut self.for_wards));
    }

    pub fn expire(&mut self, now: Time) {
        self.objects.retain(|_, (_, shown)| now - *shown < LIFETIME);
    }
}

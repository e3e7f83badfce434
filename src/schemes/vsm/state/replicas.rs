//! Updates to the arbitrators and peers that see an object, and the replicas that they leave there.

use std::collections::BTreeMap;

use super::context::StateContext;
use super::message::{OBJECTS_PER_DATAGRAM, StateMessage};
use crate::objects::{GroupId, Object, ObjectId, Report};
use crate::{NodeId, Point, Span, Time};

/// A replica that is not refreshed for this long is dropped.
const LIFETIME: Span = Span::from_secs(30);

/// New versions for each recipient, each with where it is seen.
type Outbox = BTreeMap<NodeId, Vec<(Object, Point)>>;

/// Sends committed versions to the arbitrators that see them, and to this node for its own player and clients.
pub(super) fn send_versions<'o>(cx: &mut StateContext<'_>, objects: impl Iterator<Item = &'o Object>) {
    let mut outbox = Outbox::new();
    for object in objects {
        let position = cx.position_of(object);
        for to in cx.arbitrators_seeing(position).chain([cx.id()]) {
            let versions = outbox.entry(to).or_default();
            if versions.last().is_none_or(|last| last.0.id != object.id) {
                versions.push((object.clone(), position));
            }
        }
    }
    send(cx, outbox);
}

fn send(cx: &mut StateContext<'_>, outbox: Outbox) {
    for (to, versions) in outbox {
        for part in versions.chunks(OBJECTS_PER_DATAGRAM) {
            cx.send(to, StateMessage::Versions(part.into()));
        }
    }
}

#[derive(Default)]
pub(super) struct Replicas {
    /// With when each came.
    objects: BTreeMap<ObjectId, (Object, Time)>,
    /// Until the end of the bucket.
    for_clients: Outbox,
}

impl Replicas {
    pub fn get(&self, id: ObjectId) -> Option<&Object> {
        self.objects.get(&id).map(|(object, _)| object)
    }

    pub fn on_versions(&mut self, cx: &mut StateContext<'_>, versions: Vec<(Object, Point)>) {
        for (object, position) in versions {
            if self.get(object.id).is_some_and(|known| known.version >= object.version) {
                continue;
            }
            if cx.id() != NodeId::SERVER {
                cx.record(GroupId::SERVER, Report::Sees(object.id, object.version));
            }
            for client in cx.clients_seeing(position) {
                self.for_clients.entry(client).or_default().push((object.clone(), position));
            }
            self.objects.insert(object.id, (object, cx.now()));
        }
    }

    pub fn waits_for_bucket(&self) -> bool {
        !self.for_clients.is_empty()
    }

    pub fn serve_clients(&mut self, cx: &mut StateContext<'_>) {
        send(cx, std::mem::take(&mut self.for_clients));
    }

    pub fn expire(&mut self, now: Time) {
        self.objects.retain(|_, (_, received)| now - *received < LIFETIME);
    }
}

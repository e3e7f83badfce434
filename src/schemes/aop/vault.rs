//! The baseline for shared state: the server owns every object, so a trade is one step and nothing fails over.

use std::collections::{BTreeMap, BTreeSet};

use super::Family;
use super::directory::Directory;
use super::message::{Message, Timer};
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::protocol::{Context, Event, Fact, LedgerId, NPC_PERIOD, Object, ObjectId};
use crate::units::Length;

/// Where the server believes its peers to be.
pub(super) struct Audience<'c> {
    pub directory: &'c Directory,
    pub max_aoi_radius: Length,
    pub position_of: &'c dyn Fn(NodeId) -> Option<Point>,
}

#[derive(Default)]
pub(super) struct Vault {
    objects: BTreeMap<ObjectId, Object>,
    changed: BTreeSet<ObjectId>,
}

impl Vault {
    /// Sends a player's event to the server.
    pub fn submit<S: Family>(cx: &mut Context<'_, S>, event: Box<Event>) {
        if event.is_critical() {
            cx.send_reliable(NodeId::SERVER, &Message::Object(event));
        } else {
            cx.send(NodeId::SERVER, &Message::Object(event));
        }
    }

    pub fn process<S: Family>(&mut self, cx: &mut Context<'_, S>, event: Event) {
        match event {
            Event::Create(object) => {
                if object.script.is_some() {
                    let phase = cx.rng().span_below(NPC_PERIOD);
                    cx.set_timer(phase, Timer::Roam(object.id));
                }
                self.changed.insert(object.id);
                self.objects.insert(object.id, object);
            }
            Event::Change { target, change, .. } => {
                self.edit(target).into_iter().for_each(|it| it.apply(change))
            }
            Event::Trade(trade) => {
                let sides = [trade.buyer, trade.seller].map(ObjectId::Avatar);
                if sides.iter().all(|side| self.objects.get(side).is_some_and(|it| it.can_afford(trade))) {
                    for side in sides {
                        self.edit(side).into_iter().for_each(|avatar| avatar.settle(trade, 1));
                    }
                }
            }
        }
    }

    pub fn roam<S: Family>(&mut self, cx: &mut Context<'_, S>, npc: ObjectId) {
        if self.objects.get(&npc).is_some_and(|npc| npc.is_roaming(cx.now())) {
            cx.set_timer(NPC_PERIOD, Timer::Roam(npc));
            if let Some(event) = self.edit(npc).and_then(Object::roam) {
                self.process(cx, event);
            }
        }
    }

    fn edit(&mut self, id: ObjectId) -> Option<&mut Object> {
        self.objects.get_mut(&id).inspect(|_| _ = self.changed.insert(id))
    }

    /// Commits what has changed, and shows it to the peers that see it.
    pub fn commit<S: Family>(&mut self, cx: &mut Context<'_, S>, audience: &Audience<'_>) {
        for id in std::mem::take(&mut self.changed) {
            let object = self.objects[&id].clone();
            if object.is_destroyed {
                self.objects.remove(&id);
            }
            let spot = id.player().and_then(audience.position_of).unwrap_or(object.position);
            let mut watchers = Vec::new();
            audience.directory.for_each_about(Circle::new(spot, audience.max_aoi_radius), |peer| {
                watchers.extend(peer.interest.covers(spot).then_some(peer.id));
            });
            cx.send_to_each(watchers, &Message::Shown(Box::new(object.clone())));
            cx.record(LedgerId::SERVER, Fact::Holds(object));
        }
    }
}

//! The baseline for shared state: the server owns every object, so a trade is one step and nothing fails over.

use std::collections::{BTreeMap, BTreeSet};

use super::message::{AopScheme, Timer};
use crate::Context;
use crate::objects::{Event, NPC_PERIOD, Object, ObjectId, Trade};

#[derive(Default)]
pub(super) struct ObjectStore {
    objects: BTreeMap<ObjectId, Object>,
    changed: BTreeSet<ObjectId>,
}

impl ObjectStore {
    pub fn process<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, event: Event) {
        match event {
            Event::Create(object) => self.create(cx, object),
            Event::Change { target, change, .. } => {
                if let Some(object) = self.edit(target) {
                    object.apply(change);
                }
            }
            Event::Trade(trade) => self.trade(trade),
        }
    }

    fn create<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, object: Object) {
        if object.is_npc() {
            let phase = cx.rng().span_below(NPC_PERIOD);
            cx.set_timer(phase, Timer::Roam(object.id));
        }
        self.changed.insert(object.id);
        self.objects.insert(object.id, object);
    }

    fn trade(&mut self, trade: Trade) {
        let sides = [trade.buyer, trade.seller].map(ObjectId::Avatar);
        let can_afford = |side| self.objects.get(side).is_some_and(|avatar| avatar.can_afford(trade));
        if !sides.iter().all(can_afford) {
            return;
        }
        for side in sides {
            if let Some(avatar) = self.edit(side) {
                avatar.settle(trade, 1);
            }
        }
    }

    pub fn roam<S: AopScheme>(&mut self, cx: &mut Context<'_, S>, npc: ObjectId) {
        if self.objects.get(&npc).is_some_and(|npc| npc.is_roaming(cx.now())) {
            cx.set_timer(NPC_PERIOD, Timer::Roam(npc));
            if let Some(event) = self.edit(npc).and_then(Object::roam) {
                self.process(cx, event);
            }
        }
    }

    fn edit(&mut self, id: ObjectId) -> Option<&mut Object> {
        let object = self.objects.get_mut(&id)?;
        self.changed.insert(id);
        Some(object)
    }

    /// The next object that has changed. A destroyed one leaves the store with this.
    pub fn pop_changed(&mut self) -> Option<Object> {
        let id = self.changed.pop_first()?;
        let object = self.objects[&id].clone();
        if object.is_destroyed {
            self.objects.remove(&id);
        }
        Some(object)
    }
}

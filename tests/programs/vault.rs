//! A scheme whose server keeps every object, and can be told to cheat the sellers. It spreads no updates.

use std::collections::BTreeMap;

use peerbench::objects::{Event, GroupId, Object, ObjectId, Report};
use peerbench::{Action, Context, Node, NodeId, Scheme, Setup};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Vault {
    pays_sellers: bool,
}

impl Scheme for Vault {
    const NAME: &'static str = "vault";
    type Message = Event;
    type Timer = ();

    fn peer(&self, _: &Setup) -> Box<dyn Node<Self>> {
        Box::new(Store(*self, BTreeMap::new()))
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        self.peer(setup)
    }
}

struct Store(Vault, BTreeMap<ObjectId, Object>);

impl Store {
    fn edit(&mut self, cx: &mut Context<Vault>, id: ObjectId, change: impl FnOnce(&mut Object)) {
        if let Some(object) = self.1.get_mut(&id) {
            change(object);
            cx.report_objects(GroupId::SERVER, Report::Holds(object.clone()));
        }
    }
}

impl Node<Vault> for Store {
    fn on_action(&mut self, cx: &mut Context<Vault>, action: Action) {
        if let Action::Object(event) = action {
            cx.send_reliable(NodeId::SERVER, &event.into_event());
        }
    }

    fn on_message(&mut self, cx: &mut Context<Vault>, _: NodeId, event: Event) {
        match event {
            Event::Create(object) => {
                cx.report_objects(GroupId::SERVER, Report::Holds(object.clone()));
                self.1.insert(object.id, object);
            }
            Event::Change { target, change, .. } => self.edit(cx, target, |object| object.apply(change)),
            Event::Trade(trade) => {
                self.edit(cx, ObjectId::Avatar(trade.buyer), |avatar| avatar.settle(trade, 1));
                if self.0.pays_sellers {
                    self.edit(cx, ObjectId::Avatar(trade.seller), |avatar| avatar.settle(trade, 1));
                }
            }
        }
    }
}

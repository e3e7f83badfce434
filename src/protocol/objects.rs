//! Shared game state: objects, the events that change them, the game's logic, and what a node tells the checker.

use serde::{Deserialize, Serialize};

use crate::geometry::Point;
use crate::ids::NodeId;
use crate::random::{Purpose, Seed};
use crate::units::{Span, Time};

/// How often an NPC takes a step.
pub(crate) const NPC_PERIOD: Span = Span::from_secs(1);
/// An NPC stays within this many centimetres of its home, in each direction.
const ROAMING_CM: i32 = 1500;
/// An NPC drops an item, and picks it up again, once in so many steps.
const STEPS_PER_DROP: i64 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum ObjectId {
    Avatar(NodeId),
    /// One of `objects.count`.
    Placed(u32),
    MadeBy(NodeId, u32),
    /// By the NPC with this number, at this step.
    DroppedBy(u32, u32),
}

impl ObjectId {
    /// The player, if this is an avatar.
    pub fn player(self) -> Option<NodeId> {
        if let Self::Avatar(player) = self { Some(player) } else { None }
    }
}

/// An attribute's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Name {
    Title,
    Grade,
    Wear,
    Uses,
    Money,
    Goods,
    Steps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Value {
    Int(i64),
    Char(char),
    Float(f32),
    Text(String),
}

/// What makes an object an NPC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Script {
    pub seed: Seed,
    pub home: Point,
    pub world_cm: u32,
    pub until: Time,
}

/// The buyer pays the price for one of the seller's goods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Trade {
    pub buyer: NodeId,
    pub seller: NodeId,
    pub serial: u32,
    pub price: u8,
}

impl Trade {
    /// The money and the goods that it gives this side.
    pub fn gain_of(self, side: NodeId) -> (i64, i64) {
        let price = i64::from(self.price);
        if side == self.buyer { (-price, 1) } else { (price, -1) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Object {
    pub id: ObjectId,
    /// One more with each change.
    pub version: u32,
    pub position: Point,
    attributes: Vec<(Name, Value)>,
    pub script: Option<Script>,
    /// The trade that last changed its money and goods.
    pub last_trade: Option<Trade>,
    /// Its last version says so, for a backup must be able to tell a destroyed object from a lost one.
    pub is_destroyed: bool,
}

impl Object {
    fn new(id: ObjectId, position: Point, title: &str, mut attributes: Vec<(Name, Value)>) -> Self {
        attributes.push((Name::Title, Value::Text(title.into())));
        Self { id, version: 0, position, attributes, script: None, last_trade: None, is_destroyed: false }
    }

    pub fn avatar(player: NodeId, position: Point) -> Self {
        let purse = vec![(Name::Money, Value::Int(5000)), (Name::Goods, Value::Int(1000))];
        Self::new(ObjectId::Avatar(player), position, "hero", purse)
    }

    pub fn item(id: ObjectId, position: Point) -> Self {
        Self::new(
            id,
            position,
            "item",
            vec![(Name::Grade, Value::Char('A')), (Name::Wear, Value::Float(0.0))],
        )
    }

    pub fn npc(id: ObjectId, script: Script) -> Self {
        Self { script: Some(script), ..Self::new(id, script.home, "npc", Vec::new()) }
    }

    /// Zero where it has no such whole number.
    pub fn int(&self, name: Name) -> i64 {
        match self.attributes.iter().find(|attribute| attribute.0 == name) {
            Some((_, Value::Int(value))) => *value,
            _ => 0,
        }
    }

    fn add(&mut self, name: Name, amount: i64) {
        let sum = Value::Int(self.int(name) + amount);
        match self.attributes.iter_mut().find(|attribute| attribute.0 == name) {
            Some(attribute) => attribute.1 = sum,
            None => self.attributes.push((name, sum)),
        }
    }

    pub fn purse(&self) -> (i64, i64) {
        (self.int(Name::Money), self.int(Name::Goods))
    }

    pub fn apply(&mut self, change: Change) {
        self.version += 1;
        match change {
            Change::Destroy => self.is_destroyed = true,
            Change::Use { wear } => {
                self.add(Name::Uses, 1);
                if let Some((_, Value::Float(worn))) =
                    self.attributes.iter_mut().find(|it| it.0 == Name::Wear)
                {
                    *worn += f32::from(wear) / 256.0;
                }
            }
        }
    }

    pub fn can_afford(&self, trade: Trade) -> bool {
        let (money, goods) = self.purse();
        self.id
            .player()
            .map(|side| trade.gain_of(side))
            .is_some_and(|it| money + it.0 >= 0 && goods + it.1 >= 0)
    }

    /// Applies this avatar's side of the trade, or with a `sign` of -1 takes it back.
    pub fn settle(&mut self, trade: Trade, sign: i64) {
        let Some((money, goods)) = self.id.player().map(|side| trade.gain_of(side)) else { return };
        self.add(Name::Money, money * sign);
        self.add(Name::Goods, goods * sign);
        self.last_trade = Some(trade);
        self.version += 1;
    }

    pub fn is_roaming(&self, now: Time) -> bool {
        !self.is_destroyed && self.script.is_some_and(|script| now < script.until)
    }

    /// An NPC's step, which its owner runs. It may cause an event for another object.
    pub fn roam(&mut self) -> Option<Event> {
        let (Some(script), ObjectId::Placed(number)) = (self.script, self.id) else { return None };
        let place = |step: i64| {
            let mut rng = script.seed.stream(Purpose::Objects, step as usize);
            let mut near = |home: i32| {
                (home - ROAMING_CM + rng.below(2 * ROAMING_CM as u64) as i32).clamp(0, script.world_cm as i32)
            };
            Point::from_cm(near(script.home.x_cm()), near(script.home.y_cm()))
        };
        self.add(Name::Steps, 1);
        self.version += 1;
        let step = self.int(Name::Steps);
        self.position = place(step);
        let dropped = step - (step - 1) % STEPS_PER_DROP;
        let (target, spot) = (ObjectId::DroppedBy(number, dropped as u32), place(dropped));
        match step - dropped {
            0 => Some(Event::Create(Self::item(target, spot))),
            age if age == STEPS_PER_DROP / 2 => Some(Event::Change { target, spot, change: Change::Destroy }),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Change {
    Use { wear: u8 },
    Destroy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Event {
    Create(Object),
    /// `spot` is about where the target is.
    Change {
        target: ObjectId,
        spot: Point,
        change: Change,
    },
    Trade(Trade),
}

impl Event {
    /// Whether it is worth sending reliably.
    pub fn is_critical(&self) -> bool {
        !matches!(self, Self::Change { change: Change::Use { .. }, .. })
    }
}

/// An event of the `[objects]` workload. Only the built-in schemes can open it; others ignore it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectEvent(pub(crate) Box<Event>);

/// Names a set of objects that one node owns, and that fail over together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct LedgerId {
    pub founder: NodeId,
    pub generation: u32,
}

impl LedgerId {
    pub const SERVER: Self = Self { founder: NodeId::SERVER, generation: 0 };
}

/// What a node has done with one of its ledgers. It says so once it regards it as final.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Fact {
    /// It owns the object, and has committed this version.
    Holds(Object),
    Released(ObjectId),
    /// It has agreed to take the object.
    Expects(ObjectId),
    /// The gateway has made these its owner and its backup.
    KeptBy([NodeId; 2]),
    /// It owns nothing in this ledger any more.
    Abandoned,
    /// A crash that the workload does not know of.
    #[cfg(test)]
    Crashed,
}

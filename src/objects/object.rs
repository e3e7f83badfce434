//! Objects, the events that change them, and the game's rules.

use serde::{Deserialize, Serialize};

use crate::geometry::Point;
use crate::ids::NodeId;
use crate::random::{Purpose, Seed};
use crate::units::{Span, Time};

/// How often an NPC takes a step.
pub const NPC_PERIOD: Span = Span::from_secs(1);
/// An NPC stays within this many centimetres of its home, in each direction.
const ROAMING_CM: i32 = 1500;
/// An NPC drops an item, and picks it up again, once in so many steps.
const STEPS_PER_DROP: i64 = 10;

/// The money and the goods that an avatar starts with.
pub(crate) const FIRST_PURSE: (i64, i64) = (5000, 1000);

/// Names one object of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ObjectId {
    /// A player's own, with its money and goods.
    Avatar(NodeId),
    /// One of `objects.count`.
    Placed(u32),
    /// By this player, as its so-manyth.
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

/// What an object can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Attribute {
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
#[non_exhaustive]
pub struct Trade {
    /// The player that asked for it.
    pub buyer: NodeId,
    /// Another player in its AoI.
    pub seller: NodeId,
    pub(crate) serial: u32,
    pub(crate) price: u8,
}

impl Trade {
    /// The money and the goods that it gives this side.
    pub(crate) fn gain_of(self, side: NodeId) -> (i64, i64) {
        let price = i64::from(self.price);
        if side == self.buyer { (-price, 1) } else { (price, -1) }
    }
}

/// An avatar, an item or an NPC. Only an [`Event::Create`] brings one into being.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Object {
    /// The same in all its versions.
    pub id: ObjectId,
    /// One more with each change.
    pub version: u32,
    /// Where it lies. An avatar's is where its owner last put it.
    pub position: Point,
    attributes: Vec<(Attribute, Value)>,
    pub(crate) script: Option<Script>,
    /// The trade that last changed its money and goods.
    pub(crate) last_trade: Option<Trade>,
    pub(crate) last_use: Option<UseId>,
    /// Its last version says so, for a backup must be able to tell a destroyed object from a lost one.
    pub is_destroyed: bool,
}

impl Object {
    fn new(id: ObjectId, position: Point, title: &str, mut attributes: Vec<(Attribute, Value)>) -> Self {
        attributes.push((Attribute::Title, Value::Text(title.into())));
        Self {
            id,
            version: 0,
            position,
            attributes,
            script: None,
            last_trade: None,
            last_use: None,
            is_destroyed: false,
        }
    }

    pub(crate) fn avatar(player: NodeId, position: Point) -> Self {
        let purse = vec![
            (Attribute::Money, Value::Int(FIRST_PURSE.0)),
            (Attribute::Goods, Value::Int(FIRST_PURSE.1)),
        ];
        Self::new(ObjectId::Avatar(player), position, "hero", purse)
    }

    pub(crate) fn item(id: ObjectId, position: Point) -> Self {
        Self::new(
            id,
            position,
            "item",
            vec![(Attribute::Grade, Value::Char('A')), (Attribute::Wear, Value::Float(0.0))],
        )
    }

    pub(crate) fn npc(id: ObjectId, script: Script) -> Self {
        Self { script: Some(script), ..Self::new(id, script.home, "npc", Vec::new()) }
    }

    /// Zero where it has no such whole number.
    pub(crate) fn int(&self, name: Attribute) -> i64 {
        match self.attributes.iter().find(|attribute| attribute.0 == name) {
            Some((_, Value::Int(value))) => *value,
            _ => 0,
        }
    }

    fn add(&mut self, name: Attribute, amount: i64) {
        let sum = Value::Int(self.int(name) + amount);
        match self.attributes.iter_mut().find(|attribute| attribute.0 == name) {
            Some(attribute) => attribute.1 = sum,
            None => self.attributes.push((name, sum)),
        }
    }

    pub(crate) fn purse(&self) -> (i64, i64) {
        (self.int(Attribute::Money), self.int(Attribute::Goods))
    }

    /// Makes the next version.
    pub fn apply(&mut self, change: Change) {
        self.version += 1;
        match change {
            Change::Destroy => self.is_destroyed = true,
            Change::Use { wear, by } => {
                self.last_use = Some(by);
                self.add(Attribute::Uses, 1);
                if let Some((_, Value::Float(worn))) =
                    self.attributes.iter_mut().find(|it| it.0 == Attribute::Wear)
                {
                    *worn += f32::from(wear) / 256.0;
                }
            }
        }
    }

    /// Whether this avatar has what its side of the trade takes.
    pub fn can_afford(&self, trade: Trade) -> bool {
        self.can_afford_all([trade])
    }

    /// Whether it has what all these take, even if none of them brings anything in.
    pub fn can_afford_all(&self, trades: impl IntoIterator<Item = Trade>) -> bool {
        let Some(side) = self.id.player() else { return false };
        let gains = trades.into_iter().map(|trade| trade.gain_of(side));
        let (money, goods) =
            gains.fold(self.purse(), |left, gain| (left.0 + gain.0.min(0), left.1 + gain.1.min(0)));
        money >= 0 && goods >= 0
    }

    /// Applies this avatar's side of the trade, or with a `sign` of -1 takes it back.
    pub fn settle(&mut self, trade: Trade, sign: i64) {
        let Some((money, goods)) = self.id.player().map(|side| trade.gain_of(side)) else { return };
        self.add(Attribute::Money, money * sign);
        self.add(Attribute::Goods, goods * sign);
        self.last_trade = Some(trade);
        self.version += 1;
    }

    /// Whether its owner must call [`roam`](Self::roam) every [`NPC_PERIOD`], for as long as it is roaming.
    pub fn is_npc(&self) -> bool {
        self.script.is_some()
    }

    /// Whether it is an NPC that still has steps to take.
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
        self.add(Attribute::Steps, 1);
        self.version += 1;
        let step = self.int(Attribute::Steps);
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

/// Names one use of an object: the player, and its so-manyth update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UseId(pub(crate) NodeId, pub(crate) u32);

/// What can happen to one object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Change {
    /// A player uses it.
    Use {
        /// In 256ths.
        wear: u8,
        /// Which use it is.
        by: UseId,
    },
    /// It leaves the world.
    Destroy,
}

/// What a player or an NPC does to the objects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// This object enters the world.
    Create(Object),
    /// The target's owner should [`apply`](Object::apply) the change.
    Change {
        /// The object.
        target: ObjectId,
        /// About where it is.
        spot: Point,
        /// What happens to it.
        change: Change,
    },
    /// Both avatars should [`settle`](Object::settle) it, or neither.
    Trade(Trade),
}

impl Event {
    /// Whether it is worth sending reliably.
    pub fn is_critical(&self) -> bool {
        !matches!(self, Self::Change { change: Change::Use { .. }, .. })
    }
}

/// An event of the `[objects]` workload, as an [`Action`](crate::Action) holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ObjectEvent(pub(crate) Box<Event>);

impl ObjectEvent {
    /// What is to happen.
    pub fn into_event(self) -> Event {
        *self.0
    }
}

//! The players' events for objects.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{SpatialIndex, Workload, sampling};
use crate::geometry::Point;
use crate::ids::NodeId;

use crate::objects::{Change, Event, Object, ObjectId, Script, Trade, UseId};
use crate::random::{Purpose, Rng};
use crate::units::{Span, Time};

/// One in so many of the placed objects is an NPC.
const OBJECTS_PER_NPC: u32 = 10;
/// One in so many of a player's updates makes an item, or destroys the last that it made.
const UPDATES_PER_ITEM: u32 = 10;
const HIGHEST_PRICE: u64 = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Activity {
    Place(u32),
    Appear,
    Update,
    Trade,
}

struct Player {
    rng: Rng,
    updates: u32,
    trades: u32,
    made: Option<(ObjectId, Point)>,
}

/// The events for objects, in order of time. Players act only within the counted window.
pub(super) struct ObjectEvents<'w> {
    workload: &'w Workload,
    peer_index: SpatialIndex<'w>,
    /// Where each placed object starts, with its number, sorted.
    homes: Vec<(Point, u32)>,
    /// By node index.
    players: Vec<Player>,
    upcoming: BinaryHeap<Reverse<(Time, NodeId, Activity)>>,
}

impl<'w> ObjectEvents<'w> {
    pub fn new(workload: &'w Workload) -> Self {
        let placed = 0..workload.objects.count;
        let mut homes: Vec<_> = placed.clone().map(|number| (home(workload, number), number)).collect();
        homes.sort_unstable();
        let rng = |index| workload.seed.stream(Purpose::Play, index);
        let player = |index| Player { rng: rng(index), updates: 0, trades: 0, made: None };
        Self {
            workload,
            peer_index: SpatialIndex::new(workload),
            homes,
            players: (0..workload.nodes()).map(player).collect(),
            upcoming: placed
                .map(|number| Reverse((Time::START, NodeId::SERVER, Activity::Place(number))))
                .collect(),
        }
    }

    pub fn due(&self) -> Time {
        self.upcoming.peek().map_or(Time::NEVER, |next| next.0.0)
    }

    pub fn on_join(&mut self, time: Time, node: NodeId) {
        self.upcoming.push(Reverse((time, node, Activity::Appear)));
        let start = time.max(self.workload.window.opens());
        self.book(start, node, Activity::Update);
        self.book(start, node, Activity::Trade);
    }

    /// Updates and trades are Poisson processes.
    fn book(&mut self, after: Time, node: NodeId, activity: Activity) {
        let Workload { objects, window, .. } = self.workload;
        let rate = if activity == Activity::Trade { objects.trade_rate } else { objects.update_rate };
        if rate > 0.0 {
            let time = after + self.players[node.index()].rng.exponential(Span::from_secs_f64(1.0 / rate));
            if time < window.closes().min(self.workload.peer(node).session.departure) {
                self.upcoming.push(Reverse((time, node, activity)));
            }
        }
    }

    /// The event that is due. A trade with no one in sight is none.
    pub fn advance(&mut self) -> Option<(NodeId, Event)> {
        let Reverse((time, node, activity)) = self.upcoming.pop()?;
        let position = || self.workload.peer(node).track.position(time);
        let event = match activity {
            Activity::Place(number) => return Some((node, Event::Create(self.placed(number)))),
            Activity::Appear => return Some((node, Event::Create(Object::avatar(node, position())))),
            Activity::Update => Some(self.update(node, position())),
            Activity::Trade => self.trade(time, node, position()),
        };
        self.book(time, node, activity);
        Some((node, event?))
    }

    fn placed(&self, number: u32) -> Object {
        let Workload { seed, constants, window, .. } = self.workload;
        let (id, home) = (ObjectId::Placed(number), home(self.workload, number));
        if !number.is_multiple_of(OBJECTS_PER_NPC) {
            return Object::item(id, home);
        }
        let seed = seed.child(Purpose::Objects, number.into());
        Object::npc(id, Script { seed, home, world_cm: constants.world_size.as_cm(), until: window.closes() })
    }

    fn update(&mut self, node: NodeId, here: Point) -> Event {
        let (radius, player) = (self.workload.peer(node).aoi_radius, &mut self.players[node.index()]);
        let is_in_sight = |spot: Point| here.distance_squared(spot) <= radius.squared();
        player.updates += 1;
        if player.updates.is_multiple_of(UPDATES_PER_ITEM) {
            if let Some((target, spot)) = player.made.take().filter(|made| is_in_sight(made.1)) {
                return Event::Change { target, spot, change: Change::Destroy };
            }
            let id = ObjectId::MadeBy(node, player.updates);
            player.made = Some((id, here));
            return Event::Create(Object::item(id, here));
        }
        let left_of = |x: i32| self.homes.partition_point(|home| home.0.x_cm() < x);
        let reach = radius.as_cm() as i32;
        let strip = &self.homes[left_of(here.x_cm() - reach)..left_of(here.x_cm() + reach + 1)];
        let seen: Vec<_> = strip.iter().filter(|home| is_in_sight(home.0)).collect();
        let (target, spot) = match seen.get(player.rng.below(seen.len() as u64) as usize) {
            Some(&&(spot, number)) => (ObjectId::Placed(number), spot),
            None => (ObjectId::Avatar(node), here),
        };
        Event::Change {
            target,
            spot,
            change: Change::Use { wear: player.rng.below(256) as u8, by: UseId(node, player.updates) },
        }
    }

    fn trade(&mut self, time: Time, buyer: NodeId, here: Point) -> Option<Event> {
        let mut near = Vec::new();
        self.peer_index.for_each_within(time, here, self.workload.peer(buyer).aoi_radius, |peer| {
            near.extend((peer.id != buyer).then_some(peer.id));
        });
        near.sort_unstable();
        let player = &mut self.players[buyer.index()];
        let seller = *near.get(player.rng.below(near.len() as u64) as usize)?;
        player.trades += 1;
        let price = 1 + player.rng.below(HIGHEST_PRICE) as u8;
        Some(Event::Trade(Trade { buyer, seller, serial: player.trades, price }))
    }
}

fn home(workload: &Workload, number: u32) -> Point {
    let mut rng = workload.seed.stream(Purpose::Objects, number as usize);
    sampling::anywhere(workload.constants.world_size, &mut rng)
}

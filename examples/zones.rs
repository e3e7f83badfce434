//! Zone coordinators, from the AoP paper's related work: the world is a grid of regions, and in each one peer
//! forwards all updates. The server only appoints them, and stands in where a zone is empty.
//!
//! It is the small example of a scheme. The built-in `server` on superpeers adds elections, and survives crashes.
//!
//! ```sh
//! cargo run --release --example zones -- run examples/zones.toml --engine sim
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::process::ExitCode;

use peerbench::{
    Action, Circle, Context, Harness, Invalid, Length, Node, NodeId, Point, Scheme, Setup, Shape, ShapeKind,
    Span, Time, Update,
};
use serde::{Deserialize, Serialize};

fn main() -> ExitCode {
    Harness::new().scheme::<Zones>().main()
}

/// Everyone holds the whole table of coordinators, so it has to stay small.
const MAX_ZONES_A_SIDE: u32 = 100;
/// A peer is forgotten after this many of its reports have failed to come.
const PATIENCE: u64 = 4;

/// The `[schemes.zones]` table.
#[derive(Serialize, Deserialize)]
pub struct Zones {
    /// The side of a zone.
    size: Length,
}

impl Default for Zones {
    fn default() -> Self {
        Self { size: Length::from_metres(1000.0) }
    }
}

/// What the nodes say to each other.
#[derive(Serialize, Deserialize)]
pub enum Message {
    /// Peer to server: where it is, and which table it has.
    Present(Point, u32),
    /// Server to peer: a table's number, and each zone's coordinator.
    Coordinators(u32, Vec<NodeId>),
    /// Peer to the coordinators of all zones whose events it could see: its AoI.
    Subscribe(Circle),
    /// Peer to the coordinator of the zone where the event happens.
    Forward(Update),
    /// Coordinator to an interested peer.
    Deliver(Update),
}

impl Scheme for Zones {
    const NAME: &'static str = "zones";
    type Message = Message;
    type Timer = ();

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        let (role, table) = (Coordinator::new(setup), Table::new(self.size, setup));
        Box::new(Peer { setup: setup.clone(), role, table })
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        let table = Table::new(self.size, setup);
        Box::new(Server {
            role: Coordinator::new(setup),
            last_seen: vec![Time::START; table.coordinators.len()],
            table,
        })
    }

    fn validate(&self, setup: &Setup) -> Result<(), Invalid> {
        let smallest = Length::from_cm(setup.constants.world_size.as_cm().div_ceil(MAX_ZONES_A_SIDE));
        if self.size < smallest {
            return Err(Invalid::new(
                "schemes.zones.size",
                format!("this world needs zones of at least {smallest}"),
            ));
        }
        Ok(())
    }

    fn describe(&self, setup: &Setup) -> Vec<(String, String)> {
        vec![("zones".into(), Table::new(self.size, setup).coordinators.len().to_string())]
    }
}

/// The grid, and who coordinates each zone of it.
struct Table {
    zone_cm: i32,
    columns: i32,
    number: u32,
    coordinators: Vec<NodeId>,
}

impl Table {
    fn new(size: Length, setup: &Setup) -> Self {
        let columns = setup.constants.world_size.as_cm().div_ceil(size.as_cm()) as i32;
        let coordinators = vec![NodeId::SERVER; (columns * columns) as usize];
        Self { zone_cm: size.as_cm() as i32, columns, number: 0, coordinators }
    }

    fn column(&self, cm: i32) -> i32 {
        (cm / self.zone_cm).clamp(0, self.columns - 1)
    }

    fn zone_at(&self, spot: Point) -> usize {
        (self.column(spot.y_cm()) * self.columns + self.column(spot.x_cm())) as usize
    }

    /// The coordinators of the zones that the square around the disc touches.
    fn coordinators_about(&self, disc: Circle) -> BTreeSet<NodeId> {
        let reach = disc.radius.as_cm() as i32;
        let span = |middle: i32| self.column(middle - reach)..=self.column(middle + reach);
        let zones = span(disc.centre.y_cm())
            .flat_map(|row| span(disc.centre.x_cm()).map(move |column| row * self.columns + column));
        zones.map(|zone| self.coordinators[zone as usize]).collect()
    }

    fn outline(&self, zone: i32) -> Shape {
        let corner = |(right, up)| {
            Point::from_cm(
                (zone % self.columns + right) * self.zone_cm,
                (zone / self.columns + up) * self.zone_cm,
            )
        };
        Shape::polygon(ShapeKind::Cell, "zone", [(0, 0), (1, 0), (1, 1), (0, 1)].map(corner))
    }
}

/// What any node does when it is taken for a coordinator.
struct Coordinator {
    patience: Span,
    /// Each subscriber's AoI, and when it was last heard of.
    subscribers: BTreeMap<NodeId, (Circle, Time)>,
}

impl Coordinator {
    fn new(setup: &Setup) -> Self {
        Self { patience: setup.constants.position_period * PATIENCE, subscribers: BTreeMap::new() }
    }

    /// Sends a message, or handles it at once if this node is itself the receiver.
    fn tell(&mut self, cx: &mut Context<Zones>, to: NodeId, message: Message) {
        if to == cx.id() { self.handle(cx, to, message) } else { cx.send(to, &message) }
    }

    fn handle(&mut self, cx: &mut Context<Zones>, from: NodeId, message: Message) {
        let now = cx.now();
        match message {
            Message::Subscribe(interest) => _ = self.subscribers.insert(from, (interest, now)),
            Message::Forward(update) => {
                self.subscribers.retain(|_, (_, heard)| now - *heard < self.patience);
                let interested = self
                    .subscribers
                    .iter()
                    .filter(|(id, (interest, _))| **id != from && interest.intersects(update.effect()));
                for peer in interested.map(|(id, _)| *id).collect::<Vec<_>>() {
                    self.tell(cx, peer, Message::Deliver(update));
                }
            }
            Message::Deliver(update) => cx.deliver(update),
            Message::Present(..) | Message::Coordinators(..) => {}
        }
    }
}

struct Peer {
    setup: Setup,
    role: Coordinator,
    table: Table,
}

impl Node<Zones> for Peer {
    fn on_action(&mut self, cx: &mut Context<Zones>, action: Action) {
        match action {
            Action::Join(report) | Action::Move(report) => {
                cx.send(NodeId::SERVER, &Message::Present(report.position(), self.table.number));
                let interest = Circle::new(report.position(), self.setup.aoi_radius);
                let coordinators =
                    self.table.coordinators_about(interest.grown_by(self.setup.constants.aoe_radius));
                let own_id = cx.id();
                cx.hold_only_links(
                    coordinators.iter().copied().filter(|id| ![own_id, NodeId::SERVER].contains(id)),
                );
                for coordinator in coordinators {
                    self.role.tell(cx, coordinator, Message::Subscribe(interest));
                }
            }
            Action::Publish(update) => {
                let coordinator = self.table.coordinators[self.table.zone_at(update.effect().centre)];
                self.role.tell(cx, coordinator, Message::Forward(update));
            }
            _ => {}
        }
    }

    fn on_message(&mut self, cx: &mut Context<Zones>, from: NodeId, message: Message) {
        match message {
            Message::Coordinators(number, coordinators) => {
                (self.table.number, self.table.coordinators) = (number, coordinators)
            }
            other => self.role.handle(cx, from, other),
        }
    }
}

struct Server {
    role: Coordinator,
    table: Table,
    /// When each zone's coordinator last reported from inside it.
    last_seen: Vec<Time>,
}

impl Server {
    fn appoint(&mut self, zone: usize, coordinator: NodeId) {
        self.table.coordinators[zone] = coordinator;
        self.table.number += 1;
    }
}

impl Node<Zones> for Server {
    fn on_action(&mut self, cx: &mut Context<Zones>, _start: Action) {
        cx.set_timer(self.role.patience, ());
    }

    fn on_message(&mut self, cx: &mut Context<Zones>, from: NodeId, message: Message) {
        let Message::Present(position, table) = message else { return self.role.handle(cx, from, message) };
        let zone = self.table.zone_at(position);
        if self.table.coordinators[zone] == NodeId::SERVER {
            self.appoint(zone, from);
        }
        if self.table.coordinators[zone] == from {
            self.last_seen[zone] = cx.now();
        }
        if table != self.table.number {
            cx.send_reliable(
                from,
                &Message::Coordinators(self.table.number, self.table.coordinators.clone()),
            );
        }
    }

    /// Takes back the zones whose coordinators have walked out or gone.
    fn on_timer(&mut self, cx: &mut Context<Zones>, (): ()) {
        for zone in 0..self.last_seen.len() {
            if self.table.coordinators[zone] != NodeId::SERVER
                && cx.now() - self.last_seen[zone] > self.role.patience
            {
                self.appoint(zone, NodeId::SERVER);
            }
        }
        cx.set_timer(self.role.patience, ());
    }

    fn shapes(&self) -> Vec<Shape> {
        (0..self.table.coordinators.len() as i32).map(|zone| self.table.outline(zone)).collect()
    }
}

//! A harness with a client/server scheme that misbehaves on request, for the tests of the oracle and the runtime.

#[path = "mesh.rs"]
mod mesh;
#[path = "vault.rs"]
mod vault;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use nix::time::ClockId;
use peerbench::{Action, Circle, Context, Harness, Node, NodeId, Scheme, Setup, Span, Update};
use serde::{Deserialize, Serialize};

fn main() -> std::process::ExitCode {
    Harness::new().scheme::<Faulty>().scheme::<mesh::Mesh>().scheme::<vault::Vault>().main()
}

const TICK: Span = Span::from_millis(33);

thread_local! {
    static SHARED: Cell<Option<Update>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Fault {
    #[default]
    None,
    /// Each peer lacks the updates of one other in twenty.
    Thin,
    /// These three concern only the copies for the measuring node.
    Drop,
    Double,
    OverSend,
    Panic,
    Oversize,
    EndlessTimers,
    Unseeded,
    Undecodable,
    Multiply,
    SharesMemory,
    /// In these two the server takes `work` at each tick.
    Computes,
    Sleeps,
}

/// The `[schemes.faulty]` table.
#[derive(Default, Serialize, Deserialize)]
pub struct Faulty {
    fault: Fault,
    work: Span,
}

/// A peer's AoI, an update, or bulk.
#[derive(Serialize, Deserialize)]
pub struct Message(Option<Circle>, Option<Update>, Vec<Bulk>);

#[derive(Clone, Serialize, Deserialize)]
enum Bulk {
    Byte,
    #[serde(skip_deserializing)]
    OneWay,
}

impl Scheme for Faulty {
    const NAME: &'static str = "faulty";
    type Message = Message;
    type Timer = ();

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(Peer(self.fault, setup.clone()))
    }

    fn server(&self, _: &Setup) -> Box<dyn Node<Self>> {
        Box::new(Server(self.fault, BTreeMap::new(), self.work.into()))
    }
}

struct Peer(Fault, Setup);

impl Node<Faulty> for Peer {
    fn on_action(&mut self, cx: &mut Context<Faulty>, action: Action) {
        match (action, self.0) {
            (Action::Publish(_), Fault::Panic) if cx.id().index() == 3 => panic!("out of mana"),
            (Action::Publish(_), Fault::Oversize) if cx.id().index() == 3 => {
                cx.send(NodeId::SERVER, &Message(None, None, vec![Bulk::Byte; 1200]))
            }
            (Action::Publish(_), Fault::EndlessTimers) if cx.id().index() == 3 => {
                cx.set_timer(Span::ZERO, ())
            }
            (Action::Publish(update), Fault::SharesMemory) => {
                cx.deliver(SHARED.replace(Some(update)).unwrap_or(update))
            }
            (Action::Publish(update), Fault::Undecodable) => {
                cx.send(NodeId::SERVER, &Message(None, Some(update), vec![Bulk::OneWay]))
            }
            (Action::Publish(update), Fault::Unseeded) => {
                cx.send(
                    NodeId::SERVER,
                    &Message(
                        None,
                        Some(update),
                        vec![Bulk::Byte; usize::from(RandomState::new().hash_one(0) as u8)],
                    ),
                );
            }
            (Action::Publish(update), _) => cx.send(NodeId::SERVER, &Message(None, Some(update), vec![])),
            (Action::Join(report) | Action::Move(report), _) => {
                cx.send(
                    NodeId::SERVER,
                    &Message(Some(Circle::new(report.position(), self.1.aoi_radius)), None, vec![]),
                );
            }
            _ => {}
        }
    }

    fn on_message(&mut self, cx: &mut Context<Faulty>, _: NodeId, message: Message) {
        if let Some(update) = message.1 {
            cx.deliver(update);
        }
        if self.0 == Fault::Multiply {
            cx.send_to_each([NodeId::SERVER; 2], &message);
        }
    }

    fn on_timer(&mut self, cx: &mut Context<Faulty>, (): ()) {
        cx.set_timer(Span::ZERO, ());
    }
}

struct Server(Fault, BTreeMap<NodeId, Circle>, Duration);

impl Node<Faulty> for Server {
    fn on_action(&mut self, cx: &mut Context<Faulty>, _: Action) {
        if !self.2.is_zero() {
            cx.set_timer(TICK, ());
        }
    }

    fn on_timer(&mut self, cx: &mut Context<Faulty>, (): ()) {
        cx.set_timer(TICK, ());
        if self.0 == Fault::Sleeps {
            return std::thread::sleep(self.2);
        }
        let spent = || Duration::from(ClockId::CLOCK_THREAD_CPUTIME_ID.now().unwrap());
        let until = spent() + self.2;
        while spent() < until {}
    }

    fn on_message(&mut self, cx: &mut Context<Faulty>, from: NodeId, message: Message) {
        self.1.extend(message.0.map(|interest| (from, interest)));
        let Some(update) = message.1 else { return };
        for (&peer, interest) in self.1.iter().filter(|(peer, _)| **peer != from) {
            let wanted = usize::from(interest.intersects(update.effect()));
            let copies = match self.0 {
                Fault::Thin if (from.index() + peer.index()) % 20 == 1 => 0,
                _ if peer.index() != 1 => wanted,
                Fault::Drop => 0,
                Fault::Double => 2 * wanted,
                Fault::OverSend => 1,
                _ => wanted,
            };
            cx.send_to_each(vec![peer; copies], &message);
        }
    }
}

//! A full mesh that tries each way of escaping the count.

use peerbench::{Action, Context, Node, NodeId, Point, Scheme, Setup};
use serde::{Deserialize, Serialize};

/// The `[schemes.mesh]` table.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Mesh {
    holds_links: bool,
    shows: Shows,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Shows {
    #[default]
    Truth,
    /// Only a peer with an even number shows anything.
    Half,
    /// Every peer that it has heard of, however far away.
    Ghosts,
}

impl Scheme for Mesh {
    const NAME: &'static str = "mesh";
    /// It passes its player's actions on as they are.
    type Message = Action;
    type Timer = ();

    fn peer(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        Box::new(Peer { scheme: *self, setup: setup.clone(), here: Point::default() })
    }

    fn server(&self, setup: &Setup) -> Box<dyn Node<Self>> {
        self.peer(setup)
    }
}

struct Peer {
    scheme: Mesh,
    setup: Setup,
    here: Point,
}

impl Node<Mesh> for Peer {
    fn on_action(&mut self, cx: &mut Context<Mesh>, action: Action) {
        let own = cx.id();
        if let Action::Join(report) | Action::Move(report) = action {
            self.here = report.position();
            cx.send(NodeId::SERVER, &action);
        }
        let ids = (1..=self.setup.constants.peers as usize).map(NodeId::from_index);
        let others: Vec<NodeId> = ids.filter(|id| *id != own && own != NodeId::SERVER).collect();
        if self.scheme.holds_links {
            cx.hold_only_links(others.iter().copied());
        }
        cx.send_to_each(others, &action);
    }

    fn on_message(&mut self, cx: &mut Context<Mesh>, from: NodeId, action: Action) {
        match action {
            Action::Join(report) | Action::Move(report) => {
                let is_near = self.here.distance(report.position()) <= self.setup.aoi_radius;
                match self.scheme.shows {
                    Shows::Half if self.setup.id.index() % 2 == 1 => {}
                    Shows::Truth | Shows::Half if !is_near => {}
                    _ => cx.show(from, report),
                }
            }
            Action::Publish(update) => cx.deliver(update),
            _ => {}
        }
    }
}

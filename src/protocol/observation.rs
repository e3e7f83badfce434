//! What the harness learns from a node while it runs.

use serde::{Deserialize, Serialize};

use super::{Fact, LedgerId, Shape, View};
use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};

/// One fact for the referee, which also gets the node and the time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Observation {
    Delivered(Delivery),
    /// A copy of the event, bound for `to`, has a long wait in this node's modelled queue, or was dropped there.
    Held {
        event: EventId,
        to: NodeId,
    },
    View(View),
    Shapes(Vec<Shape>),
    /// The peer's AoP has so many members from now on.
    Members(u32),
    State(Box<(LedgerId, Fact)>),
}

/// An update that a peer handed to its player.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub event: EventId,
    pub effect: Circle,
    pub hops: u8,
    pub via_server: bool,
}

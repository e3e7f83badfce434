//! What the harness learns from a node while it runs.

use serde::{Deserialize, Serialize};

use super::{Fact, LedgerId, Shape, View};
use crate::geometry::Circle;
use crate::ids::{EventId, NodeId};
use crate::units::Span;

/// One fact for the referee, which also gets the node and the time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Observation {
    Delivered(Delivery),
    /// The modelled network has lost a copy of the event that was bound for `to`.
    Lost {
        event: EventId,
        to: NodeId,
    },
    /// Such a copy was still queued or in flight when the run ended.
    UnderWay {
        event: EventId,
        to: NodeId,
    },
    /// `None` from a peer that was asked and showed nothing.
    View(Option<View>),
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
    /// The part of its delay that the live harness added.
    pub lateness: Span,
}

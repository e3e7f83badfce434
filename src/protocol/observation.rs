//! What the harness learns from a node while it runs.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::view::Shape;
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::objects::{GroupId, Report};
use crate::units::{Span, Time};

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
    Shown(Sighting),
    Hidden(NodeId),
    Shapes(Vec<Shape>),
    Metric(Cow<'static, str>, f64),
    State(Box<(GroupId, Report)>),
    /// It has handed over, so long after its player left.
    HandedOver(Span),
    Target(TargetNews),
}

impl Observation {
    pub fn is_for_the_player(&self) -> bool {
        matches!(self, Self::Delivered(_) | Self::Shown(_) | Self::Hidden(_))
    }
}

/// What a bot, or the process that watches a real server, has seen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum TargetNews {
    /// Each with the lateness that the harness or the bots added at this end.
    Published {
        event: EventId,
        lateness: Span,
    },
    Received {
        event: EventId,
        lateness: Span,
    },
    Connected {
        after: Span,
    },
    /// The modelled network has lost a datagram of this bot's, or else one for it.
    Dropped {
        is_its_own: bool,
    },
    /// The window has closed, and so many of this bot's datagrams, and of those for it, came to the network in it.
    Datagrams([u64; 2]),
    /// These three say why, or how.
    Refused {
        after: Span,
        reason: String,
    },
    Disconnected(String),
    ServerEnded(String),
    /// The bot has left or crashed, as the workload has it do.
    Gone,
    /// The restart, pause or command at this place among the run's faults, which may take longer than was planned.
    FaultBegun(usize),
    FaultOver(usize),
}

/// Where a peer shows another to its player, and when it says that the other was there.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sighting {
    pub peer: NodeId,
    pub position: Point,
    pub time: Option<Time>,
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

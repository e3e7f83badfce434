//! What the harness learns from a node while it runs.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::view::Shape;
use crate::geometry::{Circle, Point};
use crate::ids::{EventId, NodeId};
use crate::objects::{GroupId, Report};
use crate::units::{Length, Span, Time};

/// One fact for the referee, which also gets the node and the time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Observation {
    Delivered(Delivery),
    /// A copy has come after so many hops, and the node did not deliver it at once.
    Held {
        event: EventId,
        from: NodeId,
        hops: u8,
    },
    /// A copy is on its way to `to`. This is told only of the events that are followed.
    Sent {
        event: EventId,
        to: NodeId,
        leaves: Time,
        arrives: Time,
    },
    /// A copy that was bound for `to` will never get there.
    Lost {
        event: EventId,
        to: NodeId,
        loss: Loss,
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
    /// Whole lines of a node program's log.
    Logged(String),
}

/// What ended a copy. The first tells most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Loss {
    /// A planned cut, or a link that a fault has made lossy.
    Fault,
    QueueFull,
    Link,
    /// Its sender or its receiver had left, crashed or been stopped.
    NodeGone,
    /// A reliable message, or an introduction through NAT, had its last try.
    GivenUp,
}

/// The events of which every step is told.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Following {
    #[default]
    Nothing,
    Event(EventId),
    /// All, of which those with a miss are kept.
    Misses,
}

impl Following {
    pub fn takes(self, event: EventId) -> bool {
        self == Self::Misses || self == Self::Event(event)
    }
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
    /// A snapshot hides all others.
    Shown {
        #[serde(with = "super::packed_sightings")]
        sightings: Vec<Sighting>,
        is_snapshot: bool,
    },
    /// In so long, the server has moved the bot so far from where its inputs led, which had `asked` for so long a way.
    Corrected {
        by: Length,
        asked: Length,
        over: Span,
    },
    Connected {
        after: Span,
    },
    /// The bot's stream waits until then, in one of its directions, for a lost segment.
    Stalled {
        until: Time,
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
    /// The node that sent this copy.
    pub from: NodeId,
    pub hops: u8,
    pub via_server: bool,
    /// The part of its delay that the live harness added.
    pub lateness: Span,
}

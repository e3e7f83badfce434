//! What the live engine needs of a driver or a script. A bot has no socket and no clock: cues go in, and effects come out.

use crate::geometry::Point;
use crate::ids::{EventId, NodeId};
use crate::programs::Velocity;
use crate::protocol::{Action, PositionReport, Sighting};
use crate::units::{Span, Time};

#[derive(Clone, Copy)]
pub(crate) enum Cue<'c> {
    /// Its connection stands, and it will join there.
    Open(PositionReport),
    /// The velocity is that of a move.
    Act(&'c Action, Velocity),
    /// A WebSocket message, a datagram, or the next bytes of TCP.
    Message(&'c [u8]),
    Timer(u32),
}

/// What a bot says for itself, whether it is a driver, a script or in a program.
pub(crate) enum Statement {
    Connected,
    Closed(String),
    Deliver(EventId),
    /// A snapshot hides all others.
    Show {
        sightings: Vec<Sighting>,
        is_snapshot: bool,
    },
    Hide(NodeId),
    /// Where the server has put it.
    At(Point),
    Metric(String, f64),
}

pub(crate) enum Effect {
    Send {
        bytes: Vec<u8>,
        is_text: bool,
    },
    Timer {
        after: Span,
        id: u32,
    },
    Say(Statement),
    /// It has got a message that no bot of this run has sent.
    Stray,
}

#[derive(Debug)]
pub(crate) enum Breakdown {
    Connection(String),
    /// A script is at fault, a limit of the bots' own is passed, or the server is set up so that no bot could do better, however few
    /// there were.
    Run(String),
}

/// It lasts for one connection.
pub(crate) trait Bot {
    fn respond(&mut self, now: Time, cue: Cue<'_>, effects: &mut Vec<Effect>) -> Result<(), Breakdown>;

    /// Why it has not said that it is connected, though its connection stands.
    fn why_unconnected(&self, was_answered: bool) -> String;
}

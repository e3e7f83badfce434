//! The modelled network between one bot and its server.

use crate::ids::NodeId;
use crate::network::{Link, Meter, Retransmitter, Topology};
use crate::units::{Span, Time};

/// A datagram of a login that the network loses counts as sent again after this long, up to so many times.
const RESENDING: (Span, usize) = (Span::from_millis(250), 40);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Up,
    Down,
}

impl Direction {
    pub fn reversed(self) -> Self {
        match self {
            Self::Up => Self::Down,
            Self::Down => Self::Up,
        }
    }
}

/// What becomes of bytes that the network loses. All but a datagram also wait at a cut and at a full queue.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Carriage {
    Datagram,
    LoginDatagram,
    Stream,
}

pub(super) struct Crossing {
    pub direction: Direction,
    pub carriage: Carriage,
    pub time: Time,
    /// With the headers.
    pub bytes: usize,
}

pub(super) struct Path {
    bot: NodeId,
    link: Link,
    /// By direction.
    retransmitters: [Retransmitter; 2],
}

impl Path {
    pub fn new(bot: NodeId, link: Link) -> Self {
        Self { bot, link, retransmitters: Default::default() }
    }

    /// When the bytes reach the other end, and whether a stream had to send them again. `None` if they are lost. Of the
    /// server's link, only the delays and losses play a part.
    pub fn cross(
        &mut self,
        topology: &Topology,
        server_link: &mut Link,
        crossing: Crossing,
    ) -> Option<(Time, bool)> {
        let (Self { bot, link, retransmitters }, Crossing { direction, carriage, time, bytes }) =
            (self, crossing);
        let waits = carriage != Carriage::Datagram;
        let past_cuts = |mut time| {
            while waits && let Some(end) = topology.cut_until([*bot, NodeId::SERVER], time) {
                time = end;
            }
            time
        };
        let round_trip = if topology.is_exact { Span::ZERO } else { link.round_trip(NodeId::SERVER, time) };
        let mut fly = |link: &mut Link, leaves: Time, to| {
            let mut fly = |leaves| link.fly(past_cuts(leaves), to);
            match carriage {
                Carriage::Datagram => Some((fly(leaves)?, false)),
                Carriage::LoginDatagram => Some((
                    (0..RESENDING.1 as u64).find_map(|tries| fly(past_cuts(leaves) + RESENDING.0 * tries))?,
                    false,
                )),
                Carriage::Stream => {
                    Some(retransmitters[direction as usize].send(past_cuts(leaves), bytes, round_trip, fly))
                }
            }
        };
        match direction {
            Direction::Down => {
                let (came, was_resent) = fly(server_link, time, *bot)?;
                let through =
                    link.enqueue_incoming(came, bytes).or(waits.then(|| came + link.downlink_backlog(came)));
                Some((through?, was_resent))
            }
            Direction::Up => {
                let time = past_cuts(time);
                let leaves =
                    link.enqueue_outgoing(time, bytes).or(waits.then(|| time + link.backlog(time)))?;
                fly(link, leaves, NodeId::SERVER)
            }
        }
    }

    pub fn into_meter(self) -> Meter {
        self.link.into_meter()
    }
}

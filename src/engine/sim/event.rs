//! The order of a round's events.

use crate::ids::NodeId;
use crate::units::{Span, Time};

/// At one node and instant, they come in this order.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Action,
    Arrival,
    WakeUp,
}

/// One node's events sort by time, kind, sender, and the order in which that sent them. None of these depends on
/// how the nodes are spread over threads, and so neither does a run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Event(u128);

/// How the events of one round are packed, for a quick sort.
#[derive(Clone, Copy)]
pub(super) struct Order {
    start: Time,
    /// Where the node's 24 bits begin, and the 28 of the time and the kind.
    node_shift: u32,
    time_shift: u32,
}

impl Order {
    pub fn new(start: Time, is_by_node: bool) -> Self {
        let (node_shift, time_shift) = if is_by_node { (28, 0) } else { (0, 24) };
        Self { start, node_shift, time_shift }
    }

    /// `place` finds its contents, and rises with each that one sender sends.
    #[inline]
    pub fn pack(self, time: Time, kind: Kind, [from, to]: [NodeId; 2], place: usize) -> Event {
        let when = (time - self.start).as_nanos() << 2 | kind as u64;
        let major = when << self.time_shift | (to.index() as u64) << self.node_shift;
        Event(u128::from(major) << 64 | u128::from((from.index() as u64) << 40 | place as u64))
    }

    /// Its time, kind, node and place.
    #[inline]
    pub fn unpack(self, Event(bits): Event) -> (Time, Kind, NodeId, usize) {
        let major = (bits >> 64) as u64;
        let (when, node) =
            (major >> self.time_shift & ((1 << 28) - 1), major >> self.node_shift & ((1 << 24) - 1));
        let kind = match when & 3 {
            0 => Kind::Action,
            1 => Kind::Arrival,
            _ => Kind::WakeUp,
        };
        let place = bits as u64 & ((1 << 40) - 1);
        (self.start + Span::from_nanos(when >> 2), kind, NodeId::from_index(node as usize), place as usize)
    }
}

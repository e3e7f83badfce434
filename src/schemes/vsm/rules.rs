//! What follows from the time bucket and the world's constants, for all parts alike.

use crate::schemes::batch::Packing;
use crate::schemes::cones::Cones;
use crate::{Constants, Length, Span, Speed};

/// How often a node redraws its cells and checks its time-outs. No site stays unreported for two of them.
pub(super) const TICK: Span = Span::from_millis(250);
/// Neighbours are sought this much travel ahead: both may move, and an inquiry may be lost.
const LOOKAHEAD: Span = Span::from_secs(3);
/// What an event is taken to have spent on its way, buckets aside.
const TRANSIT: Span = Span::from_millis(200);

#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub bucket: Span,
    /// How far a peer can come before it is noticed.
    pub buffer: Length,
    /// Far more than a greedy walk across the world takes.
    pub most_hops: u16,
    pub packing: Packing,
    pub cones: Cones,
    pub gateway_may_restart: bool,
    aoe_radius: Length,
    top_speed: Speed,
}

impl Rules {
    pub fn new(bucket: Span, constants: &Constants) -> Self {
        Self {
            bucket,
            buffer: constants.top_speed * LOOKAHEAD + Length::from_cm(100),
            most_hops: u16::try_from(constants.peers * 2 + 16).unwrap_or(u16::MAX).min(4096),
            packing: Packing::new(constants),
            cones: Cones::new(constants, bucket * 2),
            gateway_may_restart: constants.server_may_restart,
            aoe_radius: constants.aoe_radius,
            top_speed: constants.top_speed,
        }
    }

    /// A peer whose AoI comes this near to a cell may have to hear of an event in it.
    pub fn margin(&self) -> Length {
        self.aoe_radius + self.buffer
    }

    /// How far from a report of this age a peer can have been when an event that is still under way happened.
    #[inline]
    pub fn drift(&self, age: Span) -> Length {
        self.top_speed * self.time_from_event(age)
    }

    /// The most time between such a report and such an event, whichever came first.
    #[inline]
    pub fn time_from_event(&self, age: Span) -> Span {
        age.max(self.bucket * 2 + TRANSIT)
    }
}

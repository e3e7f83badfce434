//! All that nodes say to each other, and a node's timers.

use serde::{Deserialize, Serialize};

use super::aggregation::{ToAggregator, ToBackupAggregator, ToClient, ToGateway};
use super::overlay::{Contact, Inquiry, Introduction, Leave, Moves};
use super::state::StateMessage;
use crate::Update;

/// Each part's messages are variants here, not one enum of their own: every level costs a byte on the wire.
#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// To the gateway, from a newcomer or from a node that may be cut off.
    Join {
        newcomer: Contact,
        capable: bool,
        first_try: bool,
    },
    /// A join, on its greedy way to the arbitrator of the newcomer's position.
    ForwardedJoin {
        newcomer: Contact,
        hops_left: u16,
    },
    Moves(Moves),
    Inquiry(Inquiry),
    Introduction(Introduction),
    Leave(Leave),
    /// On its greedy way to the arbitrator of its centre.
    Event {
        update: Update,
        hops_left: u16,
    },
    /// From an arbitrator, to one with a peer that sees them.
    Updates(Vec<Update>),
    ToGateway(ToGateway),
    ToAggregator(ToAggregator),
    ToBackupAggregator(ToBackupAggregator),
    ToClient(ToClient),
    State(Box<StateMessage>),
}

/// Converts each type into the variant of the same name.
macro_rules! impl_from {
    ($($part:ident),*) => {$(
        impl From<$part> for Message {
            #[inline]
            fn from(message: $part) -> Self {
                Self::$part(message)
            }
        }
    )*};
}

impl_from!(Moves, Inquiry, Introduction, Leave);
impl_from!(ToGateway, ToAggregator, ToBackupAggregator, ToClient);

impl From<StateMessage> for Message {
    fn from(message: StateMessage) -> Self {
        Self::State(Box::new(message))
    }
}

/// The parts keep their own deadlines, and check them on these shared timers, which saves wake-ups.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Tick,
    /// Sites have come or gone, and the cells should not wait for the next tick.
    Redraw,
    Bucket,
}

//! What nodes say to each other.

use serde::{Deserialize, Serialize};

use super::aggregation::{ToAggregator, ToDeputy, ToGateway, ToWard};
use super::overlay::{Contact, Inquiry, Site, SiteId};
use super::state::StateMessage;
use crate::protocol::Update;

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// To the gateway, from a newcomer or from a node that may be cut off.
    Join {
        newcomer: Contact,
        capable: bool,
        first_try: bool,
    },
    /// A join, on its greedy way to the arbitrator of the newcomer's spot.
    Seek {
        newcomer: Contact,
        hops_left: u16,
    },
    /// The sender arbitrates for `sites`, and needs to hear of the receiver's sites in `wants`.
    Moves {
        sites: Vec<Site>,
        wants: Vec<SiteId>,
    },
    Inquire(Inquiry),
    /// The answer to a join, or to an inquiry if there is anything to say.
    Introduce(Vec<Contact>),
    /// The sender is gone. These were its enclosing neighbours, which now close the gap.
    Leave(Vec<Contact>),
    /// On its greedy way to the arbitrator of its spot.
    Event {
        update: Update,
        hops_left: u16,
    },
    /// From an arbitrator, to one with a peer that sees them.
    Updates(Vec<Update>),
    ToGateway(ToGateway),
    ToAggregator(ToAggregator),
    ToDeputy(ToDeputy),
    ToWard(ToWard),
    State(Box<StateMessage>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Tick,
    /// Sites have come or gone, and the cells should not wait for the next tick.
    Survey,
    Bucket,
}

impl From<StateMessage> for Message {
    fn from(message: StateMessage) -> Self {
        Self::State(Box::new(message))
    }
}

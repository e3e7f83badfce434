//! What waits for a ledger while a batch is under way.

use crate::objects::{GroupId, Object};
use crate::schemes::vsm::state::message::{Offer, Request, TransactionMessage};

pub(crate) enum Input {
    Request(Request),
    /// With this node's replicas of what is offered.
    Offer(Offer, Vec<Object>),
    Transaction(TransactionMessage),
    /// The gateway says that this ledger has gone, with all its transactions settled.
    Retired(GroupId),
}

//! What nodes say to each other about objects.

use serde::{Deserialize, Serialize};

use super::contents::{Edit, Role, Terms, Transaction};
use super::nonce::Nonce;
use super::ownership::Ownership;
use crate::objects::{Event, GroupId, Object, ObjectId, Trade};
use crate::{NodeId, Point, Span, Time};

/// So many of the largest objects fit into a datagram.
pub(super) const OBJECTS_PER_DATAGRAM: usize = 10;

#[derive(Serialize, Deserialize)]
pub(crate) enum StateMessage {
    Request(Request),
    Offer(Offer),
    Transaction(TransactionMessage),
    /// New versions, each with where it is seen.
    Versions(Vec<(Object, Point)>),
    ToBackup(Ownership, ToBackup),
    ToOwner(Ownership, ToOwner),
    /// To the gateway: compare and swap. A ledger that goes to no one is retired.
    Swap {
        from: Ownership,
        to: Option<Ownership>,
        /// The whole ledger, where the server is to own it or back it up.
        contents: Option<Vec<Edit>>,
    },
    /// To the gateway, about a ledger that has stopped answering.
    Locate(GroupId),
    /// The gateway's answer to both.
    Entry(GroupId, Option<Ownership>),
    /// Its answer where this ownership is never to be.
    Vetoed(Ownership),
    /// Its answer about a ledger that it has not heard of since it restarted, at that time.
    Unknown(GroupId, Time),
    /// To that gateway: these keepers had asked no former one to change this ownership.
    Vouch {
        ownership: Ownership,
        keepers: Vec<NodeId>,
        restarted: Time,
    },
    /// To a server that may restart, with when it was sent. The former server may have passed it on already.
    DatedRequest(Request, Time),
}

impl StateMessage {
    /// The others are repeated by their sender, or are not worth it.
    pub(super) fn is_reliable(&self) -> bool {
        match self {
            Self::Request(request) | Self::DatedRequest(request, _) => match &request.operation {
                Operation::Event(event) => event.is_critical(),
                Operation::Lock { .. } => true,
            },
            Self::ToBackup(_, message) => matches!(message, ToBackup::Batch { .. }),
            Self::Swap { contents, .. } => contents.is_some(),
            _ => false,
        }
    }
}

/// On its greedy way to the owner of an object.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub operation: Operation,
    pub expires: Time,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Operation {
    Event(Event),
    /// From the buyer's ledger, for the seller's avatar.
    Lock {
        trade: Trade,
        coordinator: Ownership,
    },
}

impl Operation {
    /// The object that must be at hand. A creation needs none.
    pub fn target(&self) -> Option<ObjectId> {
        match self {
            Self::Lock { trade, .. } => Some(ObjectId::Avatar(trade.seller)),
            Self::Event(event) => match *event {
                Event::Create(_) => None,
                Event::Change { target, .. } => Some(target),
                Event::Trade(trade) => Some(ObjectId::Avatar(trade.buyer)),
            },
        }
    }
}

/// "These objects of mine are in your cell." It binds no one, and is split on its greedy way.
#[derive(Serialize, Deserialize)]
pub(crate) struct Offer {
    pub coordinator: Ownership,
    pub nonce: Nonce,
    pub objects: Vec<(ObjectId, Point)>,
    pub expires: Time,
    /// They are avatars of players that are not heard of, for the server to keep.
    pub is_orphaned: bool,
}

/// From one ledger to another, about a trade or a transfer.
#[derive(Serialize, Deserialize)]
pub(crate) struct TransactionMessage {
    pub from: Ownership,
    pub to: Ownership,
    pub id: Nonce,
    pub phase: Phase,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Phase {
    /// The participant has promised, and its backup knows.
    Ready(Terms),
    /// The coordinator has decided, and its backup knows. With the objects of which the participant has no replica.
    Commit(Terms, Vec<Object>),
    Abort,
    Done,
}

impl Phase {
    /// What the side with this role says while the transaction is open.
    pub fn announcing(transaction: &Transaction, role: Role) -> Self {
        let terms = transaction.terms.clone();
        match role {
            Role::Participant => Self::Ready(terms),
            Role::Coordinator => Self::Commit(terms, transaction.payload.clone()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToBackup {
    /// Batch 0 holds all of the ledger's contents.
    Batch {
        number: u32,
        edits: Vec<Edit>,
    },
    Heartbeat(Heartbeat),
    /// The copy is not, or no longer, the one that counts.
    Discard,
    /// Where the gateway may restart: a heartbeat, and until when no keeper had asked to change the ownership.
    VouchingHeartbeat(Heartbeat, Time),
}

/// With the owner's own time-outs, which the backup keeps to.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    pub sent: Time,
    pub takeover: Span,
    pub round_trip: Span,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToOwner {
    /// The backup has everything up to this batch.
    Ack(u32),
    /// The answer to the heartbeat that was sent then.
    Alive(Time),
    /// The backup leaves, once it is no longer needed.
    Leaving,
}

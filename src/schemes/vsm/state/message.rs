//! What nodes say to each other about objects.

use serde::{Deserialize, Serialize};

use super::book::{Edit, Terms};
use super::custody::Custody;
use crate::geometry::Point;
use crate::protocol::{Event, LedgerId, Object, ObjectId, Trade};
use crate::random::Rng;
use crate::units::{Span, Time};

/// An event may wait this long for its object to arrive, or to be unlocked.
const EVENT_LIFETIME: Span = Span::from_secs(3);
/// So many of the largest objects fit into a datagram.
pub(super) const OBJECTS_PER_DATAGRAM: usize = 10;

/// Tells one offer, deal or change of backup from the others, without a counter that must survive a crash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Nonce(u32);

impl Nonce {
    pub fn draw(rng: &mut Rng) -> Self {
        Self(rng.below(1 << u32::BITS) as u32)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum StateMessage {
    Request(Request),
    Offer(Offer),
    Letter(Letter),
    /// New versions, each with where it is seen.
    Shown(Vec<(Object, Point)>),
    ToBackup(Custody, ToBackup),
    ToOwner(Custody, ToOwner),
    /// To the gateway: compare and swap. A ledger that goes to no one is retired.
    Swap {
        from: Custody,
        to: Option<Custody>,
    },
    /// To the gateway, about a ledger that has stopped answering.
    Locate(LedgerId),
    /// The gateway's answer to both.
    Entry(LedgerId, Option<Custody>),
}

impl StateMessage {
    /// The others are repeated by their sender, or are not worth it.
    pub(super) fn is_reliable(&self) -> bool {
        match self {
            Self::Request(Request { wish: Wish::Event(event), .. }) => event.is_critical(),
            Self::Request(Request { wish: Wish::Lock { .. }, .. }) => true,
            Self::ToBackup(_, message) => matches!(message, ToBackup::Batch { .. }),
            _ => false,
        }
    }
}

/// On its greedy way to the owner of an object.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub wish: Wish,
    pub expires: Time,
}

impl Request {
    pub fn of(now: Time, event: Event) -> Self {
        Self { wish: Wish::Event(event), expires: now + EVENT_LIFETIME }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Wish {
    Event(Event),
    /// From the buyer's ledger, for the seller's avatar.
    Lock {
        trade: Trade,
        coordinator: Custody,
    },
}

impl Wish {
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
    pub coordinator: Custody,
    pub nonce: Nonce,
    pub objects: Vec<(ObjectId, Point)>,
    pub expires: Time,
    /// They are avatars of players that are not heard of, for the server to keep.
    pub parks: bool,
}

/// From one ledger to another, about a trade or a transfer.
#[derive(Serialize, Deserialize)]
pub(crate) struct Letter {
    pub from: Custody,
    pub to: Custody,
    pub deal: Nonce,
    pub word: Word,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Word {
    /// The participant has promised, and its backup knows.
    Ready(Terms),
    /// The coordinator has decided, and its backup knows. With the objects of which the participant has no replica.
    Commit(Terms, Vec<Object>),
    Abort,
    Done,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToBackup {
    /// Batch 0 is the whole book.
    Batch {
        number: u32,
        edits: Vec<Edit>,
    },
    Pulse,
    /// The owner leaves.
    Abdicate,
    /// The copy is not, or no longer, the one that counts.
    Discard,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToOwner {
    /// The backup has everything up to this batch.
    Kept(u32),
    /// The backup leaves.
    Resign,
}

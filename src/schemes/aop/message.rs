//! What peers and the server say to each other.

use serde::{Deserialize, Serialize};

use super::seats::{Seat, Stamp, Strength};
use super::zones::Zone;
use crate::objects::{Event, Object, ObjectId};
use crate::schemes::batch::Batch;
use crate::schemes::directory::Member;
use crate::{Circle, Length, NodeId, PositionReport, Scheme, Time, Update};

/// Numbers one peer's member lists. It wraps, and only equality matters.
pub(super) type Version = u16;

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// Peer to server. It says all that the server needs, so any one of them makes the peer known.
    Report {
        report: PositionReport,
        aoi_radius: Length,
        budget: u32,
        list: Version,
    },
    Leave,
    /// Peer to server, in cases 2 and 3. `served` names the list whose members the peer has seen to itself.
    Relay {
        update: Update,
        served: Option<Version>,
    },
    /// To a peer that should have it, from the sender or from the server.
    Deliver(Update),
    /// Server to peer, reliably.
    Members(MemberList),
    /// From the server, or with `member_updates = "direct"` from the peer that has moved.
    Moved {
        member: NodeId,
        report: PositionReport,
    },
    /// Peer to server.
    Object(Box<Event>),
    /// Server to the peers that see an object that has changed.
    Changed(Box<Object>),
    /// Server to peer: what a bucket has gathered, or who has left.
    Batch(Box<Batch>),
    /// Peer to a server that may restart: a new object, and when it was made. The former server may have had it too.
    Create(Box<Object>, Time),
    /// Peer to the superpeer of a zone that it is near, but not in.
    Visit {
        report: PositionReport,
        aoi_radius: Length,
    },
    /// Cases 2 and 3 again, to a superpeer. That may not have the sender's list, so `served` has the peers themselves.
    Pass {
        update: Update,
        served: Vec<NodeId>,
        passes: u8,
    },
    Election(Box<Ballot>),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Ballot {
    /// Newcomer to server, which answers.
    Introduce(Strength),
    /// For the seats that have changed. A superpeer names its own.
    Ask {
        since: Stamp,
        own: Vec<(Zone, Seat)>,
    },
    Answer {
        seats: Vec<(Zone, Seat)>,
        latest: Stamp,
    },
    News(Vec<(Zone, Seat)>),
    /// To a superpeer that has a zone too many, or is weaker.
    Apply(Strength),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Refresh(NodeId),
    Roam(ObjectId),
    Bucket(NodeId),
    /// A peer's, for its far members.
    Round,
    /// A peer's, for the election.
    Beat,
}

/// Any of the three schemes that speak this protocol.
pub(super) trait AopScheme: Scheme<Message = Message, Timer = Timer> {}

/// The result of Algorithm 1.
#[derive(Serialize, Deserialize)]
pub(crate) struct MemberList {
    pub(super) version: Version,
    /// No one but the members was inside it, by the positions that the server had.
    pub(super) area: Circle,
    /// The oldest that any of those positions can have been.
    pub(super) as_of: Time,
    /// Sorted by id.
    pub(super) members: Vec<Member>,
}

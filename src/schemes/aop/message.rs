//! What peers and the server say to each other.

use serde::{Deserialize, Serialize};

use crate::objects::{Event, Object, ObjectId};
use crate::{Circle, Length, NodeId, Point, PositionReport, Scheme, Span, Time, Update};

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
    /// Server to peer, with `member_updates = "each-move"`.
    Moved {
        member: NodeId,
        report: PositionReport,
    },
    /// Peer to server.
    Object(Box<Event>),
    /// Server to the peers that see an object that has changed.
    Changed(Box<Object>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Refresh(NodeId),
    Roam(ObjectId),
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

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Member {
    pub id: NodeId,
    pub interest: Circle,
    /// In milliseconds of the run, which are shorter on the wire than a `Time`.
    seen_ms: u32,
}

impl Member {
    pub fn new(id: NodeId, aoi_radius: Length, report: PositionReport) -> Self {
        let seen_ms = (report.time().since_start().as_nanos() / 1_000_000) as u32;
        Self { id, interest: Circle::new(report.position(), aoi_radius), seen_ms }
    }

    pub fn position(&self) -> Point {
        self.interest.centre
    }

    pub fn seen(&self) -> Time {
        Time::START + Span::from_millis(self.seen_ms.into())
    }

    /// Update filtering: whether its AoI meets the AoE, if it is at most `drift` from where it was seen.
    #[inline]
    pub fn may_want(&self, effect: Circle, drift: Length) -> bool {
        self.interest.grown_by(drift).intersects(effect)
    }
}

//! What the roles say to each other, and how long they wait for it.

use serde::{Deserialize, Serialize};

use crate::schemes::vsm::overlay::{Contact, OverlayScheme, Site, SiteId};
use crate::{Bandwidth, Circle, Length, NodeId, Point, Scheme, Span, Update};

/// A client and its aggregator give each other up after this long. A backup aggregator steps in sooner.
pub(super) const CLIENT_TIMEOUT: Span = Span::from_secs(2);
/// An aggregator and its backup do so after this long.
pub(super) const BACKUP_TIMEOUT: Span = Span::from_secs(1);

/// A scheme whose messages include these, and the overlay's.
pub(crate) trait AggregationScheme:
    OverlayScheme
    + Scheme<Message: From<ToGateway> + From<ToAggregator> + From<ToBackupAggregator> + From<ToClient>>
{
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SphereId(pub(super) u32);

#[derive(Serialize, Deserialize)]
pub(crate) enum ToGateway {
    Overloaded(Point),
    /// From a peer that the spheres around it have no room for.
    Relocate(Point),
    Status(SphereStatus),
    Dissolved(SphereId),
    /// From a backup that no longer hears its aggregator.
    Claim(SphereId),
    /// From a capable peer that leaves.
    Unavailable,
    /// From a capable peer, now and then, where the gateway may restart.
    Available,
    /// The answer to [`ToAggregator::Describe`].
    Holds(Assignment),
    /// The status of a sphere that moves, with its centre.
    StatusAt(SphereStatus, Point),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToAggregator {
    /// Creates a sphere, grants one to its backup, or names a new backup.
    Assign(Assignment),
    /// The sphere is not, or no longer, the receiver's to hold or to claim.
    Revoke(SphereId),
    Refer(Referral),
    Attach(AttachRequest),
    Report(Site),
    /// From a client whose cell should go to another aggregator, or back to itself.
    Detach {
        successor: NodeId,
    },
    /// From a site's last arbitrator to its next.
    HandOver {
        site: SiteId,
        neighbours: Vec<Contact>,
    },
    HeartbeatAck(SphereId),
    /// From a restarted gateway, about a sphere that a former one gave out.
    Describe(SphereId),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToBackupAggregator {
    Heartbeat(SphereId),
    Snapshot(SphereId, Snapshot),
    /// The aggregator leaves.
    Leaving(SphereId),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToClient {
    Invite {
        sphere: SphereId,
        centre: Point,
    },
    /// All that the client should see of one time bucket.
    Bucket {
        updates: Vec<Update>,
        sites: Vec<Site>,
    },
    /// The client is outside the sphere, and should find another.
    Outside,
    /// The sender has taken over the sphere of this aggregator.
    TookOver(NodeId),
    /// The sphere's centre is now here.
    Moved(Point),
}

/// From an aggregator, twice a second.
#[derive(Serialize, Deserialize)]
pub(crate) struct SphereStatus {
    pub(super) sphere: SphereId,
    pub(super) radius: Length,
    /// How many more clients it can take. Unknown until its first has come.
    pub(super) room: Option<u32>,
    pub(super) silent_backup: Option<NodeId>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub sphere: SphereId,
    pub(super) area: Circle,
    /// The peer that asked for it.
    pub(super) requester: NodeId,
    /// The server needs none.
    pub(super) backup: Option<NodeId>,
}

/// The gateway sends a peer to a sphere that has room.
#[derive(Serialize, Deserialize)]
pub(crate) struct Referral {
    pub(super) sphere: SphereId,
    pub(super) peer: NodeId,
    pub(super) position: Point,
}

/// A peer accepts an invitation, and hands over its cell.
#[derive(Serialize, Deserialize)]
pub(crate) struct AttachRequest {
    pub(super) sphere: SphereId,
    pub(super) client: Contact,
    pub(super) uplink: Bandwidth,
    /// So many neighbours are known to overload it.
    pub(super) too_many: Option<usize>,
    pub(super) neighbours: Vec<Contact>,
}

/// What a backup aggregator needs in order to carry on.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Snapshot {
    pub(super) clients: Vec<(Contact, Bandwidth)>,
    pub(super) neighbours: Vec<Contact>,
}

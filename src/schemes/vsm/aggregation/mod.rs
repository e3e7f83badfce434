//! Load balancing. An overloaded peer asks the gateway for an aggregator, which then arbitrates for the
//! peers in its sphere: its *wards*. The gateway keeps a *post* for each sphere, and the backup aggregator
//! is the post's *deputy*.

mod aggregator;
mod deputy;
mod posts;
mod sphere;
mod ward;

use serde::{Deserialize, Serialize};

pub(super) use self::aggregator::Aggregator;
pub(super) use self::deputy::Deputy;
pub(super) use self::posts::Posts;
pub(super) use self::ward::Wardship;
use super::Cx;
use super::overlay::{Contact, Site, SiteId};
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::protocol::Update;
use crate::units::{Bandwidth, Length, Span, Time};

/// A ward and its aggregator give each other up after this long. A deputy steps in sooner.
const PATIENCE: Span = Span::from_secs(2);
/// An aggregator and its deputy do so after this long.
const DEPUTY_PATIENCE: Span = Span::from_secs(1);
/// Load is measured over about two ticks.
const LOAD_WINDOW: Span = Span::from_millis(450);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct PostId(u32);

#[derive(Serialize, Deserialize)]
pub(crate) enum ToGateway {
    Overloaded(Point),
    /// From a ward that has been given notice.
    Rehouse(Point),
    /// From an aggregator, twice a second.
    Status {
        post: PostId,
        radius: Length,
        /// Unknown until its first ward has come.
        vacancies: Option<u32>,
        silent_deputy: Option<NodeId>,
    },
    Dissolved(PostId),
    /// From a deputy that no longer hears its aggregator.
    Claim(PostId),
    /// From a capable peer that leaves.
    Unavailable,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToAggregator {
    /// Founds a sphere, grants one to its deputy, or names a new deputy.
    Appoint(Appointment),
    /// The post is not, or no longer, the receiver's to hold or to claim.
    Dismiss(PostId),
    Refer(Referral),
    Enlist(Enlistment),
    Report(Site),
    /// From a ward whose cell should go to another aggregator, or back to itself.
    Withdraw {
        successor: NodeId,
    },
    /// From a site's last arbitrator to its next.
    Entrust {
        site: SiteId,
        neighbours: Vec<Contact>,
    },
    /// A deputy's answer to a pulse.
    Echo(PostId),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToDeputy {
    Pulse(PostId),
    Copy(PostId, Replica),
    /// The aggregator leaves.
    Abdicate(PostId),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ToWard {
    Invite {
        post: PostId,
        centre: Point,
    },
    /// All that the ward should see of one time bucket.
    Bucket {
        updates: Vec<Update>,
        sightings: Vec<Site>,
    },
    /// The ward is outside the sphere, and should find another.
    Notice,
    /// The sender has taken over the sphere of this aggregator.
    Succeed(NodeId),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Appointment {
    pub post: PostId,
    sphere: Circle,
    /// The peer that asked for it.
    founder: NodeId,
    /// The server needs none.
    deputy: Option<NodeId>,
}

/// The gateway sends a peer to a sphere that has room.
#[derive(Serialize, Deserialize)]
pub(crate) struct Referral {
    post: PostId,
    peer: NodeId,
    spot: Point,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Enlistment {
    post: PostId,
    ward: Contact,
    uplink: Bandwidth,
    neighbours: Vec<Contact>,
}

/// What a deputy needs in order to carry on.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Replica {
    wards: Vec<(Contact, Bandwidth)>,
    neighbours: Vec<Contact>,
}

/// Measures how much of its uplink a node asks for.
#[derive(Default)]
pub(super) struct LoadMeter(Option<(Time, u64)>);

impl LoadMeter {
    /// The share since the last reading, once that is long enough ago.
    pub fn read(&mut self, cx: &Cx<'_>, uplink: Bandwidth) -> Option<f64> {
        let reading = (cx.now(), cx.bytes_sent());
        let (since, bytes) = *self.0.get_or_insert(reading);
        (reading.0 - since >= LOAD_WINDOW).then(|| {
            self.0 = Some(reading);
            let capacity = uplink.as_bits_per_second() as f64 * (reading.0 - since).as_secs_f64();
            (reading.1 - bytes) as f64 * 8.0 / capacity
        })
    }
}

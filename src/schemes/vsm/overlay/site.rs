//! The positions from which the Voronoi diagram is drawn.

use serde::{Deserialize, Serialize};

use crate::schemes::vsm::rules::Rules;
use crate::{Circle, Length, NodeId, Point, PositionReport, ReportStamp, Time};

/// Names a peer or a virtual peer, whichever node arbitrates for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct SiteId(u32);

impl SiteId {
    pub fn of_peer(peer: NodeId) -> Self {
        Self(peer.index() as u32 * 2)
    }

    pub fn of_virtual_peer(number: u32) -> Self {
        Self(number * 2 + 1)
    }

    pub fn peer(self) -> Option<NodeId> {
        self.0.is_multiple_of(2).then_some(NodeId::from_index(self.0 as usize / 2))
    }
}

/// On the wire this is a position report, and padded as one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Site {
    pub id: SiteId,
    pub aoi_radius: Length,
    pub report: PositionReport,
}

impl Site {
    #[inline]
    pub fn position(&self) -> Point {
        self.report.position()
    }

    #[inline]
    pub fn interest(&self) -> Circle {
        Circle::new(self.position(), self.aoi_radius)
    }

    /// Whether its AoI can have met the effect when the event happened, a short while before `now`.
    #[inline]
    pub fn may_see(&self, rules: &Rules, effect: Circle, now: Time) -> bool {
        self.may_be_near(rules, effect, now)
            && (self.report.heading().is_none() || {
                let span = rules.time_from_event(now - self.report.time());
                rules.cones.may_have_faced(
                    self.interest(),
                    self.report.stamp(),
                    span,
                    effect.grown_by(rules.drift(span)),
                )
            })
    }

    /// The same for the whole disc of its AoI, wherever it faces.
    #[inline]
    pub fn may_be_near(&self, rules: &Rules, effect: Circle, now: Time) -> bool {
        let drift = rules.drift(now - self.report.time());
        self.id.peer().is_some() && self.interest().grown_by(drift).intersects(effect)
    }

    /// Orders sites by their claim to a position. The id settles ties, such as those of coincident sites.
    #[inline]
    pub fn rank(&self, position: Point) -> (u64, SiteId) {
        (self.position().distance_squared(position), self.id)
    }
}

/// An entry in a list of neighbours: a site, and the node that arbitrates for it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Contact {
    pub id: SiteId,
    pub arbitrator: NodeId,
    interest: Circle,
    stamp: ReportStamp,
}

impl Contact {
    pub fn new(site: &Site, arbitrator: NodeId) -> Self {
        Self { id: site.id, arbitrator, interest: site.interest(), stamp: site.report.stamp() }
    }

    pub fn position(&self) -> Point {
        self.interest.centre
    }

    pub fn site(&self) -> Site {
        Site { id: self.id, aoi_radius: self.interest.radius, report: self.stamp.at(self.position()) }
    }
}

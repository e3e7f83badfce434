//! Which arbitrator is told of which of this node's sites. A link lasts while either end needs it.

use super::site::SiteId;
use crate::{NodeId, Span, Time};

/// How long a link outlasts the need for it.
const LINGER: Span = Span::from_secs(2);

pub(super) struct Subscription {
    pub arbitrator: NodeId,
    pub site: SiteId,
    until: Time,
    /// When the report that was last passed on had come in.
    pub told: Option<Time>,
}

/// Sorted by arbitrator, then by site.
#[derive(Default)]
pub(super) struct Links(Vec<Subscription>);

impl Links {
    fn index(&self, arbitrator: NodeId, site: SiteId) -> Result<usize, usize> {
        self.0.binary_search_by_key(&(arbitrator, site), |subscription| {
            (subscription.arbitrator, subscription.site)
        })
    }

    /// Keeps `arbitrator` told of `site` for a while. Returns whether that is new.
    pub fn subscribe(&mut self, now: Time, arbitrator: NodeId, site: SiteId) -> bool {
        let (place, until) = (self.index(arbitrator, site), now + LINGER);
        match place {
            Ok(at) => self.0[at].until = until,
            Err(at) => self.0.insert(at, Subscription { arbitrator, site, until, told: None }),
        }
        place.is_err()
    }

    pub fn has(&self, arbitrator: NodeId, site: SiteId) -> bool {
        self.index(arbitrator, site).is_ok()
    }

    pub fn arbitrators(&self) -> impl Iterator<Item = NodeId> {
        self.0.chunk_by(|a, b| a.arbitrator == b.arbitrator).map(|subscriptions| subscriptions[0].arbitrator)
    }

    /// The subscriptions of each arbitrator.
    pub fn by_arbitrator(&mut self) -> impl Iterator<Item = &mut [Subscription]> {
        self.0.chunk_by_mut(|a, b| a.arbitrator == b.arbitrator)
    }

    pub fn withdraw(&mut self, site: SiteId) {
        self.0.retain(|subscription| subscription.site != site);
    }

    pub fn close(&mut self, arbitrator: NodeId) {
        self.0.retain(|subscription| subscription.arbitrator != arbitrator);
    }

    pub fn expire(&mut self, now: Time) {
        self.0.retain(|subscription| subscription.until > now);
    }
}

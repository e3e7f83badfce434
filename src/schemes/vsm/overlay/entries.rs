//! What a node keeps about each site.

use super::cell::Cell;
use super::site::{Contact, Site, SiteId};
use crate::schemes::vsm::rules::TICK;
use crate::{Length, NodeId, Span, Time};

/// After this long a silent site is no longer routed through or recommended.
pub(super) const SUSPECT_AFTER: Span = Span::from_millis(700);
/// After this long it is forgotten.
pub(crate) const FORGET_AFTER: Span = Span::from_millis(1250);
/// An inquiry about an unchanged border is repeated ever less often, down to this.
const LONGEST_PAUSE: Span = Span::from_secs(1);

/// A site that this node arbitrates for.
pub(super) struct OwnSite {
    pub site: Site,
    pub reported: Time,
    pub cell: Cell,
    /// How many other sites it needs.
    pub neighbour_count: usize,
    pub inquiries: Vec<InquiryTimer>,
}

impl OwnSite {
    pub fn new(now: Time, site: Site) -> Self {
        Self { site, reported: now, cell: Cell::default(), neighbour_count: 0, inquiries: Vec::new() }
    }

    #[inline]
    pub fn needs(&self, other: &Site, margin: Length) -> bool {
        let may_watch = other.id.peer().is_some() && self.cell.meets(other.interest().grown_by(margin));
        other.id != self.site.id
            && (may_watch || self.cell.is_enclosed_by(other.id) || other.position() == self.site.position())
    }
}

/// A site that another node arbitrates for.
pub(super) struct RemoteSite {
    pub site: Site,
    pub arbitrator: NodeId,
    pub heard: Time,
    /// What a third node has said is never passed on, or crashed peers would never be forgotten.
    pub first_hand: bool,
    pub needed: bool,
}

impl RemoteSite {
    #[inline]
    pub fn is_responsive(&self, now: Time) -> bool {
        self.first_hand && now - self.heard < SUSPECT_AFTER
    }

    pub fn contact(&self) -> Contact {
        Contact::new(&self.site, self.arbitrator)
    }
}

/// When to ask about a border next.
#[derive(Clone, Copy)]
pub(super) struct InquiryTimer {
    /// The site across it, between those across the two borders that it joins.
    pub sites: [SiteId; 3],
    pub due: Time,
    pause: Span,
}

impl InquiryTimer {
    pub fn new(now: Time, sites: [SiteId; 3]) -> Self {
        Self { sites, due: now, pause: TICK }
    }

    pub fn back_off(&mut self, now: Time) {
        self.due = now + self.pause;
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
    }
}

//! Telling the linked arbitrators where this node's sites are, and which of theirs it needs.

use smallvec::SmallVec;

use super::Overlay;
use super::links::Subscription;
use super::message::{Moves, OverlayScheme};
use super::site::{Site, SiteId};
use crate::schemes::batch::ROOM_BYTES;
use crate::{Context, NodeId};

/// With these limits a datagram has room for both lists.
const MOST_SITES: usize = 28;
const MOST_WANTS: usize = 100;

impl Overlay {
    /// Sends each linked arbitrator the reports that it has not had yet.
    pub fn announce(&mut self, cx: &mut Context<'_, impl OverlayScheme>) {
        self.announce_where(cx, |_| true);
    }

    /// The same, but only to those with a new link. The others can wait for the next announcement.
    pub(super) fn greet(&mut self, cx: &mut Context<'_, impl OverlayScheme>) {
        self.announce_where(cx, |subscription| subscription.told.is_none());
    }

    fn announce_where(
        &mut self,
        cx: &mut Context<'_, impl OverlayScheme>,
        is_due: impl Fn(&Subscription) -> bool,
    ) {
        // Most calls send nothing, and then need not sort.
        let mut needed = None;
        let mut links = std::mem::take(&mut self.links);
        for subscriptions in links.by_arbitrator() {
            if !subscriptions.iter().any(&is_due) {
                continue;
            }
            let sites = self.take_news(subscriptions);
            if sites.is_empty() {
                continue;
            }
            let to = subscriptions[0].arbitrator;
            let needed = needed.get_or_insert_with(|| self.needed_sites());
            self.send_moves(cx, to, &sites, &sites_of(to, needed));
        }
        self.links = links;
    }

    /// The sites that have reported since the subscriber was last told. It now counts as told.
    fn take_news(&self, subscriptions: &mut [Subscription]) -> SmallVec<[Site; 1]> {
        let mut sites = SmallVec::new();
        for subscription in subscriptions {
            let Some(own) = self.own(subscription.site) else { continue };
            if subscription.told != Some(own.reported) {
                subscription.told = Some(own.reported);
                sites.push(own.site);
            }
        }
        sites
    }

    /// Sorted by arbitrator.
    fn needed_sites(&self) -> SmallVec<[(NodeId, SiteId); 32]> {
        let needed = self.remote.iter().filter(|remote| remote.needed);
        let mut needed: SmallVec<_> = needed.map(|remote| (remote.arbitrator, remote.site.id)).collect();
        needed.sort_unstable();
        needed
    }

    fn send_moves(
        &self,
        cx: &mut Context<'_, impl OverlayScheme>,
        to: NodeId,
        sites: &[Site],
        wants: &[SiteId],
    ) {
        let per_datagram = (ROOM_BYTES / self.rules.packing.position_bytes).min(MOST_SITES);
        let (mut sites, mut wants) = (sites.chunks(per_datagram), wants.chunks(MOST_WANTS));
        while sites.len() + wants.len() > 0 {
            let (sites, wants) = (sites.next().unwrap_or_default(), wants.next().unwrap_or_default());
            cx.send(to, &Moves { sites: sites.into(), wants: wants.into() }.into());
        }
    }
}

fn sites_of(arbitrator: NodeId, sorted: &[(NodeId, SiteId)]) -> SmallVec<[SiteId; 4]> {
    let first = sorted.partition_point(|&(node, _)| node < arbitrator);
    sorted[first..].iter().take_while(|&&(node, _)| node == arbitrator).map(|&(_, site)| site).collect()
}

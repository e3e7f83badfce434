//! Which arbitrator is told of which of this node's sites. A link lasts while either end needs it.

use smallvec::SmallVec;

use super::{Overlay, Site, SiteId};
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::rules::Rules;
use crate::units::{Span, Time};

/// How long a link outlasts the need for it.
const LINGER: Span = Span::from_secs(2);
/// With these limits a datagram has room for both lists.
const MOST_SITES: usize = 28;
const MOST_WANTS: usize = 100;

struct Offer {
    host: NodeId,
    site: SiteId,
    until: Time,
    /// When the report that was last passed on had come in.
    told: Option<Time>,
}

/// Sorted by host, then by site.
#[derive(Default)]
pub(super) struct Links(Vec<Offer>);

impl Links {
    fn index(&self, host: NodeId, site: SiteId) -> Result<usize, usize> {
        self.0.binary_search_by_key(&(host, site), |offer| (offer.host, offer.site))
    }

    /// Keeps `host` told of `site` for a while. Returns whether that is new.
    pub fn offer(&mut self, now: Time, host: NodeId, site: SiteId) -> bool {
        let (place, until) = (self.index(host, site), now + LINGER);
        match place {
            Ok(at) => self.0[at].until = until,
            Err(at) => self.0.insert(at, Offer { host, site, until, told: None }),
        }
        place.is_err()
    }

    pub fn offers(&self, host: NodeId, site: SiteId) -> bool {
        self.index(host, site).is_ok()
    }

    pub fn hosts(&self) -> impl Iterator<Item = NodeId> {
        self.0.chunk_by(|a, b| a.host == b.host).map(|offers| offers[0].host)
    }

    pub fn withdraw(&mut self, site: SiteId) {
        self.0.retain(|offer| offer.site != site);
    }

    pub fn close(&mut self, host: NodeId) {
        self.0.retain(|offer| offer.host != host);
    }

    pub fn expire(&mut self, now: Time) {
        self.0.retain(|offer| offer.until > now);
    }
}

impl Overlay {
    /// Sends each linked arbitrator the reports that it has not had yet.
    pub fn announce(&mut self, cx: &mut Cx<'_>) {
        self.announce_where(cx, |_| true);
    }

    /// The same, but only to those with a new link. An aggregator's others can wait for the bucket.
    pub(super) fn greet(&mut self, cx: &mut Cx<'_>) {
        self.announce_where(cx, |offer| offer.told.is_none());
    }

    fn announce_where(&mut self, cx: &mut Cx<'_>, is_due: impl Fn(&Offer) -> bool) {
        let mut wanted: Option<SmallVec<[(NodeId, SiteId); 32]>> = None;
        let per_datagram = (Rules::ROOM_BYTES / self.rules.site_bytes).min(MOST_SITES);
        let mut links = std::mem::take(&mut self.links);
        for offers in
            links.0.chunk_by_mut(|a, b| a.host == b.host).filter(|offers| offers.iter().any(&is_due))
        {
            let host = offers[0].host;
            let news = offers.iter_mut().filter_map(|offer| {
                let own = self.own(offer.site)?;
                (offer.told.replace(own.reported) != Some(own.reported)).then_some(own.site)
            });
            let sites: SmallVec<[Site; 1]> = news.collect();
            if sites.is_empty() {
                continue;
            }
            let wanted = wanted.get_or_insert_with(|| {
                let needed = self.known.iter().filter(|known| known.needed);
                let mut wanted: SmallVec<_> = needed.map(|known| (known.host, known.site.id)).collect();
                wanted.sort_unstable();
                wanted
            });
            let of_host =
                wanted[wanted.partition_point(|it| it.0 < host)..].iter().take_while(|it| it.0 == host);
            let wants: SmallVec<[SiteId; 4]> = of_host.map(|it| it.1).collect();
            let (mut sites, mut wants) = (sites.chunks(per_datagram), wants.chunks(MOST_WANTS));
            while sites.len() + wants.len() > 0 {
                let (sites, wants) = (sites.next().unwrap_or_default(), wants.next().unwrap_or_default());
                cx.send(host, &Message::Moves { sites: sites.into(), wants: wants.into() });
            }
        }
        self.links = links;
    }
}

//! The Voronoi overlay, as one node sees it: the sites that it arbitrates for, and those that it was told of.
//!
//! A peer has one site of its own, or none while it is under an aggregator. An aggregator also has those of
//! its wards, and the server those of the virtual peers. A site *needs* its enclosing neighbours, and every
//! peer that can see an event in its cell.

mod cell;
mod discovery;
mod links;
mod site;

use self::cell::Cell;
pub(super) use self::discovery::Inquiry;
use self::discovery::Pending;
use self::links::Links;
pub(super) use self::site::{Contact, Site, SiteId};
use super::Cx;
use super::message::Message;
use super::rules::Rules;
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::units::{Length, Span, Time};

/// After this long a site is no longer routed through or recommended.
const DOUBT: Span = Span::from_millis(700);
/// After this long it is forgotten.
pub(super) const SILENCE: Span = Span::from_millis(1250);
/// The most contacts that fit into any datagram.
const MOST_CONTACTS: usize = 40;

/// A site that this node arbitrates for.
struct Own {
    site: Site,
    reported: Time,
    cell: Cell,
    /// How many other sites it needs.
    needs: usize,
    inquiries: Vec<Pending>,
}

impl Own {
    #[inline]
    fn is_in_need_of(&self, other: &Site, margin: Length) -> bool {
        let may_watch = other.id.peer().is_some() && self.cell.meets(other.interest().grown_by(margin));
        other.id != self.site.id
            && (may_watch || self.cell.is_enclosed_by(other.id) || other.position() == self.site.position())
    }
}

/// A site that another node arbitrates for.
struct Known {
    site: Site,
    host: NodeId,
    heard: Time,
    /// Hearsay is never passed on, or the dead would be kept alive.
    first_hand: bool,
    needed: bool,
}

impl Known {
    #[inline]
    fn is_responsive(&self, now: Time) -> bool {
        self.first_hand && now - self.heard < DOUBT
    }

    fn contact(&self) -> Contact {
        Contact::new(&self.site, self.host)
    }
}

pub(super) struct Overlay {
    me: NodeId,
    rules: Rules,
    /// Both sorted by id.
    own: Vec<Own>,
    known: Vec<Known>,
    links: Links,
    /// Sites that have left these hosts, and until when others may still recommend them.
    departed: Vec<(SiteId, NodeId, Time)>,
    /// Whether sites have come or gone since the cells were drawn.
    changed: bool,
    next_roll_call: Time,
}

impl Overlay {
    pub fn new(me: NodeId, rules: Rules) -> Self {
        let (own, known, links, departed, changed, next_roll_call) = Default::default();
        Self { me, rules, own, known, links, departed, changed, next_roll_call }
    }

    fn own_index(&self, id: SiteId) -> Result<usize, usize> {
        self.own.binary_search_by_key(&id, |own| own.site.id)
    }

    fn known_index(&self, id: SiteId) -> Result<usize, usize> {
        self.known.binary_search_by_key(&id, |known| known.site.id)
    }

    fn own(&self, id: SiteId) -> Option<&Own> {
        self.own_index(id).ok().map(|at| &self.own[at])
    }

    pub fn is_own(&self, id: SiteId) -> bool {
        self.own_index(id).is_ok()
    }

    pub fn site(&self, id: SiteId) -> Option<&Site> {
        let known = || self.known_index(id).ok().map(|at| &self.known[at].site);
        self.own(id).map(|own| &own.site).or_else(known)
    }

    /// Every site, with its arbitrator.
    pub fn sites(&self) -> impl Iterator<Item = (&Site, NodeId)> {
        let own = self.own.iter().map(|own| (&own.site, self.me));
        own.chain(self.known.iter().map(|known| (&known.site, known.host)))
    }

    /// The sites that have reported after `time`.
    pub fn reported_after(&self, time: Time) -> impl Iterator<Item = &Site> {
        let own = self.own.iter().filter(move |own| own.reported > time).map(|own| &own.site);
        own.chain(self.known.iter().filter(move |it| it.first_hand && it.heard > time).map(|it| &it.site))
    }

    /// The sites that this node can vouch for.
    pub fn contacts(&self, now: Time) -> impl Iterator<Item = Contact> {
        let own = self.own.iter().map(|own| Contact::new(&own.site, self.me));
        own.chain(self.known.iter().filter(move |known| known.is_responsive(now)).map(Known::contact))
    }

    /// How many neighbours one of this node's sites needs.
    pub fn needs_of(&self, id: SiteId) -> usize {
        self.own(id).map_or(0, |own| own.needs)
    }

    pub fn has_changed(&self) -> bool {
        self.changed
    }

    /// The site nearest to `spot` and its arbitrator, among those that answer and are `eligible`.
    pub fn nearest(
        &self,
        now: Time,
        spot: Point,
        eligible: impl Fn(&Site, NodeId) -> bool,
    ) -> Option<(&Site, NodeId)> {
        let own = self.own.iter().map(|own| (&own.site, self.me));
        let known = self.known.iter().filter(|it| it.is_responsive(now)).map(|it| (&it.site, it.host));
        own.chain(known).filter(|&(site, host)| eligible(site, host)).min_by_key(|it| it.0.rank(spot))
    }

    /// The other arbitrators with a peer that may see the effect, once for each such peer but `source`.
    pub fn hosts_seeing(&self, now: Time, effect: Circle, source: NodeId) -> impl Iterator<Item = NodeId> {
        let source = SiteId::of_peer(source);
        let sees = move |it: &&Known| it.site.id != source && self.rules.may_see(&it.site, effect, now);
        self.known.iter().filter(sees).map(|known| known.host)
    }

    /// Takes up a site as this node's own, or moves one that is.
    pub fn place(&mut self, now: Time, site: Site) {
        match self.own_index(site.id) {
            Ok(at) if self.own[at].site.report.time() > site.report.time() => {}
            Ok(at) => (self.own[at].site, self.own[at].reported) = (site, now),
            Err(at) => {
                self.known.retain(|known| known.site.id != site.id);
                let own = Own { site, reported: now, cell: Cell::default(), needs: 0, inquiries: Vec::new() };
                self.own.insert(at, own);
                self.changed = true;
            }
        }
    }

    /// Stops arbitrating for a site, and returns the neighbours that its next arbitrator must greet.
    pub fn hand_over(&mut self, now: Time, id: SiteId, successor: Option<NodeId>) -> Vec<Contact> {
        let Ok(at) = self.own_index(id) else { return Vec::new() };
        let own = self.own.remove(at);
        let matters = |contact: &Contact| {
            own.is_in_need_of(&contact.site(), self.rules.margin()) || self.links.offers(contact.host, id)
        };
        let neighbours = self.contacts(now).filter(matters).collect();
        self.links.withdraw(id);
        self.changed = true;
        if self.own.is_empty() {
            self.known.clear();
        } else if let Some(host) = successor {
            self.hear(now, own.site, host);
        }
        neighbours
    }

    /// The other end of [`hand_over`](Self::hand_over).
    pub fn inherit(&mut self, now: Time, id: SiteId, neighbours: &[Contact]) {
        let me = self.me;
        for contact in neighbours.iter().filter(|contact| contact.host != me) {
            if self.known_index(contact.id).is_err() {
                self.hear(now, contact.site(), contact.host);
            }
            self.links.offer(now, contact.host, id);
        }
    }

    /// Notes what an arbitrator says of one of its own sites.
    #[inline]
    fn hear(&mut self, now: Time, site: Site, host: NodeId) {
        match self.known_index(site.id) {
            Ok(at) => {
                let known = &mut self.known[at];
                if known.site.report.time() <= site.report.time() {
                    *known = Known { site, host, heard: now, first_hand: true, needed: known.needed };
                }
            }
            Err(at) if self.own_index(site.id).is_err() => {
                self.known.insert(at, Known { site, host, heard: now, first_hand: true, needed: false });
                self.changed = true;
            }
            Err(_) => {}
        }
    }

    /// Notes what a third node says. The next survey greets those that are needed, and forgets the others.
    pub fn learn(&mut self, now: Time, contacts: &[Contact]) {
        for &contact in contacts {
            let has_departed = self.departed.iter().any(|it| (it.0, it.1) == (contact.id, contact.host));
            if has_departed || contact.host == self.me || self.own_index(contact.id).is_ok() {
                continue;
            }
            let (site, host) = (contact.site(), contact.host);
            // A greeting and its answer take longer than a report.
            let hearsay = Known { site, host, heard: now + DOUBT, first_hand: false, needed: false };
            match self.known_index(contact.id) {
                Ok(at) if self.known[at].host == host || self.known[at].is_responsive(now) => continue,
                Ok(at) => self.known[at] = hearsay,
                Err(at) => self.known.insert(at, hearsay),
            }
            self.changed = true;
        }
    }

    pub fn on_moves(&mut self, now: Time, from: NodeId, sites: &[Site], wants: &[SiteId]) {
        sites.iter().for_each(|&site| self.hear(now, site, from));
        for &id in wants {
            if self.own_index(id).is_ok() && self.links.offer(now, from, id) {
                self.changed = true;
            }
        }
    }

    /// Tells everyone that this peer leaves, and introduces its enclosing neighbours to each other.
    pub fn leave(&self, cx: &mut Cx<'_>) {
        let Some(own) = self.own(SiteId::of_peer(self.me)) else { return };
        let heirs = self.contacts(cx.now()).filter(|it| own.cell.is_enclosed_by(it.id));
        let heirs: Vec<_> = heirs.take(MOST_CONTACTS).collect();
        let (near, far): (Vec<_>, Vec<_>) =
            self.links.hosts().partition(|host| heirs.iter().any(|heir| heir.host == *host));
        cx.send_to_each(near, &Message::Leave(heirs));
        cx.send_to_each(far, &Message::Leave(Vec::new()));
    }

    pub fn on_leave(&mut self, now: Time, peer: NodeId, heirs: &[Contact]) {
        let id = SiteId::of_peer(peer);
        self.known.retain(|known| known.site.id != id);
        self.links.close(peer);
        self.departed.push((id, peer, now + SILENCE));
        self.changed = true;
        self.learn(now, heirs);
    }

    pub fn forget_silent(&mut self, now: Time) {
        self.departed.retain(|departed| departed.2 > now);
        self.links.expire(now);
        let silent = self.known.extract_if(.., |known| now - known.heard >= SILENCE);
        self.departed.extend(silent.filter(|it| it.needed).map(|it| (it.site.id, it.host, now + SILENCE)));
    }

    /// Redraws this node's cells, greets the sites that they need, and asks around for more.
    pub fn survey(&mut self, cx: &mut Cx<'_>) {
        let (now, margin) = (cx.now(), self.rules.margin());
        let own_sites: Vec<Site> = self.own.iter().map(|own| own.site).collect();
        self.known.iter_mut().for_each(|known| known.needed = false);
        for own in &mut self.own {
            let sites = own_sites.iter().chain(self.known.iter().map(|known| &known.site));
            own.cell.redraw(own.site.position(), sites.map(|site| (site.id, site.position())));
            own.needs = own_sites.iter().filter(|site| own.is_in_need_of(site, margin)).count();
            for known in &mut self.known {
                if own.is_in_need_of(&known.site, margin) {
                    known.needed = true;
                    own.needs += 1;
                    self.links.offer(now, known.host, own.site.id);
                }
            }
        }
        self.known.retain(|known| known.needed || known.first_hand);
        self.changed = false;
        cx.hold_only_links(self.links.hosts().filter(|&host| host != NodeId::SERVER));
        self.greet(cx);
        self.inquire(cx);
    }

    /// The cells of this node's sites, for the picture.
    pub fn outlines(&self, world: Length) -> impl Iterator<Item = Vec<Point>> {
        self.own.iter().map(move |own| own.cell.outline(world)).filter(|corners| !corners.is_empty())
    }

    /// Each of this node's sites with each of its enclosing neighbours.
    #[cfg(test)]
    pub fn enclosing(&self) -> Vec<(Point, Point)> {
        let pairs = self.own.iter().flat_map(|own| own.cell.borders().map(move |it| (own.site, it.0)));
        pairs.filter_map(|(site, across)| Some((site.position(), self.site(across)?.position()))).collect()
    }
}

//! The Voronoi overlay, as one node sees it: the sites that it arbitrates for, and those that it was told of.
//!
//! A node can arbitrate for any number of sites. A site *needs* its enclosing neighbours, and every peer that
//! can see an event in its cell. Read `site` and `cell` first, then this file. `announce` keeps the neighbours
//! told of this node's sites, and `discovery` finds new ones.

mod announce;
mod cell;
mod discovery;
mod entries;
#[cfg(test)]
mod inspection;
mod links;
mod message;
mod site;

pub(super) use self::entries::FORGET_AFTER;
use self::entries::{OwnSite, RemoteSite, SUSPECT_AFTER};
use self::links::Links;
use self::message::MOST_CONTACTS;
pub(super) use self::message::{Inquiry, Introduction, Leave, Moves, OverlayScheme};
pub(super) use self::site::{Contact, Site, SiteId};
use super::rules::Rules;
use crate::{Circle, Context, Length, NodeId, Point, Time};

/// A site that has left an arbitrator. Others may still recommend it for a while.
struct Departure {
    site: SiteId,
    arbitrator: NodeId,
    until: Time,
}

pub(super) struct Overlay {
    me: NodeId,
    rules: Rules,
    /// Both sorted by id.
    own: Vec<OwnSite>,
    remote: Vec<RemoteSite>,
    links: Links,
    departures: Vec<Departure>,
    /// Whether sites have come or gone since the cells were drawn.
    changed: bool,
}

impl Overlay {
    pub fn new(me: NodeId, rules: Rules) -> Self {
        Self {
            me,
            rules,
            own: Vec::new(),
            remote: Vec::new(),
            links: Links::default(),
            departures: Vec::new(),
            changed: false,
        }
    }

    fn own_index(&self, id: SiteId) -> Result<usize, usize> {
        self.own.binary_search_by_key(&id, |own| own.site.id)
    }

    fn remote_index(&self, id: SiteId) -> Result<usize, usize> {
        self.remote.binary_search_by_key(&id, |remote| remote.site.id)
    }

    fn own(&self, id: SiteId) -> Option<&OwnSite> {
        self.own_index(id).ok().map(|at| &self.own[at])
    }

    pub fn is_own(&self, id: SiteId) -> bool {
        self.own_index(id).is_ok()
    }

    pub fn site(&self, id: SiteId) -> Option<&Site> {
        let remote = || self.remote_index(id).ok().map(|at| &self.remote[at].site);
        self.own(id).map(|own| &own.site).or_else(remote)
    }

    /// Every site, with its arbitrator.
    pub fn sites(&self) -> impl Iterator<Item = (&Site, NodeId)> {
        let own = self.own.iter().map(|own| (&own.site, self.me));
        own.chain(self.remote.iter().map(|remote| (&remote.site, remote.arbitrator)))
    }

    /// The sites that have reported after `time`.
    pub fn reported_after(&self, time: Time) -> impl Iterator<Item = &Site> {
        let own = self.own.iter().filter(move |own| own.reported > time).map(|own| &own.site);
        own.chain(self.remote.iter().filter(move |it| it.first_hand && it.heard > time).map(|it| &it.site))
    }

    /// The sites that this node may recommend: its own, and those lately heard of at first hand.
    pub fn contacts(&self, now: Time) -> impl Iterator<Item = Contact> {
        let own = self.own.iter().map(|own| Contact::new(&own.site, self.me));
        own.chain(self.remote.iter().filter(move |remote| remote.is_responsive(now)).map(RemoteSite::contact))
    }

    /// How many neighbours one of this node's sites needs.
    pub fn neighbour_count(&self, id: SiteId) -> usize {
        self.own(id).map_or(0, |own| own.neighbour_count)
    }

    pub fn has_changed(&self) -> bool {
        self.changed
    }

    /// The site nearest to `position` and its arbitrator, among those that answer and are `eligible`.
    pub fn nearest(
        &self,
        now: Time,
        position: Point,
        eligible: impl Fn(&Site, NodeId) -> bool,
    ) -> Option<(&Site, NodeId)> {
        let own = self.own.iter().map(|own| (&own.site, self.me));
        let remote =
            self.remote.iter().filter(|it| it.is_responsive(now)).map(|it| (&it.site, it.arbitrator));
        own.chain(remote)
            .filter(|&(site, arbitrator)| eligible(site, arbitrator))
            .min_by_key(|it| it.0.rank(position))
    }

    /// The other arbitrators with a peer that may see the effect, once for each such peer but `source`.
    pub fn arbitrators_seeing(
        &self,
        now: Time,
        effect: Circle,
        source: NodeId,
    ) -> impl Iterator<Item = NodeId> {
        let source = SiteId::of_peer(source);
        let sees = move |it: &&RemoteSite| it.site.id != source && it.site.may_see(&self.rules, effect, now);
        self.remote.iter().filter(sees).map(|remote| remote.arbitrator)
    }

    /// The same for the peers that may be near enough to see it, wherever they face.
    pub fn arbitrators_near(&self, now: Time, effect: Circle) -> impl Iterator<Item = NodeId> {
        let near = self.remote.iter().filter(move |it| it.site.may_be_near(&self.rules, effect, now));
        near.map(|remote| remote.arbitrator)
    }

    /// Takes up a site as this node's own, or moves one that is.
    pub fn place(&mut self, now: Time, site: Site) {
        match self.own_index(site.id) {
            Ok(at) if self.own[at].site.report.time() > site.report.time() => {}
            Ok(at) => (self.own[at].site, self.own[at].reported) = (site, now),
            Err(at) => {
                self.remote.retain(|remote| remote.site.id != site.id);
                self.own.insert(at, OwnSite::new(now, site));
                self.changed = true;
            }
        }
    }

    /// Stops arbitrating for a site, and returns the neighbours that its next arbitrator must greet.
    pub fn hand_over(&mut self, now: Time, id: SiteId, successor: Option<NodeId>) -> Vec<Contact> {
        let Ok(at) = self.own_index(id) else { return Vec::new() };
        let own = self.own.remove(at);
        let matters = |contact: &Contact| {
            own.needs(&contact.site(), self.rules.margin()) || self.links.has(contact.arbitrator, id)
        };
        let neighbours = self.contacts(now).filter(matters).collect();
        self.links.withdraw(id);
        self.changed = true;
        if self.own.is_empty() {
            self.remote.clear();
        } else if let Some(arbitrator) = successor {
            self.hear(now, own.site, arbitrator);
        }
        neighbours
    }

    /// The other end of [`hand_over`](Self::hand_over).
    pub fn accept_hand_over(&mut self, now: Time, id: SiteId, neighbours: &[Contact]) {
        let me = self.me;
        for contact in neighbours.iter().filter(|contact| contact.arbitrator != me) {
            if self.remote_index(contact.id).is_err() {
                self.hear(now, contact.site(), contact.arbitrator);
            }
            self.links.subscribe(now, contact.arbitrator, id);
        }
    }

    /// Notes what an arbitrator says of one of its own sites.
    #[inline]
    fn hear(&mut self, now: Time, site: Site, arbitrator: NodeId) {
        match self.remote_index(site.id) {
            Ok(at) => {
                let remote = &mut self.remote[at];
                if remote.site.report.time() <= site.report.time() {
                    *remote =
                        RemoteSite { site, arbitrator, heard: now, first_hand: true, needed: remote.needed };
                }
            }
            Err(at) if self.own_index(site.id).is_err() => {
                self.remote
                    .insert(at, RemoteSite { site, arbitrator, heard: now, first_hand: true, needed: false });
                self.changed = true;
            }
            Err(_) => {}
        }
    }

    /// Notes what a third node says. The next redraw greets those that are needed, and forgets the others.
    pub fn learn(&mut self, now: Time, contacts: &[Contact]) {
        for &contact in contacts {
            let has_departed =
                self.departures.iter().any(|it| (it.site, it.arbitrator) == (contact.id, contact.arbitrator));
            if has_departed || contact.arbitrator == self.me || self.own_index(contact.id).is_ok() {
                continue;
            }
            let (site, arbitrator) = (contact.site(), contact.arbitrator);
            // A greeting and its answer take longer than a report.
            let second_hand =
                RemoteSite { site, arbitrator, heard: now + SUSPECT_AFTER, first_hand: false, needed: false };
            match self.remote_index(contact.id) {
                Ok(at) if self.remote[at].arbitrator == arbitrator || self.remote[at].is_responsive(now) => {
                    continue;
                }
                Ok(at) => self.remote[at] = second_hand,
                Err(at) => self.remote.insert(at, second_hand),
            }
            self.changed = true;
        }
    }

    pub fn on_moves(&mut self, now: Time, from: NodeId, moves: &Moves) {
        for &site in &moves.sites {
            self.hear(now, site, from);
        }
        for &id in &moves.wants {
            if self.is_own(id) && self.links.subscribe(now, from, id) {
                self.changed = true;
            }
        }
    }

    /// Tells everyone that this peer leaves, and introduces its enclosing neighbours to each other.
    pub fn leave(&self, cx: &mut Context<'_, impl OverlayScheme>) {
        let Some(own) = self.own(SiteId::of_peer(self.me)) else { return };
        let enclosing = self.contacts(cx.now()).filter(|it| own.cell.is_enclosed_by(it.id));
        let enclosing: Vec<_> = enclosing.take(MOST_CONTACTS).collect();
        let (near, far): (Vec<_>, Vec<_>) = self
            .links
            .arbitrators()
            .partition(|arbitrator| enclosing.iter().any(|neighbour| neighbour.arbitrator == *arbitrator));
        cx.send_to_each(near, &Leave(enclosing).into());
        cx.send_to_each(far, &Leave::default().into());
    }

    pub fn on_leave(&mut self, now: Time, peer: NodeId, leave: &Leave) {
        let id = SiteId::of_peer(peer);
        self.remote.retain(|remote| remote.site.id != id);
        self.links.close(peer);
        self.departures.push(Departure { site: id, arbitrator: peer, until: now + FORGET_AFTER });
        self.changed = true;
        self.learn(now, &leave.0);
    }

    pub fn forget_silent(&mut self, now: Time) {
        self.departures.retain(|departure| departure.until > now);
        self.links.expire(now);
        for silent in self.remote.extract_if(.., |remote| now - remote.heard >= FORGET_AFTER) {
            if silent.needed {
                let (site, arbitrator) = (silent.site.id, silent.arbitrator);
                self.departures.push(Departure { site, arbitrator, until: now + FORGET_AFTER });
            }
        }
    }

    /// Redraws this node's cells, greets the sites that they need, and asks around for more.
    pub fn redraw(&mut self, cx: &mut Context<'_, impl OverlayScheme>) {
        self.draw_cells(cx.now());
        self.remote.retain(|remote| remote.needed || remote.first_hand);
        self.changed = false;
        cx.hold_only_links(self.links.arbitrators().filter(|&arbitrator| arbitrator != NodeId::SERVER));
        self.greet(cx);
        self.inquire(cx);
    }

    /// Draws each cell, and links it to the sites that it needs.
    fn draw_cells(&mut self, now: Time) {
        let margin = self.rules.margin();
        let own_sites: Vec<Site> = self.own.iter().map(|own| own.site).collect();
        for remote in &mut self.remote {
            remote.needed = false;
        }
        for own in &mut self.own {
            let sites = own_sites.iter().chain(self.remote.iter().map(|remote| &remote.site));
            own.cell.redraw(own.site.position(), sites.map(|site| (site.id, site.position())));
            own.neighbour_count = own_sites.iter().filter(|site| own.needs(site, margin)).count();
            for remote in &mut self.remote {
                if own.needs(&remote.site, margin) {
                    remote.needed = true;
                    own.neighbour_count += 1;
                    self.links.subscribe(now, remote.arbitrator, own.site.id);
                }
            }
        }
    }

    /// The cells of this node's sites, for the picture.
    pub fn outlines(&self, world: Length) -> impl Iterator<Item = Vec<Point>> {
        self.own.iter().map(move |own| own.cell.outline(world)).filter(|corners| !corners.is_empty())
    }
}

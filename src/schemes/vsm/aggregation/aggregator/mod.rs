//! A node that arbitrates for the peers in its spheres. A peer seldom has more than one; the server can.

mod balance;

use std::collections::BTreeMap;

use super::sphere::Sphere;
use super::{Appointment, Enlistment, PATIENCE, PostId, Referral, Replica, ToAggregator, ToDeputy, ToWard};
use crate::geometry::Circle;
use crate::ids::NodeId;
use crate::protocol::Update;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::overlay::{Contact, Overlay, Site, SiteId};
use crate::schemes::vsm::rules::{Rules, TICK};
use crate::units::{Bandwidth, Span, Time};

/// A former ward is served for this long, while arbitrators learn who has its cell.
const AFTERCARE: Span = Span::from_secs(1);

struct Ward {
    post: PostId,
    site: Site,
    uplink: Bandwidth,
    heard: Time,
    served: Time,
    /// When it was last found inside the sphere.
    inside: Time,
}

pub(crate) struct Aggregator {
    rules: Rules,
    uplink: Bandwidth,
    /// By how much its load was above the forecast, in each reading of the last three seconds.
    surprises: [f64; 6],
    spheres: Vec<Sphere>,
    wards: BTreeMap<NodeId, Ward>,
    /// With when each is forgotten.
    former_wards: Vec<(NodeId, Site, Time)>,
    /// Waiting for the end of the bucket.
    updates: Vec<Update>,
    has_news: bool,
    last_bucket: Time,
}

impl Aggregator {
    pub fn new(rules: Rules, uplink: Bandwidth) -> Self {
        let (spheres, wards, former_wards, updates, last_bucket, surprises) = Default::default();
        Self { rules, uplink, surprises, spheres, wards, former_wards, updates, has_news: false, last_bucket }
    }

    pub fn is_in_office(&self) -> bool {
        !self.spheres.is_empty()
    }

    pub fn spheres(&self) -> impl Iterator<Item = Circle> {
        self.spheres.iter().map(|sphere| sphere.area)
    }

    pub fn deputy(&self) -> Option<NodeId> {
        self.spheres.first()?.deputy
    }

    /// Whether wards are waiting for the end of the bucket.
    pub fn has_news(&self) -> bool {
        self.has_news
    }

    fn sphere_mut(&mut self, post: PostId) -> Option<&mut Sphere> {
        self.spheres.iter_mut().find(|sphere| sphere.post == post)
    }

    fn wards_of(&self, post: PostId) -> impl Iterator<Item = (NodeId, &Ward)> {
        self.wards.iter().filter(move |(_, ward)| ward.post == post).map(|(&id, ward)| (id, ward))
    }

    /// `inheritance` is the last aggregator with the copy of its sphere, if this node was the deputy.
    pub fn take_office(
        &mut self,
        cx: &mut Cx<'_>,
        overlay: &mut Overlay,
        terms: Appointment,
        inheritance: Option<(NodeId, Replica)>,
    ) {
        let (now, me) = (cx.now(), cx.id());
        if let Some(sphere) = self.sphere_mut(terms.post) {
            return sphere.on_deputy(now, terms.deputy);
        }
        let mut sphere = Sphere::new(now, terms);
        if !self.is_in_office() {
            self.surprises = Default::default();
        }
        if let Some((predecessor, replica)) = inheritance {
            for (ward, uplink) in replica.wards.into_iter().filter(|(ward, _)| ward.host != me) {
                self.adopt(now, overlay, terms.post, ward, uplink);
                cx.send_reliable(ward.host, &Message::ToWard(ToWard::Succeed(predecessor)));
            }
            overlay.learn(now, &replica.neighbours);
            overlay.survey(cx);
        } else {
            sphere.on_referral(now, terms.founder, terms.sphere.centre);
        }
        self.spheres.push(sphere);
        self.fill_at_once(cx, overlay, terms.post);
    }

    pub fn on_referral(&mut self, cx: &mut Cx<'_>, overlay: &Overlay, referral: Referral) {
        let Referral { post, peer, spot } = referral;
        let Some(sphere) = self.sphere_mut(post) else { return };
        sphere.on_referral(cx.now(), peer, spot);
        if let Some(ward) = self.wards.get_mut(&peer) {
            ward.post = post;
        }
        self.fill_at_once(cx, overlay, post);
    }

    /// Overloaded peers wait for this, and so does the gateway, to know whether they need another sphere.
    fn fill_at_once(&mut self, cx: &mut Cx<'_>, overlay: &Overlay, post: PostId) {
        if let Some(at) = self.spheres.iter().position(|sphere| sphere.post == post) {
            self.fill(cx, overlay, at);
            self.spheres[at].tell_gateway(cx);
        }
    }

    fn adopt(&mut self, now: Time, overlay: &mut Overlay, post: PostId, ward: Contact, uplink: Bandwidth) {
        overlay.place(now, ward.site());
        self.former_wards.retain(|former| former.0 != ward.host);
        self.wards.insert(
            ward.host,
            Ward { post, site: ward.site(), uplink, heard: now, served: Time::START, inside: now },
        );
        self.has_news = true;
    }

    pub fn enlist(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay, enlistment: Enlistment) {
        let Enlistment { post, ward, uplink, neighbours } = enlistment;
        let Some(sphere) = self.sphere_mut(post) else {
            return entrust(cx, ward.host, ward.id, neighbours);
        };
        let is_first = sphere.on_enlisted(ward.host);
        self.adopt(cx.now(), overlay, post, ward, uplink);
        overlay.inherit(cx.now(), ward.id, &neighbours);
        if is_first {
            overlay.survey(cx);
            self.fill_at_once(cx, overlay, post);
        }
    }

    pub fn on_report(&mut self, now: Time, overlay: &mut Overlay, from: NodeId, site: Site) {
        if let Some(ward) = self.wards.get_mut(&from).filter(|it| it.site.report.time() <= site.report.time())
        {
            (ward.site, ward.heard) = (site, now);
            overlay.place(now, site);
            self.has_news = true;
        }
    }

    pub fn on_echo(&mut self, now: Time, post: PostId, from: NodeId) {
        if let Some(sphere) = self.sphere_mut(post).filter(|sphere| sphere.deputy == Some(from)) {
            sphere.on_deputy(now, Some(from));
        }
    }

    /// Gives a ward's cell to `successor`. There is none for a ward that is gone.
    pub fn release(
        &mut self,
        cx: &mut Cx<'_>,
        overlay: &mut Overlay,
        peer: NodeId,
        successor: Option<NodeId>,
    ) {
        let Some(ward) = self.wards.remove(&peer) else { return };
        let neighbours = overlay.hand_over(cx.now(), ward.site.id, successor);
        if let Some(successor) = successor {
            entrust(cx, successor, ward.site.id, neighbours);
            self.former_wards.push((peer, ward.site, cx.now() + AFTERCARE));
        }
    }

    fn release_each(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay, goes: impl Fn(&Ward) -> bool) {
        let going: Vec<_> = self.wards.iter().filter(|(_, ward)| goes(ward)).map(|(&id, _)| id).collect();
        going.into_iter().for_each(|peer| self.release(cx, overlay, peer, Some(peer)));
    }

    pub fn dissolve(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay, post: PostId) {
        self.release_each(cx, overlay, |ward| ward.post == post);
        self.spheres.retain(|sphere| sphere.post != post);
    }

    /// Leaves the spheres to their deputies.
    pub fn abdicate(&mut self, cx: &mut Cx<'_>, overlay: &Overlay) {
        self.serve_wards(cx, overlay);
        self.spheres.iter().for_each(|sphere| sphere.tell_deputy(cx, ToDeputy::Abdicate));
    }

    /// `load` is a new reading, on about every other tick.
    pub fn on_tick(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay, load: Option<f64>) {
        let now = cx.now();
        self.former_wards.retain(|former| former.2 > now);
        if !self.is_in_office() {
            return;
        }
        let silent: Vec<_> =
            self.wards.iter().filter(|it| now - it.1.heard >= PATIENCE).map(|it| *it.0).collect();
        silent.into_iter().for_each(|peer| self.release(cx, overlay, peer, None));
        self.wards.keys().for_each(|&ward| cx.hold_link(ward));
        if let Some(load) = load {
            self.note_load(overlay, load);
        }
        for at in (0..self.spheres.len()).rev() {
            self.spheres[at].tell_deputy(cx, ToDeputy::Pulse);
            self.fill(cx, overlay, at);
            if load.is_some() {
                self.review(cx, overlay, at);
            }
        }
        self.has_news |= !self.wards.is_empty();
    }

    /// Keeps updates for the end of the bucket. Returns whether there is anyone to keep them for.
    pub fn relay(&mut self, updates: &[Update]) -> bool {
        let has_wards = !self.wards.is_empty() || !self.former_wards.is_empty();
        if has_wards && !updates.is_empty() {
            self.updates.extend(updates);
            self.has_news = true;
        }
        has_wards
    }

    /// Sends each ward what it sees of this bucket, in one datagram if that holds it. Returns whether
    /// anything had happened.
    pub fn serve_wards(&mut self, cx: &mut Cx<'_>, overlay: &Overlay) -> bool {
        if !std::mem::take(&mut self.has_news) {
            return false;
        }
        let (now, rules, updates) = (cx.now(), &self.rules, std::mem::take(&mut self.updates));
        let since = std::mem::replace(&mut self.last_bucket, now);
        let moved: Vec<Site> =
            overlay.reported_after(since).filter(|it| it.id.peer().is_some()).copied().collect();
        let seen_by = |peer: NodeId, site: &Site| -> Vec<Update> {
            let is_seen = |it: &&Update| it.source() != peer && rules.may_see(site, it.effect(), now);
            updates.iter().filter(is_seen).copied().collect()
        };
        for (&peer, ward) in &mut self.wards {
            let view = ward.site.interest().grown_by(rules.buffer);
            let in_view = moved.iter().filter(|site| site.id != ward.site.id && view.covers(site.position()));
            let (updates, sightings) = (seen_by(peer, &ward.site), in_view.copied().collect::<Vec<_>>());
            if !updates.is_empty() || !sightings.is_empty() || now - ward.served >= TICK {
                send_bucket(cx, rules, peer, &updates, &sightings);
                ward.served = now;
            }
        }
        for (peer, site, _) in &self.former_wards {
            let updates = seen_by(*peer, site);
            if !updates.is_empty() {
                send_bucket(cx, rules, *peer, &updates, &[]);
            }
        }
        true
    }
}

fn entrust(cx: &mut Cx<'_>, successor: NodeId, site: SiteId, neighbours: Vec<Contact>) {
    cx.send_reliable(successor, &Message::ToAggregator(ToAggregator::Entrust { site, neighbours }));
}

fn send_bucket(cx: &mut Cx<'_>, rules: &Rules, ward: NodeId, mut updates: &[Update], mut sightings: &[Site]) {
    loop {
        let (first_updates, first_sightings);
        (first_updates, updates) =
            updates.split_at(updates.len().min(Rules::ROOM_BYTES / rules.update_bytes));
        let room = Rules::ROOM_BYTES - first_updates.len() * rules.update_bytes;
        (first_sightings, sightings) = sightings.split_at(sightings.len().min(room / rules.site_bytes));
        let bucket = ToWard::Bucket { updates: first_updates.into(), sightings: first_sightings.into() };
        cx.send(ward, &Message::ToWard(bucket));
        if updates.is_empty() && sightings.is_empty() {
            return;
        }
    }
}

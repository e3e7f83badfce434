//! A node that arbitrates for the peers in its spheres. A peer seldom has more than one; the server can.
//!
//! This file has how spheres and clients come and go. `balance` decides how many, and `serve` keeps them told.

mod balance;
mod serve;

use std::collections::BTreeMap;

use super::load::LoadRules;
use super::message::{
    AggregationScheme, Assignment, AttachRequest, CLIENT_TIMEOUT, Referral, Snapshot, SphereId, ToAggregator,
    ToBackupAggregator, ToClient, ToGateway,
};
use super::sphere::Sphere;
use crate::schemes::vsm::overlay::{Contact, Overlay, Site, SiteId};
use crate::schemes::vsm::rules::Rules;
use crate::{Bandwidth, Circle, Context, NodeId, Span, Time, Update};

/// A former client is served for this long, while arbitrators learn who has its cell.
const HANDOVER_GRACE: Span = Span::from_secs(1);

struct AttachedClient {
    sphere: SphereId,
    site: Site,
    uplink: Bandwidth,
    too_many: Option<usize>,
    heard: Time,
    served: Time,
    /// When it was last found inside the sphere.
    inside: Time,
}

struct FormerClient {
    id: NodeId,
    site: Site,
    until: Time,
}

pub(crate) struct Aggregator {
    rules: Rules,
    load_rules: LoadRules,
    uplink: Bandwidth,
    spheres_move: bool,
    /// By how much its load was above the forecast, in each reading of the last three seconds.
    forecast_errors: [f64; 6],
    spheres: Vec<Sphere>,
    clients: BTreeMap<NodeId, AttachedClient>,
    former_clients: Vec<FormerClient>,
    /// Waiting for the end of the bucket.
    updates: Vec<Update>,
    has_news: bool,
    last_bucket: Time,
}

impl Aggregator {
    pub fn new(rules: Rules, load_rules: LoadRules, uplink: Bandwidth, spheres_move: bool) -> Self {
        Self {
            rules,
            load_rules,
            uplink,
            spheres_move,
            forecast_errors: Default::default(),
            spheres: Vec::new(),
            clients: BTreeMap::new(),
            former_clients: Vec::new(),
            updates: Vec::new(),
            has_news: false,
            last_bucket: Time::START,
        }
    }

    pub fn is_active(&self) -> bool {
        !self.spheres.is_empty()
    }

    pub fn spheres(&self) -> impl Iterator<Item = Circle> {
        self.spheres.iter().map(|sphere| sphere.area)
    }

    pub fn backup(&self) -> Option<NodeId> {
        self.spheres.first()?.backup
    }

    fn sphere_mut(&mut self, id: SphereId) -> Option<&mut Sphere> {
        self.spheres.iter_mut().find(|sphere| sphere.id == id)
    }

    fn clients_in(&self, sphere: SphereId) -> impl Iterator<Item = (NodeId, &AttachedClient)> {
        self.clients
            .iter()
            .filter(move |(_, client)| client.sphere == sphere)
            .map(|(&id, client)| (id, client))
    }

    fn clients_where(&self, wanted: impl Fn(&AttachedClient) -> bool) -> Vec<NodeId> {
        self.clients.iter().filter(|(_, client)| wanted(client)).map(|(&id, _)| id).collect()
    }

    /// `backed_up` is the last aggregator with the snapshot of its sphere, if this node was the backup.
    pub fn on_assignment(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        assignment: Assignment,
        backed_up: Option<(NodeId, Snapshot)>,
    ) {
        if let Some(sphere) = self.sphere_mut(assignment.sphere) {
            return sphere.set_backup(cx.now(), assignment.backup);
        }
        if !self.is_active() {
            self.forecast_errors = Default::default();
        }
        let mut sphere = Sphere::new(cx.now(), assignment);
        match backed_up {
            Some((predecessor, snapshot)) => self.take_over(cx, overlay, sphere.id, predecessor, snapshot),
            None => sphere.on_referral(cx.now(), assignment.requester, assignment.area.centre),
        }
        self.spheres.push(sphere);
        // After a take-over, the next step then makes up for the time since the snapshot.
        self.follow_crowd(cx, overlay, self.spheres.len() - 1);
        self.fill_at_once(cx, overlay, assignment.sphere);
    }

    /// Clients are told, since they weigh each invitation against the centre of their own sphere.
    fn follow_crowd(&mut self, cx: &mut Context<'_, impl AggregationScheme>, overlay: &Overlay, at: usize) {
        if self.spheres_move && self.spheres[at].follow(overlay) {
            let Sphere { id, area, .. } = self.spheres[at];
            cx.send_to_each(self.clients_in(id).map(|(peer, _)| peer), &ToClient::Moved(area.centre).into());
        }
    }

    fn take_over(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        sphere: SphereId,
        predecessor: NodeId,
        snapshot: Snapshot,
    ) {
        for (client, uplink) in snapshot.clients {
            if client.arbitrator != cx.id() {
                self.add_client(cx.now(), overlay, sphere, client, uplink);
                cx.send_reliable(client.arbitrator, &ToClient::TookOver(predecessor).into());
            }
        }
        overlay.learn(cx.now(), &snapshot.neighbours);
        overlay.redraw(cx);
    }

    pub fn on_referral(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &Overlay,
        referral: Referral,
    ) {
        let Some(sphere) = self.sphere_mut(referral.sphere) else { return };
        sphere.on_referral(cx.now(), referral.peer, referral.position);
        if let Some(client) = self.clients.get_mut(&referral.peer) {
            client.sphere = referral.sphere;
        }
        self.fill_at_once(cx, overlay, referral.sphere);
    }

    /// Overloaded peers wait for this, and so does the gateway, to know whether they need another sphere.
    fn fill_at_once(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &Overlay,
        id: SphereId,
    ) {
        if let Some(at) = self.spheres.iter().position(|sphere| sphere.id == id) {
            self.fill(cx, overlay, at);
            self.spheres[at].tell_gateway(cx);
        }
    }

    /// A client's contact names the peer itself as its arbitrator.
    fn add_client(
        &mut self,
        now: Time,
        overlay: &mut Overlay,
        sphere: SphereId,
        contact: Contact,
        uplink: Bandwidth,
    ) -> &mut AttachedClient {
        let (peer, site) = (contact.arbitrator, contact.site());
        overlay.place(now, site);
        self.former_clients.retain(|former| former.id != peer);
        let client = AttachedClient {
            sphere,
            site,
            uplink,
            too_many: None,
            heard: now,
            served: Time::START,
            inside: now,
        };
        self.has_news = true;
        self.clients.remove(&peer);
        self.clients.entry(peer).or_insert(client)
    }

    pub fn on_attach(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        request: AttachRequest,
    ) {
        let Some(sphere) = self.sphere_mut(request.sphere) else { return Self::refuse(cx, request) };
        let AttachRequest { sphere: id, client, uplink, too_many, neighbours } = request;
        let is_first = sphere.on_attached(client.arbitrator);
        self.add_client(cx.now(), overlay, id, client, uplink).too_many = too_many;
        overlay.accept_hand_over(cx.now(), client.id, &neighbours);
        if is_first {
            overlay.redraw(cx);
            self.fill_at_once(cx, overlay, id);
        }
    }

    pub fn refuse(cx: &mut Context<'_, impl AggregationScheme>, request: AttachRequest) {
        send_hand_over(cx, request.client.arbitrator, request.client.id, request.neighbours);
    }

    pub fn on_report(&mut self, now: Time, overlay: &mut Overlay, from: NodeId, site: Site) {
        let Some(client) = self.clients.get_mut(&from) else { return };
        if client.site.report.time() <= site.report.time() {
            (client.site, client.heard) = (site, now);
            overlay.place(now, site);
            self.has_news = true;
        }
    }

    pub fn describe(&mut self, cx: &mut Context<'_, impl AggregationScheme>, sphere: SphereId) {
        if let Some(&mut Sphere { area, backup, .. }) = self.sphere_mut(sphere) {
            let assignment = Assignment { sphere, area, requester: cx.id(), backup };
            cx.send(NodeId::SERVER, &ToGateway::Holds(assignment).into());
        }
    }

    pub fn on_heartbeat_ack(&mut self, now: Time, id: SphereId, from: NodeId) {
        if let Some(sphere) = self.sphere_mut(id).filter(|sphere| sphere.backup == Some(from)) {
            sphere.set_backup(now, Some(from));
        }
    }

    /// Gives a client's cell to `successor`. There is none for a client that is gone.
    pub fn release(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        peer: NodeId,
        successor: Option<NodeId>,
    ) {
        let Some(AttachedClient { site, .. }) = self.clients.remove(&peer) else { return };
        let neighbours = overlay.hand_over(cx.now(), site.id, successor);
        if let Some(successor) = successor {
            send_hand_over(cx, successor, site.id, neighbours);
            self.former_clients.push(FormerClient { id: peer, site, until: cx.now() + HANDOVER_GRACE });
        }
    }

    pub fn dissolve(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        id: SphereId,
    ) {
        for peer in self.clients_where(|client| client.sphere == id) {
            self.release(cx, overlay, peer, Some(peer));
        }
        self.spheres.retain(|sphere| sphere.id != id);
    }

    /// Leaves the spheres to their backups.
    pub fn leave(&mut self, cx: &mut Context<'_, impl AggregationScheme>, overlay: &Overlay) {
        self.serve_clients(cx, overlay);
        for sphere in &self.spheres {
            self.send_snapshot(cx, overlay, sphere);
            if let Some(backup) = sphere.backup {
                cx.send_reliable(backup, &ToBackupAggregator::Leaving(sphere.id).into());
            }
        }
    }

    /// After leaving. A client that the backup has taken pays no heed, and any other need not wait for a time-out.
    pub fn dissolve_all(&mut self, cx: &mut Context<'_, impl AggregationScheme>, overlay: &mut Overlay) {
        while let Some(sphere) = self.spheres.last() {
            self.dissolve(cx, overlay, sphere.id);
        }
    }

    /// `load` is a new reading, on about every other tick.
    pub fn on_tick(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        load: Option<f64>,
    ) {
        let now = cx.now();
        self.former_clients.retain(|former| former.until > now);
        if !self.is_active() {
            return;
        }
        for silent in self.clients_where(|client| now - client.heard >= CLIENT_TIMEOUT) {
            self.release(cx, overlay, silent, None);
        }
        for &client in self.clients.keys() {
            cx.hold_link(client);
        }
        if let Some(load) = load {
            self.note_load(overlay, load);
        }
        // Backwards, since a review can dissolve its sphere.
        for at in (0..self.spheres.len()).rev() {
            if let Some(backup) = self.spheres[at].backup {
                cx.send(backup, &ToBackupAggregator::Heartbeat(self.spheres[at].id).into());
            }
            if load.is_some() {
                self.follow_crowd(cx, overlay, at);
            }
            self.fill(cx, overlay, at);
            if load.is_some() {
                self.review(cx, overlay, at);
            }
        }
        self.has_news |= !self.clients.is_empty();
    }
}

fn send_hand_over(
    cx: &mut Context<'_, impl AggregationScheme>,
    successor: NodeId,
    site: SiteId,
    neighbours: Vec<Contact>,
) {
    cx.send_reliable(successor, &ToAggregator::HandOver { site, neighbours }.into());
}

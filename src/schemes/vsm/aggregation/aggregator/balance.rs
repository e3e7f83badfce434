//! How many wards an aggregator takes, and how it gets rid of those that it cannot keep.
//!
//! It goes by a forecast. Measured load comes half a second late, by when a crowd has filled its queues.

use super::{Aggregator, Ward};
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::aggregation::{PostId, Replica, ToDeputy, ToGateway, ToWard};
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::overlay::{Contact, Overlay};
use crate::units::Span;

/// Spheres are filled to this share of the overload threshold.
const TARGET_LOAD: f64 = 0.9;
/// A ward outside the sphere that cannot cope alone gets this long to find another aggregator.
const NOTICE: Span = Span::from_secs(3);

impl Aggregator {
    /// The share of this node's uplink that its wards should take.
    fn forecast(&self, overlay: &Overlay) -> f64 {
        let price = |ward: &Ward| self.rules.load_of_ward(overlay.needs_of(ward.site.id), self.uplink);
        self.wards.values().map(price).sum()
    }

    pub(super) fn note_load(&mut self, overlay: &Overlay, load: f64) {
        self.surprises.rotate_right(1);
        self.surprises[0] = (load - self.forecast(overlay)).max(0.0);
    }

    /// How many more wards it can take, or too many it has. Without a ward it knows nothing of their price.
    fn room(&self, overlay: &Overlay) -> Option<isize> {
        let (wards, forecast) = (self.wards.len() as f64, self.forecast(overlay));
        // Only what lasts counts. Until a crowd is gathered, each of its peers costs a datagram a bucket.
        let load = forecast + self.surprises.into_iter().fold(f64::INFINITY, f64::min);
        let spare = TARGET_LOAD * self.rules.overload - load;
        (wards > 0.0).then(|| match load > self.rules.overload {
            true => (wards * spare / load).floor() as isize,
            false => (wards * spare / forecast).max(0.0) as isize,
        })
    }

    /// Fits a sphere to the room, and invites the peers inside.
    pub(super) fn fill(&mut self, cx: &mut Cx<'_>, overlay: &Overlay, at: usize) {
        let wards = self.wards_of(self.spheres[at].post).map(|(_, ward)| ward.site.position()).collect();
        let room = self.room(overlay);
        self.spheres[at].fill(cx, overlay, wards, room);
    }

    fn load_alone(&self, overlay: &Overlay, ward: &Ward) -> f64 {
        self.rules.load_of_neighbours(overlay.needs_of(ward.site.id), ward.uplink)
    }

    /// Dissolves a sphere or lets it grow, and brings the gateway and the deputy up to date.
    pub(super) fn review(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay, at: usize) {
        let (now, post, centre) = (cx.now(), self.spheres[at].post, self.spheres[at].area.centre);
        let wards = || self.wards_of(post).map(|(_, ward)| ward);
        let is_needed =
            wards().map(|ward| self.load_alone(overlay, ward) - self.rules.underload).sum::<f64>() > 0.0;
        let farthest = wards().map(|ward| centre.distance(ward.site.position())).max();
        let sphere = &mut self.spheres[at];
        if sphere.is_spent(now, is_needed) {
            cx.send(NodeId::SERVER, &Message::ToGateway(ToGateway::Dissolved(post)));
            return self.dissolve(cx, overlay, post);
        }
        if let Some(farthest) = farthest.filter(|_| is_needed) {
            sphere.grow(&self.rules, farthest);
        }
        sphere.tell_gateway(cx);
        self.shed(cx, overlay, at);
        if let Some(deputy) = self.spheres[at].deputy {
            cx.send_reliable(
                deputy,
                &Message::ToDeputy(ToDeputy::Copy(post, self.replica(cx, overlay, post))),
            );
        }
    }

    /// Lets the wards outside a sphere go. Those in a crowd stay until another aggregator takes them: on
    /// their own they would cost every aggregator around a datagram a bucket, so that those shed more still.
    fn shed(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay, at: usize) {
        let (now, post, area) = (cx.now(), self.spheres[at].post, self.spheres[at].area);
        // The buffer keeps a peer on the rim from going in and out.
        let kept = if self.room(overlay) < Some(0) { area } else { area.grown_by(self.rules.buffer) };
        for ward in
            self.wards.values_mut().filter(|ward| kept.covers(ward.site.position()) && ward.post == post)
        {
            ward.inside = now;
        }
        let outside = self.wards_of(post).filter(|(_, ward)| ward.inside < now);
        let can_go =
            |ward: &Ward| self.load_alone(overlay, ward) <= self.rules.overload || now - ward.inside > NOTICE;
        for (peer, can_go) in outside.map(|(peer, ward)| (peer, can_go(ward))).collect::<Vec<_>>() {
            if can_go {
                self.release(cx, overlay, peer, Some(peer));
            } else {
                cx.send(peer, &Message::ToWard(ToWard::Notice));
            }
        }
    }

    fn replica(&self, cx: &Cx<'_>, overlay: &Overlay, post: PostId) -> Replica {
        Replica {
            wards: self
                .wards_of(post)
                .map(|(id, ward)| (Contact::new(&ward.site, id), ward.uplink))
                .collect(),
            neighbours: overlay.contacts(cx.now()).filter(|contact| contact.host != cx.id()).collect(),
        }
    }
}

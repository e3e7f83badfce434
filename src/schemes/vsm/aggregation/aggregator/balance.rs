//! How many clients an aggregator takes, and how it gets rid of those that it cannot keep.
//!
//! It goes by a forecast. Measured load comes half a second late, by when a crowd has filled its queues.

use super::{Aggregator, AttachedClient};
use crate::schemes::vsm::aggregation::message::{
    AggregationScheme, Snapshot, SphereId, ToBackupAggregator, ToClient, ToGateway,
};
use crate::schemes::vsm::aggregation::sphere::{Need, Sphere};
use crate::schemes::vsm::overlay::{Contact, Overlay};
use crate::{Context, NodeId};

/// Spheres are filled to this share of the overload threshold.
const TARGET_LOAD: f64 = 0.9;

impl Aggregator {
    /// The share of this node's uplink that its clients should take.
    fn forecast(&self, overlay: &Overlay) -> f64 {
        let neighbour_counts = self.clients.values().map(|client| overlay.neighbour_count(client.site.id));
        neighbour_counts.map(|count| self.load_rules.load_of_client(count, self.uplink)).sum()
    }

    pub(super) fn note_load(&mut self, overlay: &Overlay, load: f64) {
        self.forecast_errors.rotate_right(1);
        self.forecast_errors[0] = (load - self.forecast(overlay)).max(0.0);
    }

    /// How many more clients it can take, or too many it has. Without a client it knows nothing of their cost.
    fn room(&self, overlay: &Overlay) -> Option<isize> {
        if self.clients.is_empty() {
            return None;
        }
        let (clients, forecast) = (self.clients.len() as f64, self.forecast(overlay));
        // Only what lasts counts. Until a crowd is gathered, each of its peers costs a datagram a bucket.
        let load = forecast + self.forecast_errors.into_iter().fold(f64::INFINITY, f64::min);
        let spare = TARGET_LOAD * self.load_rules.overload - load;
        if load > self.load_rules.overload {
            Some((clients * spare / load).floor() as isize)
        } else {
            Some((clients * spare / forecast).max(0.0) as isize)
        }
    }

    /// Fits a sphere to the room, and invites the peers inside.
    pub(super) fn fill(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &Overlay,
        at: usize,
    ) {
        let clients: Vec<_> =
            self.clients_in(self.spheres[at].id).map(|(_, client)| client.site.position()).collect();
        let room = self.room(overlay);
        self.spheres[at].fill(cx, overlay, &clients, room);
    }

    fn load_alone(&self, overlay: &Overlay, client: &AttachedClient) -> f64 {
        self.load_rules.load_of_neighbours(overlay.neighbour_count(client.site.id), client.uplink)
    }

    fn copes_alone(&self, overlay: &Overlay, client: &AttachedClient) -> bool {
        self.load_alone(overlay, client) <= self.load_rules.overload
            && client
                .too_many
                .is_none_or(|too_many| overlay.neighbour_count(client.site.id) * 5 < too_many * 4)
    }

    fn need(&self, overlay: &Overlay, sphere: SphereId) -> Need {
        let loads = self.clients_in(sphere).map(|(_, client)| self.load_alone(overlay, client));
        if loads.map(|load| load - self.load_rules.underload).sum::<f64>() <= 0.0 {
            Need::Underloaded
        } else if self.clients_in(sphere).any(|(_, client)| !self.copes_alone(overlay, client)) {
            Need::Overloaded
        } else {
            Need::Coping
        }
    }

    /// Dissolves a sphere or lets it grow, and brings the gateway and the backup up to date.
    pub(super) fn review(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        at: usize,
    ) {
        let (id, centre) = (self.spheres[at].id, self.spheres[at].area.centre);
        let need = self.need(overlay, id);
        if self.spheres[at].should_dissolve(cx.now(), need) {
            cx.send(NodeId::SERVER, &ToGateway::Dissolved(id).into());
            return self.dissolve(cx, overlay, id);
        }
        let farthest = self.clients_in(id).map(|(_, client)| centre.distance(client.site.position())).max();
        if need != Need::Underloaded
            && let Some(farthest) = farthest
        {
            self.spheres[at].grow(&self.load_rules, farthest);
        }
        self.spheres[at].tell_gateway(cx);
        self.shed(cx, overlay, at);
        self.send_snapshot(cx, overlay, &self.spheres[at]);
    }

    /// Lets the clients outside a sphere go. Those in a crowd stay until another aggregator takes them: on
    /// their own they would cost every aggregator around a datagram a bucket, so that those shed more still.
    fn shed(&mut self, cx: &mut Context<'_, impl AggregationScheme>, overlay: &mut Overlay, at: usize) {
        let (now, id, area) = (cx.now(), self.spheres[at].id, self.spheres[at].area);
        // The buffer keeps a peer on the rim from going in and out.
        let kept = if self.room(overlay) < Some(0) { area } else { area.grown_by(self.rules.buffer) };
        for client in self.clients.values_mut() {
            if client.sphere == id && kept.covers(client.site.position()) {
                client.inside = now;
            }
        }
        for peer in self.clients_where(|client| client.sphere == id && client.inside < now) {
            let client = &self.clients[&peer];
            if self.copes_alone(overlay, client) {
                self.release(cx, overlay, peer, Some(peer));
            } else {
                cx.send(peer, &ToClient::Outside.into());
            }
        }
    }

    pub(super) fn send_snapshot(
        &self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &Overlay,
        sphere: &Sphere,
    ) {
        let Some(backup) = sphere.backup else { return };
        let clients =
            self.clients_in(sphere.id).map(|(id, client)| (Contact::new(&client.site, id), client.uplink));
        let neighbours = overlay.contacts(cx.now()).filter(|contact| contact.arbitrator != cx.id());
        let snapshot = Snapshot { clients: clients.collect(), neighbours: neighbours.collect() };
        cx.send_reliable(backup, &ToBackupAggregator::Snapshot(sphere.id, snapshot).into());
    }
}

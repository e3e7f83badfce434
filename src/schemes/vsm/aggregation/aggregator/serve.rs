//! What clients are sent at the end of each time bucket.

use super::Aggregator;
use crate::schemes::batch::take_reliable;
use crate::schemes::vsm::aggregation::message::{AggregationScheme, ToClient};
use crate::schemes::vsm::overlay::{Overlay, Site};
use crate::schemes::vsm::rules::{Rules, TICK};
use crate::{Circle, Context, NodeId, Time, Update};

impl Aggregator {
    pub fn waits_for_bucket(&self) -> bool {
        self.has_news
    }

    /// Keeps updates for the end of the bucket. Returns whether there is anyone to keep them for.
    pub fn relay(&mut self, updates: &[Update]) -> bool {
        let has_clients = !self.clients.is_empty() || !self.former_clients.is_empty();
        if has_clients && !updates.is_empty() {
            self.updates.extend(updates);
            self.has_news = true;
        }
        has_clients
    }

    /// Sends each client what it sees of this bucket. Returns whether anything had happened.
    pub fn serve_clients(&mut self, cx: &mut Context<'_, impl AggregationScheme>, overlay: &Overlay) -> bool {
        if !std::mem::take(&mut self.has_news) {
            return false;
        }
        let (now, rules) = (cx.now(), &self.rules);
        let all_updates = std::mem::take(&mut self.updates);
        let since = std::mem::replace(&mut self.last_bucket, now);
        let moved: Vec<Site> =
            overlay.reported_after(since).filter(|it| it.id.peer().is_some()).copied().collect();
        for (&peer, client) in &mut self.clients {
            let updates = updates_seen_by(rules, now, peer, &client.site, &all_updates);
            let sites = sites_seen_by(rules, now, &client.site, &moved);
            // An empty bucket tells the client that its aggregator is alive.
            if !updates.is_empty() || !sites.is_empty() || now - client.served >= TICK {
                send_bucket(cx, rules, peer, updates, &sites);
                client.served = now;
            }
        }
        for former in &self.former_clients {
            let updates = updates_seen_by(rules, now, former.id, &former.site, &all_updates);
            if !updates.is_empty() {
                send_bucket(cx, rules, former.id, updates, &[]);
            }
        }
        true
    }
}

fn updates_seen_by(rules: &Rules, now: Time, peer: NodeId, site: &Site, updates: &[Update]) -> Vec<Update> {
    let is_seen = |update: &&Update| update.source() != peer && site.may_see(rules, update.effect(), now);
    updates.iter().filter(is_seen).copied().collect()
}

fn sites_seen_by(rules: &Rules, now: Time, client: &Site, sites: &[Site]) -> Vec<Site> {
    let view = client.interest().grown_by(rules.buffer);
    let (stamp, age) = (client.report.stamp(), now - client.report.time());
    let is_seen = |site: &&Site| {
        site.id != client.id
            && view.covers(site.position())
            && rules.cones.may_come_to_face(
                client.interest(),
                stamp,
                age,
                Circle::new(site.position(), rules.buffer),
            )
    };
    sites.iter().filter(is_seen).copied().collect()
}

/// In one datagram if that holds it all.
fn send_bucket(
    cx: &mut Context<'_, impl AggregationScheme>,
    rules: &Rules,
    client: NodeId,
    mut updates: Vec<Update>,
    sites: &[Site],
) {
    let reliable = take_reliable(&mut updates);
    if !reliable.is_empty() {
        cx.send_reliable(client, &ToClient::Bucket { updates: reliable, sites: Vec::new() }.into());
    }
    for (updates, sites) in rules.packing.split(&updates, sites) {
        cx.send(client, &ToClient::Bucket { updates: updates.into(), sites: sites.into() }.into());
    }
}

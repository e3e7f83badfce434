//! The role that every user node has: it joins, moves its avatar, and delivers updates to its player.

use std::collections::VecDeque;

use super::aggregation::{Client, ToAggregator, ToClient};
use super::message::Message;
use super::overlay::{Contact, Overlay, Site};
use super::parameters::Cx;
use super::rules::TICK;
use crate::{Bandwidth, EventId, NodeId, Point, Span, Time, Update};

const REJOIN_PERIOD: Span = Span::from_millis(500);
/// A reliable update that comes by two ways can be repeated on one of them for about this long.
const LONGEST_REPEATS: Span = Span::from_secs(15);

pub(super) struct Peer {
    pub avatar: Site,
    pub client: Client,
    /// Whether it can be an aggregator.
    capable: bool,
    reported: Time,
    next_rejoin: Time,
    /// What it has delivered lately, oldest first: of the other updates, and of the reliable ones.
    delivered: [VecDeque<(EventId, Time)>; 2],
}

impl Peer {
    pub fn join(
        cx: &mut Cx<'_>,
        overlay: &mut Overlay,
        avatar: Site,
        uplink: Bandwidth,
        capable: bool,
    ) -> Self {
        let now = cx.now();
        let client = Client::new(uplink);
        let mut peer =
            Self { avatar, client, capable, reported: now, next_rejoin: now, delivered: Default::default() };
        overlay.place(now, avatar);
        peer.send_join(cx, &avatar, true);
        peer
    }

    /// Every piece of an overlay has a site nearest to the world's corner, and that one keeps joining. This
    /// repeats a lost join, and mends a split of any cause, at a cost that does not grow with the peers.
    fn stay_joined(&mut self, cx: &mut Cx<'_>, overlay: &Overlay) {
        if cx.now() >= self.next_rejoin
            && let Some((site, arbitrator)) = overlay.nearest(cx.now(), Point::default(), |_, _| true)
            && arbitrator == cx.id()
        {
            self.send_join(cx, site, false);
        }
    }

    fn send_join(&mut self, cx: &mut Cx<'_>, site: &Site, first_try: bool) {
        let newcomer = Contact::new(site, cx.id());
        cx.send(NodeId::SERVER, &Message::Join { newcomer, capable: self.capable, first_try });
        self.next_rejoin = cx.now() + cx.backlog() + REJOIN_PERIOD;
    }

    pub fn report(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay) {
        self.reported = cx.now();
        if let Some(aggregator) = self.client.aggregator() {
            cx.send(aggregator, &ToAggregator::Report(self.avatar).into());
        } else {
            overlay.place(cx.now(), self.avatar);
            if !self.client.is_congested(cx.backlog()) {
                overlay.announce(cx);
            }
        }
    }

    pub fn deliver(&mut self, cx: &mut Cx<'_>, update: Update) {
        let may_be_duplicate = update.is_reliable() || self.client.is_in_handover(cx.now());
        let delivered = &mut self.delivered[usize::from(update.is_reliable())];
        let is_duplicate = may_be_duplicate && delivered.iter().any(|&(id, _)| id == update.id());
        if update.source() != cx.id() && !is_duplicate {
            delivered.push_back((update.id(), cx.now()));
            cx.deliver(update);
        }
    }

    pub fn on_tick(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay) {
        let now = cx.now();
        self.client.on_tick(cx, overlay, &self.avatar);
        if now - self.reported >= TICK {
            self.report(cx, overlay);
        }
        for (delivered, window) in self.delivered.iter_mut().zip([Client::DUPLICATE_WINDOW, LONGEST_REPEATS])
        {
            while delivered.front().is_some_and(|&(_, time)| now - time > window) {
                delivered.pop_front();
            }
        }
        self.stay_joined(cx, overlay);
    }

    pub fn on_client_message(
        &mut self,
        cx: &mut Cx<'_>,
        overlay: &mut Overlay,
        from: NodeId,
        message: ToClient,
    ) {
        match message {
            ToClient::Invite { sphere, centre } => {
                if self.client.accepts(cx.now(), &self.avatar, from, centre) {
                    self.client.attach(cx, overlay, &self.avatar, from, sphere, centre);
                }
            }
            ToClient::Bucket { updates, .. } => {
                for update in updates {
                    self.deliver(cx, update);
                }
                self.client.on_bucket(cx.now(), from);
            }
            ToClient::Outside => self.client.on_outside(cx, &self.avatar, from),
            ToClient::Moved(centre) => self.client.on_moved(from, centre),
            ToClient::TookOver(predecessor) => {
                if self.client.on_takeover(cx, from, predecessor) {
                    self.report(cx, overlay);
                }
            }
        }
    }

    /// Its site with its aggregator, if it has one.
    pub fn contact_via_aggregator(&self) -> Option<Contact> {
        Some(Contact::new(&self.avatar, self.client.aggregator()?))
    }
}

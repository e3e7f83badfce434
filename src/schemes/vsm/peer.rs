//! The role that every user node has: it joins, moves its avatar, and shows updates to its player.

use std::collections::VecDeque;

use super::Cx;
use super::aggregation::{ToAggregator, ToGateway, Wardship};
use super::message::Message;
use super::overlay::{Overlay, Site, SiteId};
use super::rules::{Rules, TICK};
use crate::geometry::Point;
use crate::ids::{EventId, NodeId};
use crate::protocol::Update;
use crate::units::{Bandwidth, Span, Time};

/// While a cell changes hands, an update can come by both ways for this long.
const HANDOVER: Span = Span::from_secs(3);
/// A shorter overload, such as that of joining, is borne unless it fills the queue.
const LASTING_OVERLOAD: Span = Span::from_millis(500);

pub(super) struct Peer {
    pub avatar: Site,
    pub uplink: Bandwidth,
    reported: Time,
    pub wardship: Option<Wardship>,
    overloaded_since: Option<Time>,
    handover_ends: Time,
    /// What it was shown lately, oldest first.
    shown: VecDeque<(EventId, Time)>,
}

impl Peer {
    pub fn new(now: Time, avatar: Site, uplink: Bandwidth) -> Self {
        let (wardship, overloaded_since, handover_ends, shown) = Default::default();
        Self { avatar, uplink, reported: now, wardship, overloaded_since, handover_ends, shown }
    }

    /// The other node that arbitrates for it.
    pub fn aggregator(&self) -> Option<NodeId> {
        self.wardship.as_ref().map(|wardship| wardship.aggregator)
    }

    pub fn report(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay) {
        self.reported = cx.now();
        if let Some(aggregator) = self.aggregator() {
            cx.send(aggregator, &Message::ToAggregator(ToAggregator::Report(self.avatar)));
        } else {
            overlay.place(cx.now(), self.avatar);
            overlay.announce(cx);
        }
    }

    pub fn show(&mut self, cx: &mut Cx<'_>, update: Update) {
        let is_repeat = cx.now() < self.handover_ends && self.shown.iter().any(|it| it.0 == update.id());
        if update.source() != cx.id() && !is_repeat {
            self.shown.push_back((update.id(), cx.now()));
            cx.deliver(update);
        }
    }

    pub fn begin_handover(&mut self, now: Time) {
        self.handover_ends = now + HANDOVER;
    }

    pub fn on_tick(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay) {
        let now = cx.now();
        self.watch_aggregator(cx, overlay);
        if now - self.reported >= TICK {
            self.report(cx, overlay);
        }
        while self.shown.front().is_some_and(|shown| now - shown.1 > HANDOVER) {
            self.shown.pop_front();
        }
    }

    /// Asks for an aggregator if the uplink has been overloaded for a while, and the neighbours are the cause.
    pub fn weigh_load(&mut self, cx: &mut Cx<'_>, rules: &Rules, overlay: &Overlay, load: f64) {
        let crowding = rules.load_of_neighbours(overlay.needs_of(self.avatar.id), self.uplink);
        if load <= rules.overload || crowding <= rules.underload {
            self.overloaded_since = None;
        } else if cx.now() - *self.overloaded_since.get_or_insert(cx.now()) >= LASTING_OVERLOAD
            || load > 1.0 && crowding > 1.0
        {
            cx.send(NodeId::SERVER, &Message::ToGateway(ToGateway::Overloaded(self.avatar.position())));
        }
    }

    /// The peers that it knows of, whether from the overlay or from its aggregator.
    pub fn neighbours<'a>(&'a self, overlay: &'a Overlay) -> impl Iterator<Item = (NodeId, Point)> {
        let told = self.wardship.iter().flat_map(Wardship::sightings);
        let sites = overlay.sites().map(|(site, _)| site).chain(told);
        let others = sites.filter(|site| site.id != self.avatar.id);
        others.filter_map(|site| Some((SiteId::peer(site.id)?, site.position())))
    }
}

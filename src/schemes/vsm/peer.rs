//! The role that every user node has: it joins, moves its avatar, and shows updates to its player.

use super::Cx;
use super::aggregation::{ToAggregator, ToGateway, Wardship};
use super::message::Message;
use super::overlay::{Contact, Overlay, Site, SiteId};
use super::rules::{Rules, TICK};
use crate::geometry::Point;
use crate::ids::{EventId, NodeId};
use crate::protocol::Update;
use crate::units::{Bandwidth, Span, Time};

const FIRST_JOIN_PATIENCE: Span = Span::from_millis(500);
const LONGEST_JOIN_PATIENCE: Span = Span::from_secs(2);
/// While a cell changes hands, an update can come by both ways for this long.
const HANDOVER: Span = Span::from_secs(3);
/// A shorter overload, such as that of joining, is borne.
const LASTING_OVERLOAD: Span = Span::from_millis(500);

pub(super) struct Peer {
    pub avatar: Site,
    pub uplink: Bandwidth,
    capable: bool,
    reported: Time,
    /// Until it is welcomed: when to ask again, and how long it waits this time.
    joining: Option<(Time, Span)>,
    pub wardship: Option<Wardship>,
    overloaded_since: Option<Time>,
    handover_ends: Time,
    /// What it was shown in this handover.
    shown: rustc_hash::FxHashSet<EventId>,
}

impl Peer {
    pub fn join(
        cx: &mut Cx<'_>,
        overlay: &mut Overlay,
        avatar: Site,
        uplink: Bandwidth,
        capable: bool,
    ) -> Self {
        let mut peer = Self {
            avatar,
            uplink,
            capable,
            reported: cx.now(),
            joining: None,
            wardship: None,
            overloaded_since: None,
            handover_ends: Time::START,
            shown: Default::default(),
        };
        overlay.place(cx.now(), avatar);
        peer.ask_to_join(cx, true, FIRST_JOIN_PATIENCE);
        peer
    }

    fn ask_to_join(&mut self, cx: &mut Cx<'_>, first_try: bool, patience: Span) {
        let newcomer = Contact::new(&self.avatar, cx.id());
        cx.send(NodeId::SERVER, &Message::Join { newcomer, capable: self.capable, first_try });
        self.joining = Some((cx.now() + cx.backlog() + patience, patience));
    }

    pub fn join_again(&mut self, cx: &mut Cx<'_>) {
        if self.joining.is_none() && self.wardship.is_none() {
            self.ask_to_join(cx, false, FIRST_JOIN_PATIENCE);
        }
    }

    pub fn on_welcome(&mut self) {
        self.joining = None;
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
        let is_repeat = cx.now() < self.handover_ends && !self.shown.insert(update.id());
        if update.source() != cx.id() && !is_repeat {
            cx.deliver(update);
        }
    }

    pub fn begin_handover(&mut self, now: Time) {
        self.handover_ends = now + HANDOVER;
        self.joining = None;
    }

    pub fn on_tick(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay) {
        let now = cx.now();
        self.watch_aggregator(cx, overlay);
        if now - self.reported >= TICK {
            self.report(cx, overlay);
        }
        if let Some((_, patience)) = self.joining.filter(|joining| joining.0 <= now) {
            self.ask_to_join(cx, false, LONGEST_JOIN_PATIENCE.min(patience * 2));
        }
        if now >= self.handover_ends {
            self.shown = Default::default();
        }
    }

    /// Asks for an aggregator if the uplink has been overloaded for a while, and the neighbours are the cause.
    pub fn weigh_load(&mut self, cx: &mut Cx<'_>, rules: &Rules, overlay: &Overlay, load: f64) {
        let crowding = rules.load_of_neighbours(overlay.needs_of(self.avatar.id), self.uplink);
        if load <= rules.overload || crowding <= rules.underload {
            self.overloaded_since = None;
        } else if cx.now() - *self.overloaded_since.get_or_insert(cx.now()) >= LASTING_OVERLOAD {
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

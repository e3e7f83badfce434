//! A peer's side. Once attached to an aggregator, it talks to no one else, and knows what it is told.

use super::load::LoadRules;
use super::message::{AggregationScheme, AttachRequest, CLIENT_TIMEOUT, SphereId, ToAggregator, ToGateway};
use crate::schemes::vsm::overlay::{Contact, Overlay, Site};
use crate::schemes::vsm::rules::TICK;
use crate::{Bandwidth, Context, NodeId, Point, Span, Time};

/// The metric that counts each time a peer goes into a sphere, out of it, or to another aggregator's.
pub(crate) const HANDOFFS: &str = "handoffs";

/// While a cell changes hands, an update can come by both ways for this long.
const HANDOVER: Span = Span::from_secs(3);
/// A shorter overload, such as that of joining, is borne unless it fills the queue.
const LASTING_OVERLOAD: Span = Span::from_millis(500);
/// A peer that no sphere around it has taken after this long asks for another.
const INVITATION_OVERDUE: Span = Span::from_secs(2);
/// A client is told twice a second that it is outside, for as long as it is.
const OUTSIDE_TIMEOUT: Span = Span::from_secs(1);

struct Attachment {
    aggregator: NodeId,
    centre: Point,
    expires: Time,
    /// Until then it follows any invitation.
    outside_until: Time,
}

/// Every peer has one. In its methods, `avatar` is the peer's own site.
pub(crate) struct Client {
    uplink: Bandwidth,
    attachment: Option<Attachment>,
    overloaded_since: Option<Time>,
    handover_ends: Time,
    releases: u32,
    /// The neighbours that overloaded it as soon as it was on its own once more, whatever the forecast says.
    too_many: Option<usize>,
}

impl Client {
    /// How long after one copy of an update a second can come.
    pub const DUPLICATE_WINDOW: Span = HANDOVER;

    pub fn new(uplink: Bandwidth) -> Self {
        Self {
            uplink,
            attachment: None,
            overloaded_since: None,
            handover_ends: Time::START,
            releases: 0,
            too_many: None,
        }
    }

    /// The other node that arbitrates for it.
    pub fn aggregator(&self) -> Option<NodeId> {
        self.attachment.as_ref().map(|attachment| attachment.aggregator)
    }

    pub fn is_in_handover(&self, now: Time) -> bool {
        now < self.handover_ends
    }

    fn attachment_to(&mut self, aggregator: NodeId) -> Option<&mut Attachment> {
        self.attachment.as_mut().filter(|attachment| attachment.aggregator == aggregator)
    }

    /// Asks for an aggregator if the uplink has been overloaded for a while, and the neighbours are the cause.
    pub fn on_load(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        rules: &LoadRules,
        overlay: &Overlay,
        avatar: &Site,
        load: f64,
    ) {
        let neighbours = overlay.neighbour_count(avatar.id);
        let from_neighbours = rules.load_of_neighbours(neighbours, self.uplink);
        if load <= rules.overload || from_neighbours <= rules.underload {
            self.overloaded_since = None;
            return;
        }
        let since = *self.overloaded_since.get_or_insert(cx.now());
        if cx.now() - since >= LASTING_OVERLOAD && self.releases >= 2 && self.is_in_handover(since) {
            self.too_many = Some(neighbours);
        }
        let fills_queue = load > 1.0 && from_neighbours > 1.0;
        if cx.now() - since >= INVITATION_OVERDUE {
            cx.send(NodeId::SERVER, &ToGateway::Relocate(avatar.position()).into());
        } else if cx.now() - since >= LASTING_OVERLOAD || fills_queue {
            cx.send(NodeId::SERVER, &ToGateway::Overloaded(avatar.position()).into());
        }
    }

    /// Whether it waits for an aggregator behind a queue. More positions would only hold up its requests.
    pub fn is_congested(&self, backlog: Span) -> bool {
        self.overloaded_since.is_some() && self.attachment.is_none() && backlog > TICK
    }

    /// Of several spheres, a peer joins the one with the nearest centre.
    pub fn accepts(&self, now: Time, avatar: &Site, from: NodeId, centre: Point) -> bool {
        let Some(current) = &self.attachment else { return true };
        let here = avatar.position();
        let is_nearer = centre.distance_squared(here) < current.centre.distance_squared(here);
        current.aggregator != from && (now < current.outside_until || is_nearer)
    }

    pub fn attach(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        avatar: &Site,
        aggregator: NodeId,
        sphere: SphereId,
        centre: Point,
    ) {
        let now = cx.now();
        if let Some(former) = self.attachment.take() {
            send_detach(cx, former.aggregator, aggregator);
        }
        let neighbours = overlay.hand_over(now, avatar.id, Some(aggregator));
        let client = Contact::new(avatar, cx.id());
        let request =
            AttachRequest { sphere, client, uplink: self.uplink, too_many: self.too_many, neighbours };
        cx.send_reliable(aggregator, &ToAggregator::Attach(request).into());
        // An overloaded peer's request waits behind all that it has queued.
        let leaves = now + cx.backlog();
        let expires = leaves + CLIENT_TIMEOUT;
        self.attachment = Some(Attachment { aggregator, centre, expires, outside_until: now });
        self.handover_ends = leaves + HANDOVER;
        cx.metric(HANDOFFS, 1.0);
    }

    pub fn on_bucket(&mut self, now: Time, from: NodeId) {
        if let Some(attachment) = self.attachment_to(from) {
            attachment.expires = now + CLIENT_TIMEOUT;
        }
    }

    pub fn on_moved(&mut self, from: NodeId, centre: Point) {
        if let Some(attachment) = self.attachment_to(from) {
            attachment.centre = centre;
        }
    }

    pub fn on_outside(&mut self, cx: &mut Context<'_, impl AggregationScheme>, avatar: &Site, from: NodeId) {
        if let Some(attachment) = self.attachment_to(from) {
            attachment.outside_until = cx.now() + OUTSIDE_TIMEOUT;
            cx.send(NodeId::SERVER, &ToGateway::Relocate(avatar.position()).into());
        }
    }

    /// Returns whether it follows the new aggregator. It does not if it has moved on since the snapshot.
    pub fn on_takeover(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        from: NodeId,
        predecessor: NodeId,
    ) -> bool {
        match &mut self.attachment {
            Some(attachment) if [predecessor, from].contains(&attachment.aggregator) => {
                attachment.aggregator = from;
                attachment.expires = cx.now() + CLIENT_TIMEOUT;
                self.handover_ends = cx.now() + HANDOVER;
                true
            }
            _ => {
                let successor = self.aggregator().unwrap_or(cx.id());
                send_detach(cx, from, successor);
                false
            }
        }
    }

    /// Takes its cell back, if `aggregator` has it.
    pub fn on_released(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        avatar: &Site,
        aggregator: NodeId,
    ) {
        if self.aggregator() == Some(aggregator) {
            self.attachment = None;
            self.releases += 1;
            self.handover_ends = cx.now() + HANDOVER;
            overlay.place(cx.now(), *avatar);
            cx.metric(HANDOFFS, 1.0);
        }
    }

    /// Takes its cell back without waiting to be released.
    pub fn detach(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        avatar: &Site,
    ) {
        if let Some(aggregator) = self.aggregator() {
            send_detach(cx, aggregator, cx.id());
            self.on_released(cx, overlay, avatar, aggregator);
        }
    }

    pub fn on_tick(
        &mut self,
        cx: &mut Context<'_, impl AggregationScheme>,
        overlay: &mut Overlay,
        avatar: &Site,
    ) {
        if self.attachment.as_ref().is_some_and(|attachment| cx.now() >= attachment.expires) {
            self.detach(cx, overlay, avatar);
        }
    }
}

fn send_detach(cx: &mut Context<'_, impl AggregationScheme>, aggregator: NodeId, successor: NodeId) {
    cx.send_reliable(aggregator, &ToAggregator::Detach { successor }.into());
}

//! A peer under an aggregator. It talks to no one else, and knows what it is told.

use std::collections::BTreeMap;

use super::{Enlistment, PATIENCE, PostId, ToAggregator, ToGateway, ToWard};
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::overlay::{Contact, Overlay, SILENCE, Site, SiteId};
use crate::schemes::vsm::peer::Peer;
use crate::units::{Span, Time};

/// A notice is repeated twice a second for as long as it stands.
const NOTICE_STANDS: Span = Span::from_secs(1);

pub(crate) struct Wardship {
    pub aggregator: NodeId,
    centre: Point,
    gives_up_at: Time,
    /// Until then it follows any invitation.
    notice_ends: Time,
    /// With when each was last told.
    sightings: BTreeMap<SiteId, (Site, Time)>,
}

impl Wardship {
    pub fn sightings(&self) -> impl Iterator<Item = &Site> {
        self.sightings.values().map(|(site, _)| site)
    }
}

fn tell(cx: &mut Cx<'_>, aggregator: NodeId, message: ToAggregator) {
    cx.send_reliable(aggregator, &Message::ToAggregator(message));
}

impl Peer {
    pub fn on_ward_message(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay, from: NodeId, message: ToWard) {
        let now = cx.now();
        match message {
            ToWard::Invite { post, centre } => self.on_invite(cx, overlay, from, post, centre),
            ToWard::Bucket { updates, sightings } => {
                updates.into_iter().for_each(|update| self.show(cx, update));
                if let Some(wardship) = self.wardship.as_mut().filter(|it| it.aggregator == from) {
                    wardship.gives_up_at = now + PATIENCE;
                    wardship.sightings.extend(sightings.into_iter().map(|site| (site.id, (site, now))));
                }
            }
            ToWard::Notice => {
                if let Some(wardship) = self.wardship.as_mut().filter(|it| it.aggregator == from) {
                    wardship.notice_ends = now + NOTICE_STANDS;
                    cx.send(NodeId::SERVER, &Message::ToGateway(ToGateway::Rehouse(self.avatar.position())));
                }
            }
            ToWard::Succeed(predecessor) => match &mut self.wardship {
                Some(wardship) if [predecessor, from].contains(&wardship.aggregator) => {
                    (wardship.aggregator, wardship.gives_up_at) = (from, now + PATIENCE);
                    self.begin_handover(now);
                    self.report(cx, overlay);
                }
                _ => {
                    tell(cx, from, ToAggregator::Withdraw { successor: self.aggregator().unwrap_or(cx.id()) })
                }
            },
        }
    }

    /// Of several spheres, a peer joins the one with the nearest centre.
    fn on_invite(
        &mut self,
        cx: &mut Cx<'_>,
        overlay: &mut Overlay,
        from: NodeId,
        post: PostId,
        centre: Point,
    ) {
        let (now, here) = (cx.now(), self.avatar.position());
        let is_no_worse = |it: &Wardship| {
            now >= it.notice_ends && it.centre.distance_squared(here) <= centre.distance_squared(here)
        };
        if self.wardship.as_ref().is_some_and(|it| it.aggregator == from || is_no_worse(it)) {
            return;
        }
        let sightings = match self.wardship.take() {
            Some(former) => {
                tell(cx, former.aggregator, ToAggregator::Withdraw { successor: from });
                former.sightings
            }
            None => overlay.sites().map(|(site, _)| (site.id, (*site, now))).collect(),
        };
        let neighbours = overlay.hand_over(now, self.avatar.id, Some(from));
        let enlistment =
            Enlistment { post, ward: Contact::new(&self.avatar, cx.id()), uplink: self.uplink, neighbours };
        tell(cx, from, ToAggregator::Enlist(enlistment));
        // An overloaded peer's enlistment waits behind all that it has queued.
        let leaves = now + cx.backlog();
        self.wardship = Some(Wardship {
            aggregator: from,
            centre,
            gives_up_at: leaves + PATIENCE,
            notice_ends: now,
            sightings,
        });
        self.begin_handover(leaves);
    }

    pub fn refer(&self, cx: &mut Cx<'_>, asker: NodeId) {
        if let Some(aggregator) = self.aggregator() {
            cx.send(asker, &Message::Introduce(vec![Contact::new(&self.avatar, aggregator)]));
        }
    }

    /// Takes its cell back, if `aggregator` has it.
    pub fn on_released(&mut self, now: Time, overlay: &mut Overlay, aggregator: NodeId) {
        if self.wardship.take_if(|wardship| wardship.aggregator == aggregator).is_some() {
            overlay.place(now, self.avatar);
            self.begin_handover(now);
        }
    }

    /// Takes its cell back without waiting to be released.
    pub fn withdraw(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay) {
        if let Some(aggregator) = self.aggregator() {
            tell(cx, aggregator, ToAggregator::Withdraw { successor: cx.id() });
            self.on_released(cx.now(), overlay, aggregator);
        }
    }

    pub fn watch_aggregator(&mut self, cx: &mut Cx<'_>, overlay: &mut Overlay) {
        let (now, Some(wardship)) = (cx.now(), &mut self.wardship) else { return };
        if now >= wardship.gives_up_at {
            self.withdraw(cx, overlay);
        } else {
            // Only the aggregator's word counts against a sighting, not its silence.
            let last_word = wardship.gives_up_at - PATIENCE;
            wardship.sightings.retain(|_, (_, told)| now.min(last_word) - *told < SILENCE);
        }
    }
}

//! One sphere of control: whom it invites, how its radius follows the room, and when it has served its time.

use super::{Appointment, DEPUTY_PATIENCE, PostId, ToDeputy, ToGateway, ToWard};
use crate::geometry::{Circle, Point};
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::overlay::{Overlay, SiteId};
use crate::schemes::vsm::rules::Rules;
use crate::units::{Length, Span, Time};

/// A sphere dissolves after this long an underload.
const LASTING_UNDERLOAD: Span = Span::from_secs(2);
/// A peer that has not come is invited again after this long.
const REMINDER: Span = Span::from_millis(1500);
/// So many of the wards of other aggregators are invited in a tick, while there is twice the room.
const RIVALS_WARDS: usize = 2;
const GROWTH: f64 = 1.15;

/// The radius with which a sphere would have `spot` just inside its rim.
pub(super) fn reach_for(sphere: Circle, spot: Point) -> Length {
    sphere.centre.distance(spot) + Length::from_cm(1)
}

pub(super) struct Sphere {
    pub post: PostId,
    pub area: Circle,
    pub deputy: Option<NodeId>,
    deputy_heard: Time,
    /// The peers that the gateway has sent here and that have not come yet. The aggregator may not know them.
    referred: Vec<(NodeId, Point, Time)>,
    invited: Vec<(NodeId, Time)>,
    /// How many more it can take once those invited have come. Unknown until the first has.
    vacancies: Option<u32>,
    last_needed: Time,
}

impl Sphere {
    pub fn new(now: Time, terms: Appointment) -> Self {
        Self {
            post: terms.post,
            area: terms.sphere,
            deputy: terms.deputy,
            deputy_heard: now,
            referred: Vec::new(),
            invited: Vec::new(),
            vacancies: None,
            last_needed: now,
        }
    }

    pub fn on_deputy(&mut self, now: Time, deputy: Option<NodeId>) {
        (self.deputy, self.deputy_heard) = (deputy, now);
    }

    pub fn on_referral(&mut self, now: Time, peer: NodeId, spot: Point) {
        self.area.radius = self.area.radius.max(reach_for(self.area, spot));
        self.referred.retain(|referred| referred.0 != peer);
        self.referred.push((peer, spot, now));
        self.invited.retain(|invited| invited.0 != peer);
    }

    /// Returns whether the sphere has been waiting for its first ward.
    pub fn on_enlisted(&mut self, ward: NodeId) -> bool {
        self.referred.retain(|referred| referred.0 != ward);
        self.vacancies.is_none()
    }

    pub fn tell_deputy(&self, cx: &mut Cx<'_>, message: fn(PostId) -> ToDeputy) {
        cx.send_to_each(self.deputy, &Message::ToDeputy(message(self.post)));
    }

    pub fn tell_gateway(&self, cx: &mut Cx<'_>) {
        let silent_deputy = self.deputy.filter(|_| cx.now() - self.deputy_heard > DEPUTY_PATIENCE);
        let status = ToGateway::Status {
            post: self.post,
            radius: self.area.radius,
            vacancies: self.vacancies,
            silent_deputy,
        };
        cx.send(NodeId::SERVER, &Message::ToGateway(status));
    }

    /// Shrinks until it holds no more than its `wards` and `room` others, and invites those others.
    pub fn fill(&mut self, cx: &mut Cx<'_>, overlay: &Overlay, wards: Vec<Point>, room: Option<isize>) {
        let (now, me, area) = (cx.now(), cx.id(), self.area);
        self.invited.retain(|invited| now - invited.1 < REMINDER);
        let is_ward = |peer| overlay.is_own(SiteId::of_peer(peer));
        self.referred.retain(|referred| now - referred.2 < REMINDER * 2 && !is_ward(referred.0));
        let distance = |place| area.centre.distance(place);
        // Those without an aggregator, those with another, and the wards as `None`.
        let (mut guests, mut rivals_wards) = (Vec::new(), Vec::new());
        for (site, host) in overlay.sites().filter(|(site, host)| *host != me && area.covers(site.position()))
        {
            let Some(peer) = site.id.peer() else { continue };
            if peer != me && self.referred.iter().all(|referred| referred.0 != peer) {
                let list = if host == peer { &mut guests } else { &mut rivals_wards };
                list.push((distance(site.position()), Some(peer)));
            }
        }
        let referred = self.referred.iter().filter(|referred| area.covers(referred.1));
        let Some(room) = room else {
            let founders: Vec<_> = referred.map(|referred| referred.0).collect();
            return self.invite(cx, founders.into_iter(), usize::MAX);
        };
        guests.extend(referred.map(|referred| (distance(referred.1), Some(referred.0))));
        guests.extend(wards.iter().map(|&ward| (distance(ward), None)));
        guests.sort_unstable();
        let capacity = wards.len().saturating_add_signed(room);
        if let Some(&(first_left_out, _)) = guests.get(capacity) {
            self.area.radius = area.radius.min(first_left_out - Length::from_cm(1));
        }
        let vacancies = capacity.saturating_sub(guests.len());
        self.vacancies = Some(u32::try_from(vacancies).unwrap_or(u32::MAX));
        self.invite(cx, guests.iter().take(capacity).filter_map(|guest| guest.1), usize::MAX);
        if vacancies >= RIVALS_WARDS * 2 {
            rivals_wards.sort_unstable();
            self.invite(cx, rivals_wards.iter().filter_map(|guest| guest.1), RIVALS_WARDS);
        }
    }

    /// Invites the first `most` that hold no invitation.
    fn invite(&mut self, cx: &mut Cx<'_>, guests: impl Iterator<Item = NodeId>, most: usize) {
        let (now, is_new) = (cx.now(), |guest: &NodeId| self.invited.iter().all(|it| it.0 != *guest));
        let guests: Vec<_> = guests.filter(is_new).take(most).collect();
        self.invited.extend(guests.iter().map(|&guest| (guest, now)));
        cx.send_to_each(
            guests,
            &Message::ToWard(ToWard::Invite { post: self.post, centre: self.area.centre }),
        );
    }

    /// Grows if it has vacancies, and its `farthest` ward shows that the crowd reaches the rim.
    pub fn grow(&mut self, rules: &Rules, farthest: Length) {
        if self.vacancies > Some(0) && farthest * 3 >= self.area.radius * 2 {
            let grown = Length::from_metres(self.area.radius.as_metres() * GROWTH + 1.0);
            self.area.radius = grown.min(rules.largest_sphere);
        }
    }

    /// Notes whether its wards need it, and returns whether it should dissolve.
    pub fn is_spent(&mut self, now: Time, is_needed: bool) -> bool {
        if is_needed {
            self.last_needed = now;
        }
        now - self.last_needed >= LASTING_UNDERLOAD
    }
}

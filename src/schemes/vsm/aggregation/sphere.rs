//! One sphere of control: whom it invites, how its radius follows the load, and when it has served its time.

use super::{Appointment, DEPUTY_PATIENCE, PostId, ToDeputy, ToGateway, ToWard};
use crate::geometry::Circle;
use crate::ids::NodeId;
use crate::schemes::vsm::Cx;
use crate::schemes::vsm::message::Message;
use crate::schemes::vsm::overlay::Overlay;
use crate::schemes::vsm::rules::Rules;
use crate::units::{Length, Span, Time};

/// A sphere dissolves after this long an underload.
const LASTING_UNDERLOAD: Span = Span::from_secs(2);
/// A peer that has not come is invited again after this long.
const REMINDER: Span = Span::from_millis(1500);
/// A sphere shrinks to this share of the overload threshold, and grows only while well below that.
const TARGET_LOAD: f64 = 0.9;
const ROOMY_LOAD: f64 = 0.75;
const GROWTH: f64 = 1.15;

pub(super) struct Sphere {
    pub post: PostId,
    pub area: Circle,
    pub deputy: Option<NodeId>,
    deputy_heard: Time,
    /// Until it has come: the aggregator may know no one else there.
    founder: Option<NodeId>,
    invited: Vec<(NodeId, Time)>,
    /// Whether peers inside are still waiting for their invitation.
    is_filling: bool,
    last_needed: Time,
}

impl Sphere {
    pub fn new(now: Time, terms: Appointment, is_inherited: bool) -> Self {
        Self {
            post: terms.post,
            area: terms.sphere,
            deputy: terms.deputy,
            deputy_heard: now,
            founder: (!is_inherited).then_some(terms.founder),
            invited: Vec::new(),
            is_filling: true,
            last_needed: now,
        }
    }

    pub fn on_deputy(&mut self, now: Time, deputy: Option<NodeId>) {
        (self.deputy, self.deputy_heard) = (deputy, now);
    }

    pub fn on_enlisted(&mut self, ward: NodeId) {
        self.founder.take_if(|founder| *founder == ward);
    }

    pub fn tell_deputy(&self, cx: &mut Cx<'_>, message: fn(PostId) -> ToDeputy) {
        cx.send_to_each(self.deputy, &Message::ToDeputy(message(self.post)));
    }

    pub fn tell_gateway(&self, cx: &mut Cx<'_>) {
        let silent_deputy = self.deputy.filter(|_| cx.now() - self.deputy_heard > DEPUTY_PATIENCE);
        let status = ToGateway::Status { post: self.post, radius: self.area.radius, silent_deputy };
        cx.send(NodeId::SERVER, &Message::ToGateway(status));
    }

    /// Invites at most `most` of the peers inside: those without an aggregator first, and the nearest first.
    pub fn invite(&mut self, cx: &mut Cx<'_>, overlay: &Overlay, most: usize) {
        let (now, me, centre) = (cx.now(), cx.id(), self.area.centre);
        self.invited.retain(|invited| now - invited.1 < REMINDER);
        let inside = overlay.sites().filter(|(site, host)| *host != me && self.area.covers(site.position()));
        let ranked = inside.filter_map(|(site, host)| {
            let peer = site.id.peer()?;
            Some((host != peer, site.rank(centre).0, peer))
        });
        let mut guests: Vec<_> = ranked.chain(self.founder.map(|founder| (false, 0, founder))).collect();
        guests.retain(|guest| guest.2 != me && self.invited.iter().all(|invited| invited.0 != guest.2));
        guests.sort_unstable();
        guests.dedup_by_key(|guest| guest.2);
        self.is_filling = guests.get(most).is_some_and(|waiting| !waiting.0);
        for &(_, _, guest) in guests.iter().take(most) {
            cx.send(guest, &Message::ToWard(ToWard::Invite { post: self.post, centre }));
            self.invited.push((guest, now));
        }
    }

    /// Follows the aggregator's `load`, given how far each ward is from the centre.
    pub fn resize(&mut self, rules: &Rules, load: f64, mut distances: Vec<Length>) {
        distances.sort_unstable();
        let reaches_rim = distances.last().is_some_and(|&farthest| farthest * 3 > self.area.radius * 2);
        if load > rules.overload {
            let kept = (distances.len() as f64 * TARGET_LOAD * rules.overload / load) as usize;
            if let Some(&first_left_out) = distances.get(kept) {
                self.area.radius = self.area.radius.min(first_left_out - Length::from_cm(1));
            }
        } else if load < ROOMY_LOAD * rules.overload && reaches_rim && !self.is_filling {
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
